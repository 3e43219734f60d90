import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm
from sklearn.metrics import average_precision_score, roc_auc_score

import bayessim as bs
from bayessim.evaluation.forecasts import Cases, Forecasts
from bayessim.evaluation.measures import ranking
from bayessim.numerics.linear_rules import highest_scoring
from bayessim.numerics.tallies import tally, tally_changes


def test_risk_and_the_analyses_solve_the_same_problems():
    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5)
        z = pm.MvNormal("z", pt.as_tensor([[0.0, 0.0], [1.0, 1.0]])[y], [[1, 0.5], [0.5, 1]])
        pm.Deterministic("x", pt.tanh(z))
    population = bs.from_model(model, "y", features=["x"])
    true = norm.sf(np.sqrt(4 / 3) / 2)
    assert bs.risk(population, method="analytic").ecm.value == pytest.approx(true)
    assert bs.analysis.prevalence(population, [0.5], method="analytic").best == pytest.approx(true)


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.integers(0, 30), st.integers(1, 4), st.integers(1, 4), st.integers(0, 2**16))
def test_a_tally_adds_each_weight_to_its_cell(points, groups, categories, seed):
    rng = np.random.default_rng(seed)
    weights = rng.random((3, points))
    group, category = rng.integers(groups, size=points), rng.integers(categories, size=points)
    expected = np.zeros((groups, 3, categories))
    for i in range(points):
        expected[group[i], :, category[i]] += weights[:, i]
    np.testing.assert_allclose(tally(weights, group, category, (groups, categories)), expected)
    shape, later = (groups, categories), np.roll(category, 1)
    changes = tally_changes(weights, group, category, later, shape)
    np.testing.assert_allclose(changes, tally(weights, group, later, shape) - expected, atol=1e-12)


@settings(deadline=None, derandomize=True, max_examples=30)
@given(st.integers(1, 700), st.integers(1, 200), st.integers(2, 5), st.integers(0, 2**32))
def test_linear_rules_name_the_first_of_the_highest_classes(points, rules, classes, seed):
    rng = np.random.default_rng(seed)
    rows, origin = (1e9 + rng.integers(-3, 4, (count, 3)) for count in (points, rules))
    constant, linear = (rng.integers(-2, 3, (rules, classes, *rest)) for rest in ((), (3,)))
    exact = constant[..., None] + linear @ (rows - origin[:, None]).mT  # whole, so often tied
    named = highest_scoring(rows, constant / 10, origin, linear / 10)
    np.testing.assert_array_equal(named, exact.argmax(axis=1))


@pytest.mark.parametrize("spacing", [1.0, 1e-11], ids=["wide", "in the last digits"])
def test_areas_under_curves_match_scikit_learns(spacing):
    rng = np.random.default_rng(0)
    ranks = rng.integers(-20, 21, 2**14)
    log_odds = np.where(abs(ranks) == 20, np.copysign(np.inf, ranks), 100 + spacing * ranks)
    weights = rng.random((2, 1, len(ranks))) * [[30 - ranks], [30 + ranks]]
    logs = np.array([[np.minimum(-log_odds, 0)], [np.minimum(log_odds, 0)]])
    forecasts = Forecasts(logs, np.exp(logs), Cases.weighted(weights, "point masses"))
    cases = np.repeat([0, 1], len(ranks)), np.tile(ranks, 2)
    for curve, theirs in enumerate([roc_auc_score, average_precision_score]):
        expected = theirs(*cases, sample_weight=weights.ravel())
        assert ranking._area(forecasts, 1, curve).item() == pytest.approx(expected, abs=1e-10)


def test_a_simulated_power_is_never_above_one():
    predictors = {"a": pm.Gamma.dist(0.5, 1), "b": pm.StudentT.dist(4), "c": pm.Bernoulli.dist(0.2)}
    population = bs.from_risk_model(predictors, [1, 1, 1], prevalence=0.003, auc=0.9)
    for seed in range(4):
        found = bs.analysis.roc(population, draws=2**12, rng=seed)
        assert found.data["power"].max() <= 1
        assert abs(found.auc.value - 0.9) < 4 * found.auc.error
