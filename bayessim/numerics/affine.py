"""A matrix of few columns times many points, plus a shift.

BLAS spends most of such a product copying, and cannot skip the zeros of a triangular factor. These
kernels take the matrix in tiles of 2 × 4, and the points a cache's worth at a time.
"""

import numpy as np

from bayessim.numerics.arrays import Floats
from bayessim.numerics.jit import fused_kernel

# Up to this many, a row of the result does not depend on the matrix's other rows, even in rounding.
MOST_COLUMNS_FOR_KERNEL = 48
_POINTS_AT_ONCE = 512


def affine(matrix: Floats, points: Floats, shift: Floats, triangular: bool = False) -> Floats:
    """matrix @ points + shift, for (r, d), (d, n) and (r,). `triangular` means lower triangular."""
    if len(points) > MOST_COLUMNS_FOR_KERNEL:
        images = matrix @ points
        images += shift[:, None]
        return images
    points = np.ascontiguousarray(points, dtype=float)
    return _affine(_padded(matrix, shift), points, triangular)[: len(matrix)]


def squared_lengths(matrix: Floats, points: Floats, shift: Floats, triangular: bool) -> Floats:
    """The sum of squares (n,) of each column of `affine`."""
    if len(points) > MOST_COLUMNS_FOR_KERNEL:
        images = affine(matrix, points, shift)
        return np.einsum("in,in->n", images, images)
    points = np.ascontiguousarray(points, dtype=float)
    return _squared_lengths(_padded(matrix, shift), points, triangular)


def _padded(matrix: Floats, shift: Floats) -> Floats:
    """The matrix with zeros that complete its tiles, and the shift as a last column."""
    height, width = matrix.shape
    padded = np.zeros((height + height % 2, width + 4))
    padded[:height, :width] = matrix
    padded[:height, -1] = shift
    return padded


@fused_kernel
def _affine(padded: Floats, points: Floats, triangular: bool) -> Floats:
    images = np.empty((len(padded), points.shape[1]))
    for start in range(0, points.shape[1], _POINTS_AT_ONCE):
        part = slice(start, start + _POINTS_AT_ONCE)
        for j in range(0, len(padded), 2):
            used = points[: j + 2] if triangular else points
            upper, lower = images[j, part], images[j + 1, part]
            _fill_two_rows(padded[j], padded[j + 1], used, start, upper, lower)
    return images


@fused_kernel
def _squared_lengths(padded: Floats, points: Floats, triangular: bool) -> Floats:
    lengths = np.zeros(points.shape[1])
    upper, lower = np.empty(_POINTS_AT_ONCE), np.empty(_POINTS_AT_ONCE)
    for start in range(0, len(lengths), _POINTS_AT_ONCE):
        totals = lengths[start : start + _POINTS_AT_ONCE]
        for j in range(0, len(padded), 2):
            used = points[: j + 2] if triangular else points
            _fill_two_rows(padded[j], padded[j + 1], used, start, upper[: len(totals)], lower)
            for i in range(len(totals)):
                totals[i] += upper[i] ** 2 + lower[i] ** 2
    return lengths


@fused_kernel
def _fill_two_rows(
    top: Floats, bottom: Floats, points: Floats, start: int, upper: Floats, lower: Floats
) -> None:
    """What two rows of the padded matrix make of the points from `start` on."""
    last = len(points) - 1
    for i in range(len(upper)):
        upper[i], lower[i] = top[-1], bottom[-1]
    for k in range(0, last + 1, 4):
        a, b, c, d = top[k], top[k + 1], top[k + 2], top[k + 3]
        e, f, g, h = bottom[k], bottom[k + 1], bottom[k + 2], bottom[k + 3]
        # Past the last row of the points the weights are 0, so any row will do.
        w, x = points[k, start:], points[min(k + 1, last), start:]
        y, z = points[min(k + 2, last), start:], points[min(k + 3, last), start:]
        for i in range(len(upper)):
            first = upper[i] + a * w[i] + b * x[i] + c * y[i] + d * z[i]
            second = lower[i] + e * w[i] + f * x[i] + g * y[i] + h * z[i]
            upper[i], lower[i] = first, second
