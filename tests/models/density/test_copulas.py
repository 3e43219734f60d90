"""Gaussian copulas, against SciPy's margins and multivariate normal."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

from bayessim.core import OracleKind
from tests.models.two_classes import population_of

CORRELATIONS = np.array([np.eye(3), [[1, 0.6, 0.2], [0.6, 1, -0.3], [0.2, -0.3, 1]]])
MARGINS = {
    "gamma": (lambda: pm.Gamma.dist(2, 3), stats.gamma(2, scale=1 / 3)),
    "Weibull": (lambda: pm.Weibull.dist(1.5, 2), stats.weibull_min(1.5, scale=2)),
    "beta": (lambda: pm.Beta.dist(2, 3), stats.beta(2, 3)),
    "log-normal": (lambda: pm.LogNormal.dist(1, 0.5), stats.lognorm(0.5, scale=np.e)),
}


def scores_of(y):
    return pm.MvNormal("z", np.zeros(3), pt.as_tensor(CORRELATIONS)[y])


@pytest.mark.parametrize("name", MARGINS)
def test_two_of_three_margins(name):
    margin, law = MARGINS[name]

    def build(y):
        levels = pm.math.invprobit(scores_of(y))
        return {"a": pm.icdf(margin(), levels[1]), "b": pm.icdf(pm.Exponential.dist(2), levels[0])}

    population = population_of(build)
    assert population.best_posterior.kind is OracleKind.EXACT
    rows, other = np.array([[0.3, 0.1], [0.9, 2.5]]), stats.expon(scale=0.5)
    scores = stats.norm.ppf([law.cdf(rows[:, 0]), other.cdf(rows[:, 1])]).T
    slopes = law.pdf(rows[:, 0]) * other.pdf(rows[:, 1]) / stats.norm.pdf(scores).prod(axis=1)
    truth = [stats.multivariate_normal(cov=c[:2, :2]).pdf(scores) * slopes for c in CORRELATIONS]
    np.testing.assert_allclose(2 * np.exp(population.log_joint(rows)).T, truth, rtol=1e-7)
    assert np.isneginf(population.log_joint(np.array([[-0.5, 1], [0.5, -1]]))).all()


@pytest.mark.parametrize(
    "maps", [lambda z: (pt.exp(z[0]), pt.sigmoid(z[0])), lambda z: (z[0] ** 2, pt.sigmoid(z[1]))]
)
def test_maps_that_lose_an_element_have_no_density(maps):
    population = population_of(lambda y: dict(zip("ab", maps(scores_of(y)), strict=True)))
    assert population.best_posterior.kind is OracleKind.LEARNED
