"""Sets of normal rows, drawn as their mean and scatter first and as rows only on demand.

The mean of n rows from N(μ, Σ) is N(μ, Σ / n), and their scatter about it is an independent
Wishart(Σ, n - 1). Given both, the deviations are Q R, where RᵀR is the scatter and Q is a uniformly
random orthonormal frame whose columns sum to zero.
"""

import math

import numpy as np

from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.jit import simd_kernel
from bayessim.numerics.variates import (
    generators_from,
    next_normals,
    shuffle,
    standard_gammas,
    standard_normals,
)


def draw_moments(
    counts: Ints, means: Floats, covariances: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Sample means (M, K, d) and roots R (M, K, d, d) for `counts` (M, K) rows of K normals.

    For standard normals R is upper triangular, with normal entries above a diagonal of χ variates
    (Bartlett, 1933). Only its first n - 1 rows are not zero.
    """
    width = means.shape[1]
    normals = standard_normals((*counts.shape, width * (width + 1) // 2), rng)
    freedom = np.maximum(counts[..., None] - 1 - np.arange(width), 1)
    chi_squares = 2 * standard_gammas(freedom / 2, freedom.shape, rng)
    standard = _standard_moments(counts, normals, chi_squares)
    factors = np.linalg.cholesky(covariances, upper=True)
    by_class = standard.reshape(len(means), -1, width) @ factors
    moments = by_class.reshape(standard.shape).swapaxes(0, 1)
    return means + moments[:, :, width], np.ascontiguousarray(moments[:, :, :width])


@simd_kernel
def _standard_moments(counts: Ints, normals: Floats, chi_squares: Floats) -> Floats:
    """For each class and set, the d rows of its root and then its mean, (K, M, d + 1, d)."""
    sets, classes, width = chi_squares.shape
    moments = np.zeros((classes, sets, width + 1, width))
    for m in range(sets):
        for k in range(classes):
            for j in range(width):
                moments[k, m, width, j] = normals[m, k, j] / math.sqrt(max(counts[m, k], 1))
            used = width
            for i in range(min(width, counts[m, k] - 1)):
                moments[k, m, i, i] = math.sqrt(chi_squares[m, k, i])
                for j in range(i + 1, width):
                    moments[k, m, i, j] = normals[m, k, used]
                    used += 1
    return moments


@simd_kernel
def rows_with_moments(
    counts: Ints, means: Floats, roots: Floats, seeds: Ints
) -> tuple[Floats, Ints]:
    """Rows (M, n, d) in a random order, and their classes (M, n). A set has its own seed."""
    sets, classes, width = means.shape
    size = counts[0].sum()
    rows, labels = np.empty((sets, size, width)), np.empty((sets, size), dtype=np.intp)
    for m in range(sets):
        generators = generators_from(seeds[m])
        places = np.arange(size)
        shuffle(generators, places)
        placed = 0
        for k in range(classes):
            count = counts[m, k]
            rank = max(min(width, count - 1), 0)
            frame = next_normals(generators, rank * count).reshape(rank, count)
            _centre_and_orthonormalise(frame)
            deviations = frame.T @ roots[m, k, :rank]
            for i in range(count):
                place = places[placed + i]
                labels[m, place] = k
                for j in range(width):
                    rows[m, place, j] = means[m, k, j] + deviations[i, j]
            placed += count
    return rows, labels


@simd_kernel
def _centre_and_orthonormalise(vectors: Floats) -> None:
    """By the modified Gram–Schmidt process, in place."""
    rank, length = vectors.shape
    for j in range(rank):
        total = 0.0
        for i in range(length):
            total += vectors[j, i]
        for i in range(length):
            vectors[j, i] -= total / length
        for earlier in range(j):
            overlap = _dot(vectors, j, earlier)
            for i in range(length):
                vectors[j, i] -= overlap * vectors[earlier, i]
        norm = math.sqrt(_dot(vectors, j, j))
        for i in range(length):
            vectors[j, i] /= norm


@simd_kernel
def _dot(vectors: Floats, first: int, second: int) -> float:
    total = 0.0
    for i in range(vectors.shape[1]):
        total += vectors[first, i] * vectors[second, i]
    return total
