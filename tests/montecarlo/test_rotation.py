"""Rotated Sobol points, and points drawn from a mixture's own components."""

import numpy as np
import pymc as pm
from scipy import special, stats

import bayessim as bs
from bayessim.montecarlo.mixtures import MixtureStratum
from bayessim.montecarlo.planning import plan_for
from bayessim.montecarlo.rotation import RotatedStratum


def problem_of(build):
    with pm.Model() as model:
        build(pm.Bernoulli("y", 0.5))
    return bs.Problem(bs.from_model(model, "y", ["x"]))


def strata_of(problem):
    return plan_for(problem, problem.oracle, 2**20, np.random.default_rng(0)).strata


def test_rotated_points_find_the_error_of_counts_with_a_shared_rate():
    problem = problem_of(lambda y: pm.Poisson("x", pm.Gamma("rate", 3 + 3 * y, 1), shape=12))
    totals = np.arange(1000)
    truth = np.minimum(*(stats.nbinom.pmf(totals, n, 1 / 13) for n in (3, 6))).sum() / 2
    found = bs.bayes_error(problem.population, method="simulate", draws=2**15, rng=0)
    assert abs(found.value - truth) < 4 * found.error < 4e-4  # random points would give 3e-3
    assert all(isinstance(stratum, RotatedStratum) for stratum in strata_of(problem))


def test_points_are_not_rotated_where_the_classes_differ_only_in_spread():
    problem = problem_of(lambda y: pm.Laplace("x", 0, 1 + y, shape=6))
    assert not any(isinstance(stratum, RotatedStratum) for stratum in strata_of(problem))


def test_a_random_covariance_is_drawn_from_its_grid():
    shape = 0.5 + 0.5 * np.eye(10)
    problem = problem_of(
        lambda y: pm.MvNormal("x", np.zeros(10), pm.InverseGamma("s", 4, 4 + 4 * y) * shape)
    )
    assert all(isinstance(stratum, MixtureStratum) for stratum in strata_of(problem))
    # The squared distance over 10 is F(10, 8) times the class's scale. The densities cross once.
    distances = np.linspace(1e-3, 400, 400_000)
    crossing = distances[(stats.f.pdf(distances, 10, 8) < stats.f.pdf(distances / 2, 10, 8) / 2)][0]
    truth = (special.fdtrc(10, 8, crossing) + special.fdtr(10, 8, crossing / 2)) / 2
    found = bs.bayes_error(problem.population, method="simulate", draws=2**15, rng=0)
    assert abs(found.value - truth) < 4 * found.error < 2e-3
