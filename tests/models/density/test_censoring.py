"""A time with the flags that say what ended it, against the likelihoods of survival analysis."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy.integrate import quad
from scipy.stats import expon, lognorm, weibull_min

import bayessim as bs

FAILURE = [weibull_min(1.5, scale=6), weibull_min(1.5, scale=2.5)]
TIMES = np.array([0.3, 2.0, 4.9])


def population_of(features, shape=()):
    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5)
        found = features(pm.Weibull("t", 1.5, 6 - 3.5 * y, shape=shape), y)
        for name, feature in found.items():
            pm.Deterministic(name, feature)
    return bs.from_model(model, "y", list(found))


def densities(population, rows):
    return 2 * np.exp(population.log_joint(np.array(rows, dtype=float)))


SPELLINGS = {
    "minimum": lambda t, y: {"time": pt.minimum(t, 5.0), "event": t <= 5},
    "switch": lambda t, y: {"time": pt.switch(t > 5, 5.0, t), "event": 1.0 - (t > 5)},
    "equality": lambda t, y: {"time": pt.minimum(5, t), "event": pt.eq(pt.minimum(5, t), t)},
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_fixed_censoring(spelling):
    population = population_of(SPELLINGS[spelling])
    found = densities(population, [*([time, 1] for time in TIMES), [5, 0], [3, 0], [6, 1]])
    expected = [[*each.pdf(TIMES), each.sf(5), 0, 0] for each in FAILURE]
    np.testing.assert_allclose(found.T, expected, rtol=1e-9)


def test_each_element_of_a_vector_has_its_own_flag():
    population = population_of(SPELLINGS["minimum"], shape=2)
    expected = [each.pdf(2) * each.sf(5) for each in FAILURE]
    np.testing.assert_allclose(densities(population, [[2, 5, 1, 0]])[0], expected)


def test_times_that_share_a_gamma_frailty():
    with pm.Model() as model:
        rate = (0.2 + 0.3 * pm.Bernoulli("y", 0.5)) * pm.Gamma("frailty", 3, 3)
        t = pm.Exponential("t", rate, shape=2)
        pm.Deterministic("time", pt.minimum(t, 5.0))
        pm.Deterministic("event", t <= 5)
    rates = np.array([0.2, 0.5])
    likelihoods = rates * (1 + rates * (2 + 5) / 3) ** -4
    found = bs.from_model(model, "y", ["time", "event"]).posterior([[2, 5, 1, 0]])
    np.testing.assert_allclose(found[0], likelihoods / likelihoods.sum(), rtol=1e-6)


def test_drop_out_and_an_end_of_study():
    def features(t, y):
        end = pt.minimum(pm.Exponential("dropout", 0.1), 5.0)
        return {"time": pt.minimum(t, end), "event": t <= end}

    dropout = expon(scale=10)

    def least(x):
        failing = min(each.pdf(x) for each in FAILURE) * dropout.sf(x)
        return failing + FAILURE[1].sf(x) * dropout.pdf(x)

    truth = (quad(least, 0, 5, limit=200)[0] + FAILURE[1].sf(5) * dropout.sf(5)) / 2
    found = bs.bayes_error(population_of(features), rng=1)
    assert abs(found.value - truth) < 4 * found.error < 2e-3


def test_competing_risks_that_both_depend_on_the_class():
    def features(t, y):
        other = pm.LogNormal("other", 1 + y, 0.5)
        return {"time": pt.maximum(t, other), "cause": other > t}

    found = densities(population_of(features), [[3, 0], [3, 1]])
    for k, failure in enumerate(FAILURE):
        other = lognorm(0.5, scale=np.exp(1 + k))
        expected = [failure.pdf(3) * other.cdf(3), failure.cdf(3) * other.pdf(3)]
        np.testing.assert_allclose(found[:, k], expected)


def test_a_flag_that_tells_more_than_the_winner_has_no_such_density():
    population = population_of(lambda t, y: {"time": pt.minimum(t, 5.0), "late": t > 7})
    with pytest.raises(bs.InputError, match="No density"):
        population.posterior([[5, 1]])
