"""Whether the methods agree, with one false-alarm rate for a whole run.

Each simulated value is compared with the analytic one; where there is none, `count` is compared
with `simulate`. Two values disagree when their intervals do not meet. The intervals widen with
the number of values in the run (Bonferroni), and stay sound when no error was seen.
"""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from bayessim.numerics.arrays import Bools, Floats

FALSE_ALARM_RATE = 1e-4
# A task keeps its interval at each of these miss rates, so it is still of use in a wider sweep.
RATES = tuple(10.0**-power for power in range(5, 13))
# Intervals rest on approximate tails, so only this share of the allowed rate is spent.
# The witness takes at most a fifth more.
_SPENT = 0.6
_ROUNDING = 1e-12


def verdicts(oracles: Sequence[xr.Dataset]) -> list[xr.Dataset]:
    """For each cell's `oracle` group: `z` and `agrees` on (quantity, by)."""
    simulated = sum(2 * oracle.sizes["quantity"] for oracle in oracles)
    rung = sum(rate * simulated > _SPENT * FALSE_ALARM_RATE * (1 + _ROUNDING) for rate in RATES)
    return [_compared(oracle, rung) for oracle in oracles]


def compare(figures: Floats, reference: Floats) -> tuple[Floats, Bools]:
    """The gap in standard errors, and whether the intervals meet.

    Both have a value, its error and the ends of its interval along their first axis.
    """
    value, error, low, high = figures
    known, known_error, known_low, known_high = reference
    agrees = (low <= known_high * (1 + _ROUNDING)) & (known_low <= high * (1 + _ROUNDING))
    return (value - known) / np.maximum(np.hypot(error, known_error), np.finfo(float).tiny), agrees


def _compared(oracle: xr.Dataset, rung: int) -> xr.Dataset:
    methods = oracle["by"].values.tolist()
    reference = methods.index("analytic" if "analytic" in methods else "simulate")
    others = [i for i in range(len(methods)) if i != reference]
    ends = np.moveaxis(oracle["wide_interval"].values[:, :, rung], -1, 0)
    figures = np.array([oracle["value"].values, oracle["error"].values, *ends])
    z, agrees = compare(figures[..., others], figures[..., [reference]])
    coords = {"quantity": oracle["quantity"].values, "by": [methods[i] for i in others]}
    return xr.Dataset({"z": (list(coords), z), "agrees": (list(coords), agrees * 1.0)}, coords)
