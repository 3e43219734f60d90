"""Stacks of small symmetric matrices. BLAS and LAPACK spend most of their time starting on each."""

import math

import numpy as np

from bayessim.numerics.arrays import EPS, Floats
from bayessim.numerics.jit import fused_kernel, simd_kernel

_MOST_COLUMNS_FOR_KERNEL = 32
_MATRICES_AT_ONCE = 32


def weighted_products(columns: Floats, weights: Floats) -> Floats:
    """X diag(w) Xᵀ, (M, d, d), for each X of a stack (M, d, n) and its weights (M, n)."""
    if columns.shape[1] > _MOST_COLUMNS_FOR_KERNEL:
        return (columns * weights[:, None]) @ columns.mT
    return _weighted_products(np.ascontiguousarray(columns), np.ascontiguousarray(weights))


@simd_kernel
def _weighted_products(columns: Floats, weights: Floats) -> Floats:
    count, width, size = columns.shape
    products, weighted = np.empty((count, width, width)), np.empty(size)
    for m in range(count):
        for j in range(width):
            for i in range(size):
                weighted[i] = weights[m, i] * columns[m, j, i]
            for k in range(j + 1):
                total = 0.0
                for i in range(size):
                    total += weighted[i] * columns[m, k, i]
                products[m, j, k] = products[m, k, j] = total
    return products


def invert_correlations(matrices: Floats) -> tuple[Floats, Floats]:
    """Symmetric inverses (..., d, d), and the logs of the determinants (...)."""
    width = matrices.shape[-1]
    if width > _MOST_COLUMNS_FOR_KERNEL:
        inverses = np.linalg.inv(matrices)
        return (inverses + inverses.mT) / 2, np.linalg.slogdet(matrices).logabsdet
    inverses = np.array(matrices, dtype=float, order="C")
    log_determinants = _invert(inverses.reshape(-1, width, width))
    return inverses, log_determinants.reshape(matrices.shape[:-2])


@fused_kernel
def _invert(matrices: Floats) -> Floats:
    """In place. The lower triangles of a few matrices are laid side by side, and swept together."""
    count, width, _ = matrices.shape
    log_determinants = np.empty(count)
    for start in range(0, count, _MATRICES_AT_ONCE):
        some = matrices[start : start + _MATRICES_AT_ONCE]
        side_by_side = np.empty((width, width, len(some)))
        for i in range(width):
            for j in range(i + 1):
                for m in range(len(some)):
                    side_by_side[i, j, m] = some[m, i, j]
        log_determinants[start : start + len(some)] = _sweep(side_by_side)
        for i in range(width):
            for j in range(i + 1):
                for m in range(len(some)):
                    some[m, i, j] = some[m, j, i] = -side_by_side[i, j, m]
    return log_determinants


@fused_kernel
def _sweep(lower: Floats) -> Floats:
    """Goodnight's sweep of every column turns matrices (d, d, m) into minus their inverses."""
    width, _, count = lower.shape
    log_determinants, reciprocals = np.zeros(count), np.empty(count)
    column, ratios = np.empty((width, count)), np.empty((width, count))
    for k in range(width):
        for m in range(count):
            pivot = max(lower[k, k, m], EPS)  # rounding may take a singular matrix's below 0
            log_determinants[m] += math.log(pivot)
            reciprocals[m] = 1 / pivot
        for i in range(width):
            for m in range(count):
                column[i, m] = lower[max(i, k), min(i, k), m]
                ratios[i, m] = column[i, m] * reciprocals[m]
        for i in range(width):
            for j in range(i + 1):
                for m in range(count):
                    lower[i, j, m] -= ratios[i, m] * column[j, m]
        for i in range(width):
            for m in range(count):
                lower[max(i, k), min(i, k), m] = -reciprocals[m] if i == k else ratios[i, m]
    return log_determinants
