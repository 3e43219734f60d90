"""Latent and derived variables, each against a model whose marginal is known in closed form."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import integrate, stats
from sklearn.neighbors import KNeighborsClassifier

import bayessim as bs
from experiments import hierarchical, waveform
from tests.reference import CASES

COUNTS = np.arange(200)
NEGATIVE_BINOMIALS = np.minimum(*(stats.nbinom.pmf(COUNTS, n, 0.5) for n in (3, 6))).sum() / 2


def population_of(build, features="x"):
    with pm.Model() as model:
        build(pm.Bernoulli("y", 0.5))
    return bs.from_model(model, "y", features)


# A model, and the density of its feature x given the label.
MARGINALS = {
    "normal mean": (
        lambda y: pm.Normal("x", pm.Normal("z", 2 * y, 0.6), 0.8),
        lambda x, y: stats.norm.pdf(x, 2 * y),
    ),
    "unnamed normal mean": (
        lambda y: pm.Normal("x", pm.Normal.dist(2 * y, 0.6), 0.8),
        lambda x, y: stats.norm.pdf(x, 2 * y),
    ),
    "gamma precision": (
        lambda y: pm.Normal("x", 2 * y, pm.Gamma("z", 2, 2) ** -0.5),
        lambda x, y: stats.t.pdf(x, 4, 2 * y),
    ),
    "gamma rate": (
        lambda y: pm.Poisson("x", pm.Gamma("z", 3 + 3 * y, 1)),
        lambda x, y: stats.nbinom.pmf(x, 3 + 3 * y, 0.5),
    ),
    "two gamma rates": (
        lambda y: pm.Poisson("x", pm.Gamma("z", 1 + 3 * y, 1) + pm.Gamma("w", 2, 1)),
        lambda x, y: stats.nbinom.pmf(x, 3 + 3 * y, 0.5),
    ),
    "finite": (
        lambda y: pm.Laplace("x", 3 * pm.Bernoulli("z", 0.2 + y / 2), 1),
        lambda x, y: (0.8 - y / 2) * stats.laplace.pdf(x) + (0.2 + y / 2) * stats.laplace.pdf(x, 3),
    ),
    "thinned counts": (
        lambda y: pm.Binomial("x", pm.Poisson("z", 4 + 4 * y), 0.5),
        lambda x, y: stats.poisson.pmf(x, 2 + 2 * y),
    ),
    "exponential of a draw": (
        lambda y: pm.Deterministic("x", pt.exp(pm.Normal("z", y))),
        lambda x, y: stats.lognorm.pdf(x, 1, scale=np.exp(y)),
    ),
    "square of a draw": (
        lambda y: pm.Deterministic("x", pm.Normal("z", 0, 1 + y) ** 2),
        lambda x, y: stats.chi2.pdf(x, 1, scale=(1 + y) ** 2),
    ),
    "threshold of a draw": (
        lambda y: pm.Deterministic("x", pm.Normal("z", 2 * y) > 1),
        lambda x, y: stats.bernoulli.pmf(x, stats.norm.sf(1, 2 * y)),
    ),
    "sum of draws": (
        lambda y: pm.Deterministic("x", pm.Normal("z", y) + pm.Exponential("w", 0.5)),
        lambda x, y: stats.exponnorm.pdf(x, 2, y),
    ),
    "family by class": (
        lambda y: pm.Deterministic("x", pt.switch(y, pm.Gamma("z", 3, 1), pm.Exponential("w", 1))),
        lambda x, y: stats.gamma.pdf(x, 1 + 2 * y),
    ),
}


@pytest.mark.parametrize("name", MARGINALS)
def test_marginal_density(name):
    build, density = MARGINALS[name]
    population = population_of(build)
    rows, _ = population.sample(200, rng=1)
    expected = np.hstack([density(rows, y) / 2 for y in (0, 1)])
    assert not population.density_is_sampled
    np.testing.assert_allclose(np.exp(population.log_joint(rows)), expected, rtol=1e-4, atol=1e-7)


def test_a_latent_between_two_features():
    def build(y):
        pm.Normal("b", 2 * pm.Bernoulli("h", logit_p=pm.Normal("a", y)) + pm.Normal("g", y), 1)

    def continuous(y):
        pm.Poisson("b", pm.Exponential("h", 1 / pm.Gamma("a", 2 + y, 1)))

    a, b, y = 0.7, 2.0, np.arange(2)
    on, scale = 1 / (1 + np.exp(-a)), np.sqrt(2)
    mixed = on * stats.norm.pdf(b, 2 + y, scale) + (1 - on) * stats.norm.pdf(b, y, scale)
    found = np.exp(population_of(build, ["a", "b"]).log_joint(np.array([[a, b]]))[0])
    np.testing.assert_allclose(found, stats.norm.pdf(a, y) * mixed / 2, rtol=1e-8)
    found = np.exp(population_of(continuous, ["a", "b"]).log_joint(np.array([[a, b]]))[0])
    expected = stats.gamma.pdf(a, 2 + y) * stats.nbinom.pmf(b, 1, 1 / (1 + a)) / 2
    np.testing.assert_allclose(found, expected, rtol=1e-8)


def test_elements_with_latents_of_their_own_need_no_sampling():
    population = population_of(lambda y: pm.Poisson("x", pm.Gamma("z", 3 + 3 * y, 1, shape=5)))
    rows, _ = population.sample(20, rng=1)
    expected = [stats.nbinom.logpmf(rows, n, 0.5).sum(axis=1) + np.log(0.5) for n in (3, 6)]
    np.testing.assert_allclose(population.log_joint(rows).T, expected, rtol=1e-8)


@pytest.mark.parametrize("method", ["auto", "count"])
def test_many_latents_are_bracketed(method):
    population = population_of(
        lambda y: pm.Poisson("x", pm.Gamma("z", (1 + y) / 2, 1, shape=6).sum())
    )
    risk = bs.risk(population, method=method, draws=20_000, rng=1)
    assert "bracket" in risk.detail
    assert abs(risk.tpm.value - NEGATIVE_BINOMIALS) < 4 * risk.tpm.error < 0.02


def test_waveform():
    population = bs.from_model(waveform.build(), "y", ["x"])
    truth = CASES["breiman_waveform"]["values"]["bayes_error"]
    exact = bs.bayes_error(population)
    assert abs(exact.value - truth) <= exact.error + 1e-11 < 1e-8
    simulated = bs.bayes_error(population, method="simulate", draws=50_000, rng=1)
    assert abs(simulated.value - truth) < 4 * simulated.error


def test_no_rule_beats_the_hierarchical_bracket():
    problem = bs.Problem(bs.from_model(hierarchical.build(), "y", ["readings"]))
    best = bs.risk(problem, draws=8000, rng=1).tpm
    rule = bs.fit(bs.LDA(), *problem.population.sample(5000, rng=2), problem)
    rows, labels = problem.population.sample(50_000, rng=3)
    # The classes are close to Gaussian with one covariance, so LDA is close to the best.
    assert best.interval[0] < np.mean(rule.predict(rows) != labels) < best.interval[1] + 0.01


def test_leaving_features_out():
    def build(y):
        pm.Normal("b", pm.Normal("a", 2 * y) + y, 1)

    full = population_of(build, ["a", "b"])
    for population in (population_of(build, ["b"]), full.select(["b"])):
        assert bs.bayes_error(population).value == pytest.approx(stats.norm.sf(1.5 / 2**0.5))
    assert bs.bayes_error(full.select("a")).value == pytest.approx(stats.norm.sf(1))
    with pytest.raises(bs.InputError, match="no feature 'c'"):
        full.select(["c"])


def test_one_column_of_a_heavy_tailed_vector():
    scale = np.array([[1, 0.5], [0.5, 2]])
    classes = {y: pm.MvStudentT.dist(5, mu=[2 * y, y], scale=scale) for y in (0, 1)}
    found = bs.bayes_error(bs.from_distributions(classes).select(["x[0]"]))
    assert found.value == pytest.approx(stats.t.sf(1, 5), abs=1e-9)


@pytest.mark.parametrize("method", ["count", "simulate"])
@pytest.mark.parametrize(("features", "noise"), [(["a", "b"], 0.5**0.5), (["a"], 2**0.5)])
def test_a_label_that_depends_on_the_features(method, features, noise):
    with pm.Model() as model:
        score = pm.Normal("a") + pm.Normal("b")
        pm.Deterministic("y", score + pm.Normal("e") > 0)
    found = bs.bayes_error(bs.from_model(model, "y", features), method=method, draws=30_000, rng=1)
    assert abs(found.value - np.arctan(noise) / np.pi) < 4 * found.error


def test_priors_follow_from_a_dependent_label():
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=pm.Normal("x") - 1)
    population = bs.from_model(model, "y", ["x"])
    prior = integrate.quad(lambda x: stats.norm.pdf(x) / (1 + np.exp(1 - x)), -12, 12)[0]
    assert population.priors[1] == pytest.approx(prior, abs=1e-6)
    # Conditioning on the label moves x; intervening on it would not.
    assert population.draw_class(1, 2000, np.random.default_rng(1)).mean() > 0.4


def test_a_finite_dependent_label_is_exact():
    with pm.Model() as model:
        pm.Bernoulli("y", 0.1 + 0.7 * pm.Bernoulli("x", 0.3))
    found = bs.bayes_error(bs.from_model(model, "y", ["x"]), method="analytic")
    assert found.value == pytest.approx(0.7 * 0.1 + 0.3 * 0.2, rel=1e-12)


def test_a_redundant_feature_changes_nothing():
    population = population_of(
        lambda y: pm.Deterministic("w", pm.Normal("x", 2 * y) ** 2), ["x", "w"]
    )
    found = bs.bayes_error(population, rng=1)
    assert abs(found.value - stats.norm.sf(1)) < 4 * found.error


@pytest.mark.parametrize(
    "build",
    [
        lambda y: pm.Deterministic("x", pt.sin(pm.Normal("z", y, 0.1))),
        lambda y: pm.CustomDist(
            "x", y, random=lambda y, rng=None, size=None: rng.normal(y, 0.1, size)
        ),
    ],
)
def test_without_a_density_rules_are_still_scored(build):
    problem = bs.Problem(population_of(build))
    rule = bs.fit(KNeighborsClassifier(), *problem.population.sample(100, rng=1), problem)
    risk = bs.risk(problem, rule, draws=5000, rng=2)
    assert (risk.method, risk.regret.bound) == ("count", "at least")
    assert risk.tpm.value < 0.01
    with pytest.raises(bs.InputError, match="No density can be derived for 'x'"):
        problem.population.posterior([0.0])
