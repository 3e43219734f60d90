"""Weighted counts of points, by group and category."""

import numpy as np

from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.jit import kernel


def tally(weights: Floats, groups: Ints, categories: Ints, shape: tuple[int, int]) -> Floats:
    """Sums (G, K, A) of each row of `weights` (K, P), where `shape` is (G, A).

    Point i counts towards group `groups[i]`, such as its replicate, and category `categories[i]`,
    such as the action that a rule takes there.
    """
    group_count, category_count = shape
    cells = groups * category_count + categories
    sums = [np.bincount(cells, row, group_count * category_count) for row in weights]
    return np.reshape(sums, (len(weights), *shape)).swapaxes(0, 1)


@kernel
def tally_changes(
    weights: Floats, groups: Ints, before: Ints, after: Ints, shape: tuple[int, int]
) -> Floats:
    """The `tally` of the categories `after` less that of `before`, from the points that moved."""
    moved, count = np.empty(len(after), dtype=np.intp), 0
    for i in range(len(after)):  # without a branch, which the processor could not predict
        moved[count] = i
        count += after[i] != before[i]
    changes = np.zeros((shape[0], len(weights), shape[1]))
    for k in range(len(weights)):
        for i in moved[:count]:
            changes[groups[i], k, after[i]] += weights[k, i]
            changes[groups[i], k, before[i]] -= weights[k, i]
    return changes
