"""Weighted counts of points, by group and category."""

import numpy as np

from bayessim.numerics.arrays import Floats, Ints


def tally(weights: Floats, groups: Ints, categories: Ints, shape: tuple[int, int]) -> Floats:
    """Sums (G, K, A) of each row of `weights` (K, P), where `shape` is (G, A).

    Point i counts towards group `groups[i]`, such as its replicate, and category `categories[i]`,
    such as the action that a rule takes there.
    """
    group_count, category_count = shape
    cells = groups * category_count + categories
    sums = [np.bincount(cells, row, group_count * category_count) for row in weights]
    return np.reshape(sums, (len(weights), *shape)).swapaxes(0, 1)
