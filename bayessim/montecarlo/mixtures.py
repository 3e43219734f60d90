"""A stratum for each class, where a class has too many Gaussian components for one each.

Such a mixture is usually a grid over a latent that sets a covariance. The model's own graph would
build and factorise that covariance again for every point.
"""

from dataclasses import dataclass

import numpy as np

from bayessim.core import Gaussians, Population
from bayessim.montecarlo.strata import posterior_weights
from bayessim.numerics.arrays import Bools, Floats, Ints
from bayessim.numerics.jit import simd_kernel
from bayessim.numerics.quantiles import edge_scores

_FEWEST_COLUMNS = 10


@dataclass(frozen=True, eq=False)
class MixtureStratum:
    """A point's first normal picks its component."""

    population: Population
    edges: Floats  # the normal scores between one component and the next
    means: Floats  # (C, d)
    factors: Floats  # (C, d, d), the Cholesky factors of the covariances
    logged: Bools

    @property
    def dimension(self) -> int:
        return 1 + self.means.shape[1]

    def points(self, normals: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        picks = np.searchsorted(self.edges, normals[0])
        rows = _rows(picks, self.means, self.factors, np.ascontiguousarray(normals[1:].T))
        rows[:, self.logged] = np.exp(rows[:, self.logged])
        scores = self.population.best_posterior.scores(rows)
        return rows, posterior_weights(self.population, scores, checked=True)


def has_costly_covariances(gaussians: Gaussians) -> bool:
    """Otherwise the graph is better, since its latents are continuous, as Sobol points like."""
    if gaussians.diagonal or len(gaussians.columns) < _FEWEST_COLUMNS:
        return False
    own = gaussians.covariances[gaussians.owner == 0]
    return bool(np.abs(own[0] - own[-1]).max() > 1e-6 * own[0].max())


def mixture_strata(population: Population, gaussians: Gaussians) -> list[MixtureStratum]:
    strata = []
    for k in range(len(population.classes)):
        own = gaussians.owner == k
        edges = edge_scores(np.exp(gaussians.log_weights[own]))
        factors = np.linalg.cholesky(gaussians.covariances[own])
        strata.append(
            MixtureStratum(population, edges, gaussians.means[own], factors, gaussians.logged)
        )
    return strata


@simd_kernel
def _rows(picks: Ints, means: Floats, factors: Floats, normals: Floats) -> Floats:
    """mean + factor @ normals for each of the normals (n, d), with its own component's."""
    rows = np.empty(normals.shape)
    for i, component in enumerate(picks):
        for j in range(normals.shape[1]):
            value = means[component, j]
            for k in range(j + 1):
                value += factors[component, j, k] * normals[i, k]
            rows[i, j] = value
    return rows
