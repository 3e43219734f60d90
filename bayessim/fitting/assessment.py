"""The posterior of a fitted population, carried through to the Bayes rule's risk."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from bayessim.core import Costs, Population, Problem
from bayessim.data.cases import originals
from bayessim.evaluation.risks import risk
from bayessim.fitting.check import FitCheck, check_fit
from bayessim.fitting.family import Drawn, Family
from bayessim.fitting.parameters import Parameters
from bayessim.numerics.arrays import Floats, log, softmax
from bayessim.numerics.decision import least_loss

_QUANTITIES = ("ecm", "tpm", "bayes_error")
_CHECKED_DRAWS = 60


@dataclass(frozen=True, eq=False)
class Assessment:
    posterior: xr.Dataset  # ecm, tpm and bayes_error on (chain, draw), ready for az.summary
    check: FitCheck


def assess(
    family: Family,
    point: Population,
    priors: Floats | None,
    costs: Any,
    shape: tuple[int, int],
    rng: np.random.Generator,
) -> Assessment:
    prices = Problem(point, costs).costs
    # Copies of a row are no further evidence.
    used = originals(family.data)
    # Simulation then adds a few percent to the posterior variance, and a fifth at 100,000 rows.
    points = int(np.clip(8 * used.sum(), 4096, 2**17))
    values, kept = [], []
    for at, drawn in enumerate(family.draws(used, *shape, rng)):
        shares = drawn.priors if priors is None else priors
        if isinstance(drawn, Parameters) and drawn.is_two_gaussians:
            values.append(_solved(replace(drawn, priors=shares).population(), prices, rng))
        else:
            values.append(_simulated(drawn, shares, prices, points, rng))
        if at % max(shape[0] * shape[1] // _CHECKED_DRAWS, 1) == 0:
            kept.append(drawn)
    by_chain = np.reshape(values, (*shape[::-1], -1)).T
    coords = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}
    variables = {
        name: (list(coords), draws) for name, draws in zip(_QUANTITIES, by_chain, strict=True)
    }
    return Assessment(xr.Dataset(variables, coords), check_fit(family, kept, rng))


def _solved(population: Population, costs: Costs, rng: np.random.Generator) -> list[float]:
    costed = risk(Problem(population, costs), rng=rng)
    least = costed if costs.is_zero_one else risk(population, rng=rng)
    return [costed.ecm.value, costed.tpm.value, least.tpm.value]


def _simulated(
    drawn: Drawn, priors: Floats, costs: Costs, points: int, rng: np.random.Generator
) -> list[float]:
    """Posterior-weighted draws. `risk` would spend longer planning than this takes in all."""
    rows = drawn.draw(points, rng)[0]
    weights = softmax(drawn.log_joint(rows)) * (priors / drawn.priors)
    actions, named = least_loss(log(weights), costs.matrix), weights.argmax(axis=1)
    losses = costs.matrix.T[actions], costs.wrong.T[actions], 1 - np.eye(len(priors))[named]
    return [np.vdot(weights, loss) / weights.sum() for loss in losses]
