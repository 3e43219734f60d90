"""The posterior of a fitted population, carried through to the Bayes rule's risk."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from bayessim.core import Costs, Population, Problem
from bayessim.evaluate import risk
from bayessim.numerics.arrays import Floats
from bayessim.tables.fitting.check import FitCheck, check_fit
from bayessim.tables.fitting.family import Family
from bayessim.tables.folds import originals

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
    # Simulation then adds at most a few percent to the posterior variance.
    points = max(2048, 4 * int(used.sum()))
    values, kept = [], []
    for at, drawn in enumerate(family.draws(used, *shape, rng)):
        values.append(
            _risks(drawn if priors is None else drawn.with_priors(priors), prices, points, rng)
        )
        if at % max(shape[0] * shape[1] // _CHECKED_DRAWS, 1) == 0:
            kept.append(drawn)
    by_chain = np.reshape(values, (*shape[::-1], -1)).T
    coords = {"chain": np.arange(shape[0]), "draw": np.arange(shape[1])}
    variables = {
        name: (list(coords), draws) for name, draws in zip(_QUANTITIES, by_chain, strict=True)
    }
    return Assessment(xr.Dataset(variables, coords), check_fit(family, kept, rng))


def _risks(
    population: Population, costs: Costs, points: int, rng: np.random.Generator
) -> list[float]:
    gaussians = population.structure.gaussians
    plain = gaussians is not None and len(gaussians.owner) == 2 == len(costs.actions)
    # Other analytic methods can take a second, and there are a thousand draws.
    quick = plain and len(gaussians.columns) == len(population.columns)
    options: dict[str, Any] = {
        "method": "auto" if quick else "simulate",
        "draws": points,
        "rng": rng,
    }
    costed = risk(Problem(population, costs), **options)
    least = costed if costs.is_zero_one else risk(population, **options)
    return [costed.ecm.value, costed.tpm.value, least.tpm.value]
