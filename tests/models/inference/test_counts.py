"""Counts under continuous latents, from zeros to millions, against direct integration."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats
from scipy.special import gammaln, logsumexp, softmax

import bayessim as bs
from bayessim.core import OracleKind
from bayessim.models.inference.elimination import sharp_peaks


@pytest.mark.parametrize("seed", range(3))
def test_a_sharp_likelihood_integrates_a_smooth_function(seed):
    """With x ~ Poisson(exp(u)) and a gamma prior on exp(u), x is negative binomial."""
    nodes = np.linspace(-4, 22, 131)
    counts = np.round(np.exp(np.random.default_rng(seed).uniform(4, 18, 200)))

    def log_likelihood(points, columns):
        return stats.poisson.logpmf(counts[columns], np.exp(points))

    logs = log_likelihood(nodes[:, None], np.arange(len(counts)))
    likelihoods = np.exp(logs - logs.max(axis=0))
    assert sharp_peaks.are_sharp(likelihoods).all()
    log_weights = np.full(len(nodes), np.log(0.2))
    columns, log_scales = sharp_peaks.resolved(nodes, log_weights, likelihoods, log_likelihood)
    prior = stats.gamma.pdf(np.exp(nodes), 0.3, scale=1e9) * np.exp(nodes)
    found = np.log(0.2 * prior @ columns) + log_scales + logs.max(axis=0)
    np.testing.assert_allclose(found, stats.nbinom.logpmf(counts, 0.3, 1 / (1 + 1e9)), atol=1e-4)


def test_groups_whose_spread_has_a_long_tail(caplog):
    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5)
        spread = pm.Exponential("spread", pt.as_tensor([1.5, 1])[y])
        pm.Poisson("x", pt.exp(1 + spread * pm.Normal("z", shape=(6, 1))), shape=(6, 2))
    rows = np.array(
        [
            [3, 2, 1, 4, 0, 2, 7, 5, 3, 3, 1, 1],
            [0, 0, 6, 5, 362, 353, 0, 2, 4100, 4010, 17, 13],
            [0, 0, 0, 0, 250_300, 249_500, 1, 0, 0, 0, 90, 71],
        ]
    )
    spreads = np.exp(np.linspace(-9, 3.5, 120))
    scores = np.linspace(-8, 8, 801)[:, None]

    def log_mass_of_group(total):
        """But for a factor that no class changes. The nodes follow the narrower of two curves."""
        levels = 1 + scores * spreads
        if total > 0:
            around_total = np.log(total / 2) + 4 * scores / np.sqrt(total)
            levels = np.where(spreads * np.sqrt(total) > 4, around_total, levels)
        logs = total * levels - 2 * np.exp(levels) - gammaln(total + 1)
        logs += stats.norm.logpdf(levels, 1, spreads) + np.log(levels[1] - levels[0])
        return logsumexp(logs, axis=0)

    by_spread = [sum(map(log_mass_of_group, row.reshape(6, 2).sum(axis=1))) for row in rows]
    priors = stats.expon.logpdf(spreads, scale=[[1 / 1.5], [1]]) + np.log(spreads)
    truth = softmax(logsumexp(np.array(by_spread)[:, None] + priors, axis=2), axis=1)
    population = bs.from_model(model, "y", ["x"])
    assert population.best_posterior.kind is OracleKind.EXACT
    assert population.structure.error < 2e-4
    np.testing.assert_allclose(softmax(population.log_joint(rows), axis=1), truth, atol=1e-3)
    np.testing.assert_allclose(population.posterior(rows), truth, atol=1e-3)
    assert not caplog.records


def test_zero_inflated_counts_both_usual_and_not():
    exposures = np.array([0.5, 1, 2])
    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5)
        rates = pt.exp(pm.Normal("level", 0.3 * y, 0.5)) * exposures
        pm.ZeroInflatedNegativeBinomial("x", psi=0.7, mu=rates, alpha=2)
    rows = np.array([[0, 0, 0], [1, 0, 6], [0, 3, 90], [2, 1, 0]])
    scores = np.linspace(-9, 9, 181)
    means = np.exp(np.array([[0], [0.3]]) + 0.5 * scores)[..., None] * exposures
    counts = rows[:, None, None]
    masses = 0.3 * (counts == 0) + 0.7 * stats.nbinom.pmf(counts, 2, 2 / (2 + means))
    truth = masses.prod(axis=-1) @ softmax(-(scores**2) / 2) / 2
    population = bs.from_model(model, "y", ["x"])
    np.testing.assert_allclose(np.exp(population.log_joint(rows)), truth, rtol=1e-3)
    assert np.isneginf(population.log_joint(np.array([[0, -1, 2.0]]))).all()


def test_a_hurdle_under_a_random_effect():
    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5)
        pm.HurdlePoisson("x", psi=0.6, mu=pt.exp(pm.Normal("level", y, 0.5)), shape=3)
    row, scores = np.array([0, 4, 1]), np.linspace(-9, 9, 181)
    means = np.exp(np.array([[0], [1]]) + 0.5 * scores)[..., None]
    masses = np.where(row == 0, 0.4, 0.6 * stats.poisson.pmf(row, means) / -np.expm1(-means))
    truth = softmax(np.log(masses.prod(axis=-1) @ softmax(-(scores**2) / 2)))
    found = bs.from_model(model, "y", ["x"]).posterior([row])[0]
    np.testing.assert_allclose(found, truth, atol=1e-6)


def test_areas_with_their_own_exposures():
    exposures = np.linspace(1, 8, 5)
    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5)
        effects = pm.HalfNormal("spread", 0.3 + 0.4 * y) * pm.Normal("z", shape=5)
        pm.Poisson("x", pt.exp(np.log(exposures) + effects))
    row, scores = np.array([0, 7, 3, 19, 5]), np.linspace(-8, 8, 161)
    weights = softmax(-(scores**2) / 2)
    spreads = np.array([[0.3], [0.7]]) * np.abs(scores)
    rates = np.exp(spreads[..., None, None] * scores) * exposures[:, None]
    truth = (stats.poisson.pmf(row[:, None], rates) @ weights).prod(axis=-1) @ weights
    found = bs.from_model(model, "y", ["x"]).posterior([row])[0]
    np.testing.assert_allclose(found, truth / truth.sum(), atol=1e-3)


@pytest.mark.parametrize("mean", [1e-7, 0.05])
def test_a_hurdle_is_cleared_however_small_the_mean(mean):
    with pm.Model() as model:
        means = (1 + pm.Bernoulli("y", 0.5)) * pm.Uniform("mean", 0.999 * mean, 1.001 * mean)
        pm.HurdleNegativeBinomial("x", psi=0.9, mu=means, alpha=0.5, shape=2)
    rows, labels = bs.from_model(model, "y", ["x"]).sample(20_000, rng=0)
    counts = np.asarray(rows)[np.asarray(labels).astype(int) == 0].ravel()
    law = stats.nbinom(0.5, 0.5 / (0.5 + mean))
    for count, chance in [(0, 0.1), (2, 0.9 * law.pmf(2) / law.sf(0))]:
        assert stats.binomtest(int((counts == count).sum()), len(counts), chance).pvalue > 1e-4
