"""Votes of the k nearest training rows."""

import numpy as np

from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.jit import kernel

TILE = 32
# Squared distances this close, relatively, are tied; rounding alone depends on the units.
_TIED = 1e-9


def locality_order(rows: Floats) -> Ints:
    """An order of rows (P, d) in which each run of `TILE` lies close together."""
    from scipy.spatial import KDTree

    return KDTree(rows, leafsize=TILE, compact_nodes=False).indices


def neighbour_votes(
    training: Floats, labels: Ints, classes: int, k: int, queries: Floats, nudge: float = 0.0
) -> Floats:
    """Votes (classes, P) summing to k, for training rows (n, d) and queries (d, P).

    Rows tied at the k-th distance r share the remaining votes. A nearer row at distance s gains
    `nudge` (1 - s² / r²). Fastest when the queries are in `locality_order`.
    """
    count = queries.shape[1]
    if count % TILE:
        queries = np.pad(queries, ((0, 0), (0, -count % TILE)), mode="edge")
    votes = np.zeros((classes, queries.shape[1]))
    work = np.empty((len(training) + k + classes + len(queries) + 3, TILE))
    columns, labels = np.ascontiguousarray(training.T), labels.astype(np.intp)
    scratch = (work, np.empty(len(training) + k), np.empty(len(training), dtype=np.intp))
    _vote(columns, labels, k, np.ascontiguousarray(queries), nudge, *scratch, votes)
    return votes[:, :count]


@kernel
def _vote(
    columns: Floats,
    labels: Ints,
    k: int,
    queries: Floats,
    nudge: float,
    work: Floats,
    from_centre: Floats,
    candidates: Ints,
    votes: Floats,
) -> None:
    """Works on a tile of queries at once, without branches, so that every inner loop vectorises.

    Rows of `work`: n distances, the k least so far, tied votes by class, the tile, three spare.
    """
    (width, n), classes, lanes = columns.shape, len(votes), work.shape[1]
    least, tied, tile = work[n : n + k], work[n + k : n + k + classes], work[n + k + classes : -3]
    moving, nearer, level = work[-3], work[-2], work[-1]
    for start in range(0, queries.shape[1], lanes):
        for j in range(width):
            for q in range(lanes):
                tile[j, q] = queries[j, start + q]
        found = _candidates(columns, tile, k, from_centre, moving, candidates)
        least[:] = np.inf
        for c in range(found):
            distances = work[c]
            distances[:] = 0
            for j in range(width):
                value, row = columns[j, candidates[c]], tile[j]
                for q in range(lanes):
                    distances[q] += (row[q] - value) * (row[q] - value)
            closer, radius = 0, least[k - 1]
            for q in range(lanes):
                moving[q] = distances[q]
                closer += distances[q] < radius[q]
            for rank in range(min(k, c + 1) if closer else 0):
                row = least[rank]
                for q in range(lanes):
                    a, b = row[q], moving[q]
                    row[q], moving[q] = (a if a < b else b), (b if a < b else a)
        radius = least[k - 1]
        tied[:] = 0
        for q in range(lanes):
            nearer[q], level[q], moving[q] = 0.0, 0.0, nudge / (radius[q] + 1e-300)
        for c in range(found):
            label, distances = labels[candidates[c]], work[c]
            own, own_tied = votes[label, start : start + lanes], tied[label]
            for q in range(lanes):
                inside = 1.0 if distances[q] < radius[q] * (1 - _TIED) else 0.0
                on_edge = (1.0 if distances[q] <= radius[q] * (1 + _TIED) else 0.0) - inside
                own[q] += inside + inside * (radius[q] - distances[q]) * moving[q]
                own_tied[q] += on_edge
                nearer[q] += inside
                level[q] += on_edge
        for label in range(classes):
            own, own_tied = votes[label, start : start + lanes], tied[label]
            for q in range(lanes):
                own[q] += own_tied[q] * (k - nearer[q]) / level[q]


@kernel
def _candidates(
    columns: Floats, tile: Floats, k: int, scratch: Floats, offsets: Floats, candidates: Ints
) -> int:
    """List the rows that can be among the k nearest of some query, by the triangle inequality."""
    (width, n), lanes = columns.shape, tile.shape[1]
    distances, least = scratch[:n], scratch[n:]
    distances[:] = 0
    offsets[:] = 0
    for j in range(width):
        centre, row = (tile[j, 0] + tile[j, lanes // 2] + tile[j, lanes - 1]) / 3, columns[j]
        for q in range(lanes):
            offsets[q] += (tile[j, q] - centre) * (tile[j, q] - centre)
        for i in range(n):
            distances[i] += (row[i] - centre) * (row[i] - centre)
    least[:] = np.inf
    for i in range(n):
        if distances[i] < least[k - 1]:
            rank = k - 1
            while rank > 0 and least[rank - 1] > distances[i]:
                least[rank] = least[rank - 1]
                rank -= 1
            least[rank] = distances[i]
    widest = 0.0
    for q in range(lanes):
        widest = offsets[q] if offsets[q] > widest else widest
    reach, found = least[k - 1] ** 0.5 + 2 * widest**0.5, 0
    for i in range(n):
        candidates[found] = i
        found += distances[i] <= reach * reach * (1 + 4 * _TIED)
    return found
