"""The coarsest grid that is fine enough, and its error, measured on draws from the model.

The mean relative gap between two densities, over draws from one, estimates their distance in total
variation. That bounds what the grid adds to any risk. It says nothing of an outlier, so a careful
evaluation asks a second grid, and hands the rows on which they differ to importance sampling.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayessim.models.inference.densities import BranchDensity, Evaluator, LogDensities
from bayessim.models.inference.elimination import Intractable
from bayessim.models.inference.grids import Grids, Steps
from bayessim.models.inference.likelihoods import Likelihood, MixtureSum
from bayessim.models.inference.sampling.careful import CarefulSampler
from bayessim.models.inference.scores import NormalScores
from bayessim.numerics.arrays import Floats

_FIRST_STEP = 0.9
_MARGIN = 4  # on a gap that is measured on a sample
_SETTLED_LOG_DENSITY = 2e-3
# A kink or an edge slows convergence to a power of the step. This error is then worth stopping at.
_ROUGH_AIM = 1e-4


class Demand(NamedTuple):
    """What is asked of a quadrature. Errors are in total variation."""

    aim: float
    enough: float  # to stop at, once a grid is no longer nearly free
    acceptable: float  # where no finer grid is affordable
    most_work: float  # for one row, in nanoseconds


_NEARLY_FREE_WORK = 500


class Quadrature(BranchDensity):
    method = "quadrature"

    def __init__(
        self, likelihood: Likelihood, grids: Grids, steps: Steps, sum_: Evaluator, error: float
    ) -> None:
        self.branch = likelihood.branch
        self.latents = likelihood.latents
        self.error = error + likelihood.error
        self.work = sum_.work
        self.mixture = sum_.mixture if isinstance(sum_, MixtureSum) else None
        self._likelihood = likelihood
        self._grids = grids
        self._steps = steps
        self._sum = sum_

    def _evaluate(self, points: Floats, careful: bool) -> LogDensities:
        found = self._sum(points, careful)
        if not careful:
            return found
        with np.errstate(invalid="ignore"):
            gaps = np.abs(self._second_sum(points, careful).logs - found.logs)
        outliers = np.flatnonzero(gaps > _SETTLED_LOG_DENSITY)
        if not len(outliers):
            return found
        logs, doubt = found.logs.copy(), np.zeros(len(found.logs))
        logs[outliers], _, doubt[outliers] = self._sampler(points[:, outliers])
        return LogDensities(logs, found.masses, doubt)

    @cached_property
    def _second_sum(self) -> Evaluator:
        return self._grids.check(self._steps, None)

    @cached_property
    def _sampler(self) -> Callable[[Floats], LogDensities]:
        return CarefulSampler(self._likelihood, NormalScores(self._likelihood.latents))


def quadrature(
    likelihood: Likelihood, grids: Grids, pilot: Floats, demand: Demand
) -> Quadrature | None:
    """None if no affordable grid is acceptable on the `pilot` points."""
    best = None
    steps: Steps = (_FIRST_STEP,) * grids.kinds
    checked: dict[Evaluator, Floats] = {}
    try:
        while (candidate := grids.at(steps)).work <= demand.most_work:
            logs = candidate(pilot).logs
            errors = []
            for kind in range(grids.kinds):
                check = grids.check(steps, kind)
                if check not in checked:
                    checked = {check: check(pilot).logs}
                errors.append(_MARGIN * _mean_gap(logs, checked[check]))
            aim = demand.aim if candidate.work < _NEARLY_FREE_WORK else demand.enough
            is_slow = best is not None and best.error < min(3 * sum(errors), _ROUGH_AIM)
            found = Quadrature(likelihood, grids, steps, candidate, sum(errors) + grids.missed)
            best = found if best is None or found.error < best.error else best
            if sum(errors) <= aim or is_slow:
                break
            steps = tuple(
                step * grids.shrinking ** _levels_to_skip(error)
                if error > aim / len(errors)
                else step
                for step, error in zip(steps, errors, strict=True)
            )
    except Intractable:
        pass
    return best if best is not None and best.error <= demand.acceptable else None


def _levels_to_skip(error: float) -> int:
    """A grid that is far off will not be mended by the next one."""
    return 2 if error > 0.05 else 1


def _mean_gap(logs: Floats, finer_logs: Floats) -> float:
    finite = np.isfinite(finer_logs)
    if not finite.any():
        return math.inf
    return float(np.abs(np.expm1(np.minimum(logs[finite] - finer_logs[finite], 1))).mean())
