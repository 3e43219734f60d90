"""The posterior of a fitted population, carried through to the Bayes rule's risk."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xarray as xr

from bayessim.core import Costs, Population, Problem
from bayessim.evaluation.risks import risk
from bayessim.fitting.check import FitCheck
from bayessim.fitting.fit import PosteriorDraw
from bayessim.numerics.arrays import Floats, log, softmax
from bayessim.numerics.decision import least_loss

# Simulation then adds a few percent to the posterior variance, and a fifth at 100,000 rows.
_POINTS_PER_ROW, _FEWEST_POINTS, _MOST_POINTS = 8, 4096, 2**17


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


def risks_at(
    draw: PosteriorDraw,
    costs: Costs,
    priors: Floats | None,
    row_count: int,
    rng: np.random.Generator,
) -> Risks:
    """The Bayes rule's risks if this draw were the truth. `priors` replace the draw's own."""
    population = draw.analytic_population(priors)
    if population is not None:
        return _solved(population, costs, rng)
    point_count = int(np.clip(_POINTS_PER_ROW * row_count, _FEWEST_POINTS, _MOST_POINTS))
    weights = softmax(draw.log_joint(draw.points(point_count, rng)))
    if priors is not None:
        weights = weights * (priors / draw.priors)
    return _averaged(weights, costs)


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
    return Risks(
        ecm=np.vdot(weights, costs.matrix.T[actions]) / total,
        tpm=np.vdot(weights, costs.wrong.T[actions]) / total,
        bayes_error=(weights.sum(axis=1) - weights.max(axis=1)).sum() / total,
    )
