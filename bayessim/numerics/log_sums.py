"""Grouped sums and differences of positive numbers that are held as logs."""

import numpy as np

from bayessim.numerics.arrays import Floats, Ints, log


def log_sum_by(logs: Floats, groups: Ints, count: int) -> Floats:
    """log Σ exp(logs[i]) over the rows i of each group: (n, ...) to (count, ...)."""
    width = int(np.prod(logs.shape[1:]))
    slots = (groups[:, None] * width + np.arange(width)).ravel()
    flat = logs.ravel()
    peak = np.full(count * width, -np.inf)
    np.maximum.at(peak, slots, flat)
    peak[~np.isfinite(peak)] = 0
    sums = np.bincount(slots, np.exp(flat - peak[slots]), len(peak))
    return (log(sums) + peak).reshape(count, *logs.shape[1:])


def log_difference(larger: Floats, smaller: Floats) -> Floats:
    """log(exp(larger) - exp(smaller)), or -inf where rounding makes that negative."""
    with np.errstate(invalid="ignore"):
        return larger + log(-np.expm1(np.fmin(smaller - larger, 0.0)))
