"""Stacks of rules on one column, against the same rules solved by search and quadrature."""

from types import SimpleNamespace

import numpy as np
import pymc as pm
import pytest

import bayessim as bs
from bayessim import analytic
from bayessim.core import QuadraticScores

FAMILIES = {
    "gamma": lambda k: pm.Gamma.dist(1 + 2 * k, 1),
    "cauchy": lambda k: pm.Cauchy.dist(2 * k, 1 + k),
    "lognormal": lambda k: pm.LogNormal.dist(k, 0.7),
    "uniform": lambda k: pm.Uniform.dist(k, 3 + 2 * k),
    "poisson": lambda k: pm.Poisson.dist(1 + 2 * k),
    "mixture": lambda k: pm.Mixture.dist([0.3, 0.7], [pm.Laplace.dist(k, 1), pm.Logistic.dist(4)]),
}
LOSSES = [1 - np.eye(2), np.array([[0, 1, 0.3], [4, 0, 0.3]]), (1 - np.eye(3)) * [[1], [2], [5]]]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("loss", LOSSES, ids=["zero-one", "reject", "three"])
def test_a_stack_matches_each_rule_alone(family, loss):
    population = bs.from_distributions({k: FAMILIES[family](k) for k in range(len(loss))})
    # Whole coefficients put exact ties on the integers.
    constant, linear, quadratic = (
        np.random.default_rng(0).integers(-3, 4, (3, 6, len(loss), 1)) * 1.0
    )
    quadratic[:2], origin = 0, np.full((6, 1), 2.0)
    stack = analytic.Scores(constant[..., 0], origin, linear, quadratic)
    tables, errors = analytic.solve_forms(population, stack, loss, 1e-6)
    for m in range(6):
        form = QuadraticScores(origin[m], constant[m, :, 0], linear[m], quadratic[m])
        alone = analytic.solve(population, SimpleNamespace(form=form, loss=loss)).table
        assert (np.abs(tables[m] - alone.values) <= errors[m] + alone.errors).all()
