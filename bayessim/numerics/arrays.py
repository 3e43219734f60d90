"""Array types, the limits of floats, and arithmetic on logs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]

EPS = float(np.finfo(float).eps)
TINY = 1e-300  # stands in for zero before a log or a division
HUGE = 1e300  # stands in for infinity where that would give NaN
UNDERFLOW = 1e-280  # sums and products of numbers below this may lose digits
POLE = 1e50  # a log density this large stands for an infinite one


def as_slice(positions: Ints) -> Any:
    """A slice if the positions are consecutive, since indexing by one copies nothing."""
    consecutive = np.array_equal(positions, np.arange(positions[0], positions[0] + len(positions)))
    return slice(positions[0], positions[-1] + 1) if consecutive else positions


def log(values: Any) -> Floats:
    """The natural log, where zero gives -inf without a warning."""
    with np.errstate(divide="ignore"):
        return np.log(values)


def log_sum(logs: Any, axis: int | None = None, keepdims: bool = False) -> Any:
    """log Σ exp(logs). SciPy's version costs 50 µs a call, as much as a whole analytic risk."""
    peak = np.maximum.reduce(logs, axis=axis, keepdims=True)
    peak = np.where(np.isfinite(peak), peak, 0.0)
    total = log(np.exp(logs - peak).sum(axis=axis, keepdims=True)) + peak
    return total if keepdims else total.squeeze(axis)[()]


def softmax(logs: Floats) -> Floats:
    """Probabilities proportional to exp(logs) along the last axis."""
    weights = np.exp(logs - logs.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def nearest_quantiles(values: Floats, levels: list[float]) -> Floats:
    """The nearest order statistics along the first axis; a sort is quicker than `np.quantile`."""
    ranks = np.rint(np.multiply(levels, len(values) - 1)).astype(int)
    return np.sort(values, axis=0)[ranks]
