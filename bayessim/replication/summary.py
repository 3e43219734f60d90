"""Means over replications, with every source of their error."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bayessim.core import Estimate
from bayessim.numerics.arrays import Bools, Floats
from bayessim.replication.calibration import CALIBRATION
from bayessim.replication.replications import Arrays

_NOT_QUANTITIES = ("seed", "failure", "analytic", "scoring_error")
_RISKS = ("ecm", "tpm", "reject_rate", "regret")


@dataclass(frozen=True)
class Summary:
    """A mean over the `used` replications; `failed` ones are counted and never replaced.

    `error` is its Monte Carlo standard error: spread / √used, combined with the errors of the
    shared points and of the oracle, which more replications do not reduce.
    """

    value: float
    error: float
    spread: float  # the standard deviation between replications
    method: str  # how each replication was scored: analytic, simulate or count
    used: int
    failed: int


def summarise(arrays: Arrays) -> dict[str, Summary]:
    """Each quantity of `score_replications`, diagnostics included."""
    return {name: _summary(name, arrays) for name in _quantities(arrays)}


def paired_differences(first: Arrays, second: Arrays) -> dict[str, Summary]:
    """`first` less `second`, over the training sets that both could fit."""
    shared = [name for name in first if name in second and first[name].dtype.kind == "f"]
    with np.errstate(invalid="ignore"):  # two infinite log losses have no difference
        difference = {name: first[name] - second[name] for name in shared}
    for name in (name for name in shared if name.startswith("_error_")):
        # Both rules carry the oracle's error when both were scored against it on points.
        both_on_points = (first["analytic"] == 0) & (second["analytic"] == 0)
        unseen = np.maximum(first["_error_regret"], second["_error_regret"])
        difference[name] = np.where(both_on_points, unseen, first[name] + second[name])
    difference["analytic"] = first["analytic"] * second["analytic"]
    difference["_turn"] = first.get("_turn")
    return summarise(difference)


def split_regret(regret: Summary, limit: Estimate) -> dict[str, Summary]:
    """Regret as what remains with unlimited data, plus what the finite sample adds."""
    remaining = replace(
        regret, value=limit.value, error=limit.error, spread=0.0, method=limit.method
    )
    error = math.hypot(regret.error, limit.error)
    method = regret.method if limit.method == "analytic" else limit.method
    added = replace(regret, value=regret.value - limit.value, error=error, method=method)
    return {"approximation": remaining, "estimation": added}


def mean_confusion(arrays: Arrays) -> Floats | None:
    """P(action | true class), (K, A), over the fits that succeeded; None for a very large table."""
    fitted = arrays["failure"] == ""
    if "_confusion" not in arrays or not fitted.any():
        return None
    return arrays["_confusion"][fitted].mean(axis=0, dtype=float)


def _quantities(arrays: Arrays) -> list[str]:
    names = [name for name in arrays if name[0] != "_" and name not in _NOT_QUANTITIES]
    no_oracle = np.isnan(arrays["regret"]).all() and not np.isnan(arrays["ecm"]).all()
    return [name for name in names if name != "regret" or not no_oracle]


def _summary(name: str, arrays: Arrays) -> Summary:
    used = ~np.isnan(arrays[name])
    values, counts = arrays[name][used], (int(used.sum()), int((~used).sum()))
    method = _method(name, arrays, used)
    with np.errstate(invalid="ignore"):
        mean = float(values.mean()) if len(values) else math.nan
    if len(values) < 2 or not math.isfinite(mean):
        return Summary(mean, math.nan, math.nan, method, *counts)
    spread = float(values.std(ddof=1))
    error = spread / math.sqrt(len(values))
    if name in CALIBRATION:
        error = max(error, _clustered_error(values, arrays["_turn"][used]))
    elif f"_shared_{name}" in arrays:
        points = np.linalg.norm(arrays[f"_shared_{name}"][used].mean(axis=0, dtype=float))
        error = math.hypot(error, points, arrays[f"_error_{name}"][used].mean())
    return Summary(mean, error, spread, method, *counts)


def _method(name: str, arrays: Arrays, used: Bools) -> str:
    if name not in _RISKS:
        return "simulate" if name in CALIBRATION else "count"
    on_points = (
        name == "regret" and "_shared_regret" in arrays and arrays["_shared_regret"][used].any()
    )
    exact = used.any() and arrays["analytic"][used].all() and not on_points
    return "analytic" if exact else "simulate"


def _clustered_error(values: Floats, clusters: Floats) -> float:
    """The standard error of a mean whose terms are independent only between clusters."""
    _, cluster = np.unique(clusters, return_inverse=True)
    sums = np.bincount(cluster, values - values.mean())
    return math.sqrt(sums @ sums * len(sums) / max(len(sums) - 1, 1)) / len(values)
