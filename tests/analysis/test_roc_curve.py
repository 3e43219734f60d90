import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import bayessim as bs
from bayessim.analysis import neyman_pearson, operating_points, roc
from bayessim.analysis.positive_classes import PositiveClasses
from bayessim.analysis.ratio_tests import EstimatedRatioTests
from bayessim.evaluation.scorer import Scorer
from tests.analysis.problems import masses, normals, tabled


@pytest.mark.parametrize("shift", [0.1, 2, 6])
def test_two_normals_give_the_binormal_curve(shift):
    found = roc(normals(shift, [0.3, 0.7]))
    assert abs(found.auc.value - norm.cdf(shift / np.sqrt(2))) <= found.auc.error < 1e-4
    inner = found.false_alarm < 1 - 1e-9
    expected = norm.sf(norm.isf(found.false_alarm[inner]) - shift)
    np.testing.assert_allclose(found.power[inner], expected, atol=1e-7)
    threshold = shift / 2 - np.log(0.7 / 0.3) / shift
    assert found.oracle_false_alarm.value == pytest.approx(norm.sf(threshold))
    assert found.oracle_power.value == pytest.approx(norm.sf(threshold - shift))
    assert set(found.power_method) == {"analytic"}


@given(masses(2))
def test_a_discrete_area_is_the_chance_of_ranking_a_pair_rightly(table):
    ratio = table[1] / table[0]
    ties = np.isclose(ratio[:, None], ratio, rtol=1e-12)
    wins = np.where(ties, 0.5, ratio[:, None] > ratio)
    assert roc(tabled(table)).auc.value == pytest.approx(table[1] @ wins @ table[0], abs=1e-9)


def test_several_positive_classes_act_as_their_mixture():
    parts = [pm.Normal.dist(-2), pm.Normal.dist(3)]
    three = bs.from_distributions(
        {"low": parts[0], "well": pm.Normal.dist(0), "high": parts[1]}, [0.1, 0.6, 0.3]
    )
    two = bs.from_distributions(
        {"well": pm.Normal.dist(0), "ill": pm.Mixture.dist([0.25, 0.75], parts)}
    )
    grouped, mixed = roc(three, ["low", "high"]).auc, roc(two).auc
    assert abs(grouped.value - mixed.value) <= grouped.error + mixed.error


def test_a_simulated_area_is_within_its_error():
    for seed in range(5):
        auc = roc(normals(1), method="simulate", draws=4096, points=30, rng=seed).auc
        assert auc.method == "simulate"
        assert abs(auc.value - norm.cdf(1 / np.sqrt(2))) < 4 * auc.error < 0.01


def test_a_label_that_depends_on_the_feature_is_simulated():
    with pm.Model() as model:
        x = pm.Normal("x")
        pm.Bernoulli("y", pm.math.invprobit(x))
    auc = roc(bs.from_model(model, "y", ["x"]), draws=2**14, rng=0).auc
    assert abs(auc.value - 5 / 6) < 4 * auc.error < 0.005  # 1/2 + 2 asin(1/2) / π


@pytest.mark.parametrize(("shift", "level"), [(2, 0.05), (2, 1e-9), (0.2, 0.6), (7, 0.05)])
def test_neyman_pearson_on_two_normals(shift, level):
    population = normals(shift, [0.99, 0.01])
    found, cut = neyman_pearson(population, level), norm.isf(level)
    assert found.false_alarm.value == pytest.approx(level, rel=1e-6, abs=0)
    assert found.power.value == pytest.approx(norm.sf(cut - shift), rel=1e-6, abs=0)
    assert found.likelihood_ratio == pytest.approx(np.exp(shift * cut - shift**2 / 2), rel=1e-4)
    assert found.rule.predict([cut - 0.01, cut + 0.01]).tolist() == ["a", "b"]
    assert found.tie_share == 0


@given(masses(2), st.floats(0.01, 0.99), st.sampled_from([0, 1]))
def test_neyman_pearson_fills_the_level_in_order_of_ratio(table, level, positive):
    null, other, population = table[1 - positive], table[positive], tabled(table)
    order = np.argsort(-other / null)
    best = np.interp(level, [0, *null[order].cumsum()], [0, *other[order].cumsum()])
    found = neyman_pearson(population, level, population.classes[positive])
    assert found.randomised_power.value == pytest.approx(best, abs=1e-9)
    alarms = found.rule.predict(np.arange(len(null))) == population.classes[positive]
    assert null[alarms].sum() == pytest.approx(found.false_alarm.value, abs=1e-12)
    assert other[alarms].sum() == pytest.approx(found.power.value, abs=1e-12)
    assert found.false_alarm.value <= level + 1e-12


def test_a_fitted_rule_stands_where_its_threshold_puts_it():
    problem = bs.Problem(normals(2))
    rule = bs.fit(bs.LDA(), [-1, 1, 2, 4], ["a", "a", "b", "b"], problem)
    found = operating_points(problem, {"lda": rule})
    assert (found.false_alarm[0], found.power[0]) == pytest.approx((norm.sf(1.5), norm.sf(-0.5)))


def test_a_method_too_slow_for_a_curve_is_used_once(monkeypatch):
    from bayessim import analytic

    solve, details = analytic.solve, []

    def recording(population, rule, *options):
        solution = solve(population, rule, 0.1)
        details.append(solution.detail)
        return solution

    monkeypatch.setattr(analytic, "solve", recording)
    classes = {k: pm.Normal.dist(2 * np.eye(3)[k], 1 + k / 2) for k in range(3)}
    found = bs.analysis.prevalence(bs.from_distributions(classes), [0.2, 0.4], draws=1024, rng=0)
    assert len(details) == 1
    assert set(found.best_method) == {"simulate"}


def test_a_rare_class_is_positive_wherever_it_is_listed_and_throughout_a_sweep():
    def population(share):
        classes = {"ill": pm.Normal.dist(2, 3), "well": pm.Normal.dist(0, 1)}
        return bs.from_distributions(classes, [share, 1 - share])

    power = neyman_pearson(population(0.01), 0.05, positive="ill").power.value
    assert neyman_pearson(population(0.01), 0.05).power.value == power
    settings = {"analysis": {"false_alarm": 0.05}, "simulation": {"draws": 2000}}
    tree = bs.run(bs.Study(population, sweep={"share": [0.01, 0.5, 0.9]}, **settings))
    assert tree["neyman_pearson/power"].values == pytest.approx([power] * 3, rel=1e-5)


def test_ratios_that_are_only_estimated_still_find_ties():
    """Four values with the ratios 1/4, 2/3, 3/2 and 4, seen through the tests of any oracle."""
    classes = {"a": [0.4, 0.3, 0.2, 0.1], "b": [0.1, 0.2, 0.3, 0.4]}
    population = bs.from_distributions({k: pm.Categorical.dist(p) for k, p in classes.items()})
    scorer = Scorer(population, rng=1)
    tests = EstimatedRatioTests(scorer, PositiveClasses.of(scorer.problem))
    assert [test.power.value for test in tests.trace(50)] == pytest.approx([0, 0.4, 0.7, 0.9, 1])
    chord = tests.across(0.2)
    assert (chord.strict.false_alarm.value, chord.run) == pytest.approx((0.1, 0.2))
