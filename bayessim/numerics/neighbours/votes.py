"""The loop over tiles of queries, and the training rows that each tile needs."""

import numpy as np

from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.jit import kernel
from bayessim.numerics.neighbours.exact import TIED, count_votes, kth_least
from bayessim.numerics.neighbours.screen import screen_votes

# Small tiles rule out more training rows, but only in few dimensions. At a large power of two, the
# rows of a tile would compete for the same places in the cache.
_SMALL_TILE, _LARGE_TILE = 256, 768
_FEW_DIMENSIONS = 3
_ROWS_PER_LEAF = 128
_LARGEST_SCREENED_K = 48  # the screen's time grows in step with k


def locality_order(rows: Floats) -> Ints:
    """An order of rows (P, d) in which each run of rows lies close together."""
    from scipy.spatial import KDTree

    rows = np.nan_to_num(rows)
    spread = rows.std(axis=0)
    standard = rows / np.where(spread > 0, spread, 1)
    return KDTree(standard, leafsize=_ROWS_PER_LEAF, compact_nodes=False).indices


def neighbour_votes(
    training: Floats, labels: Ints, classes: int, k: int, queries: Floats, nudge: float = 0.0
) -> Floats:
    """Votes (classes, P) summing to k, for training rows (n, d) and queries (d, P).

    Rows tied at the k-th distance r share the remaining votes. A nearer row at distance s gains
    `nudge` (1 - s² / r²). It is fastest when the queries are in `locality_order`.
    """
    return votes_for_each_k(training, labels, classes, np.array([k]), queries, nudge)[0]


def votes_for_each_k(
    training: Floats, labels: Ints, classes: int, ks: Ints, queries: Floats, nudge: float = 0.0
) -> Floats:
    """As `neighbour_votes`, with a first axis for the increasing values `ks`."""
    width, count = queries.shape
    tile_size = _SMALL_TILE if width <= _FEW_DIMENSIONS else _LARGE_TILE
    largest_k = int(ks[-1])
    screened = len(ks) == 1 and largest_k <= _LARGEST_SCREENED_K
    columns = np.array(training.T, order="C")
    labels, ks = labels.astype(np.int32), ks.astype(np.intp)
    votes = np.zeros((len(ks), classes, count))
    # As a kernel this loop would double the time to compile, and save a few microseconds a tile.
    for start in range(0, count, tile_size):
        tile = queries[:, start : start + tile_size].copy()
        # The screen needs one row more than k, to see that the k-th is clear of the next.
        near_columns, near_labels = _candidates(columns, labels, tile, largest_k + 1)
        settled = np.zeros(tile.shape[1], dtype=bool)
        if screened:
            screen_votes(
                near_columns, near_labels, tile, largest_k, nudge, votes[0], start, settled
            )
        if np.count_nonzero(settled) < len(settled):
            count_votes(near_columns, near_labels, tile, ks, nudge, votes, start, settled)
    return votes


@kernel
def _candidates(columns: Floats, labels: Ints, tile: Floats, k: int) -> tuple[Floats, Ints]:
    """The training rows that can be among the k nearest of some point in the tile's box."""
    width, size = columns.shape
    if size <= k:
        return columns, labels
    nearest, farthest = np.zeros(size), np.zeros(size)  # squared distances to the box
    for j in range(width):
        low = high = tile[j, 0]
        for value in tile[j]:
            low = value if value < low else low
            high = value if value > high else high
        for i in range(size):
            below, above = low - columns[j, i], columns[j, i] - high
            near = below if below > above else above
            far = above if below > above else below
            nearest[i] += near * near if near > 0 else 0.0
            farthest[i] += far * far

    reach = kth_least(farthest, k) * (1 + 4 * TIED)
    kept, found = np.empty(size, np.intp), 0
    for i in range(size):
        kept[found] = i
        found += nearest[i] <= reach
    if found == size:
        return columns, labels
    near_columns, near_labels = np.empty((width, found)), np.empty(found, np.int32)
    for c in range(found):
        near_labels[c] = labels[kept[c]]
        for j in range(width):
            near_columns[j, c] = columns[j, kept[c]]
    return near_columns, near_labels
