"""Regions of a plane that are small enough to lie between the lines of a grid.

Such a region surrounds a local minimum of its action's margin over the best rival, so each
minimum that might sink below zero is followed down. Arrays are those of `numerics.plane`.
"""

import math

import numpy as np

from bayessim.numerics.arrays import Floats
from bayessim.numerics.jit import inner_kernel, kernel

_MOST_ZOOMS = 40


@kernel
def find_islands(scores: Floats, weights: Floats, xs: Floats, ys: Floats) -> Floats:
    """The x of a point in each region that holds no point of the grid."""
    actions = weights.shape[1]
    margins, values = np.empty((len(xs), len(ys), actions)), np.empty(scores.shape[1])
    for i in range(len(xs)):
        for j in range(len(ys)):
            _margins(scores, weights, xs[i], ys[j], values, margins[i, j])
    found, count, scratch = np.empty(len(xs) * 4), 0, np.empty(actions)
    for i in range(1, len(xs) - 1):
        for j in range(1, len(ys) - 1):
            for a in range(actions):
                if count < len(found) and _may_sink(margins, i, j, a):
                    box = (xs[i], ys[j], xs[i + 1] - xs[i - 1], ys[j + 1] - ys[j - 1])
                    found[count] = _descend(scores, weights, a, box, values, scratch)
                    count += not math.isnan(found[count])
    return found[:count]


def find_centres(scores: Floats) -> Floats:
    """The x at the centre of each ellipse on which two terms with a common origin tie.

    A fitted class can be so narrow that at the points of the grid it shows in no margin.
    """
    x, y, _, bx, by, xx, xy, yy = scores[:, :, None] - scores[:, None]
    determinant = 4 * xx * yy - xy * xy
    centres = scores[0] + (xy * by - 2 * yy * bx) / determinant
    return centres[(determinant > 0) & (xx > 0) & (x == 0) & (y == 0)]


@inner_kernel
def _margins(
    scores: Floats, weights: Floats, x: float, y: float, values: Floats, out: Floats
) -> None:
    """Each action's expected loss as a multiple of the least."""
    top, least = -math.inf, math.inf
    for c in range(scores.shape[1]):
        u, v = x - scores[0, c], y - scores[1, c]
        across = scores[3, c] + u * scores[5, c] + v * scores[6, c]
        values[c] = scores[2, c] + u * across + v * (scores[4, c] + v * scores[7, c])
        top = max(top, values[c])
    out.fill(1e-300)
    for c in range(scores.shape[1]):
        share = math.exp(values[c] - top)
        for a in range(len(out)):
            out[a] += share * weights[c, a]
    for a in range(len(out)):
        least = min(least, out[a])
    for a in range(len(out)):
        out[a] /= least


@inner_kernel
def _may_sink(margins: Floats, i: int, j: int, a: int) -> bool:
    """The lowest of its neighbours, and in logs no further above zero than they are above it."""
    here, highest = margins[i, j, a], 0.0
    if here <= 1:
        return False
    for row in range(i - 1, i + 2):
        for column in range(j - 1, j + 2):
            if margins[row, column, a] < here:
                return False
            highest = max(highest, margins[row, column, a])
    return highest > here**1.5


@inner_kernel
def _descend(
    scores: Floats,
    weights: Floats,
    a: int,
    box: tuple[float, float, float, float],
    values: Floats,
    margins: Floats,
) -> float:
    x, y, width, height = box
    for _ in range(_MOST_ZOOMS):
        lowest, highest, across, up = math.inf, 0.0, 0, 0
        for i in range(-3, 4):
            for j in range(-3, 4):
                _margins(scores, weights, x + i * width / 6, y + j * height / 6, values, margins)
                highest = max(highest, margins[a])
                if margins[a] < lowest:
                    lowest, across, up = margins[a], i, j
        x, y = x + across * width / 6, y + up * height / 6
        if lowest <= 1:
            return x
        if max(abs(across), abs(up)) < 3:
            if highest < lowest**1.5:
                break
            width, height = width / 2, height / 2
    return math.nan
