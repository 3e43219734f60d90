"""Several draws that share hidden Dirichlet chances."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats
from scipy.special import gammaln, softmax

import bayessim as bs

CONCENTRATIONS = np.array([[1.0, 1.0, 1.0], [4.0, 1.0, 2.0]])


def chances():
    return pm.Dirichlet("chances", pt.as_tensor(CONCENTRATIONS)[pm.Bernoulli("y", 0.5)])


def test_categoricals_and_a_multinomial_pool_their_counts():
    with pm.Model() as model:
        shared = chances()
        pm.Categorical("table", shared, shape=(2, 3))
        pm.Multinomial("tally", 40, shared)
        pm.Categorical("last", shared)
    population = bs.from_model(model, "y", ["table", "tally", "last"])
    pooled = CONCENTRATIONS + np.array([3 + 20, 1 + 5, 2 + 15 + 1])
    logs = (gammaln(pooled) - gammaln(CONCENTRATIONS)).sum(axis=1)
    logs += gammaln(CONCENTRATIONS.sum(axis=1)) - gammaln(pooled.sum(axis=1))
    found = population.posterior([[0, 0, 0, 1, 2, 2, 20, 5, 15, 2]])[0]
    np.testing.assert_allclose(found, softmax(logs), atol=1e-12)


def test_hidden_components_with_random_weights_are_still_summed_out():
    means = np.array([0.0, 2.0, 4.0])
    with pm.Model() as model:
        components = pm.Categorical("components", chances(), shape=20)
        pm.Normal("x", pt.as_tensor(means)[components], 1)
    row, rng = np.tile([0.0, 2.0, 4.0, 0.0], 5), np.random.default_rng(0)
    by_component = stats.norm.pdf(row, means[:, None])
    densities = np.array(
        [(rng.dirichlet(a, 100_000) @ by_component).prod(axis=1).mean() for a in CONCENTRATIONS]
    )
    found = bs.from_model(model, "y", ["x"]).posterior([row])[0]
    np.testing.assert_allclose(found, densities / densities.sum(), atol=0.006)
