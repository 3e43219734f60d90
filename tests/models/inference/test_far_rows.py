"""Rows that only a latent's far tail can explain, against direct sums."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats
from scipy.special import expit, log_ndtr, logsumexp, softmax

import bayessim as bs
from bayessim.models.inference.elimination import Intractable
from bayessim.models.inference.grids import ScalarGrids

COUNTS = np.arange(2000)


def test_a_bound_far_in_its_tail_is_found():
    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5)
        pm.Uniform("x", 0, pm.LogNormal("bound", 0.1 * y, 0.3))
    population = bs.from_model(model, "y", ["x"])
    means = np.array([0, 0.1])
    truth = softmax(-means + log_ndtr(-(np.log(20) - means + 0.3**2) / 0.3))
    np.testing.assert_allclose(population.posterior([[20.0]])[0], truth, atol=0.05)
    with pytest.raises(bs.InputError, match="impossible"):
        population.posterior([[-1.0]])


def test_a_row_beyond_both_grids_is_not_called_impossible():
    means = np.array([-1, -0.9])
    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5)
        delay = pm.LogNormal("delay", pt.as_tensor(means)[y], 0.2)
        pm.Wald("x", mu=0.5, lam=1, alpha=delay, shape=3)
    row, scores = np.array([0.8, 0.9, 0.05]), np.linspace(-20, 0, 4001)
    waits = row[:, None, None] - np.exp(means[:, None] + 0.2 * scores)
    logs = logsumexp(stats.invgauss.logpdf(waits, 0.5).sum(axis=0) - scores**2 / 2, axis=1)
    found = bs.from_model(model, "y", ["x"]).posterior([row])[0]
    np.testing.assert_allclose(found, softmax(logs), atol=1e-3)


@pytest.mark.parametrize(
    ("measure", "log_density"),
    [
        (lambda count: pm.Normal("x", count, 1), stats.norm.logpdf),
        (
            lambda count: pm.Deterministic("x", count + pm.Poisson("background", 1)),
            stats.poisson(1).logpmf,
        ),
    ],
)
def test_a_count_that_follows_a_feature_may_leave_its_usual_range(measure, log_density):
    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5)
        measure(pm.Poisson("count", pt.exp(0.3 * pm.Normal("age") + 0.5 * y)))
    rows = np.array([[0, 3], [12, 45]])
    rates = np.exp(0.3 * rows[:, :1, None] + np.array([[0], [0.5]]))
    logs = stats.poisson.logpmf(COUNTS, rates) + log_density(rows[:, 1:, None] - COUNTS)
    found = bs.from_model(model, "y", ["age", "x"]).posterior(rows)
    np.testing.assert_allclose(found, softmax(logsumexp(logs, axis=2), axis=1), atol=1e-6)


def test_more_animals_may_be_seen_than_are_usually_there():
    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5)
        pm.Binomial("seen", pm.Poisson("animals", 2 + 0.05 * y), 0.4, shape=2)
    row = np.array([40, 38])
    logs = stats.binom.logpmf(row[:, None], COUNTS, 0.4).sum(axis=0)
    truth = softmax(logsumexp(logs + stats.poisson.logpmf(COUNTS, [[2], [2.05]]), axis=1))
    found = bs.from_model(model, "y", ["seen"]).posterior([row])[0]
    np.testing.assert_allclose(found, truth, atol=1e-6)


def test_a_posterior_needs_no_grid_larger_than_those_already_built(monkeypatch):
    check, refusals = ScalarGrids.check, []

    def one_kind_at_a_time(self, steps, kind):
        if kind is None:
            refusals.append(steps)
            raise Intractable("too large")
        return check(self, steps, kind)

    monkeypatch.setattr(ScalarGrids, "check", one_kind_at_a_time)
    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5)
        groups = pm.Normal("groups", pm.Normal("site", y - 0.5), 0.8, shape=6)
        pm.Binomial("x", 10, logit_p=groups)
    balanced = [[3, 7, 4, 6, 5, 5]]  # the classes are mirror images
    found = bs.from_model(model, "y", ["x"]).posterior(balanced)
    np.testing.assert_allclose(found, 0.5, atol=1e-3)
    assert refusals


def test_a_count_under_a_random_effect_may_leave_its_usual_range():
    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5)
        animals = pm.Poisson("animals", 1 + 0.02 * y)
        pm.Binomial("seen", animals, logit_p=pm.Normal("visibility", 0, 0.5), shape=2)
    row, scores, counts = np.array([40, 37]), np.linspace(-12, 12, 481), COUNTS[:200, None]
    logs = stats.binom.logpmf(row[:, None, None], counts, expit(scores / 2)).sum(axis=0)
    by_count = logsumexp(logs - scores**2 / 2, axis=1, keepdims=True)
    truth = softmax(logsumexp(by_count + stats.poisson.logpmf(counts, [1, 1.02]), axis=0))
    found = bs.from_model(model, "y", ["seen"]).posterior([row])[0]
    np.testing.assert_allclose(found, truth, atol=1e-3)


def test_a_total_of_claims_may_need_more_claims_than_are_usual():
    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5)
        claims = pm.Poisson("claims", 0.5 + 0.01 * y)
        amount = pm.Gamma("amount", 2 * pt.maximum(claims, 1), 1)
        pm.Deterministic("total", pt.switch(claims > 0, amount, 0.0))
    counts = COUNTS[1:, None]
    logs = stats.poisson.logpmf(counts, [0.5, 0.51]) + stats.gamma.logpdf(150, 2 * counts)
    found = bs.from_model(model, "y", ["total"]).posterior([[150.0]])[0]
    np.testing.assert_allclose(found, softmax(logsumexp(logs, axis=0)), atol=1e-4)
