"""Importance sampling of counts whose parameters are themselves drawn."""

import numpy as np
import pymc as pm
import pytest
from scipy import integrate, special, stats

import bayessim as bs

FAMILIES = {
    "Poisson": (lambda p: pm.Poisson("x", 90 * p), lambda p: stats.poisson(90 * p)),
    "binomial": (lambda p: pm.Binomial("x", 50, p), lambda p: stats.binom(50, p)),
    "negative binomial": (
        lambda p: pm.NegativeBinomial("x", n=40, p=1 - p),
        lambda p: stats.nbinom(40, 1 - p),
    ),
}


def population_of(family):
    with pm.Model() as model:
        family(pm.Uniform("u", 0.1, 0.2) + 0.6 * pm.Bernoulli("y", 0.5))
    return bs.from_model(model, "y", ["u", "x"])


@pytest.mark.parametrize("name", FAMILIES)
def test_the_normals_give_the_quantiles_of_the_count(name):
    family, law = FAMILIES[name]
    rng = np.random.default_rng(0)
    normals = rng.normal(0, 2, (500, 2)).clip(-6, 6)
    rows, _ = population_of(family).sources[0].transport(normals, rng)
    np.testing.assert_array_equal(rows[:, 1], law(rows[:, 0]).ppf(special.ndtr(normals[:, 1])))


def test_a_rare_error_reaches_one_percent():
    family, law = FAMILIES["binomial"]
    counts = np.arange(51)
    truth = integrate.fixed_quad(
        lambda u: 5 * np.minimum(*(law(p).pmf(counts[:, None]) for p in (u, u + 0.6))).sum(axis=0),
        0.1,
        0.2,
        n=200,
    )[0]
    error = bs.bayes_error(population_of(family), method="simulate", draws=2**18, rng=1)
    assert abs(error.value - truth) < 4 * error.error < 0.04 * truth
