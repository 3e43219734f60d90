"""Votes of the k nearest training rows.

The kernels work on a tile of queries at once, without branches, so that inner loops vectorise.
"""

import numpy as np

from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.jit import kernel, simd_kernel

# Small tiles rule out more training rows, but only in few dimensions.
_SMALL_TILE, _LARGE_TILE = 128, 256
# Squared distances this close, relatively, are tied; rounding alone depends on the units.
_TIED = 1e-9


def locality_order(rows: Floats) -> Ints:
    """An order of rows (P, d) in which each run of rows lies close together."""
    from scipy.spatial import KDTree

    spread = rows.std(axis=0)
    standard = rows / np.where(spread > 0, spread, 1)
    return KDTree(standard, leafsize=_SMALL_TILE, compact_nodes=False).indices


def neighbour_votes(
    training: Floats, labels: Ints, classes: int, k: int, queries: Floats, nudge: float = 0.0
) -> Floats:
    """Votes (classes, P) summing to k, for training rows (n, d) and queries (d, P).

    Rows tied at the k-th distance r share the remaining votes. A nearer row at distance s gains
    `nudge` (1 - s² / r²). Fastest when the queries are in `locality_order`.
    """
    (n, width), count = training.shape, queries.shape[1]
    lanes = min(_SMALL_TILE if width <= 3 else _LARGE_TILE, count)
    if count % lanes:
        queries = np.pad(queries, ((0, 0), (0, -count % lanes)), mode="edge")
    tiles = np.ascontiguousarray(queries.reshape(width, -1, lanes).swapaxes(0, 1))
    votes = np.zeros((len(tiles), classes, lanes))
    columns, labels = np.ascontiguousarray(training.T), labels.astype(np.intp)
    bounds, candidates = np.empty((2, n)), np.empty(n, np.intp)
    distances, least, within = (
        np.empty((n, lanes)),
        np.empty((k, lanes)),
        np.empty((classes + 3, lanes)),
    )
    boxes, ranked = np.stack([tiles.min(axis=2), tiles.max(axis=2)], axis=1), np.empty(k)
    for tile, box, out in zip(tiles, boxes, votes, strict=True):
        found = candidates[: _candidates(columns, box, bounds, ranked, candidates)]
        _nearest(columns, found, tile, distances, least, within[0])
        _tally(distances, labels, found, least[-1], k, nudge, within, out)
    return votes.swapaxes(0, 1).reshape(classes, -1)[:, :count]


@kernel
def _candidates(columns: Floats, box: Floats, bounds: Floats, least: Floats, out: Ints) -> int:
    """List the rows that can be among the k nearest of some point in the box (low, high)."""
    (width, n), last = columns.shape, len(least) - 1
    for i in range(n):
        bounds[0, i], bounds[1, i] = 0.0, 0.0
    for j in range(width):
        low, high = box[0, j], box[1, j]
        for i in range(n):
            below, above = low - columns[j, i], columns[j, i] - high
            near, far = (below, above) if below > above else (above, below)
            bounds[0, i] += near * near if near > 0 else 0.0
            bounds[1, i] += far * far
    for rank in range(last + 1):
        least[rank] = np.inf
    for i in range(n):
        if bounds[1, i] < least[last]:
            rank = last
            while rank > 0 and least[rank - 1] > bounds[1, i]:
                least[rank] = least[rank - 1]
                rank -= 1
            least[rank] = bounds[1, i]
    found = 0
    for i in range(n):
        out[found] = i
        found += bounds[0, i] <= least[last] * (1 + 4 * _TIED)
    return found


@simd_kernel
def _nearest(
    columns: Floats, found: Ints, tile: Floats, distances: Floats, least: Floats, moving: Floats
) -> None:
    """Squared distances from each candidate to each query, and the k least of them, in order."""
    (width, lanes), last = tile.shape, len(least) - 1
    for rank in range(last + 1):
        for q in range(lanes):
            least[rank, q] = np.inf
    for c in range(len(found)):
        i, closer = found[c], 0
        for j in range(0, width - 3, 4):  # four features a pass saves most of the stores
            w, x, y, z = columns[j, i], columns[j + 1, i], columns[j + 2, i], columns[j + 3, i]
            for q in range(lanes):
                e, f = tile[j, q] - w, tile[j + 1, q] - x
                g, h = tile[j + 2, q] - y, tile[j + 3, q] - z
                moving[q] = (moving[q] if j else 0.0) + e * e + f * f + g * g + h * h
        for j in range(width - width % 4, width):
            x = columns[j, i]
            for q in range(lanes):
                moving[q] = (moving[q] if j else 0.0) + (tile[j, q] - x) * (tile[j, q] - x)
        for q in range(lanes):
            distances[c, q] = moving[q]
            closer += moving[q] < least[last, q]
        for rank in range(min(last, c) + 1 if closer else 0):
            for q in range(lanes):
                a, b = least[rank, q], moving[q]
                least[rank, q], moving[q] = (a if a < b else b), (b if a < b else a)


@kernel
def _tally(
    distances: Floats,
    labels: Ints,
    found: Ints,
    radius: Floats,
    k: int,
    nudge: float,
    within: Floats,
    votes: Floats,
) -> None:
    """`within` has a row for each class, to count those inside or on the radius, and three more."""
    classes, lanes = votes.shape
    slope, nearer, level = classes, classes + 1, classes + 2
    for row in range(classes + 3):
        for q in range(lanes):
            within[row, q] = nudge / (radius[q] + 1e-300) if row == slope else 0.0
    for c in range(len(found)):
        label = labels[found[c]]
        for q in range(lanes):
            vote = 1 + (radius[q] - distances[c, q]) * within[slope, q]
            votes[label, q] += vote if distances[c, q] < radius[q] * (1 - _TIED) else 0.0
        for q in range(lanes):
            within[label, q] += 1.0 if distances[c, q] <= radius[q] * (1 + _TIED) else 0.0
    for label in range(classes):
        for q in range(lanes):
            whole = int(votes[label, q])
            within[label, q] -= whole
            within[nearer, q] += whole
            within[level, q] += within[label, q]
    for label in range(classes):
        for q in range(lanes):
            votes[label, q] += within[label, q] * (k - within[nearer, q]) / within[level, q]
