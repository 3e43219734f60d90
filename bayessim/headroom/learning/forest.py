"""Extremely randomised trees (Geurts, Ernst and Wehenkel), grown only where a new row falls.

The new rows go down each tree as it grows, so no tree is stored and no branch is grown in vain.
A large node chooses its split from a sample of its rows. Together these make it several times
faster than scikit-learn's forest.
"""

import numpy as np

from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.jit import inner_kernel, kernel

_SAMPLE = 256


def extra_trees(
    rows: Floats, labels: Ints, new: Floats, *, trees: int, tries: int, leaf: int
) -> tuple[Floats, Floats]:
    """Class probabilities (m, K) of the new rows, and each column's gain in Gini purity (d,).

    Each split is the best of `tries` random ones. A node of at most `leaf` rows is not split.
    """
    votes, gains = np.zeros((len(new), labels.max() + 1)), np.zeros(rows.shape[1])
    rows, new = np.ascontiguousarray(rows, np.float32), np.ascontiguousarray(new, np.float32)
    rng = np.random.default_rng(0)
    for _ in range(trees):
        order = rng.permutation(len(rows))
        _grow(rows, labels.astype(np.intp), order, new, tries, leaf, rng, votes, gains)
    return votes / trees, gains


@kernel
def _grow(
    rows: Floats,
    labels: Ints,
    order: Ints,
    new: Floats,
    tries: int,
    leaf: int,
    rng: np.random.Generator,
    votes: Floats,
    gains: Floats,
) -> None:
    """Add one tree's votes and gains. A node is a slice of `order` and one of `new_order`."""
    new_order, columns = np.arange(len(new)), np.arange(rows.shape[1])
    counts, scratch = np.zeros(votes.shape[1]), np.zeros((2, votes.shape[1]))
    nodes = [(0, len(order), 0, len(new))]
    while nodes:
        start, stop, new_start, new_stop = nodes.pop()
        if new_start == new_stop:
            continue
        size = stop - start
        _count(labels, order[start:stop], counts)
        column, cut, gain = -1, 0.0, 0.0
        is_mixed = counts[labels[order[start]]] < size
        if size > leaf and is_mixed:
            sample = order[start : min(stop, start + _SAMPLE)]
            column, cut, gain = _split(rows, labels, sample, columns, tries, rng, scratch)
            if column < 0 and size > _SAMPLE:  # only rows outside the sample differ
                sample = order[start:stop]
                column, cut, gain = _split(rows, labels, sample, columns, tries, rng, scratch)
        if column < 0:
            for row in new_order[new_start:new_stop]:
                for label in range(len(counts)):
                    votes[row, label] += counts[label] / size
            continue
        gains[column] += gain * size
        middle = start + partition(rows, order[start:stop], column, cut)
        new_middle = new_start + partition(new, new_order[new_start:new_stop], column, cut)
        nodes.append((start, middle, new_start, new_middle))
        nodes.append((middle, stop, new_middle, new_stop))


@inner_kernel
def _split(
    rows: Floats,
    labels: Ints,
    sample: Ints,
    columns: Ints,
    tries: int,
    rng: np.random.Generator,
    scratch: Floats,
) -> tuple[int, float, float]:
    """The best column, its cut and its gain a row; the column is -1 if none varies."""
    counts, below = scratch[0], scratch[1]
    _count(labels, sample, counts)
    best_column, best_cut, best_gain = -1, 0.0, -1.0
    for drawn in range(len(columns)):
        # A step of the Fisher-Yates shuffle, so that no column is drawn twice.
        pick = drawn + int(rng.random() * (len(columns) - drawn))
        columns[drawn], columns[pick] = columns[pick], columns[drawn]
        column = columns[drawn]
        low = high = rows[sample[0], column]
        for row in sample:
            low, high = min(low, rows[row, column]), max(high, rows[row, column])
        if low == high:
            continue
        cut = low + rng.random() * (high - low)
        if cut >= high:  # by rounding
            cut = low
        below[:] = 0
        for row in sample:
            below[labels[row]] += rows[row, column] <= cut
        gain = _gini_gain(below, counts, len(sample))
        if gain > best_gain:
            best_column, best_cut, best_gain = column, cut, gain
        tries -= 1
        if tries == 0:
            break
    return best_column, best_cut, best_gain


@inner_kernel
def _gini_gain(below: Floats, counts: Floats, size: int) -> float:
    size_below, squares = below.sum(), 0.0
    for label in range(len(counts)):
        squares += (below[label] - counts[label] * size_below / size) ** 2
    return squares / (size_below * (size - size_below))


@inner_kernel
def _count(labels: Ints, members: Ints, counts: Floats) -> None:
    counts[:] = 0
    for row in members:
        counts[labels[row]] += 1


@inner_kernel
def partition(rows: Floats, members: Ints, column: int, cut: float) -> int:
    """Move the members at or below the cut to the front, and return their number."""
    front = 0
    for at in range(len(members)):
        row = members[at]
        members[at], members[front] = members[front], row
        front += rows[row, column] <= cut
    return front
