"""Where a variance-reduced simulation draws its points.

Every stratum gets the same number of points, so together they sample some density q. A point
then carries the weight p_k f_k(x) / q(x) for every class k at once, in place of one label.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayessim.core import InputError, Population, Source
from bayessim.numerics.arrays import POLE, Floats


class Stratum(Protocol):
    @property
    def dimension(self) -> int: ...

    def points(self, normals: Floats, rng: np.random.Generator) -> tuple[Floats | None, Floats]:
        """Rows (n, d), if kept, and weights (K, n), from normals (dimension, n)."""


@dataclass(frozen=True)
class Plan:
    strata: Sequence[Stratum]
    name: str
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
        population = self.population
        rows, _ = self.source.transport(normals.T, rng)
        weights = population.log_joint(rows).T
        peak = weights.max(axis=0)
        if self.checked:
            check_possible(peak)
        weights -= np.maximum(peak, -1e300)
        np.exp(weights, out=weights)
        if population.stratified:
            sampled = 1 / (len(weights) * population.priors) @ weights
        else:
            sampled = weights.sum(axis=0)
        weights /= np.maximum(sampled, 1e-300)
        return rows, weights


def source_plan(population: Population) -> Plan:
    strata = [SourceStratum(population, source) for source in population.sources]
    return Plan(strata, "posterior-weighted Sobol points")


def check_possible(log_densities: Floats) -> None:
    """Rounding may put the odd draw on the edge of its support, but not many."""
    impossible = np.count_nonzero(np.abs(log_densities) >= POLE)
    if impossible > 1 + 1e-3 * len(log_densities):
        raise InputError(
            f"{impossible:,} of {len(log_densities):,} draws have no density under the model that "
            "drew them. Some parameter, such as a sigma or a probability, leaves its valid range; "
            "or draws are rounded onto the edge of their support, as a Gamma(0.002)'s are onto 0."
        )
