"""Whether the methods agree, with one false-alarm rate for a whole run.

Each simulated value is compared with the analytic one; where there is none, `count` is compared
with `simulate`. Two values disagree when their intervals do not meet. The intervals widen with
the number of values in the run (Bonferroni), and stay sound when no error was seen.
"""

from collections.abc import Sequence

import numpy as np
import xarray as xr

FALSE_ALARM_RATE = 1e-4
# A task keeps its interval at each of these miss rates, so it is still of use in a wider sweep.
RATES = tuple(10.0**-power for power in range(5, 13))
# Intervals rest on approximate tails, so only this share of the allowed rate is spent.
_SPENT = 0.6
_ROUNDING = 1e-12


def verdicts(oracles: Sequence[xr.Dataset]) -> list[xr.Dataset]:
    """For each cell's `oracle` group: `z` and `agrees` on (quantity, by)."""
    simulated = sum(2 * oracle.sizes["quantity"] for oracle in oracles)
    rung = sum(rate * simulated > _SPENT * FALSE_ALARM_RATE * (1 + _ROUNDING) for rate in RATES)
    return [_compared(oracle, rung) for oracle in oracles]


def _compared(oracle: xr.Dataset, rung: int) -> xr.Dataset:
    methods = oracle["by"].values.tolist()
    reference = methods.index("analytic" if "analytic" in methods else "simulate")
    others = [i for i in range(len(methods)) if i != reference]
    value, error = oracle["value"].values, oracle["error"].values
    low, high = np.moveaxis(oracle["wide_interval"].values[:, :, rung], -1, 0)
    high = high * (1 + _ROUNDING)
    agrees = (low[:, others] <= high[:, [reference]]) & (low[:, [reference]] <= high[:, others])
    scale = np.hypot(error[:, others], error[:, [reference]])
    z = (value[:, others] - value[:, [reference]]) / np.maximum(scale, np.finfo(float).tiny)
    coords = {"quantity": oracle["quantity"].values, "by": [methods[i] for i in others]}
    return xr.Dataset({"z": (list(coords), z), "agrees": (list(coords), agrees * 1.0)}, coords)
