"""The coarsest grid that is fine enough, and its error, measured on draws from the model.

The mean relative gap between two densities, over draws from one, estimates their distance in total
variation. That bounds what the grid adds to any risk. It says nothing of an outlier, so a careful
evaluation asks a second grid, and finer ones where the two differ. Rows that are still unsettled go
to importance sampling, with any that all call impossible but that latents further out could give.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from bayessim.models.inference.densities import (
    SETTLED_LOG_DENSITY,
    BranchDensity,
    Evaluator,
    LogDensities,
    log_gap,
)
from bayessim.models.inference.elimination import Intractable
from bayessim.models.inference.grids import Grids, Steps
from bayessim.models.inference.likelihoods import Likelihood, MixtureSum
from bayessim.models.inference.sampling.careful import CarefulSampler
from bayessim.models.inference.scores import NormalScores
from bayessim.numerics.arrays import Floats

_FIRST_STEP = 0.9
_FAR_OFF = 0.05  # an error that the next grid would not mend, so that it is skipped
_MARGIN = 4  # on a gap that is measured on a sample
_FINER_STEPS = (0.6, 0.42)  # as shares of the usual ones, for rows on which two grids differ
_FAR_APART = 3.0  # of two log densities
# A kink or an edge slows convergence to a power of the step. This error is then worth stopping at.
_ROUGH_AIM = 1e-4
_NEARLY_FREE_WORK = 500


class Demand(NamedTuple):
    """What is asked of a quadrature. Errors are in total variation."""

    aim: float
    enough: float  # to stop at, once a grid is no longer nearly free
    acceptable: float  # where no finer grid is affordable
    most_work: float  # for one row, in nanoseconds


class Quadrature(BranchDensity):
    method = "quadrature"

    def __init__(
        self, likelihood: Likelihood, grids: Grids, steps: Steps, grid: Evaluator, error: float
    ) -> None:
        self.branch = likelihood.branch
        self.latents = [*likelihood.latents, *likelihood.hidden.values()]
        self.error = error + likelihood.error
        self.work = grid.work
        self.mixture = grid.mixture if isinstance(grid, MixtureSum) else None
        self._likelihood = likelihood
        self._grids = grids
        self._steps = steps
        self._grid = grid
        self._finer_grids: dict[float, Evaluator | None] = {}

    def _evaluate(self, points: Floats, careful: bool) -> LogDensities:
        found = self._grid(points, careful)
        if not careful:
            return found
        others = np.array([grid(points, careful).logs for grid in self._other_grids])
        logs, doubt = others[0], log_gap(others, found.logs).max(axis=0)
        self._refine(points, logs, doubt)
        # Grids also agree on a row that lies beyond them all, or on which they all underflow.
        zeros = np.flatnonzero(np.isneginf(logs) & (doubt == 0))
        doubt[zeros[self._sampler.are_possible(points[:, zeros])]] = np.inf
        outliers = np.flatnonzero(doubt > SETTLED_LOG_DENSITY)
        if not len(outliers):
            return LogDensities(logs, found.masses)
        sampled = self._sampler(points[:, outliers], are_possible=True)
        # An unbiased estimate is seldom far too high, so whichever is far lower has missed mass.
        is_far_above = sampled.logs > logs[outliers] + _FAR_APART
        is_far_below = sampled.logs < logs[outliers] - doubt[outliers] - _FAR_APART
        is_better = is_far_above | ((sampled.doubt < doubt[outliers]) & ~is_far_below)
        rows = outliers[is_better]
        logs[rows], doubt[rows] = sampled.logs[is_better], sampled.doubt[is_better]
        return LogDensities(logs, found.masses, doubt)

    def _refine(self, points: Floats, logs: Floats, doubt: Floats) -> None:
        """Overwrite the logs and doubts of unsettled rows with those of ever finer grids."""
        for share in _FINER_STEPS:
            rows = np.flatnonzero(doubt > SETTLED_LOG_DENSITY)
            grid = self._finer_grid(share) if len(rows) else None
            if grid is None:
                return
            finer = grid(points[:, rows], True).logs
            logs[rows], doubt[rows] = finer, log_gap(finer, logs[rows])

    def _finer_grid(self, share: float) -> Evaluator | None:
        """None if it would be too large."""
        if share not in self._finer_grids:
            self._finer_grids[share] = None
            with suppress(Intractable):
                self._finer_grids[share] = self._grids.at(tuple(share * s for s in self._steps))
        return self._finer_grids[share]

    @cached_property
    def _other_grids(self) -> list[Evaluator]:
        """One that is finer in every latent or, if that is too large, those that checked this."""
        try:
            return [self._grids.check(self._steps, None)]
        except Intractable:
            return [self._grids.check(self._steps, kind) for kind in range(self._grids.kinds)]

    @cached_property
    def _sampler(self) -> CarefulSampler:
        return CarefulSampler(self._likelihood, NormalScores(self._likelihood.latents))


def quadrature(
    likelihood: Likelihood, grids: Grids, pilot: Floats, demand: Demand
) -> Quadrature | None:
    """None if no affordable grid is acceptable on the `pilot` points."""
    best = None
    for found in _refinements(likelihood, grids, pilot, demand):
        has_stalled = best is not None and best.error < min(3 * found.error, _ROUGH_AIM)
        if best is None or found.error < best.error:
            best = found
        if has_stalled:
            break
    return best if best is not None and best.error <= demand.acceptable else None


def _refinements(
    likelihood: Likelihood, grids: Grids, pilot: Floats, demand: Demand
) -> Iterator[Quadrature]:
    """Ever finer grids, until one meets the aim or costs too much."""

    @lru_cache(maxsize=1)  # one very fine grid may check several
    def logs_on(grid: Evaluator) -> Floats:
        return grid(pilot).logs

    steps = [_FIRST_STEP] * grids.kinds
    with suppress(Intractable):
        while True:
            grid = grids.at(tuple(steps))
            if grid.work > demand.most_work:
                return
            logs = grid(pilot).logs
            checks = (grids.check(tuple(steps), kind) for kind in range(grids.kinds))
            errors = [_MARGIN * _mean_gap(logs, logs_on(check)) for check in checks]
            yield Quadrature(likelihood, grids, tuple(steps), grid, sum(errors) + grids.missed)
            aim = demand.aim if grid.work < _NEARLY_FREE_WORK else demand.enough
            if sum(errors) <= aim:
                return
            for kind, error in enumerate(errors):
                if error > aim / grids.kinds:
                    steps[kind] *= grids.shrinking ** (2 if error > _FAR_OFF else 1)


def _mean_gap(logs: Floats, finer_logs: Floats) -> float:
    finite = np.isfinite(finer_logs)
    if not finite.any():
        return math.inf
    return float(np.abs(np.expm1(np.minimum(logs[finite] - finer_logs[finite], 1))).mean())
