"""A grid serves a model whose formulas meet where it switches, and no model with a real jump."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import ndtr

import bayessim as bs
from bayessim.core import OracleKind

CUTS = np.array([-1.0, 0.0, 1.5])


def test_ordered_probit_items_have_an_exact_posterior():
    with pm.Model() as model:
        trait = pm.Normal("trait", pm.Bernoulli("y", 0.5), 1)
        pm.OrderedProbit("x", eta=trait * np.ones(4), cutpoints=CUTS, compute_p=False)
    population = bs.from_model(model, "y", ["x"])
    row, nodes = [0, 2, 3, 1], np.linspace(-9, 10, 400)
    chances = np.diff(ndtr(np.r_[-np.inf, CUTS, np.inf][:, None] - nodes), axis=0)
    densities = np.exp(-0.5 * (nodes - [[0], [1]]) ** 2) @ chances[row].prod(axis=0)
    assert population.best_posterior.kind is OracleKind.EXACT
    np.testing.assert_allclose(population.posterior([row])[0], densities / densities.sum(), 1e-7)


def test_a_switch_between_two_functions_is_still_a_jump():
    with pm.Model() as model:
        trait = pm.Normal("trait", pm.Bernoulli("y", 0.5), 1)
        pm.Poisson("x", pt.switch(pt.sin(trait) > 0.5, 2 * pt.exp(trait), pt.exp(trait)), shape=2)
    assert bs.from_model(model, "y", ["x"]).best_posterior.kind is OracleKind.BOUNDED
