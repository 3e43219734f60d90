"""A multivariate normal at rows that have gaps, which are NaN.

The observed part of a row is normal, with the matching part of the covariance. Rows are sorted by
their gaps, so that each pattern needs one Cholesky factorisation.
"""

import math
from typing import NamedTuple

import numpy as np

from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.jit import kernel, simd_kernel

_LOG_TWO_PI = math.log(2 * math.pi)


class Observed(NamedTuple):
    """What the observed part of each row says, (n,) each.

    The last two are for a further variable that is jointly normal with the row, such as a linear
    predictor.
    """

    log_density: Floats
    shift: Floats  # of its mean
    explained: Floats  # the fall in its variance


def given_observed(
    rows: Floats, mean: Floats, covariance: Floats, further: Floats | None = None
) -> Observed:
    """For a covariance (d, d) or variances (d,). `further` (d,) is that variable's covariances."""
    further = np.zeros(len(mean)) if further is None else further
    centred = np.ascontiguousarray(rows - mean)
    gaps = np.isnan(centred)
    if covariance.ndim == 1:
        centred[gaps] = 0
        log_scales = ~gaps @ (np.log(covariance) + _LOG_TWO_PI)
        return Observed(
            log_density=-(centred**2 @ (1 / covariance) + log_scales) / 2,
            shift=centred @ (further / covariance),
            explained=~gaps @ (further**2 / covariance),
        )
    by_pattern = np.lexsort(np.packbits(gaps, axis=1).T)
    out = np.empty((3, len(rows)))
    _fill(centred, by_pattern, np.array(covariance, order="C"), np.array(further), out)
    return Observed(*out)


@kernel
def _fill(centred: Floats, order: Ints, covariance: Floats, further: Floats, out: Floats) -> None:
    width = len(further)
    is_seen = np.zeros(width, dtype=np.bool_)
    seen = np.zeros(0, dtype=np.intp)
    factor = np.empty((width, width))
    white, white_further = np.empty(width), np.empty(width)
    log_scale = explained = 0.0
    for row in order:
        is_new_pattern = False
        for j in range(width):
            if is_seen[j] == math.isnan(centred[row, j]):
                is_seen[j] = not is_seen[j]
                is_new_pattern = True
        if is_new_pattern:
            seen = np.flatnonzero(is_seen)
            log_scale = _factorise(covariance, seen, factor)
            explained = _whiten(factor, seen, further, white_further)
        squares = _whiten(factor, seen, centred[row], white)
        shift = 0.0
        for i in range(len(seen)):
            shift += white[i] * white_further[i]
        out[0, row] = -(squares + log_scale) / 2
        out[1, row] = shift
        out[2, row] = explained


@simd_kernel
def _factorise(covariance: Floats, seen: Ints, factor: Floats) -> float:
    """Fill the Cholesky factor of the seen part, and return log det(2π Σ) of that part."""
    log_scale = 0.0
    for i in range(len(seen)):
        for j in range(i + 1):
            rest = covariance[seen[i], seen[j]]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            factor[i, j] = math.sqrt(rest) if i == j else rest / factor[j, j]
        log_scale += 2 * math.log(factor[i, i]) + _LOG_TWO_PI
    return log_scale


@simd_kernel
def _whiten(factor: Floats, seen: Ints, values: Floats, white: Floats) -> float:
    """Solve factor white = values[seen], and return the squared length of the solution."""
    squares = 0.0
    for i in range(len(seen)):
        rest = values[seen[i]]
        for k in range(i):
            rest -= factor[i, k] * white[k]
        white[i] = rest / factor[i, i]
        squares += white[i] ** 2
    return squares
