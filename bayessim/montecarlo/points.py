"""Weighted points on which many rules can be scored and compared."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bayessim.core import Population, Problem, Seed
from bayessim.montecarlo.budget import floor_power_of_two
from bayessim.montecarlo.planning import plain_plan
from bayessim.montecarlo.strata import Stratum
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


@dataclass(frozen=True)
class _LabelledStratum:
    """Points of one source, each with all its weight on the class that it was drawn with."""

    population: Population
    index: int

    @property
    def dimension(self) -> int:
        return self.population.sources[self.index].dimension

    def points(self, normals: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        population = self.population
        rows, labels = population.sources[self.index].transport(normals.T, rng)
        weights = np.zeros((len(population.classes), len(rows)))
        share = population.priors[self.index] if population.stratified else 1.0
        weights[labels, np.arange(len(rows))] = share * len(population.sources)
        return rows, weights


def scoring_points(problem: Problem, draws: int, rng: Seed = None) -> ScoringPoints:
    """About `draws` randomised Sobol points, weighted by the posterior if the oracle is exact."""
    population, oracle = problem.population, problem.oracle
    rng = np.random.default_rng(rng)
    strata: Sequence[Stratum]
    if oracle.is_exact:
        strata = plain_plan(problem, keep_rows=True).strata
    else:
        strata = [_LabelledStratum(population, index) for index in range(len(population.sources))]
    size = floor_power_of_two(draws / (_FEWEST_REPLICATES * len(strata)))
    copies = max(draws // (size * len(strata)), _FEWEST_REPLICATES)
    sequence = SobolNormals(max(stratum.dimension for stratum in strata), rng)
    shifts = [sequence.shifts(copies, rng)[:, : stratum.dimension] for stratum in strata]
    parts = [
        stratum.points(sequence.normals(shift, 0, size), rng)
        for stratum, shift in zip(strata, shifts, strict=True)
    ]
    rows = np.ascontiguousarray(np.concatenate([rows for rows, _ in parts if rows is not None]))
    weights = np.hstack([weights for _, weights in parts]) / len(rows)
    actions = cheapest(weights, oracle.loss) if oracle.is_exact else oracle.decide(rows)
    replicate = np.tile(np.arange(copies).repeat(size), len(strata))
    return ScoringPoints(rows, np.ascontiguousarray(weights.T), replicate, actions, oracle.is_exact)
