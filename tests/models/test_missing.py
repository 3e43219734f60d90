"""Missing values, against closed forms, SciPy's densities and sums by hand."""

from itertools import product

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats
from scipy.special import expit, ndtr
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

import bayessim as bs
from bayessim.numerics.incomplete_normals import given_observed
from tests.analytic import kit

NAN = float("nan")


@pytest.fixture(scope="module")
def complete():
    healthy = {"u": pm.Normal.dist(0), "v": pm.Normal.dist(0)}
    sick = {"u": pm.Normal.dist(1), "v": pm.Normal.dist(1)}
    return bs.from_distributions({"healthy": healthy, "sick": sick})


def least_error(distance, first, second):
    """Of unit normals this far apart, with these joint weights."""
    cut = distance / 2 + np.log(first / second) / distance
    return first * ndtr(-cut) + second * ndtr(cut - distance)


def assert_within(estimate, truth):
    assert estimate.method == "analytic"
    assert abs(estimate.value - truth) <= estimate.error + 1e-13
    assert estimate.error < 1e-5 * truth


def assert_simulation_agrees(population):
    exact = bs.bayes_error(population, method="analytic")
    for method in ("simulate", "count"):
        simulated = bs.bayes_error(population, method=method, draws=2**15, rng=1)
        assert abs(simulated.value - exact.value) < 5 * simulated.error + 1e-12


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(1, 10), st.booleans())
def test_a_normal_is_conditioned_on_any_pattern(seed, width, diagonal):
    rng = np.random.default_rng(seed)
    covariance = np.diag(rng.uniform(0.5, 2, width)) if diagonal else kit.covariance(rng, width)
    mean, further = rng.normal(size=(2, width))
    rows = np.where(rng.random((12, width)) < 0.4, NAN, rng.normal(size=(12, width)))
    found = given_observed(rows, mean, covariance.diagonal() if diagonal else covariance, further)
    for row, log_density, shift, explained in zip(rows, *found, strict=True):
        seen = ~np.isnan(row)
        part = covariance[np.ix_(seen, seen)]
        truth = stats.multivariate_normal(mean[seen], part).logpdf(row[seen]) if seen.any() else 0
        slopes = np.linalg.solve(part, further[seen])
        expected = [truth, slopes @ (row - mean)[seen], slopes @ further[seen]]
        assert [log_density, shift, explained] == pytest.approx(expected, abs=1e-10)


def test_gaps_at_random_mix_two_bayes_errors(complete):
    population = complete.with_missing({"v": 0.3})
    assert_within(bs.bayes_error(population), 0.7 * ndtr(-(0.5**0.5)) + 0.3 * ndtr(-0.5))
    assert population.posterior([[1.5, NAN], [1.5, 2]])[:, 1] == pytest.approx(expit([1, 2.5]))
    assert_simulation_agrees(population)


def test_a_gap_tells_of_the_class(complete):
    population = complete.with_missing({"v": {"healthy": 0.5, "sick": 0.1}})
    assert population.posterior({"u": [0.5], "v": [None]})[0] == pytest.approx([5 / 6, 1 / 6])
    for healthy in (0.5, 0.8):
        shifted = population.with_priors([healthy, 1 - healthy])
        truth = least_error(2**0.5, 0.5 * healthy, 0.9 * (1 - healthy))
        truth += least_error(1, 0.5 * healthy, 0.1 * (1 - healthy))
        assert_within(bs.bayes_error(shifted), truth)
    assert_simulation_agrees(population)
    rows, labels = population.sample(20_000, rng=1)
    rates = pd.DataFrame(np.isnan(rows)).groupby(labels).mean()
    assert rates.to_numpy() == pytest.approx(np.array([[0, 0.5], [0, 0.1]]), abs=0.02)


def test_a_gap_that_only_one_class_has_settles_the_case(complete):
    population = complete.with_missing({"u": 1, "v": {"healthy": 0.5, "sick": 0}})
    assert_within(bs.bayes_error(population), least_error(1, 0.25, 0.5))
    assert_simulation_agrees(population)


def test_rates_can_be_read_off_a_table(complete):
    table = pd.DataFrame({"u": [1, 2, 3, 4], "v": [1, None, 3, 4]})
    rates = complete.with_missing(table.isna().mean()).missing.rates
    assert rates.tolist() == [[0, 0.25]] * 2


def test_rates_add_up_and_can_be_taken_back(complete):
    both = complete.with_missing({"u": 0.2}).with_missing({"v": 0.3})
    assert both.fingerprint == complete.with_missing({"v": 0.3, "u": 0.2}).fingerprint
    assert both.fingerprint != complete.with_missing({"v": 0.2, "u": 0.3}).fingerprint
    assert both.with_missing({"u": 0, "v": 0}) is complete
    assert_within(bs.bayes_error(both.select(["v"])), 0.7 * ndtr(-0.5) + 0.15)


def test_finite_features_are_summed_with_their_gaps():
    chances = np.array([[0.2, 0.6, 0.5], [0.7, 0.3, 0.9]])
    classes = {name: pm.Bernoulli.dist(p) for name, p in zip("ab", chances, strict=True)}
    rates = np.array([[0.4], [0.1]])
    population = bs.from_distributions(classes).with_missing({"x": {"a": 0.4, "b": 0.1}})
    masses = np.array([(1 - chances) * (1 - rates), chances * (1 - rates), rates + 0 * chances])
    cells = [masses[list(cell), :, range(3)].prod(axis=0) for cell in product(range(3), repeat=3)]
    assert_within(bs.bayes_error(population), np.min(cells, axis=1).sum() / 2)
    assert_simulation_agrees(population)


def test_every_kind_of_block_has_its_marginal_density():
    covariance = [[1, 0.6], [0.6, 2]]

    def features(k):
        return {
            "pair": pm.MvNormal.dist([k, 0], covariance),
            "size": pm.LogNormal.dist(k),
            "wait": pm.Gamma.dist(2 + k, 1),
            "tails": pm.MvStudentT.dist(4, mu=[0, k], scale=np.eye(2)),
            "colour": pm.Categorical.dist([0.5 - 0.2 * k, 0.5 + 0.2 * k]),
        }

    whole = bs.from_distributions({k: features(k) for k in (0, 1)}, levels={"colour": ["r", "g"]})
    population = whole.with_missing(dict.fromkeys(["pair", "size", "wait", "colour"], 0.5))
    rows = population.rows(
        {
            "pair": [[NAN, 1], [0.3, NAN]],
            "size": [2, NAN],
            "wait": [NAN, 3],
            "tails": [[0, 1], [0, 1]],
            "colour": ["g", NAN],
        }
    )
    k = np.arange(2)
    tails = np.array([stats.multivariate_t([0, c], df=4).pdf([0, 1]) for c in k])
    first = stats.norm.pdf(1, 0, 2**0.5) * stats.lognorm.pdf(2, 1, scale=np.exp(k)) * [0.5, 0.7]
    second = stats.norm.pdf(0.3, k) * stats.gamma.pdf(3, 2 + k)
    truth = np.array([first, second]) * tails / 2**6
    np.testing.assert_allclose(np.exp(population.log_joint(rows)), truth, rtol=1e-10)
    assert bs.Problem(population).oracle.is_exact


def test_a_risk_model_integrates_out_a_correlated_predictor():
    predictors = pm.MvNormal.dist([0, 0], [[1, 0.6], [0.6, 1]])
    population = bs.from_risk_model(predictors, [1, 2], intercept=-1).with_missing({"x": 0.4})
    risk, _ = integrate.quad(lambda v: stats.norm.pdf(v, 0.3, 0.8) * expit(-0.5 + 2 * v), -9, 9)
    assert population.posterior([0.5, NAN])[0, 1] == pytest.approx(risk, rel=1e-9)
    assert_simulation_agrees(population)


def test_many_patterns_are_simulated():
    rng = np.random.default_rng(0)
    covariance, shift = kit.covariance(rng, 12), rng.normal(0, 0.5, 12)
    classes = {k: pm.MvNormal.dist(k * shift, (covariance + covariance.T) / 2) for k in (0, 1)}
    error = bs.bayes_error(bs.from_distributions(classes).with_missing({"x": 0.5}), rng=1)
    truths = []
    for seen in np.array(list(product([False, True], repeat=12))):
        squared = shift[seen] @ np.linalg.solve(covariance[np.ix_(seen, seen)], shift[seen])
        truths.append(ndtr(-np.sqrt(squared) / 2))
    assert abs(error.value - np.mean(truths)) < 5 * error.error < 2e-3


def test_an_imputer_has_the_regret_that_its_formula_gives(complete):
    problem = bs.Problem(complete.with_missing({"v": 0.3}))
    pipeline = make_pipeline(
        SimpleImputer(strategy="constant", fill_value=2), LinearDiscriminantAnalysis()
    )
    rule = bs.fit(pipeline, *complete.sample(200, rng=1), problem)
    rows, labels = complete.sample(200, rng=1)
    fitted = pipeline.fit(rows, labels)[-1]
    (a, b), c = fitted.coef_[0], fitted.intercept_[0]

    def error(offset, shift, deviation):
        return (ndtr(offset / deviation) + ndtr(-(offset + shift) / deviation)) / 2

    truth = 0.7 * error(c, a + b, np.hypot(a, b)) + 0.3 * error(c + 2 * b, a, abs(a))
    risk = bs.risk(problem, rule, rng=1, draws=2**16)
    assert abs(risk.tpm.value - truth) < 5 * risk.tpm.error < 2e-3


def test_rules_that_cannot_take_a_gap_say_so(complete):
    problem = bs.Problem(complete.with_missing({"v": 0.3}))
    with pytest.raises(bs.InputError, match="missing"):
        bs.risk(problem, bs.fit(bs.LDA(), *complete.sample(50, rng=1), problem))
    with pytest.raises(bs.InputError, match="always has 'v'"):
        bs.risk(problem, bs.Problem(complete).oracle)
    with pytest.raises(bs.InputError, match="nan for 'u'"):
        problem.population.posterior([NAN, 1])
    with pytest.raises(bs.Declined, match="pattern"):
        bs.boundary(problem)


@pytest.mark.parametrize(
    ("rates", "message"),
    [
        (0.3, "by feature"),
        ({"w": 0.3}, "no feature 'w'"),
        ({"v": 30}, "from 0 to 1"),
        ({"v": {"healthy": 0.1}}, "no missing rate in class 'sick'"),
        ({"v": {"healthy": 0.1, "sik": 0.2}}, "Did you mean 'sick'"),
    ],
)
def test_bad_rates_are_refused(complete, rates, message):
    with pytest.raises(bs.InputError, match=message):
        complete.with_missing(rates)


def test_a_worked_example_and_sampled_data_keep_their_gaps(complete):
    population = complete.with_missing({"v": {"healthy": 0.5, "sick": 0.1}})
    working = bs.classify(population, {"u": 0.5})
    assert "v = missing" in str(working)
    assert working.posterior["healthy"] == pytest.approx(5 / 6)
    table = bs.analysis.benchmark_data(population, 50, rng=1)
    assert table["v"].isna().any()
    np.testing.assert_allclose(population.posterior(table)[:, 1], table["P(sick)"])


def test_a_run_agrees_with_its_witness_and_draws_its_report(complete, tmp_path):
    study = bs.Study(
        complete.with_missing({"v": 0.3}),
        {"lda": bs.LDA(), "imputed": make_pipeline(SimpleImputer(), bs.LDA())},
        {"sizes": [40], "replications": 3},
        simulation={"draws": 5000},
    )
    tree = bs.run(study, tmp_path, workers=1)
    assert tree["witness/draws_agree"].item() == 1
    assert tree["witness/agrees"].all()
    assert "put it in a pipeline after an imputer" in (tmp_path / "report.html").read_text()
