"""Votes of the k nearest rows, one query at a time in double precision, for any k and any ties."""

import numpy as np

from bayessim.numerics.arrays import Bools, Floats, Ints
from bayessim.numerics.jit import kernel, simd_kernel

# Squared distances this close, relatively, are tied; rounding alone depends on the units.
TIED = 1e-9
_STRIDE = 16  # of the sample from which a query's radius is guessed
_QUERIES_REMEMBERED = 32


@kernel
def count_votes(
    columns: Floats,
    labels: Ints,
    tile: Floats,
    ks: Ints,
    nudge: float,
    votes: Floats,
    start: int,
    settled: Bools,
) -> None:
    """Fill votes[:, :, start + q] for each query q of the tile (d, ·) that is not yet settled."""
    size, classes = len(labels), votes.shape[1]
    distances, near_labels = np.empty(size), np.empty(size, np.int32)
    inside, tied = np.empty(classes), np.empty(classes)
    for q in range(tile.shape[1]):
        if settled[q]:
            continue
        twin = _earlier_twin(tile, q)
        if twin >= 0:
            for choice in range(len(ks)):
                for label in range(classes):
                    votes[choice, label, start + q] = votes[choice, label, start + twin]
            continue
        _squared_distances(columns, tile, q, distances)
        kept = _keep_up_to(_enough_reach(distances, ks[-1]), distances, labels, near_labels)

        for choice in range(len(ks) - 1, -1, -1):  # each k looks only at what the last one kept
            radius = kth_least(distances[:kept], ks[choice])
            kept = _keep_up_to(radius, distances[:kept], near_labels, near_labels)
            nearer = _tally(distances[:kept], near_labels, radius, nudge, inside, tied)
            share = (ks[choice] - nearer) / (kept - nearer)
            for label in range(classes):
                votes[choice, label, start + q] = inside[label] + share * tied[label]


@kernel
def _earlier_twin(tile: Floats, q: int) -> int:
    """A recent query at the same point, as discrete features often have, or else -1."""
    for other in range(q - 1, max(q - _QUERIES_REMEMBERED, 0) - 1, -1):
        j = 0
        while j < len(tile) and tile[j, other] == tile[j, q]:
            j += 1
        if j == len(tile):
            return other
    return -1


@simd_kernel
def _squared_distances(columns: Floats, tile: Floats, q: int, distances: Floats) -> None:
    for i in range(len(distances)):
        distances[i] = 0.0
    width = len(columns)
    for j in range(0, width - 3, 4):  # four features a pass saves most of the stores
        a, b, c, d = tile[j, q], tile[j + 1, q], tile[j + 2, q], tile[j + 3, q]
        for i in range(len(distances)):
            first_two = (columns[j, i] - a) ** 2 + (columns[j + 1, i] - b) ** 2
            last_two = (columns[j + 2, i] - c) ** 2 + (columns[j + 3, i] - d) ** 2
            distances[i] += first_two + last_two
    for j in range(width - width % 4, width):
        coordinate = tile[j, q]
        for i in range(len(distances)):
            distances[i] += (columns[j, i] - coordinate) ** 2


@kernel
def _enough_reach(distances: Floats, k: int) -> float:
    """A squared distance that holds k rows or more, and as a rule not many more."""
    expected = k / _STRIDE
    rank = int(expected + 2 * np.sqrt(expected)) + 2
    if 2 * rank * _STRIDE > len(distances):
        return np.inf
    guess = kth_least(distances[::_STRIDE].copy(), rank)
    return guess if _count_up_to(distances, guess) >= k else np.inf


@kernel
def _count_up_to(values: Floats, limit: float) -> int:
    count = 0
    for i in range(len(values)):
        count += values[i] <= limit
    return count


@kernel
def _keep_up_to(radius: float, distances: Floats, labels: Ints, kept_labels: Ints) -> int:
    """Move the rows within the radius, or tied with it, to the front. Return how many they are."""
    kept, reach = 0, radius * (1 + TIED)
    for i in range(len(distances)):
        distance = distances[i]
        front = np.uintp(kept)  # an unsigned index needs no check for wrapping
        distances[front], kept_labels[front] = distance, labels[i]
        kept += distance <= reach
    return kept


@kernel
def _tally(
    distances: Floats, labels: Ints, radius: float, nudge: float, inside: Floats, tied: Floats
) -> int:
    """Fill each class's votes inside the radius and its rows on it. Return the rows inside."""
    for label in range(len(inside)):
        inside[label] = tied[label] = 0.0
    nearer, slope = 0, nudge / (radius + 1e-300)
    for i in range(len(distances)):
        if distances[i] < radius * (1 - TIED):
            inside[labels[i]] += 1 + (nudge - slope * distances[i])
            nearer += 1
        else:
            tied[labels[i]] += 1
    return nearer


@kernel
def kth_least(values: Floats, k: int) -> float:
    """The k-th least of values that are not negative, by bisection.

    Counting the values below a point vectorises, which quickselect does not. Such floats are
    ordered as their bits are, and bisecting those takes at most 63 steps at any scale.
    """
    bits = values.view(np.int64)
    low = high = bits[0]
    for i in range(len(bits)):
        low, high = min(low, bits[i]), max(high, bits[i])
    while low < high:
        middle = low + (high - low) // 2
        count = 0
        for i in range(len(bits)):
            count += bits[i] <= middle
        if count < k:
            low = middle + 1
        else:
            high = middle
        if count == k:
            break
    found = 0
    for i in range(len(bits)):
        found = max(found, bits[i] if bits[i] <= high else 0)
    return np.int64(found).view(np.float64)
