"""A small matrix times many points, plus a shift.

With few columns BLAS spends most of its time copying, and it cannot skip the zeros of a triangular
factor. These kernels take the matrix in tiles of 2 × 4, and the points a cache's worth at a time.
"""

import numpy as np

from bayessim.numerics.arrays import Floats
from bayessim.numerics.jit import fused_kernel

_MOST_COLUMNS_FOR_KERNEL = 48
_POINTS_AT_ONCE = 256


def affine(matrix: Floats, points: Floats, shift: Floats) -> Floats:
    """matrix @ points + shift, for a square matrix, points (d, n) and a shift (d,)."""
    if len(matrix) > _MOST_COLUMNS_FOR_KERNEL:
        images = matrix @ points
        images += shift[:, None]
        return images
    return _affine(_padded(matrix, shift), np.ascontiguousarray(points, dtype=float))


def squared_lengths(matrix: Floats, points: Floats, shift: Floats) -> Floats:
    """The sum of squares (n,) of each column of `affine`."""
    if len(matrix) > _MOST_COLUMNS_FOR_KERNEL:
        images = affine(matrix, points, shift)
        return np.einsum("in,in->n", images, images)
    return _squared_lengths(_padded(matrix, shift), np.ascontiguousarray(points, dtype=float))


def _padded(matrix: Floats, shift: Floats) -> Floats:
    """The matrix with zeros that complete its tiles, and the shift as a last column."""
    width = len(matrix)
    padded = np.zeros((width + 1, width + 4))
    padded[:width, :width] = matrix
    padded[:width, -1] = shift
    return padded


@fused_kernel
def _affine(padded: Floats, points: Floats) -> Floats:
    width, count = points.shape
    images = np.empty((width + 1, count))
    for start in range(0, count, _POINTS_AT_ONCE):
        part = slice(start, start + _POINTS_AT_ONCE)
        for j in range(0, width, 2):
            _fill_two_rows(padded, j, points, start, images[j, part], images[j + 1, part])
    return images[:width]


@fused_kernel
def _squared_lengths(padded: Floats, points: Floats) -> Floats:
    width, count = points.shape
    lengths = np.zeros(count)
    upper, lower = np.empty(_POINTS_AT_ONCE), np.empty(_POINTS_AT_ONCE)
    for start in range(0, count, _POINTS_AT_ONCE):
        totals = lengths[start : start + _POINTS_AT_ONCE]
        for j in range(0, width, 2):
            _fill_two_rows(padded, j, points, start, upper[: len(totals)], lower)
            for i in range(len(totals)):
                totals[i] += upper[i] ** 2 + lower[i] ** 2
    return lengths


@fused_kernel
def _fill_two_rows(
    padded: Floats, j: int, points: Floats, start: int, upper: Floats, lower: Floats
) -> None:
    """Rows j and j + 1 of the images of the points from `start` on."""
    last = len(points) - 1
    for i in range(len(upper)):
        upper[i], lower[i] = padded[j, -1], padded[j + 1, -1]
    for k in range(0, last + 1, 4):
        a, b, c, d = padded[j, k], padded[j, k + 1], padded[j, k + 2], padded[j, k + 3]
        e, f = padded[j + 1, k], padded[j + 1, k + 1]
        g, h = padded[j + 1, k + 2], padded[j + 1, k + 3]
        if a == b == c == d == e == f == g == h == 0:
            continue
        # Past the last row of the points the weights are 0, so any row will do.
        w, x = points[k, start:], points[min(k + 1, last), start:]
        y, z = points[min(k + 2, last), start:], points[min(k + 3, last), start:]
        for i in range(len(upper)):
            first = upper[i] + a * w[i] + b * x[i] + c * y[i] + d * z[i]
            second = lower[i] + e * w[i] + f * x[i] + g * y[i] + h * z[i]
            upper[i], lower[i] = first, second
