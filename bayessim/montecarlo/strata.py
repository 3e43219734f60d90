"""Where a variance-reduced simulation draws its points.

Every stratum gets the same number of points, so together they sample some density q. A point
then carries the weight p_k f_k(x) / q(x) for every class k at once, in place of one label. This
is multiple importance sampling with Veach's balance heuristic.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtr

from bayessim.core import InputError, Population, Source
from bayessim.numerics.arrays import HUGE, POLE, Floats, Ints
from bayessim.numerics.exponentials import exponentiate

PLAIN_NAME = "posterior-weighted Sobol points"
# Each stratum evaluates every class's density, so their overhead grows as the square.
MOST_SOURCE_STRATA = 32
_MOST_IMPOSSIBLE_SHARE = 1e-3


class Stratum(Protocol):
    @property
    def dimension(self) -> int:
        """How many standard normals make a point."""

    def points(self, normals: Floats, rng: np.random.Generator) -> tuple[Floats | None, Floats]:
        """Rows (n, d), if kept, and weights (K, n), from normals (dimension, n)."""


@dataclass(frozen=True)
class Plan:
    """The strata of one simulation, and what is known of their weights."""

    strata: Sequence[Stratum]
    name: str = PLAIN_NAME
    smooth: bool = False  # the weights are continuous in the normals
    targeted: bool = False  # the strata seek out the errors, so none can lie unseen
    unseen: Floats | float = 0.0  # (K, A) bounds on joint probabilities that no stratum seeks
    draws: int = 0  # spent on making the plan


@dataclass(frozen=True)
class SourceStratum:
    """Points of one source, by the model's own graph."""

    population: Population
    source: Source
    checked: bool = True

    @property
    def dimension(self) -> int:
        return self.source.dimension

    def points(self, normals: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        rows, _ = self.source.transport(normals.T, rng)
        scores = self.population.best_posterior.scores(rows)
        return rows, posterior_weights(self.population, scores, self.checked)


@dataclass(frozen=True)
class PooledStratum:
    """Points of all sources equally, where a point's first normal picks its source."""

    population: Population

    @property
    def dimension(self) -> int:
        return 1 + max(source.dimension for source in self.population.sources)

    def points(self, normals: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        sources = self.population.sources
        picks = np.minimum(ndtr(normals[0]) * len(sources), len(sources) - 1).astype(int)
        rows = np.empty((len(picks), len(self.population.columns)))
        for pick in np.unique(picks):
            source, members = sources[pick], np.flatnonzero(picks == pick)
            rows[members], _ = source.transport(normals[1 : 1 + source.dimension, members].T, rng)
        scores = self.population.best_posterior.scores(rows)
        return rows, posterior_weights(self.population, scores, checked=True)


@dataclass(frozen=True)
class InformedStratum:
    """Points of one source, weighted as by someone who is told some draws of the latents."""

    population: Population
    index: int

    @property
    def dimension(self) -> int:
        return self.population.informed_dimensions[self.index]

    def points(self, normals: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        return informed_points(self.population, {self.index: normals}, rng)


def informed_points(
    population: Population, normals: Mapping[int, Floats], rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Rows and weights, from the normals of some sources. All are told the same shared draws."""
    rows, _, log_joint = population.informed_transport(normals, rng)
    return rows, posterior_weights(population, log_joint)


def source_plan(population: Population) -> Plan:
    """A stratum for each source, or one for them all if they are many."""
    if len(population.sources) > MOST_SOURCE_STRATA:
        return Plan([PooledStratum(population)])
    return Plan([SourceStratum(population, source) for source in population.sources])


def posterior_weights(population: Population, scores: Floats, checked: bool = False) -> Floats:
    """p_k f_k(x) / q(x), shape (K, n), where q is the equal mixture of the sources.

    The log posteriors, `scores` (n, K), may be overwritten.
    """
    weights = np.ascontiguousarray(scores.T)
    peaks = exponentiate(weights, -HUGE)
    if checked:
        check_possible(peaks)
    if population.stratified:
        sampled = 1 / (len(weights) * population.priors) @ weights
    else:
        sampled = weights.sum(axis=0)
    weights /= np.maximum(sampled, 1e-300)
    return weights


def cost_of(actions: Ints, weights: Floats, costs: Floats) -> Floats:
    """What each point with weights (K, n) adds to the total of costs (K, A), given its action."""
    return (weights * costs[:, actions]).sum(axis=0)


def check_possible(log_densities: Floats) -> None:
    """Rounding may put the odd draw on the edge of its support, but not many."""
    impossible = np.count_nonzero(np.abs(log_densities) >= POLE)
    if impossible > 1 + _MOST_IMPOSSIBLE_SHARE * len(log_densities):
        raise InputError(
            f"{impossible:,} of {len(log_densities):,} draws have no density under the model that "
            "drew them. Some parameter, such as a sigma or a probability, leaves its valid range; "
            "or draws are rounded onto the edge of their support, as a Gamma(0.002)'s are onto 0."
        )
