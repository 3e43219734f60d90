"""The replications of each classifier and training size, as groups of the results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from typing import Any, Self

import numpy as np
import xarray as xr

from bayessim.core import Estimate
from bayessim.numerics.arrays import Floats
from bayessim.replication.replications import Arrays
from bayessim.replication.summary import mean_confusion, paired_differences, split_regret, summarise

_NOT_DRAWS = ("failure", "seed", "analytic")
_FOR_PAIRING = ("ecm", "_shared_ecm", "_error_ecm", "regret", "_error_regret", "analytic")
_SUMMARY_FIELDS = {"sd": "spread", "unscored": "failed"}
# The seed is text, because a sweep pads numbers with NaN, which makes them floats.
_FAILURE_FIELDS = {
    "classifier": object,
    "n_train": int,
    "replication": int,
    "seed": object,
    "cause": object,
}


@dataclass(frozen=True, eq=False)
class Trial:
    """What the results need of one classifier at one size; the rest of its arrays can be freed."""

    draws: xr.Dataset
    performance: xr.Dataset
    failed: list[tuple[int, str, str]]  # the replication, its seed and the cause
    for_pairing: Arrays
    confusion: Floats | None

    @classmethod
    def of(cls, arrays: Arrays, limit: xr.Dataset | None) -> Self:
        seeds, causes = arrays["seed"], arrays["failure"]
        failed = [(int(at), str(seeds[at]), str(causes[at])) for at in np.flatnonzero(causes != "")]
        performance = _performance(arrays, limit).assign(
            failed=len(failed), replications=len(seeds)
        )
        for_pairing = {name: arrays[name] for name in _FOR_PAIRING if name in arrays}
        return cls(_draws(arrays), performance, failed, for_pairing, mean_confusion(arrays))


type Trials = Mapping[tuple[str, int], Trial]


def differences(trials: Trials, names: Sequence[str], sizes: Sequence[int]) -> xr.Dataset:
    """The ECM of each classifier less that of each other, on the same training sets."""
    shape = len(names), len(names), len(sizes)
    value, error, failed = np.full((3, *shape), np.nan)
    method = np.full(shape, "", dtype=object)
    for (i, j), k in product(combinations(range(len(names)), 2), range(len(sizes))):
        pair = (trials[names[each], sizes[k]].for_pairing for each in (i, j))
        gap, both = paired_differences(*pair)["ecm"], ([i, j], [j, i], k)
        value[both] = gap.value, -gap.value
        error[both], failed[both], method[both] = gap.error, gap.failed, gap.method
    coords = {"classifier": names, "against": names, "n_train": sizes}
    fields = {"value": value, "error": error, "failed": failed, "method": method}
    return xr.Dataset({name: (list(coords), each) for name, each in fields.items()}, coords)


def failures(trials: Trials) -> xr.Dataset:
    rows = [(*at, *failure) for at, trial in trials.items() for failure in trial.failed]
    if not rows:
        return xr.Dataset()
    columns = zip(_FAILURE_FIELDS.items(), zip(*rows, strict=True), strict=True)
    return xr.Dataset({name: ("failure", np.array(each, kind)) for (name, kind), each in columns})


def _draws(arrays: Arrays) -> xr.Dataset:
    kept = {n: a for n, a in arrays.items() if n[0] != "_" and n not in _NOT_DRAWS}
    kept["failed"] = (arrays["failure"] != "").astype(np.int8)
    coords = {"chain": [0], "draw": np.arange(len(kept["failed"]))}
    return xr.Dataset({name: (list(coords), values[None]) for name, values in kept.items()}, coords)


def _performance(arrays: Arrays, limit: xr.Dataset | None) -> xr.Dataset:
    found = summarise(arrays)
    if limit is not None:
        value, error = float(limit["value"]), float(limit["error"])
        interval = value - 2 * error, value + 2 * error
        remaining = Estimate(value, error, interval, limit["method"].item())
        found |= split_regret(found["regret"], remaining)
    variables: dict[str, Any] = {
        name: (
            "quantity",
            [getattr(each, _SUMMARY_FIELDS.get(name, name)) for each in found.values()],
        )
        for name in ("value", "error", "method", *_SUMMARY_FIELDS)
    }
    return xr.Dataset(variables, {"quantity": list(found)})
