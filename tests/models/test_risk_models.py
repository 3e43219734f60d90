"""Risk models, against QUADPACK, mpmath, scikit-learn and plain sums."""

from functools import partial

import mpmath as mp
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.special import expit, logit, ndtr
from sklearn.metrics import roc_auc_score

import bayessim as bs
from bayessim.core import NormalRegression
from tests.analytic import kit

COSTS = {"control": {"event": 1, "refer": 0.4}, "event": {"control": 4, "refer": 0.9}}
COVARIANCE = 0.6 ** np.abs(np.arange(4)[:, None] - np.arange(4))
SLOPES = np.array([0.8, -0.5, 0.3, 0])


def normal_mean(function, low=-12, high=12):
    def integrand(z):
        return function(z) * np.exp(-z * z / 2) / np.sqrt(2 * np.pi)

    return integrate.quad(integrand, low, high, epsabs=0, epsrel=1e-12, limit=200)[0]


def true_bayes_error(link, mean, deviation):
    cut = -mean / deviation
    below = normal_mean(lambda z: link(mean + deviation * z), high=cut)
    return below + normal_mean(lambda z: link(-mean - deviation * z), low=cut)


def assert_within(estimate, truth):
    assert estimate.method == "analytic"
    assert abs(estimate.value - truth) <= estimate.error + 1e-12 * truth
    assert estimate.error < 1e-8 * truth


@pytest.fixture(scope="module")
def normal_model():
    predictors = pm.MvNormal.dist([1, 0, 0, 2], COVARIANCE)
    return bs.from_risk_model(predictors, SLOPES, intercept=-2)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.floats(-200, 200), st.floats(0.01, 30))
def test_the_logistic_normal_integral_keeps_its_digits_in_the_tails(mean, deviation):
    regression = NormalRegression(np.zeros(1), np.ones(1), mean, np.array([deviation]))
    peak = min(deviation, abs(mean) / deviation)
    points = sorted({peak + step for step in (-12, -4, -1, -0.1, 0, 0.1, 1, 4, 12)})
    scale = mp.npdf(peak) / (1 + mp.exp(abs(mean) - deviation * peak))
    scaled = mp.quad(lambda z: mp.npdf(z) / (1 + mp.exp(abs(mean) - deviation * z)) / scale, points)
    assert regression.log_priors.min() == pytest.approx(float(mp.log(scaled * scale)), abs=1e-11)


def test_a_normal_predictor_is_solved_for_its_prevalence_and_auc():
    population = bs.from_risk_model(pm.Normal.dist(0, 1), [3], prevalence=0.2, auc=0.8)
    intercept, slope = population.intercept, population.coefficients[0]

    def events_above(cut):
        return normal_mean(lambda z: expit(intercept + slope * z), low=cut)

    assert events_above(-12) == pytest.approx(0.2, abs=1e-12)
    ordered_pairs = normal_mean(lambda z: expit(-intercept - slope * z) * events_above(z))
    assert ordered_pairs / (0.2 * 0.8) == pytest.approx(0.8, abs=1e-11)
    assert population.priors == pytest.approx([0.8, 0.2], abs=1e-12)
    assert bs.boundary(population).thresholds == pytest.approx([-intercept / slope])


def test_the_oracle_is_analytic_under_costs_and_a_third_action(normal_model):
    mean, deviation = -1.2, np.sqrt(SLOPES @ COVARIANCE @ SLOPES)
    assert_within(bs.bayes_error(normal_model), true_bayes_error(expit, mean, deviation))
    problem = bs.Problem(normal_model, COSTS)

    def least_cost(z):
        risk = expit(mean + deviation * z)
        return (np.array([1 - risk, risk]) @ problem.costs.matrix).min()

    kinks = [-12, *(logit([0.4 / 3.5, 0.4]) - mean) / deviation, 12]
    truth = sum(normal_mean(least_cost, *kinks[i : i + 2]) for i in range(3))
    assert_within(bs.risk(problem).ecm, truth)


@pytest.mark.parametrize("seed", range(3))
def test_a_linear_rule_is_analytic(normal_model, seed):
    rng, problem = np.random.default_rng(seed), bs.Problem(normal_model)
    slopes, constant = rng.normal(size=4), rng.normal()
    rule = kit.rule(problem, [0, constant], [np.zeros(4), slopes])
    deviation = np.sqrt(SLOPES @ COVARIANCE @ SLOPES)
    along = slopes @ COVARIANCE @ SLOPES / deviation
    across = np.sqrt(slopes @ COVARIANCE @ slopes - along**2)

    def error(z):  # integrated in the other order from the product's
        risk = expit(-1.2 + deviation * z)
        flagged = ndtr((constant + slopes @ [1, 0, 0, 2] + along * z) / across)
        return risk * (1 - flagged) + (1 - risk) * flagged

    risk = bs.risk(problem, rule)
    assert_within(risk.tpm, normal_mean(error))
    constant_rule = kit.rule(problem, [0, 1], np.zeros((2, 4)))
    tables, _ = kit.solve_forms(problem, [rule, constant_rule])
    np.testing.assert_allclose(tables, [risk.table.values, [[0, 1], [0, 1]]], rtol=1e-12)


def test_simulation_and_draws_agree_with_the_formulas(normal_model):
    problem = bs.Problem(normal_model.select(["x[1]", "x[2]"]), COSTS)
    kit.assert_matches_draws(problem)
    simulated = bs.risk(problem, method="simulate", rng=1).ecm
    assert abs(simulated.value - bs.risk(problem).ecm.value) < 5 * simulated.error


def test_the_classical_bounds_hold(normal_model):
    deviation = np.sqrt(SLOPES @ COVARIANCE @ SLOPES)
    truth = normal_mean(lambda z: 2 * expit(-1.2 + deviation * z) * expit(1.2 - deviation * z))
    found = bs.bounds(normal_model)
    assert_within(found.nearest_neighbour, truth)
    assert found.cover_hart_lower.value < found.chernoff.value <= found.bhattacharyya.value


@pytest.mark.parametrize(
    ("label", "link"),
    [
        (lambda index: pm.Bernoulli("y", logit_p=index), expit),
        (lambda index: pm.Bernoulli("y", 1 / (1 + pm.math.exp(-index))), expit),
        (lambda index: pm.Bernoulli("y", pm.math.invprobit(index)), ndtr),
        (lambda index: pm.Deterministic("y", pm.Normal("utility", 2 * index, 2) > 0), ndtr),
    ],
)
def test_a_regression_in_a_pymc_model_is_recognised(label, link):
    with pm.Model() as model:
        label(-1 + pm.MvNormal("x", np.zeros(4), COVARIANCE) @ SLOPES)
    population = bs.from_model(model, "y", ["x"])
    deviation = np.sqrt(SLOPES @ COVARIANCE @ SLOPES)
    assert_within(bs.bayes_error(population), true_bayes_error(link, -1, deviation))
    assert population.posterior(np.ones(4))[0, 1] == pytest.approx(link(-1 + SLOPES.sum()))


def test_a_nonlinear_predictor_is_not_taken_for_a_regression():
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=pm.Normal("x") ** 2 - 1)
    assert bs.from_model(model).structure.regression is None


def test_a_table_is_summed_row_by_row():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"id": range(300), "age": rng.integers(40, 80, 300), "sex": rng.choice(["f", "m"], 300)}
    )
    population = bs.from_risk_model(table, {"sex": 1, "age": 0.1}, prevalence=0.3, auc=0.75)
    assert population.columns == ("age", "sex")
    rows = np.column_stack([table.age, table.sex == "m"])
    risks = expit(population.intercept + rows @ population.coefficients)
    assert risks.mean() == pytest.approx(0.3, abs=1e-12)
    auc = roc_auc_score([1] * 300 + [0] * 300, [*risks, *risks], sample_weight=[*risks, *1 - risks])
    assert auc == pytest.approx(0.75, abs=1e-10)
    assert_within(bs.bayes_error(population), np.minimum(risks, 1 - risks).mean())
    by_age = pd.Series(risks).groupby(table.age).transform("mean")
    assert_within(bs.bayes_error(population.select(["age"])), np.minimum(by_age, 1 - by_age).mean())
    newcomer = expit(population.intercept + population.coefficients @ [101.5, 1])
    assert population.posterior({"age": [101.5], "sex": ["m"]})[0, 1] == pytest.approx(newcomer)
    kit.assert_matches_draws(bs.Problem(population))


def test_a_copula_keeps_the_margins_and_the_targets():
    predictors = {
        "age": pm.Normal.dist(60, 10),
        "smokes": pm.Bernoulli.dist(0.3),
        "marker": pm.Exponential.dist(2),
        "visits": pm.Poisson.dist(3),
    }
    population = bs.from_risk_model(
        predictors, [0.05, 1, 1, 0.1], prevalence=0.1, auc=0.8, correlation=0.5
    )
    rows, labels = population.sample(100_000, rng=1)
    assert rows.mean(axis=0) == pytest.approx([60, 0.3, 0.5, 3], rel=0.02)
    biserial = 0.5 * stats.norm.pdf(stats.norm.ppf(0.3)) / np.sqrt(0.21)
    assert np.corrcoef(rows.T)[0, 1] == pytest.approx(biserial, abs=0.01)
    assert (labels == "event").mean() == pytest.approx(0.1, abs=0.004)
    risks = expit(population.intercept + rows @ population.coefficients)
    assert roc_auc_score(labels == "event", risks) == pytest.approx(0.8, abs=0.008)
    assert population.posterior(rows[:5])[:, 1] == pytest.approx(risks[:5])
    error = bs.bayes_error(population, rng=1)
    assert error.value == pytest.approx(np.minimum(risks, 1 - risks).mean(), abs=0.0015)


def test_predictors_that_share_a_latent_stay_dependent():
    latent = pm.MvNormal.dist([0, 0], [[1, 0.8], [0.8, 1]])
    noise = pm.Normal.dist()
    predictors = {"size": latent[0], "large": latent[1] > 0, "first": noise, "second": noise}
    population = bs.from_risk_model(predictors, [1, 1, 0, 0], prevalence=0.3)
    rows, labels = population.sample(50_000, rng=1)
    correlations = np.corrcoef(rows.T)
    assert correlations[0, 1] == pytest.approx(0.8 * np.sqrt(2 / np.pi), abs=0.01)
    assert correlations[2, 3] == pytest.approx(0, abs=0.02)
    assert (labels == "event").mean() == pytest.approx(0.3, abs=0.008)


def test_a_named_correlation_matrix_is_read_by_name():
    matrix = pd.DataFrame(COVARIANCE, index=list("dacb"), columns=list("dacb"))
    predictors = {name: pm.Normal.dist() for name in "abc"}
    population = bs.from_risk_model(predictors, 1, prevalence=0.2, correlation=matrix)
    expected = [[1, 0.36, 0.6], [0.36, 1, 0.6], [0.6, 0.6, 1]]
    np.testing.assert_allclose(population.structure.regression.covariance, expected)


def test_a_column_keeps_its_numbers_and_its_declared_levels():
    dose = pd.Series([10, 20], dtype=object)
    table = pd.DataFrame({"dose": dose, "smokes": pd.Categorical(["yes"] * 2, ["no", "yes"])})
    population = bs.from_risk_model(table, [0.1, 2], intercept=-4)
    assert population.priors[1] == pytest.approx(expit([-1, 0]).mean())


def test_an_auc_is_met_in_any_units():
    small, large = (
        bs.from_risk_model(pm.Normal.dist(0, unit), 1, prevalence=0.2, auc=0.8) for unit in (1, 1e9)
    )
    assert large.intercept == pytest.approx(small.intercept, abs=1e-10)
    assert 1e9 * large.coefficients == pytest.approx(small.coefficients, abs=1e-10)


def test_binary_predictors_are_solved_exactly():
    population = bs.from_risk_model(pm.Bernoulli.dist([0.2, 0.5]), 1, prevalence=0.25, auc=0.7)
    assert population.priors[1] == pytest.approx(0.25, abs=1e-12)
    assert bs.score(population, None, ["auc"])["auc"].value == pytest.approx(0.7, abs=1e-10)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"intercept": 1}, "either prevalence or intercept"),
        ({"prevalence": 1}, "between 0 and 1"),
        ({"prevalence": None, "intercept": -900}, "probability of 0"),
        ({"auc": 0.4}, "at least 0.5"),
        ({"coefficients": [1, 2, 3]}, "3 values for 2 columns"),
        ({"coefficients": {"x[0]": 1}}, r"'x\[1\]' has no coefficient"),
        ({"coefficients": 0, "auc": 0.7}, "does not vary"),
        ({"correlation": 1.0}, "not positive definite"),
        ({"predictors": np.eye(2)[[0, 1, 1]], "coefficients": [0, 1], "auc": 0.9}, "out of reach"),
        ({"predictors": {"a": [1, None], "b": [1, 2]}}, "1 of the rows, first in case 2"),
        ({"predictors": {"a": list("xyz"), "b": [1, 2, 3]}}, "3 categories"),
        ({"predictors": "cohort.csv"}, "read_table"),
        ({"predictors": [pm.Normal.dist(), pm.Normal.dist()]}, "by name"),
        ({"predictors": [["f", 1], ["m", 2]]}, "must hold numbers"),
        ({"coefficients": 1e9}, "check the units"),
        ({"classes": 2}, "give two names"),
        ({"correlation": pd.DataFrame(np.eye(2), columns=["a", "b"])}, "no row and column named"),
    ],
)
def test_bad_input_is_refused_with_its_cause(changes, message):
    arguments = {"predictors": pm.Normal.dist(shape=2), "coefficients": 1, "prevalence": 0.2}
    with pytest.raises(bs.InputError, match=message):
        bs.from_risk_model(**arguments | changes)


MIXED = {"age": pm.Normal.dist(), "smokes": pm.Bernoulli.dist(0.3)}


def test_correlated_predictors_with_no_effect_have_an_exact_oracle():
    population = bs.from_risk_model(MIXED, 1, prevalence=0.2, auc=0.5, correlation=0.3)
    assert bs.Problem(population).oracle.kind == "exact"
    np.testing.assert_allclose(population.posterior([1.0, 0]), [[0.8, 0.2]])


def test_a_correlation_of_zero_is_none():
    plain, zero = (
        bs.from_risk_model(MIXED, 1, prevalence=0.2, correlation=correlation)
        for correlation in (None, 0)
    )
    assert zero.fingerprint == plain.fingerprint


def test_gaps_in_a_correlated_predictor_that_is_only_noise_lose_nothing():
    whole = bs.from_risk_model(MIXED, [1, 0], prevalence=0.4, correlation=0.3)
    found = bs.bayes_error(whole.with_missing({"smokes": 0.3}), rng=0)
    assert abs(found.value - bs.bayes_error(whole.select(["age"])).value) < 0.002


def test_a_rare_events_measures_are_precise_though_the_oracle_is_learned():
    whole = bs.from_risk_model(MIXED, [1, 0.7], prevalence=0.002, correlation=0.4)
    gappy, measures = whole.with_missing({"smokes": 0.3}), ["auc", "sensitivity"]
    by_age = partial(bs.as_rule, lambda cases: expit(cases["age"] - 3))
    expected, found = (bs.score(each, by_age(each), measures, rng=0) for each in (whole, gappy))
    for name in measures:
        assert abs(found[name].value - expected[name].value) < 4 * found[name].error < 0.01
    assert bs.score(gappy, None, ["calibration_slope"])["calibration_slope"].value == 1


def test_features_of_a_table_are_not_valued_by_recognising_its_rows():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"flag": rng.integers(2, size=300), "noise": rng.normal(size=300)})
    population = bs.from_risk_model(table, [2, 0], prevalence=0.4)
    found = bs.analysis.features(population)
    assert found.alone[0] == pytest.approx(found.all_features.value) and np.isnan(found.alone[1])
    assert "told apart" in found.summary


def test_points_that_know_the_hidden_values_still_show_what_a_gap_says():
    whole = bs.from_risk_model(MIXED, [1, 0.7], prevalence=0.3, correlation=0.4)
    gappy = whole.with_missing({"age": {"control": 0.1, "event": 0.6}})
    by_gap = bs.as_rule(lambda cases: cases["age"].isna(), gappy)
    found = bs.score(gappy, by_gap, ["sensitivity", "specificity"], rng=0)
    for estimate, true in zip(found.values(), [0.6, 0.9], strict=True):
        assert abs(estimate.value - true) < 4 * estimate.error < 0.01
