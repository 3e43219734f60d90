"""Every model of the zoo, against PyMC's own draws and densities."""

import numpy as np
import pytest
from scipy import stats

import bayessim as bs
from tests import zoo
from tests.models.against_pymc import (
    assert_density_matches_logp,
    assert_draws_match_pm_draw,
    assert_same_distribution,
)


@pytest.fixture(scope="module", params=zoo.ZOO)
def case(request):
    model = zoo.build(request.param)
    return model, bs.from_model(model, "y", zoo.features(model))


def test_draws_match_pm_draw(case):
    assert_draws_match_pm_draw(*case)


def test_inverse_cdfs_match_draws(case):
    rng = np.random.default_rng(3)
    for source in case[1].sources:
        inverted = source.transport(rng.standard_normal((8000, source.dimension)), rng)
        assert_same_distribution(np.column_stack(inverted), np.column_stack(source.draw(8000, rng)))


def test_density_matches_logp(case):
    assert_density_matches_logp(*case)


def test_gaussian_structure_matches_density(case):
    _, population = case
    found = population.structure.gaussians
    if found is None or len(found.columns) < len(population.columns):
        assert len(population.structure.others) or population.structure.tables
        return
    rows, _ = population.sample(20, rng=5)
    points = np.where(found.logged, np.log(np.abs(rows)), rows)
    expected = np.zeros((len(rows), len(population.classes)))
    parts = zip(found.owner, found.log_weights, found.means, found.covariances, strict=True)
    for owner, log_weight, mean, covariance in parts:
        density = stats.multivariate_normal(mean, covariance).pdf(points)
        expected[:, owner] += population.priors[owner] * np.exp(log_weight) * density
    posterior = expected / expected.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(population.posterior(rows), posterior, rtol=1e-9)
