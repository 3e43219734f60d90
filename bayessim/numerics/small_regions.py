"""Regions of a plane that are small enough to lie between the lines of a grid.

Such a region surrounds a local minimum of its action's margin over the best rival, so each
minimum that might sink below zero is followed down by a pattern search. Arrays are those of
`numerics.plane`.
"""

import math

import numpy as np

from bayessim.numerics.arrays import TINY, Floats
from bayessim.numerics.jit import inner_kernel, kernel
from bayessim.numerics.plane import CENTRE_X, CENTRE_Y, CONSTANT, XX, XY, YY, X, Y

_MOST_ZOOMS = 40
_REACH = 3  # the search's points on each side of its centre


@kernel
def find_small_regions(scores: Floats, weights: Floats, xs: Floats, ys: Floats) -> Floats:
    """The x of a point in each region that holds no point of the grid."""
    actions = weights.shape[1]
    margins = np.empty((len(xs), len(ys), actions))
    values = np.empty(scores.shape[1])
    for i in range(len(xs)):
        for j in range(len(ys)):
            _margins(scores, weights, xs[i], ys[j], values, margins[i, j])
    found = np.empty(len(xs) * 4)
    count = 0
    scratch = np.empty(actions)
    for i in range(1, len(xs) - 1):
        for j in range(1, len(ys) - 1):
            for a in range(actions):
                if count < len(found) and _may_sink(margins, i, j, a):
                    box = (xs[i], ys[j], xs[i + 1] - xs[i - 1], ys[j + 1] - ys[j - 1])
                    found[count] = _descend(scores, weights, a, box, values, scratch)
                    if not math.isnan(found[count]):
                        count += 1
    return found[:count]


def find_centres(scores: Floats) -> Floats:
    """The x at the centre of each ellipse on which two terms with a common origin tie.

    A fitted class can be so narrow that at the points of the grid it shows in no margin.
    """
    gap = scores[:, :, None] - scores[:, None]  # for each pair of terms
    determinant = 4 * gap[XX] * gap[YY] - gap[XY] ** 2
    centres = scores[CENTRE_X] + (gap[XY] * gap[Y] - 2 * gap[YY] * gap[X]) / determinant
    is_ellipse = (determinant > 0) & (gap[XX] > 0)
    return centres[is_ellipse & (gap[CENTRE_X] == 0) & (gap[CENTRE_Y] == 0)]


@inner_kernel
def _margins(
    scores: Floats, weights: Floats, x: float, y: float, values: Floats, out: Floats
) -> None:
    """Each action's expected loss as a multiple of the least."""
    top, least = -math.inf, math.inf
    for c in range(scores.shape[1]):
        u, v = x - scores[CENTRE_X, c], y - scores[CENTRE_Y, c]
        terms_in_x = u * (scores[X, c] + u * scores[XX, c] + v * scores[XY, c])
        values[c] = scores[CONSTANT, c] + terms_in_x + v * (scores[Y, c] + v * scores[YY, c])
        top = max(top, values[c])
    out.fill(TINY)
    for c in range(scores.shape[1]):
        weight = math.exp(values[c] - top)
        for a in range(len(out)):
            out[a] += weight * weights[c, a]
    for a in range(len(out)):
        least = min(least, out[a])
    for a in range(len(out)):
        out[a] /= least


@inner_kernel
def _may_sink(margins: Floats, i: int, j: int, a: int) -> bool:
    """Whether a margin is lowest among its neighbours, and in logs within twice their rise of 0."""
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
    """The x of a point near the box where action a is best; NaN if none is found."""
    x, y, width, height = box
    step_x, step_y = width / (2 * _REACH), height / (2 * _REACH)
    for _ in range(_MOST_ZOOMS):
        lowest, highest = math.inf, 0.0
        across = up = 0
        for i in range(-_REACH, _REACH + 1):
            for j in range(-_REACH, _REACH + 1):
                _margins(scores, weights, x + i * step_x, y + j * step_y, values, margins)
                highest = max(highest, margins[a])
                if margins[a] < lowest:
                    lowest, across, up = margins[a], i, j
        x += across * step_x
        y += up * step_y
        if lowest <= 1:
            return x
        if max(abs(across), abs(up)) < _REACH:  # the minimum is inside the box
            if highest < lowest**1.5:
                break
            step_x /= 2
            step_y /= 2
    return math.nan
