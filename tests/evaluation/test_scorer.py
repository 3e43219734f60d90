import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

import bayessim as bs
from bayessim.numerics.tallies import tally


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


def test_a_simulated_power_is_never_above_one():
    predictors = {"a": pm.Gamma.dist(0.5, 1), "b": pm.StudentT.dist(4), "c": pm.Bernoulli.dist(0.2)}
    population = bs.from_risk_model(predictors, [1, 1, 1], prevalence=0.003, auc=0.9)
    for seed in range(4):
        found = bs.analysis.roc(population, draws=2**12, rng=seed)
        assert found.data["power"].max() <= 1
        assert abs(found.auc.value - 0.9) < 4 * found.auc.error
