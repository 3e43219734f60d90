"""Series from a user's own scan, against their likelihoods written out in SciPy."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import stats

import bayessim as bs

STEPS = 6
ZERO, ONE = pt.constant(np.float64(0)), pt.constant(np.float64(1))


def draw(family, *parameters, rng):
    rng, value = family.dist(*parameters, rng=rng, return_next_rng=True)
    return value, rng


def scan(step, starts, rho, **inputs):
    """The outputs of a scan whose step takes a generator after its states, and returns it last."""
    rng = pt.random.shared_rng(np.random.default_rng(0))
    return pytensor.scan(
        step,
        outputs_info=[*starts, rng],
        non_sequences=[rho],
        n_steps=STEPS,
        return_updates=False,
        **inputs,
    )[:-1]


def population_of(features):
    with pm.Model() as model:
        found = features(0.2 + 0.6 * pm.Bernoulli("y", 0.5).astype(float))
        for index, feature in enumerate(found):
            pm.Deterministic(f"x{index}", feature)
    return bs.from_model(model, "y", [f"x{index}" for index in range(len(found))])


def autoregression(rho, start=ZERO):
    def step(last, rng, rho):
        return draw(pm.Laplace, rho * last, 1, rng=rng)

    return scan(step, [start], rho)


def autoregression_logs(x, rho):
    return stats.laplace.logpdf(x, rho * np.r_[0, x[:-1]])


def from_a_random_start(rho):
    start = pm.Normal("start", rho, 1)
    return [pt.concatenate([start[None], *autoregression(rho, start)])]


def two_lags_and_a_trend(rho):
    def step(trend, before_last, last, rng, rho):
        noise, rng = draw(pm.Logistic, 0, 1, rng=rng)
        return trend + rho * pt.tanh(last) - 0.1 * before_last + noise, rng

    return scan(step, [{"initial": pt.zeros(2), "taps": [-2, -1]}], rho, sequences=[pt.arange(9.0)])


def two_lags_logs(x, rho):
    past = np.r_[0, 0, x]
    return stats.logistic.logpdf(x, np.arange(STEPS) + rho * np.tanh(past[1:-1]) - 0.1 * past[:-2])


def garch(rho):
    def step(variance, rng, rho):
        value, rng = draw(pm.Normal, 0, pt.sqrt(variance), rng=rng)
        return value, 0.1 + rho * value**2 + 0.1 * variance, rng

    return scan(step, [None, ONE], rho)[:1]


def garch_logs(x, rho):
    variances = [1.0]
    for value in x[:-1]:
        variances.append(0.1 + rho * value**2 + 0.1 * variances[-1])
    return stats.norm.logpdf(x, 0, np.sqrt(variances))


def level_and_count(rho):
    def step(level, count, rng, rho):
        level, rng = draw(pm.Normal, rho * level - 0.1 * count, 1, rng=rng)
        count, rng = draw(pm.Poisson, pt.exp(level), rng=rng)
        return level, count, rng

    return scan(step, [ZERO, pt.constant(np.int64(0))], rho)


def level_and_count_logs(x, rho):
    level, count = np.split(x, 2)
    mean = np.r_[0, (rho * level - 0.1 * count)[:-1]]
    return stats.norm.logpdf(level, mean) + stats.poisson.logpmf(count, np.exp(level))


SERIES = {
    "autoregression": (autoregression, autoregression_logs),
    "mapped": (
        lambda rho: [pt.exp(autoregression(rho)[0])],
        lambda x, rho: autoregression_logs(np.log(x), rho) - np.log(x),
    ),
    "random start": (
        from_a_random_start,
        lambda x, rho: np.r_[
            stats.norm.logpdf(x[0], rho), stats.laplace.logpdf(x[1:], rho * x[:-1])
        ],
    ),
    "two lags": (two_lags_and_a_trend, two_lags_logs),
    "hidden volatility": (garch, garch_logs),
    "two series": (level_and_count, level_and_count_logs),
}


@pytest.mark.parametrize("name", SERIES)
def test_the_density_of_a_series(name):
    features, log_density = SERIES[name]
    population = population_of(features)
    rows, _ = population.sample(5, rng=0)
    expected = [[log_density(row, rho).sum() for rho in (0.2, 0.8)] for row in rows]
    np.testing.assert_allclose(population.log_joint(rows) + np.log(2), expected, rtol=1e-6)


def censored_steps(rho):
    def step(last, rng, rho):
        value, rng = draw(pm.Laplace, rho * last, 1, rng=rng)
        return pt.maximum(value, 0), rng

    return scan(step, [ZERO], rho)


def test_censored_steps_keep_their_point_masses():
    population = population_of(censored_steps)
    rows, _ = population.sample(20, rng=0)
    earlier = np.column_stack([np.zeros(len(rows)), rows[:, :-1]])
    steps = [stats.laplace(rho * earlier) for rho in (0.2, 0.8)]
    expected = [np.where(rows == 0, s.logcdf(0), s.logpdf(rows)).sum(axis=1) for s in steps]
    np.testing.assert_allclose(population.log_joint(rows).T + np.log(2), expected, rtol=1e-9)
