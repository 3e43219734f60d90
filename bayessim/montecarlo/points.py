"""Weighted points on which many rules can be scored and compared.

A point's weight is shared among the classes as well as the oracle allows: by the true posterior,
by that of someone who is told some draws of the latents or the missing values, or by the drawn
label. Each way is unbiased for any rule that sees only the features.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from bayessim.core import Missingness, OracleKind, Population, Problem, Seed
from bayessim.montecarlo.adaptive import rare_class_stratum
from bayessim.montecarlo.budget import floor_power_of_two
from bayessim.montecarlo.planning import plain_plan
from bayessim.montecarlo.strata import Stratum, informed_points
from bayessim.numerics.arrays import TINY, Floats, Ints, softmax
from bayessim.numerics.sobol import SobolNormals, sobol_normals

_FEWEST_REPLICATES = 16
_LABELLED_DRAWS = 2**17
_RARE = 0.05  # of the prior that a class would have if all were equal
_PILOT_POINTS = 2048


@dataclass(frozen=True, eq=False)
class ScoringPoints:
    """`Σ_i weights[k, i] g(rows[i])` estimates `p_k E[g(X) | class k]`.

    The replicates are independent and of equal size, so their spread gives the error.
    """

    rows: Floats  # (P, d)
    weights: Floats  # (K, P)
    replicate: Ints  # (P,)
    # The oracle's scores (P, K), where it may not decide from the weights, which know more.
    estimated_scores: Floats | None = None
    # True if deciding from the weights gives the lower side of a bracket on the Bayes risk.
    is_informed: bool = False


def scoring_points(problem: Problem, draws: int, rng: Seed = None) -> ScoringPoints:
    """About `draws` randomised Sobol points."""
    population, oracle = problem.population, problem.oracle
    rng = np.random.default_rng(rng)
    if oracle.is_exact:
        return ScoringPoints(*_from_strata(_weighted_strata(problem, rng), draws, rng))
    is_informed = oracle.kind is OracleKind.BOUNDED
    if is_informed:
        rows, weights, replicate = _informed(population, draws, rng)
    else:
        rows, weights, replicate = _from_strata(_strata_without_oracle(problem, rng), draws, rng)
    return ScoringPoints(rows, weights, replicate, oracle.scores(rows), is_informed)


def draws_as_precise_as(weighted_draws: int, problem: Problem) -> int:
    """The points that do as well as so many posterior-weighted ones: more, if they are labelled."""
    if problem.oracle.kind is OracleKind.LEARNED:
        return max(weighted_draws, _LABELLED_DRAWS)
    return weighted_draws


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


@dataclass(frozen=True)
class _UnhiddenStratum:
    """Points with gaps, weighted by the posterior of someone who is told the hidden values."""

    complete: Stratum  # of the population before anything goes missing
    missing: Missingness

    @property
    def dimension(self) -> int:
        return self.complete.dimension + 1 + self.missing.column_count

    def points(self, normals: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        own = self.complete.dimension
        whole, weights = self.complete.points(normals[:own], rng)
        assert whole is not None
        # The chances of the gaps depend on the class, so one is drawn just for them.
        running = weights.cumsum(axis=0)
        labels = (running[:-1] < ndtr(normals[own]) * running[-1]).sum(axis=0)
        rows = self.missing.hidden(whole, labels, normals[own + 1 :].T)
        told = weights * softmax(self.missing.log_chances(np.isnan(rows))).T
        return rows, told * (running[-1] / np.maximum(told.sum(axis=0), TINY))


def _strata_without_oracle(problem: Problem, rng: np.random.Generator) -> Sequence[Stratum]:
    """Drawn labels are the last resort, since they all but miss a rare class."""
    population, missing = problem.population, problem.population.missing
    if missing and missing.complete.best_posterior.kind is OracleKind.EXACT:
        strata = _weighted_strata(Problem(missing.complete, problem.costs), rng)
        return [_UnhiddenStratum(stratum, missing) for stratum in strata]
    return [_LabelledStratum(population, index) for index in range(len(population.sources))]


def _weighted_strata(problem: Problem, rng: np.random.Generator) -> Sequence[Stratum]:
    """Where classes cannot be drawn one by one, plain points would all but miss a rare one."""
    population = problem.population
    if not population.stratified and population.sources[0].dimension:
        rare = np.flatnonzero(population.priors < _RARE / len(population.classes))
        if len(rare):
            return [rare_class_stratum(population, rare, _PILOT_POINTS, rng)]
    return plain_plan(problem, keep_rows=True).strata


def _from_strata(
    strata: Sequence[Stratum], draws: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Ints]:
    """The rows, their weights and their replicates."""
    size, copies = _size_and_copies(draws, len(strata))
    sequence = SobolNormals(max(stratum.dimension for stratum in strata), rng)
    shifts = [sequence.shifts(copies, rng)[:, : stratum.dimension] for stratum in strata]
    parts = [
        stratum.points(sequence.normals(shift, 0, size), rng)
        for stratum, shift in zip(strata, shifts, strict=True)
    ]
    rows = np.concatenate([rows for rows, _ in parts if rows is not None])
    weights = np.ascontiguousarray(np.hstack([weights for _, weights in parts])) / len(rows)
    return rows, weights, np.tile(np.arange(copies).repeat(size), len(strata))


def _informed(
    population: Population, draws: int, rng: np.random.Generator
) -> tuple[Floats, Floats, Ints]:
    """As `_from_strata`. Each replicate is told draws of its own."""
    sources = len(population.sources)
    size, copies = _size_and_copies(draws, sources)
    parts = []
    for _ in range(copies):
        normals = [sobol_normals(width, size, rng) for width in population.informed_dimensions]
        parts.append(informed_points(population, dict(enumerate(normals)), rng))
    rows = np.ascontiguousarray(np.concatenate([rows for rows, _ in parts]))
    weights = np.hstack([weights for _, weights in parts])
    replicate = np.arange(copies).repeat(size * sources)
    return rows, np.ascontiguousarray(weights) / len(rows), replicate


def _size_and_copies(draws: int, strata: int) -> tuple[int, int]:
    """The points of one stratum in one replicate, and the number of replicates."""
    size = floor_power_of_two(draws / (_FEWEST_REPLICATES * strata))
    return size, max(draws // (size * strata), _FEWEST_REPLICATES)
