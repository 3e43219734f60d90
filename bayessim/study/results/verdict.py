"""Whether the methods agree, with one false-alarm rate for a whole run.

Each simulated value is compared with the analytic one; where there is none, `count` is compared
with `simulate`. Two values disagree when their intervals do not meet. The intervals widen with
the number of values in the run (Bonferroni), and stay sound when no error was seen.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from bayessim.numerics.arrays import Bools, Floats
from bayessim.study.results.layout import METHODS

FALSE_ALARM_RATE = 1e-4
# A task keeps its interval at each of these miss rates, so it is still of use in a wider sweep.
MISS_RATES = tuple(10.0**-power for power in range(5, 13))
# Intervals rest on approximate tails, so only this share of the allowed rate is spent.
# The witness takes at most a fifth more.
_SPENT = 0.6
_ROUNDING = 1e-12
_SIMULATIONS = 2  # count and simulate


class Intervals(NamedTuple):
    """Values with their errors and the ends of their intervals."""

    value: Any
    error: Any
    low: Any
    high: Any


def verdicts(oracles: Sequence[xr.Dataset]) -> list[xr.Dataset]:
    """For each cell's `oracle` group: `z` and `agrees` on (quantity, by)."""
    simulated_values = sum(_SIMULATIONS * oracle.sizes["quantity"] for oracle in oracles)
    allowed = _SPENT * FALSE_ALARM_RATE * (1 + _ROUNDING)
    too_lax = [rate for rate in MISS_RATES if rate * simulated_values > allowed]
    first_strict_enough = len(too_lax)  # the rates descend
    return [_compared(oracle, first_strict_enough) for oracle in oracles]


def compare(own: Intervals, reference: Intervals) -> tuple[Floats, Bools]:
    """The gap in standard errors, and whether the intervals meet."""
    not_above = own.low <= reference.high + _ROUNDING * np.abs(reference.high)
    not_below = reference.low <= own.high + _ROUNDING * np.abs(own.high)
    error = np.maximum(np.hypot(own.error, reference.error), np.finfo(float).tiny)
    return (own.value - reference.value) / error, not_above & not_below


def _compared(oracle: xr.Dataset, rate_index: int) -> xr.Dataset:
    """Against the most accurate method. A learned oracle has no other, so nothing to compare."""
    methods = oracle["by"].values
    reference = methods == min(methods, key=METHODS.index)
    ends = oracle["wide_interval"].values[:, :, rate_index]
    fields = (oracle["value"].values, oracle["error"].values, ends[..., 0], ends[..., 1])
    z, agrees = compare(
        Intervals(*(field[:, ~reference] for field in fields)),
        Intervals(*(field[:, reference] for field in fields)),
    )
    coords = {"quantity": oracle["quantity"].values, "by": methods[~reference]}
    dims = list(coords)
    return xr.Dataset({"z": (dims, z), "agrees": (dims, agrees.astype(float))}, coords)
