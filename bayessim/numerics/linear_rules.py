"""The classes that many linear rules name, at points that they all share.

The points are taken a tile at a time. One matrix product scores a tile under every rule, and the
scores are compared while they are still in the cache.
"""

import numpy as np
from numpy.typing import NDArray

from bayessim.numerics.arrays import Floats
from bayessim.numerics.decision import TIE
from bayessim.numerics.jit import simd_kernel

_SCORES_IN_A_TILE = 2**16
_FEWEST_POINTS_IN_A_TILE = 256
_ROWS_FOR_MEDIAN = 16


def highest_scoring(
    rows: Floats, constant: Floats, origin: Floats, linear: Floats
) -> NDArray[np.int16]:
    """For m rules and rows (P, d), the first class whose score is within `TIE` of the highest.

    The score of class k under rule i is constant[i, k] + linear[i, k] · (row - origin[i]).
    """
    rules, classes, width = linear.shape
    # One origin for all the rules. Among the rows, it keeps their terms from cancelling.
    centre = np.median(rows[:: 1 + len(rows) // _ROWS_FOR_MEDIAN], axis=0)
    # Taking the first class's slopes from all of them leaves one product fewer.
    differences = linear - linear[:, :1]
    constant = constant + np.matvec(differences, centre - origin)
    slopes = differences[:, 1:].reshape(-1, width)
    named = np.zeros((rules, len(rows)), dtype=np.int16)
    step = max(_SCORES_IN_A_TILE // max(len(slopes), width), _FEWEST_POINTS_IN_A_TILE)
    for start in range(0, len(rows), step):
        terms = slopes @ (rows[start : start + step] - centre).T
        _name_highest(constant, terms.reshape(rules, classes - 1, -1), named, start)
    return named


@simd_kernel
def _name_highest(constant: Floats, terms: Floats, named: NDArray[np.int16], start: int) -> None:
    """From `start`, `named` (m, P) counts up from 0 the classes that are passed over.

    `terms` (m, K - 1, ·) leaves out the first class, whose terms are 0.
    """
    rules, later_classes, count = terms.shape
    highest, zeros = np.empty(count), np.zeros(count)
    for i in range(rules):
        passed_over = named[i, start : start + count]
        highest[:] = constant[i, 0]
        for k in range(later_classes):
            own_constant, own_terms = constant[i, k + 1], terms[i, k]
            for p in range(count):
                highest[p] = max(highest[p], own_constant + own_terms[p])
        for k in range(later_classes):
            own_constant, own_terms = constant[i, k], terms[i, k - 1] if k else zeros
            for p in range(count):
                is_behind = own_constant + own_terms[p] < highest[p] - TIE
                passed_over[p] += is_behind & (passed_over[p] == k)
