"""`count` and `simulate` against true values. Tolerances are in standard errors."""

import tracemalloc

import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayessim as bs
from bayessim.montecarlo import scoring_points
from experiments import interval_coverage
from tests.reference import CASES, problem

NORMAL = pm.Normal.dist
METHODS = ["count", "simulate"]
WITH_TRUTH = [n for n, c in CASES.items() if "config" in c and c["values"].get("bayes_error")]


def pair(first, second, **options):
    return bs.from_distributions({"a": first, "b": second}, **options)


@pytest.mark.parametrize("name", WITH_TRUTH)
def test_reference_cases(name):
    values, stated = CASES[name]["values"], problem(name)
    slack = 0 if name.startswith("far_tail") else CASES[name]["abs_uncertainty"]
    for method in METHODS:
        risk = bs.risk(stated, method=method, draws=50_000, rng=1)
        for key, found in (("ecm", risk.ecm), ("tpm", risk.tpm), ("reject_rate", risk.reject_rate)):
            truth = values.get(key, None if key == "reject_rate" else values["bayes_error"])
            if truth is not None:
                assert abs(found.value - truth) <= 4.5 * (found.error + slack)
        if "confusion" in values:
            assert (abs(risk.confusion - values["confusion"]) <= 5 * risk.confusion_error).all()
        derived = stated.population.priors @ (risk.confusion.values * stated.costs.matrix).sum(
            axis=1
        )
        assert risk.ecm.value == pytest.approx(derived, rel=1e-9)
        assert 0.9 * 50_000 < risk.draws <= 50_000


@given(st.integers(0, 10**6), st.integers(2, 4), st.integers(1, 5))
def test_the_two_methods_agree_on_random_problems(seed, classes, width):
    rng = np.random.default_rng(seed)
    roots = np.eye(width) + rng.normal(size=(classes, width, width)) / 2
    covariances = roots @ roots.swapaxes(1, 2) + 0.05 * np.eye(width)
    laws = map(pm.MvNormal.dist, rng.normal(size=(classes, width)), covariances)
    population = bs.from_distributions(dict(enumerate(laws)), rng.dirichlet([3] * classes))
    costs = {
        k: {a: rng.uniform(0, 3) * (a != k) for a in [*range(classes), "refer"]}
        for k in range(classes)
    }
    counted, simulated = (
        bs.risk(bs.Problem(population, costs), method=m, draws=30_000, rng=seed) for m in METHODS
    )
    for a, b in ((counted.ecm, simulated.ecm), (counted.tpm, simulated.tpm)):
        assert abs(a.value - b.value) < 5 * np.hypot(a.error, b.error)


RARE = {
    "normal": (NORMAL(0, 1), NORMAL(30, 1), stats.norm.sf(15)),
    "normal, d=20": (NORMAL(0, 1, shape=20), NORMAL(6, 1, shape=20), stats.norm.sf(3 * 20**0.5)),
    "unequal scales": (
        NORMAL(0, 1, shape=30),
        NORMAL(0, 100, shape=30),
        (stats.chi2.sf(cut := 60 * np.log(100) / (1 - 1e-4), 30) + stats.chi2.cdf(cut / 1e4, 30))
        / 2,
    ),
    "Laplace": (pm.Laplace.dist(0, 1), pm.Laplace.dist(40, 1), np.exp(-20) / 2),
    "Student": (pm.StudentT.dist(5), pm.StudentT.dist(5, mu=200), stats.t.sf(100, 5)),
    "uniform": (pm.Uniform.dist(0, 1), pm.Uniform.dist(1 - 2e-9, 2 - 2e-9), 1e-9),
    "yes/no": (
        *(pm.Bernoulli.dist(p, shape=25) for p in (0.05, 0.95)),
        stats.binom.sf(12, 25, 0.05),
    ),
    "multivariate t": (
        *(pm.MvStudentT.dist(8, mu=[m, 0, 0], scale=np.eye(3)) for m in (0, 60)),
        stats.t.sf(30, 8),
    ),
}


@pytest.mark.parametrize("name", RARE)
def test_rare_errors_reach_one_percent(name):
    *laws, truth = RARE[name]
    found = bs.bayes_error(pair(*laws), method="simulate", draws=10**6, rng=1)
    assert found.error < 0.01 * truth
    assert abs(found.value - truth) < 4.5 * found.error


def test_a_rare_costly_class_needs_no_tuning():
    found = bs.risk(problem("rare_costly_class"), method="simulate", rng=1).ecm
    assert abs(found.value - CASES["rare_costly_class"]["values"]["ecm"]) < 4 * found.error
    assert found.error < 1e-3 * found.value


def test_a_fitted_rule_in_a_far_tail():
    stated = bs.Problem(pair(NORMAL([0, 0]), NORMAL([14, 0])))
    rule = bs.fit(bs.LDA(), *stated.population.sample(60, rng=1), stated)
    exact, simulated = (bs.risk(stated, rule, method=m, rng=2) for m in ("analytic", "simulate"))
    for key in ("ecm", "regret"):
        found, truth = getattr(simulated, key), getattr(exact, key).value
        assert abs(found.value - truth) < 4.5 * found.error < 0.05 * truth


@pytest.mark.parametrize("method", METHODS)
def test_a_rule_built_for_other_priors(method):
    population = pair(NORMAL(0, 1), NORMAL(2, 1))
    rule = bs.Problem(population.with_priors([0.95, 0.05])).oracle
    truth = (stats.norm.sf(2.472219) + stats.norm.cdf(0.472219)) / 2
    assert bs.risk(population, rule).tpm.value == pytest.approx(truth, abs=1e-6)
    risk = bs.risk(population, rule, method=method, draws=10**5, rng=1)
    assert abs(risk.tpm.value - truth) < 4 * risk.tpm.error
    assert abs(risk.regret.value - (truth - stats.norm.sf(1))) < 4 * risk.regret.error + 1e-6


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("first", "second", "truth"),
    [
        (NORMAL(0, 1), NORMAL(10, 1), 2.866516e-7),
        (NORMAL(0, 1), NORMAL(0, 1), 0.5),
        (pm.Uniform.dist(0, 1), pm.Uniform.dist(1 - 1e-6, 2 - 1e-6), 5e-7),
        (pm.Bernoulli.dist(0.25 + 1e-6), pm.Bernoulli.dist(0.75), 0.25 + 5e-7),
    ],
)
def test_no_interval_has_zero_width(method, first, second, truth):
    found = bs.bayes_error(pair(first, second), method=method, draws=1000, rng=1)
    assert found.error > 0
    assert found.interval[0] < truth < found.interval[1]


def test_an_error_below_the_smallest_float_is_not_claimed_to_be_zero():
    found = bs.bayes_error(pair(NORMAL(0, 1), NORMAL(100, 1)), method="simulate", rng=1)
    assert found.value == 0 < found.error


@pytest.fixture(scope="module")
def coverage_problems():
    return interval_coverage.problems()


@pytest.mark.parametrize(
    "name", ["two normals", "three classes with a reject", "narrow spike", "overlapping uniforms"]
)
def test_intervals_cover(coverage_problems, name):
    stated, truth = coverage_problems[name]
    # Three and a half standard errors below 95%, for 150 seeds.
    least = 0.95 - 3.5 * np.sqrt(0.95 * 0.05 / 150)
    for options in interval_coverage.settings(stated, truth):
        assert interval_coverage.coverage(stated, truth, 150, **options) > least


@pytest.mark.parametrize("method", METHODS)
def test_the_error_is_the_spread_over_seeds(method):
    stated = problem("dhs_gaussian_2d" if method == "simulate" else "two_normals")
    found = [bs.risk(stated, method=method, draws=20_000, rng=seed).ecm for seed in range(100)]
    reported = np.sqrt(np.mean([estimate.error**2 for estimate in found]))
    assert np.std([estimate.value for estimate in found]) == pytest.approx(reported, rel=0.3)


@pytest.mark.parametrize("method", METHODS)
def test_tolerance_and_cap(method):
    stated, seen = problem("fukunaga_i_lambda"), []
    reached = bs.risk(stated, method=method, tolerance=2e-4, rng=1)
    assert reached.ecm.error <= 2e-4
    assert not reached.capped
    capped = bs.risk(
        stated, method=method, tolerance=1e-9, draws=10**5, rng=1, progress=seen.append
    )
    assert capped.capped
    assert "cap" in capped.detail
    assert sum(seen) == capped.draws <= 10**5


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["das_2d_four", "breiman_led7"])
def test_threads_change_no_digit(method, name):
    one, two = (
        bs.risk(problem(name), method=method, draws=10**6, rng=5, workers=n) for n in (1, 2)
    )
    assert one.ecm == two.ecm
    assert one.confusion.equals(two.confusion)


@pytest.mark.parametrize("method", METHODS)
def test_memory_does_not_grow_with_the_draws(method):
    stated, peaks = problem("two_normals"), []
    for draws in (10**4, 10**7, 4 * 10**7):
        tracemalloc.start()
        bs.risk(stated, method=method, draws=draws, rng=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.1 * peaks[1]


def test_batches_average_to_the_total():
    stated = problem("three_classes_reject")
    risk = bs.risk(stated, method="count", draws=10**5, batches=200, rng=1)
    batches = risk.table.by_batch(stated.costs.matrix)
    assert batches.mean() == pytest.approx(risk.ecm.value)
    assert batches.std() / 200**0.5 == pytest.approx(risk.ecm.error, rel=0.2)


@pytest.mark.parametrize("name", ["ripley_synthetic", "exponential_vs_gamma"])
def test_scoring_points_give_the_bayes_error(name):
    points = scoring_points(problem(name), 20_000, rng=1)
    actions = problem(name).oracle.decide(points.rows)
    wrong = points.weights[1 - actions, np.arange(len(actions))]
    totals = np.bincount(points.replicate, wrong) * (points.replicate.max() + 1)
    assert abs(totals.mean() - CASES[name]["values"]["bayes_error"]) < 5 * stats.sem(totals)
    assert (points.weights.argmax(axis=0) == actions).all()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"method": "counted"}, "Did you mean 'count'"),
        ({"draws": 0}, "draws is 0"),
        ({"draws": 10.5}, "whole number"),
        ({"draws": 1e15}, "past the limit"),
        ({"tolerance": -1}, "positive"),
        ({"method": "count", "rng": -1}, "rng is -1"),
        ({"rule": "lda"}, "Expected a rule"),
        ({"rule": problem("three_classes_reject").oracle}, "fit it to this problem"),
    ],
)
def test_bad_options(options, words):
    with pytest.raises(bs.InputError, match=words):
        bs.risk(problem("two_normals"), **options)


def test_auto_says_why_it_simulated():
    risk = bs.risk(problem("friedman_5_d6"), rng=1)
    assert risk.method == "simulate"
    assert "not analytic, because" in risk.detail
    with pytest.raises(bs.InputError):
        bs.risk(problem("friedman_5_d6"), method="analytic")


@pytest.mark.parametrize("method", METHODS)
def test_classes_too_many_for_a_stratum_each(method):
    priors = np.tile([1, 3], 70) / 280
    population = bs.from_distributions({k: NORMAL(2 * k, 1) for k in range(140)}, priors)
    shift = np.log(3) / 2  # of each boundary, towards the rarer class
    truth = 139 * (stats.norm.sf(1 - shift) + 3 * stats.norm.sf(1 + shift)) / 280
    found = bs.bayes_error(population, method=method, draws=2**15, rng=1)
    assert abs(found.value - truth) < 4 * found.error < 0.015
