"""Rounded measurements and limits of detection, against SciPy's CDFs."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import integrate, stats
from scipy.special import softmax

import bayessim as bs
from bayessim.core import OracleKind
from tests.models.two_classes import population_of

MEANS = np.array([0.5, 1.0])
LAWS = stats.lognorm(0.6, scale=np.exp(MEANS))

# How the measurement is recorded, a value, the interval that gives it, and an impossible value.
RECORDINGS = {
    "one decimal": (lambda t: pt.round(10 * t) / 10, 0.3, (0.25, 0.35), 0.33),
    "far tail": (lambda t: pt.round(10 * t) / 10, 900.1, (900.05, 900.15), -0.1),
    "bands": (lambda t: 5 * pt.floor(t / 5), 5, (5, 10), 7),
    "reversed": (lambda t: pt.ceil(3 - 2 * t), 1, (1, 1.5), 4),
    "titre": (lambda t: pt.exp(pt.floor(pt.log(t))), np.e, (np.e, np.e**2), 2),
    "lowest score": (lambda t: pt.clip(pt.round(t), 2, 5), 2, (0, 2.5), 1),
    "highest score": (lambda t: pt.minimum(pt.round(t), 5), 5, (4.5, np.inf), 6),
    "as an integer": (lambda t: pt.floor(2 * t).astype(int), 3, (1.5, 2), -1),
}


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_rounded_value_has_the_chance_of_its_interval(name):
    record, value, (low, high), impossible = RECORDINGS[name]
    population = population_of(lambda y: record(pm.LogNormal("t", 0.5 + 0.5 * y, 0.6)))
    found = np.exp(population.log_joint(np.array([[value], [impossible]], dtype=float)))
    np.testing.assert_allclose(found[0], (LAWS.sf(low) - LAWS.sf(high)) / 2, rtol=1e-8)
    assert not found[1].any()


def test_classes_may_be_rounded_to_different_steps():
    population = population_of(lambda y: (1 + y) * pt.round(pm.Normal("z")))
    two, one = np.diff(stats.norm.cdf([2.5, 1.5, 0.5]))
    truth = [[1, 0], np.array([two, one]) / (two + one)]
    np.testing.assert_allclose(population.posterior([[1], [2]]), truth)


def test_the_bayes_error_of_a_measurement_with_one_decimal():
    population = population_of(lambda y: pt.round(10 * pm.LogNormal("t", 0.5 + 0.5 * y, 0.6)) / 10)
    edges = np.arange(-0.05, 100, 0.1)[:, None]
    found = bs.bayes_error(population, rng=0, draws=2**14)
    truth = np.diff(LAWS.cdf(edges), axis=0).min(axis=1).sum() / 2
    assert abs(found.value - truth) < 4 * found.error < 0.01


def test_rounded_measurements_that_share_a_latent():
    def build(y):
        return pt.round(2 * (pm.Normal("level", y) + 0.5 * pm.Normal("noise", shape=2))) / 2

    row, levels = np.array([0.5, 2.0]), np.linspace(-8, 8, 401)[:, None]
    chances = stats.norm.cdf(row + 0.25, levels, 0.5) - stats.norm.cdf(row - 0.25, levels, 0.5)
    logs = np.log(chances.prod(axis=1) @ stats.norm.pdf(levels, [0, 1]))
    np.testing.assert_allclose(population_of(build).posterior([row])[0], softmax(logs), atol=1e-6)


@pytest.mark.parametrize(
    "record", [lambda t: pt.switch(t < 1.5, 0.75, t), lambda t: pt.where(t >= 1.5, t, 0.75)]
)
def test_half_the_limit_of_detection_under_a_covariate(record):
    def build(y):
        age = pm.Normal("z")
        return {"age": age, "x": record(pm.LogNormal("t", 0.5 + 0.5 * y + 0.3 * age, 0.6))}

    population = population_of(build)
    assert population.best_posterior.kind is OracleKind.EXACT
    found = np.exp(population.log_joint(np.array([[0, 0.75], [0, 2], [0, 1]])))
    truth = np.array([LAWS.cdf(1.5), LAWS.pdf(2), [0, 0]]) * stats.norm.pdf(0) / 2
    np.testing.assert_allclose(found, truth, rtol=1e-9)

    # Without the covariate, it is a latent.
    alone = stats.lognorm(np.hypot(0.6, 0.3), scale=np.exp(MEANS))
    beyond, _ = integrate.quad(lambda x: alone.pdf(x).min(), 1.5, 100, points=[2.1])
    error = bs.bayes_error(population.select(["x"]), rng=0, draws=2**14)
    assert abs(error.value - (alone.cdf(1.5).min() + beyond) / 2) < 4 * error.error + 1e-7
