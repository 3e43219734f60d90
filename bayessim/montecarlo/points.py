"""Weighted points on which many rules can be scored and compared."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayessim.core import Problem, Seed
from bayessim.montecarlo.budget import floor_power_of_two
from bayessim.montecarlo.planning import plain_plan
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.decision import cheapest
from bayessim.numerics.sobol import SobolNormals

_FEWEST_REPLICATES = 16


@dataclass(frozen=True, eq=False)
class ScoringPoints:
    """Σ_i weights[i, k] g(rows[i]) estimates p_k E[g(X) | class k].

    The replicates are independent and of equal size, so their spread gives the error.
    """

    rows: Floats  # (n, d)
    weights: Floats  # (n, K)
    replicate: Ints  # (n,)
    oracle: Ints  # (n,) the oracle's actions
    exact: bool  # the weights are proportional to the posterior, not to a drawn label


def scoring_points(problem: Problem, draws: int, rng: Seed = None) -> ScoringPoints:
    population, rng = problem.population, np.random.default_rng(rng)
    exact = problem.oracle.is_exact
    strata: Sequence[Any] = (
        plain_plan(problem, keep_rows=True).strata if exact else population.sources
    )
    size = floor_power_of_two(draws / (_FEWEST_REPLICATES * len(strata)))
    copies = max(draws // (size * len(strata)), _FEWEST_REPLICATES)
    sequence = SobolNormals(max(stratum.dimension for stratum in strata), rng)
    normals = [
        sequence.normals(sequence.shifts(copies, rng)[:, : s.dimension], 0, size) for s in strata
    ]
    if exact:
        parts = [stratum.points(z, rng) for stratum, z in zip(strata, normals, strict=True)]
    else:
        parts = [_labelled(problem, source, z, rng) for source, z in enumerate(normals)]
    rows = np.ascontiguousarray(np.concatenate([part[0] for part in parts]))
    weights = np.hstack([part[1] for part in parts]) / len(rows)
    oracle = cheapest(weights, problem.costs.matrix) if exact else problem.oracle.decide(rows)
    replicate = np.tile(np.arange(copies).repeat(size), len(strata))
    return ScoringPoints(rows, np.ascontiguousarray(weights.T), replicate, oracle, exact)


def _labelled(
    problem: Problem, source: int, normals: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    population = problem.population
    rows, labels = population.sources[source].transport(normals.T, rng)
    weight = population.priors[source] * len(population.sources) if population.stratified else 1.0
    return rows, weight * np.eye(len(population.classes))[:, labels]
