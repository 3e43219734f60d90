"""The mean of each class in each training set, and the scatter of its rows about that mean."""

from typing import Literal

import numpy as np

from bayessim.classifiers.normal_samples import NormalSamples
from bayessim.classifiers.samples import Samples
from bayessim.core.limits import check_limit
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.jit import simd_kernel

type Covariance = Literal["pooled", "per_class", "diagonal"]


def degrees_of_freedom(samples: Samples, kind: Covariance) -> Ints:
    """Of each scatter matrix, (M, K) or pooled (M, 1)."""
    freedom = np.maximum(samples.counts - 1, 0)
    return freedom.sum(axis=1, keepdims=True) if kind == "pooled" else freedom


def class_scatter(samples: Samples, kind: Covariance) -> tuple[Floats, Floats]:
    """Class means, and sums of products of deviations from them, shaped as the covariances."""
    sets, classes, width = len(samples), len(samples.classes), len(samples.columns)
    matrices = 1 if kind == "pooled" else classes
    if kind != "diagonal":
        check_limit("values in fitted covariance matrices", matrices * width**2)
    if isinstance(samples, NormalSamples):
        if kind == "diagonal":
            return samples.means, np.einsum("mkij,mkij->mkj", samples.roots, samples.roots)
        roots = samples.roots.reshape(sets, matrices, -1, width)
        return samples.means, roots.mT @ roots

    rows = np.ascontiguousarray(samples.rows, dtype=float)
    labels = np.ascontiguousarray(samples.labels, dtype=np.intp)
    means = np.zeros((sets, classes, width))
    scatter = np.zeros((sets, matrices, 1 if kind == "diagonal" else width, width))
    _fill_scatter(rows, labels, samples.counts, means, scatter)
    return means, scatter[:, :, 0] if kind == "diagonal" else scatter


@simd_kernel
def _fill_scatter(rows: Floats, labels: Ints, counts: Ints, means: Floats, scatter: Floats) -> None:
    """Fill `means` (M, K, d) and `scatter` (M, K or 1, d or 1, d), which start at 0."""
    deviations = np.empty(rows.shape[1:])
    for m in range(len(rows)):
        stops = _sort_by_class(rows[m], labels[m], counts[m], deviations)
        for k, stop in enumerate(stops):
            own = deviations[stop - counts[m, k] : stop]
            if len(own):
                _centre(own, means[m, k])
                if scatter.shape[1] > 1:
                    _fill_products(own, scatter[m, k])
        if scatter.shape[1] == 1:
            _fill_products(deviations, scatter[m, 0])


@simd_kernel
def _sort_by_class(rows: Floats, labels: Ints, counts: Ints, out: Floats) -> Ints:
    """Copy the rows to `out`, one class after another, and give the end of each class."""
    places = np.cumsum(counts) - counts
    for i, k in enumerate(labels):
        place = places[k]
        places[k] += 1
        for j in range(rows.shape[1]):
            out[place, j] = rows[i, j]
    return places


@simd_kernel
def _centre(rows: Floats, mean: Floats) -> None:
    """Find the mean, and take it from the rows.

    They are first measured from one of their own, so a constant has a variance of exactly 0.
    """
    for i in range(len(rows)):
        for j in range(len(mean)):
            mean[j] += rows[i, j] - rows[0, j]
    for j in range(len(mean)):
        mean[j] = rows[0, j] + mean[j] / len(rows)
    for i in range(len(rows)):
        for j in range(len(mean)):
            rows[i, j] -= mean[j]


@simd_kernel
def _fill_products(rows: Floats, total: Floats) -> None:
    """rows.T @ rows, in a `total` that is (d, d); or just its diagonal, in one that is (1, d)."""
    if len(total) > 1:
        np.dot(rows.T, rows, total)
        return
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            total[0, j] += rows[i, j] ** 2
