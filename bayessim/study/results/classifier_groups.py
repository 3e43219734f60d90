"""The replications of each classifier and training size, as groups of the results."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any, Self

import numpy as np
import xarray as xr

from bayessim.core import Estimate
from bayessim.evaluation.measured import Measured
from bayessim.evaluation.scorer import Scorer
from bayessim.numerics.arrays import Floats
from bayessim.replication.instability import prediction_bands, with_instability
from bayessim.replication.results import Replications
from bayessim.replication.search import SampleSize
from bayessim.replication.summary import (
    QUANTILE_LEVELS,
    Summary,
    paired_difference,
    split_regret,
    summarise,
)

# The seed is text, because a sweep pads numbers with NaN, which makes them floats.
_FAILURE_FIELDS = {
    "classifier": object,
    "n_train": int,
    "replication": int,
    "seed": object,
    "cause": object,
}


@dataclass(frozen=True, eq=False)
class ClassifierAtSize:
    """What the results need of one classifier at one size; its other arrays can be freed."""

    draws: xr.Dataset
    performance: xr.Dataset
    failed: list[tuple[int, str, str]]  # the replication, its seed and the cause
    compared: dict[str, Measured]  # the quantities that are paired with other classifiers'
    confusion: Floats | None
    prediction_bands: xr.Dataset | None

    @classmethod
    def of(
        cls, scorer: Scorer, found: Replications, limit: Estimate | None, listed: Sequence[str]
    ) -> Self:
        """`limit` is the regret with unlimited data, and `listed` names the measures asked for."""
        found = with_instability(scorer, found)
        failed = [
            (int(at), str(found.seeds[at]), str(found.failures[at]))
            for at in np.flatnonzero(found.failures != "")
        ]
        summaries = {name: summarise(measured) for name, measured in found.quantities.items()}
        if limit is not None:
            summaries |= split_regret(summaries["regret"], limit)
        compared = {
            quantity: measured
            for quantity, measured in found.quantities.items()
            if quantity == "ecm" or any(_comes_from(quantity, name) for name in listed)
        }
        return cls(
            draws=_draws(found),
            performance=_performance(summaries, len(failed), len(found)),
            failed=failed,
            compared=compared,
            confusion=found.mean_confusion(),
            prediction_bands=prediction_bands(scorer, found),
        )


type ByClassifierAndSize = Mapping[tuple[str, int], ClassifierAtSize]


def differences(
    results: ByClassifierAndSize, names: Sequence[str], sizes: Sequence[int]
) -> dict[str, xr.Dataset]:
    """Each classifier less each other, on the same training sets: in ECM, and in other measures."""
    quantities = dict.fromkeys(quantity for each in results.values() for quantity in each.compared)
    by_quantity = {quantity: _paired(results, quantity, names, sizes) for quantity in quantities}
    groups = {"differences": by_quantity.pop("ecm")}
    if by_quantity and len(names) > 1:
        stacked = xr.concat(list(by_quantity.values()), "quantity")
        groups["measure_differences"] = stacked.assign_coords(quantity=list(by_quantity))
    return groups


def failures(results: ByClassifierAndSize) -> xr.Dataset:
    rows = [(*at, *failure) for at, result in results.items() for failure in result.failed]
    if not rows:
        return xr.Dataset()
    variables: dict[str, Any] = {}
    for position, (name, dtype) in enumerate(_FAILURE_FIELDS.items()):
        variables[name] = ("failure", np.array([row[position] for row in rows], dtype))
    return xr.Dataset(variables)


def sample_size_group(found: SampleSize) -> xr.Dataset:
    goal = found.goal
    lower, upper = found.interval or (None, None)
    numbers = {
        "value": found.n,
        "lower": lower,
        "upper": upper,
        "margin": goal.margin,
        "at_least": goal.at_least,
        "at_most": goal.at_most,
        "probability": goal.probability,
    }
    floats = {name: math.nan if value is None else float(value) for name, value in numbers.items()}
    counts = {"replications": goal.replications, "largest": goal.largest, "failed": found.failed}
    words = {"measure": goal.sought.name, "goal": str(goal), "reason": found.reason}
    return xr.Dataset(floats | counts | words)


def _comes_from(quantity: str, measure: str) -> bool:
    """A measure that gives several numbers puts its own name before each."""
    return quantity == measure or quantity.startswith(f"{measure}_")


def _paired(
    results: ByClassifierAndSize, quantity: str, names: Sequence[str], sizes: Sequence[int]
) -> xr.Dataset:
    shape = len(names), len(names), len(sizes)
    numbers = ("value", "error", "median", "median_error", "failed")
    fields: dict[str, Any] = {name: np.full(shape, np.nan) for name in numbers}
    fields["method"] = np.full(shape, "", dtype=object)
    for (i, j), k in product(combinations(range(len(names)), 2), range(len(sizes))):
        first = results[names[i], sizes[k]].compared.get(quantity)
        second = results[names[j], sizes[k]].compared.get(quantity)
        if first is None or second is None:
            continue
        gap = paired_difference(first, second)
        both_ways = ([i, j], [j, i], k)  # i against j, and j against i
        fields["value"][both_ways] = gap.value, -gap.value
        fields["median"][both_ways] = gap.quantiles["median"], -gap.quantiles["median"]
        fields["error"][both_ways] = gap.error
        fields["median_error"][both_ways] = gap.median_error
        fields["failed"][both_ways] = gap.unscored
        fields["method"][both_ways] = gap.method
    coords = {"classifier": names, "against": names, "n_train": sizes}
    return xr.Dataset({name: (list(coords), each) for name, each in fields.items()}, coords)


def _draws(found: Replications) -> xr.Dataset:
    """One draw for each replication, in the shape that ArviZ reads."""
    columns: dict[str, Any] = {name: measured.values for name, measured in found.quantities.items()}
    columns["scoring_error"] = found.scoring_errors
    columns["failed"] = (found.failures != "").astype(np.int8)
    coords = {"chain": [0], "draw": np.arange(len(found))}
    return xr.Dataset({name: (list(coords), each[None]) for name, each in columns.items()}, coords)


def _performance(summaries: dict[str, Summary], failed: int, replications: int) -> xr.Dataset:
    every = summaries.values()
    columns: dict[str, list[Any]] = {
        "value": [each.value for each in every],
        "error": [each.error for each in every],
        "method": [each.method for each in every],
        "sd": [each.spread for each in every],
        "unscored": [each.unscored for each in every],
        "median_error": [each.median_error for each in every],
    }
    columns |= {name: [each.quantiles[name] for each in every] for name in QUANTILE_LEVELS}
    variables = {name: ("quantity", values) for name, values in columns.items()}
    counts = {"failed": failed, "replications": replications}
    return xr.Dataset(variables | counts, {"quantity": list(summaries)})
