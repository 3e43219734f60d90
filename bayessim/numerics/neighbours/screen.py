"""Votes of the k nearest rows for a whole tile of queries, in single precision.

One matrix product gives the squared distances, as |x|² - 2 x·q + |q|². An insertion network keeps
the k + 1 least for every query, without branches, so that it vectorises across queries. A query is
settled only if its k-th and next distances differ by more than rounding could explain.

The network sorts keys: the bits of a distance, with the row's label in the lowest of them.
"""

from typing import Any

import numpy as np

from bayessim.numerics.arrays import Bools, Floats, Ints
from bayessim.numerics.jit import kernel, simd_kernel

_ROWS_PER_BLOCK = 64  # whose distances stay in cache
_ROWS_PER_PASS = 4
_INFINITE_KEY = 0x7F800000
_EPS = float(np.finfo(np.float32).eps)
_LEAST_GAP = 1e-30  # below it, single precision underflows


@kernel
def screen_votes(
    columns: Floats,
    labels: Ints,
    tile: Floats,
    k: int,
    nudge: float,
    votes: Floats,
    start: int,
    settled: Bools,
) -> None:
    """Fill votes[:, start + q] for the queries q of the tile (d, ·) that it marks as settled."""
    width, count = tile.shape
    label_mask = 1
    while label_mask < len(votes) - 1:
        label_mask = 2 * label_mask + 1

    row_terms, query_terms = _distance_terms(columns, tile)
    ranks = k + 1 + (k + 1) % 2  # they are taken in pairs
    least = np.full((ranks, count), _INFINITE_KEY, np.int32)
    for first in range(0, len(row_terms), _ROWS_PER_BLOCK):
        keys = np.dot(row_terms[first : first + _ROWS_PER_BLOCK], query_terms).view(np.int32)
        _write_labels(keys, labels[first : first + _ROWS_PER_BLOCK], label_mask)
        _insert(keys, least, first)

    distances = least.view(np.float32)
    for q in range(count):
        radius, beyond = distances[k - 1, q], distances[k, q]
        # The terms of a distance s² sum to at most (|x| + |q|)² ≤ 8 |q|² + 2 s².
        terms = 8 * query_terms[width + 1, q] + 2 * beyond
        rounding = _EPS * ((width + 4) * terms + 2 * label_mask * beyond)
        settled[q] = beyond - radius > rounding + _LEAST_GAP
        if settled[q]:
            slope = nudge / (radius + _LEAST_GAP)
            for rank in range(k):
                label = least[rank, q] & label_mask
                votes[label, start + q] += 1 + slope * (radius - distances[rank, q])


@kernel
def _distance_terms(columns: Floats, tile: Floats) -> tuple[Any, Any]:
    """Matrices (n, d + 2) and (d + 2, ·) whose product is the squared distances.

    Both are measured from the tile's centre, which keeps the terms from cancelling. Rows of zeros
    fill the first up to a whole number of passes.
    """
    width, size = columns.shape
    count = tile.shape[1]
    row_terms = np.zeros((size + -size % _ROWS_PER_PASS, width + 2), np.float32)
    query_terms = np.ones((width + 2, count), np.float32)
    row_squares, query_squares = np.zeros(size), np.zeros(count)
    for j in range(width):
        centre = _mean(tile[j])
        for i in range(size):
            row_terms[i, j] = columns[j, i] - centre
            row_squares[i] += (columns[j, i] - centre) ** 2
        for q in range(count):
            query_terms[j, q] = -2 * (tile[j, q] - centre)
            query_squares[q] += (tile[j, q] - centre) ** 2
    for i in range(size):
        row_terms[i, width], row_terms[i, width + 1] = row_squares[i], 1
    for q in range(count):
        query_terms[width + 1, q] = query_squares[q]
    return row_terms, query_terms


@simd_kernel
def _mean(values: Floats) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total / len(values)


@kernel
def _write_labels(keys: Ints, labels: Ints, label_mask: int) -> None:
    """A distance rounded below 0 becomes 0, and a row that only fills is infinitely far."""
    distance_mask = np.int32(~label_mask)
    for i in range(len(labels)):
        row, label = keys[i], labels[i]
        for q in range(len(row)):
            row[q] = max(row[q], np.int32(0)) & distance_mask | label
    for i in range(len(labels), len(keys)):
        for q in range(keys.shape[1]):
            keys[i, q] = _INFINITE_KEY


@kernel
def _insert(keys: Ints, least: Ints, rows_before: int) -> None:
    """Merge each row of keys into the sorted rows of `least`.

    Taking four keys and two ranks in each pass saves memory traffic.
    """
    for i in range(0, len(keys), _ROWS_PER_PASS):
        first, second, third, fourth = keys[i], keys[i + 1], keys[i + 2], keys[i + 3]
        for rank in range(0, min(len(least), rows_before + i + _ROWS_PER_PASS), 2):
            nearer, farther = least[rank], least[rank + 1]
            for q in range(len(nearer)):
                nearer[q], a, b, c, d = _sift(nearer[q], first[q], second[q], third[q], fourth[q])
                farther[q], first[q], second[q], third[q], fourth[q] = _sift(farther[q], a, b, c, d)


@kernel
def _sift(held: int, a: int, b: int, c: int, d: int) -> tuple[int, int, int, int, int]:
    """The same five keys, with the least first."""
    held, a = min(held, a), max(held, a)
    held, b = min(held, b), max(held, b)
    held, c = min(held, c), max(held, c)
    held, d = min(held, d), max(held, d)
    return held, a, b, c, d
