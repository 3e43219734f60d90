"""The posterior of a fitted population, carried through to the Bayes rule's risk.

Each draw's risk is analytic, or else simulated on points enough to add little to the posterior's
variance. A long table has a narrow posterior, and would need many. Its draws share one seed instead
(common random numbers), so that a few points tell how they differ. The error that they then have in
common is measured on some draws that get all their points too, and is taken off.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xarray as xr

from bayessim.core import Costs, Population, Problem
from bayessim.evaluation.risks import risk
from bayessim.fitting.check import FitCheck
from bayessim.fitting.fit import Fit, PosteriorDraw
from bayessim.numerics.arrays import EPS, Floats, log, softmax
from bayessim.numerics.decision import least_loss

# Simulation then adds a few percent to the posterior variance, and a fifth at 100,000 rows.
_POINTS_PER_ROW, _FEWEST_POINTS, _MOST_POINTS = 8, 4096, 2**17
# On shared points, the variance of the noise falls as the root of the rows, where the posterior's
# falls as the rows.
_SHARED_POINTS_PER_ROOT_ROW = 100
_FEWEST_SHARED_ERRORS = 500  # points on which the Bayes rule is expected to err
_DRAWS_PER_FULL_SIMULATION = 15


@dataclass(frozen=True, eq=False)
class Assessment:
    """How far a fitted population's risks can be trusted.

    Attributes
    ----------
    posterior : xarray.Dataset
        `ecm`, `tpm` and `bayes_error` on (chain, draw), ready for `az.summary`.
    check : FitCheck
        The model's claims, held against its errors on rows that it did not see. It is worked
        out when first asked for.
    """

    posterior: xr.Dataset
    _run_check: Callable[[], FitCheck] = field(repr=False)

    @cached_property
    def check(self) -> FitCheck:
        return self._run_check()


class Risks(NamedTuple):
    ecm: float
    tpm: float
    bayes_error: float


class DrawRisks:
    """The Bayes rule's risks if each posterior draw were the truth.

    `priors`, if given, replace the draws' own.
    """

    def __init__(
        self, fit: Fit, costs: Costs, priors: Floats | None, rng: np.random.Generator
    ) -> None:
        self._fit, self._costs, self._priors, self._rng = fit, costs, priors, rng
        self._points = int(np.clip(_POINTS_PER_ROW * len(fit.data), _FEWEST_POINTS, _MOST_POINTS))
        self._shared_points: int | None = None
        self._shared_seed = int(rng.integers(2**63))
        self._risks: list[Risks] = []
        self._corrections: list[Floats] = []

    def add(self, draw: PosteriorDraw) -> None:
        population = draw.analytic_population(self._priors)
        if population is not None:
            self._risks.append(_solved(population, self._costs, self._rng))
            return
        if not self._risks:
            self._shared_points = self._points_to_share(draw)
        if self._shared_points is None:
            self._risks.append(self._simulated(draw, self._points, self._rng))
            return
        risks = self._simulated(draw, self._shared_points, np.random.default_rng(self._shared_seed))
        if len(self._risks) % _DRAWS_PER_FULL_SIMULATION == 0:
            in_full = self._simulated(draw, self._points, self._rng)
            self._corrections.append(np.subtract(in_full, risks))
        self._risks.append(risks)

    def results(self) -> list[Risks]:
        if not self._corrections:
            return self._risks
        corrected = np.add(self._risks, np.mean(self._corrections, axis=0))
        return [Risks(ecm, max(tpm, 0), max(error, 0)) for ecm, tpm, error in corrected]

    def _points_to_share(self, first: PosteriorDraw) -> int | None:
        """None where sharing would save less than half of the work."""
        for_rows = _SHARED_POINTS_PER_ROOT_ROW * math.sqrt(len(self._fit.data))
        if not self._fit.has_smooth_points or for_rows > self._points / 2:
            return None
        pilot = self._simulated(first, self._points, self._rng)
        for_errors = _FEWEST_SHARED_ERRORS / max(min(pilot.tpm, pilot.bayes_error), EPS)
        needed = max(for_rows, for_errors, _FEWEST_POINTS)
        return int(needed) if needed <= self._points / 2 else None

    def _simulated(self, draw: PosteriorDraw, points: int, rng: np.random.Generator) -> Risks:
        weights = softmax(draw.log_joint(draw.points(points, rng)))
        if self._priors is not None:
            weights = weights * (self._priors / draw.priors)
        return _averaged(weights, self._costs)


def by_chain(risks: list[Risks], chains: int) -> xr.Dataset:
    """From the first draw of each chain, then the second, and so on."""
    count = len(risks) // chains
    variables = {
        name: (("chain", "draw"), values.reshape(count, chains).T)
        for name, values in zip(Risks._fields, np.transpose(risks), strict=True)
    }
    return xr.Dataset(variables, {"chain": np.arange(chains), "draw": np.arange(count)})


def _solved(population: Population, costs: Costs, rng: np.random.Generator) -> Risks:
    under_costs = risk(Problem(population, costs), rng=rng)
    least_error = under_costs if costs.is_zero_one else risk(population, rng=rng)
    return Risks(under_costs.ecm.value, under_costs.tpm.value, least_error.tpm.value)


def _averaged(weights: Floats, costs: Costs) -> Risks:
    """From each point's class weights (n, K). `risk` would take longer just to plan."""
    actions = least_loss(log(weights), costs.matrix)
    total = weights.sum()
    by_action = [np.bincount(actions, column, len(costs.actions)) for column in weights.T]
    return Risks(
        ecm=np.vdot(by_action, costs.matrix) / total,
        tpm=np.vdot(by_action, costs.wrong) / total,
        bayes_error=(weights.sum(axis=1) - weights.max(axis=1)).sum() / total,
    )
