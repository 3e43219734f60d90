import numpy as np
import pymc as pm
import pytest
from scipy import integrate, stats

import bayessim as bs
from tests import reference
from tests.analytic import kit

POPULATIONS = {
    "mixtures": lambda: reference.problem("ripley_synthetic"),
    "four classes": lambda: reference.problem("das_2d_four"),
    "cells": lambda: reference.problem("dhs_binary"),
    "heavy tails": lambda: reference.problem("cauchy_shift"),
    "partial overlap": lambda: reference.problem("uniform_partial_overlap"),
    "independent": lambda: kit.problem(
        *(
            {"g": pm.Gamma.dist(2 + k, 1), "z": pm.Normal.dist(k), "n": pm.Poisson.dist(2 + k)}
            for k in (0, 1)
        ),
        priors=[0.2, 0.8],
    ),
}


@pytest.mark.parametrize("name", POPULATIONS)
def test_bounds_are_in_order_and_match_averages_over_draws(name):
    population = POPULATIONS[name]().population
    found = bs.bounds(population)
    values = {name: estimate.value for name, estimate in found.to_dict().items()}
    assert values["cover_hart_lower"] <= values["nearest_neighbour"] <= values["cover_hart_upper"]
    assert values["cover_hart_lower"] <= values["chernoff"] <= values["bhattacharyya"]
    posterior = population.posterior(population.sample(50_000, rng=0)[0])
    for estimate, each in [
        (found.nearest_neighbour, 1 - (posterior**2).sum(axis=1)),
        (found.bhattacharyya, (np.sqrt(posterior).sum(axis=1) ** 2 - 1) / 2),
    ]:
        assert abs(estimate.value - each.mean()) < 5 * stats.sem(each)
        assert estimate.error < 1e-6


def test_one_feature_against_quadpack():
    first, second = stats.gamma(2).pdf, stats.gamma(4).pdf
    found = bs.bounds(kit.problem(pm.Gamma.dist(2, 1), pm.Gamma.dist(4, 1)))
    for estimate, integrand in [
        (found.nearest_neighbour, lambda x: first(x) * second(x) / (first(x) + second(x))),
        (found.bhattacharyya, lambda x: np.sqrt(first(x) * second(x)) / 2),
    ]:
        truth = integrate.quad(integrand, 0, 60, epsabs=1e-13, epsrel=0)[0]
        assert abs(estimate.value - truth) <= estimate.error < 1e-9


@pytest.mark.parametrize("scale", [0, 1, 100])
def test_d_prime_is_the_mahalanobis_distance_under_a_shared_covariance(scale):
    shared, shift = np.array([[2, 0.5], [0.5, 1]]), scale * np.array([1.0, -1])
    found = bs.bounds(kit.gaussians([0 * shift, shift], [shared] * 2, priors=[0.1, 0.9]))
    distance = np.sqrt(shift @ np.linalg.solve(shared, shift))
    for estimate in (found.mahalanobis, found.d_prime):
        assert abs(estimate.value - distance) <= estimate.error + 1e-15 * distance < 1e-6


def test_disjoint_classes_have_bounds_of_zero():
    found = bs.bounds(kit.problem(pm.Uniform.dist(0, 1), pm.Uniform.dist(2, 3)))
    assert found.chernoff.value == found.nearest_neighbour.value == 0
    assert found.d_prime.value == found.bhattacharyya_distance.value == np.inf


def test_what_cannot_be_computed_is_absent():
    assert set(bs.bounds(reference.problem("friedman_5_d6")).to_dict()) == {
        "bhattacharyya",
        "chernoff",
    }
    dependent = kit.problem(*(pm.MvStudentT.dist(4, mu=[k, 0], scale=np.eye(2)) for k in (0, 1)))
    assert bs.bounds(dependent).to_dict() == {}
