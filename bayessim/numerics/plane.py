"""The mass that Gaussians in a plane give to each action's region, by iterated integration.

Masses along a vertical line are exact. Across lines the integrand is smooth except where the
sequence of actions on the line changes, so those places are found first, by bisection, and become
the edges of the panels of an adaptive Gauss quadrature.
"""

import math

import numpy as np

from bayessim.numerics.arrays import Floats
from bayessim.numerics.boundary_search import (
    CENTRE,
    CURVE,
    HEIGHT,
    LINEAR,
    START,
    ExcessLosses,
    Workspace,
    find_regions,
)
from bayessim.numerics.jit import inner_kernel, kernel

# Rows of `scores` (8, Q): each quadratic's centre, and its coefficients about that centre.
CENTRE_X, CENTRE_Y, CONSTANT, X, Y, XX, XY, YY = range(8)
# Rows of `normals` (7, C). Y_ON_X is the slope of the regression of y on x.
CLASS, WEIGHT, MEAN_X, SD_X, MEAN_Y, Y_ON_X, SD_Y_GIVEN_X = range(7)
# Rows of `edges` (2, n). IS_KINK is 1 where the sequence of actions changes.
_AT, _IS_KINK = range(2)
# A panel is the part from FROM to TO, between 0 and 1, of the gap that follows edge GAP.
_GAP, _FROM, _TO = range(3)
# A panel's sums, one for each set of weights in the rule.
_MASS, _ERROR, _ODD_ERROR = range(3)

_MOST_POINTS = 4000
_MOST_PANELS = 3000
_POINTS_A_PANEL = 7
_NARROWEST_PANEL = 1e-12
_ERFC_UNDERFLOWS = 27


@kernel
def axis_points(means: Floats, sds: Floats, reach: float) -> Floats:
    """Steps of half the narrowest nearby sd, which lengthen away from the means."""
    x, end = math.inf, -math.inf
    for c in range(len(means)):
        x = min(x, means[c] - reach * sds[c])
        end = max(end, means[c] + reach * sds[c])
    points = np.empty(_MOST_POINTS)
    count = 0
    while x < end and count < _MOST_POINTS - 1:
        points[count] = x
        count += 1
        step = math.inf
        for c in range(len(means)):
            step = min(step, 0.5 * sds[c] + 0.3 * max(abs(x - means[c]) - 4 * sds[c], 0.0))
        x += step
    points[count] = end
    return points[: count + 1]


@inner_kernel
def _trace(scores: Floats, excesses: ExcessLosses, x: float, ys: Floats, work: Workspace) -> int:
    """`find_regions` on the vertical line at x."""
    terms, cuts, actions = work
    for c in range(scores.shape[1]):
        u = x - scores[CENTRE_X, c]
        terms[CENTRE, c] = scores[CENTRE_Y, c]
        terms[HEIGHT, c] = scores[CONSTANT, c] + u * (scores[X, c] + u * scores[XX, c])
        terms[LINEAR, c] = scores[Y, c] + u * scores[XY, c]
        terms[CURVE, c] = scores[YY, c]
    return find_regions(terms, excesses, ys[0], ys[-1], cuts, actions)


@inner_kernel
def _pattern(scores: Floats, excesses: ExcessLosses, x: float, ys: Floats, work: Workspace) -> int:
    """A hash of the sequence of actions on the line at x."""
    _, _, actions = work
    pattern = 0
    for i in range(_trace(scores, excesses, x, ys, work)):
        pattern = pattern * 1_000_003 + actions[i] + 1
    return pattern


@kernel
def panel_edges(
    scores: Floats,
    excesses: ExcessLosses,
    xs: Floats,
    ys: Floats,
    precision: float,
    work: Workspace,
) -> Floats:
    """An edge at every few of `xs`, and at each kink to within `precision` of their spacing."""
    edges = np.zeros((2, _MOST_PANELS // 2))
    most = edges.shape[1] - 1
    edges[_AT, 0] = xs[0]
    count = 1
    points_since_edge = 0
    pattern = _pattern(scores, excesses, xs[0], ys, work)
    for i in range(1, len(xs)):
        low = xs[i - 1]
        final_pattern = _pattern(scores, excesses, xs[i], ys, work)
        while pattern != final_pattern and count < most:
            high, next_pattern = xs[i], final_pattern
            for _ in range(int(-math.log2(precision))):
                middle = (low + high) / 2
                found = _pattern(scores, excesses, middle, ys, work)
                if found == pattern:
                    low = middle
                else:
                    high, next_pattern = middle, found
            if points_since_edge < 2 and count > 1 and not edges[_IS_KINK, count - 1]:
                count -= 1  # a plain edge this close would leave a singularity beside its panel
            edges[_AT, count] = (low + high) / 2
            edges[_IS_KINK, count] = 1.0
            count += 1
            points_since_edge = 0
            low, pattern = high, next_pattern
        points_since_edge += 1
        if (points_since_edge >= _POINTS_A_PANEL and count < most) or i == len(xs) - 1:
            edges[_AT, count] = xs[i]
            count += 1
            points_since_edge = 0
    return edges[:, :count]


@kernel
def integrate_plane(
    scores: Floats,
    excesses: ExcessLosses,
    normals: Floats,
    edges: Floats,
    ys: Floats,
    rule: Floats,
    relative: float,
    absolute: float,
    work: Workspace,
    out: Floats,
) -> None:
    """Fill out (2, K, A) with masses and errors; `rule` is laid out as `quadrature.RULE`."""
    _, classes, actions = out.shape
    panels = np.empty((_MOST_PANELS, 3))
    sums = np.empty((_MOST_PANELS, 3, classes, actions))
    allowed = np.empty((classes, actions))
    count = edges.shape[1] - 1
    for p in range(count):
        panels[p, _GAP], panels[p, _FROM], panels[p, _TO] = p, 0.0, 1.0
        _measure(scores, excesses, normals, edges, panels[p], ys, rule, work, sums[p])
    count_before = 0
    while count > count_before:
        count_before = count
        _total(sums[:count], relative, absolute, out, allowed)
        for p in range(count_before):
            too_rough = False
            for k in range(classes):
                for a in range(actions):
                    too_rough |= sums[p, _ERROR, k, a] * count_before > allowed[k, a]
            width = panels[p, _TO] - panels[p, _FROM]
            if too_rough and count < _MOST_PANELS and width > _NARROWEST_PANEL:
                middle = (panels[p, _FROM] + panels[p, _TO]) / 2
                panels[count, _GAP] = panels[p, _GAP]
                panels[count, _FROM], panels[count, _TO] = middle, panels[p, _TO]
                panels[p, _TO] = middle
                for q in (p, count):
                    _measure(scores, excesses, normals, edges, panels[q], ys, rule, work, sums[q])
                count += 1


@inner_kernel
def _total(sums: Floats, relative: float, absolute: float, out: Floats, allowed: Floats) -> None:
    """Total the panels into `out`, and give a tolerance to each cell that has not yet met it."""
    for k in range(out.shape[1]):
        for a in range(out.shape[2]):
            mass = error = 0.0
            for p in range(len(sums)):
                mass += sums[p, _MASS, k, a]
                error += sums[p, _ERROR, k, a]
            out[0, k, a], out[1, k, a] = mass, error
            limit = relative * mass + absolute
            allowed[k, a] = limit if error > limit else math.inf


@inner_kernel
def _measure(
    scores: Floats,
    excesses: ExcessLosses,
    normals: Floats,
    edges: Floats,
    panel: Floats,
    ys: Floats,
    rule: Floats,
    work: Workspace,
    sums: Floats,
) -> None:
    """Fill the sums (3, K, A) of one panel."""
    _, cuts, actions = work
    gap = int(panel[_GAP])
    low = edges[_AT, gap]
    width = edges[_AT, gap + 1] - low
    fraction = panel[_TO] - panel[_FROM]
    sums.fill(0.0)
    for node in range(rule.shape[1]):
        t = panel[_FROM] + fraction * rule[0, node]
        t, stretch = _crowd_towards_kinks(t, edges[_IS_KINK, gap], edges[_IS_KINK, gap + 1])
        if stretch == 0:
            continue
        x = low + width * t
        jacobian = stretch * width * fraction
        count = _trace(scores, excesses, x, ys, work)
        if count == 0:
            sums.fill(math.nan)
        for c in range(normals.shape[1]):
            k = int(normals[CLASS, c])
            u = x - normals[MEAN_X, c]
            density = math.exp(-0.5 * (u / normals[SD_X, c]) ** 2) / normals[SD_X, c]
            density *= jacobian * normals[WEIGHT, c] / math.sqrt(2 * math.pi)
            mean = normals[MEAN_Y, c] + normals[Y_ON_X, c] * u
            scale = normals[SD_Y_GIVEN_X, c] * math.sqrt(2)
            z, tail = -math.inf, 0.0  # at the start of a region, and the smaller tail there
            for i in range(count):
                next_z = (cuts[START, i + 1] - mean) / scale if i + 1 < count else math.inf
                next_tail = math.erfc(abs(next_z)) / 2 if abs(next_z) < _ERFC_UNDERFLOWS else 0.0
                mass = 1 - tail - next_tail if z < 0 <= next_z else abs(next_tail - tail)
                for row in range(3):
                    sums[row, k, actions[i]] += rule[row + 1, node] * density * mass
                z, tail = next_z, next_tail
    for k in range(sums.shape[1]):
        for a in range(sums.shape[2]):
            sums[_ERROR, k, a] = abs(sums[_ERROR, k, a]) + abs(sums[_ODD_ERROR, k, a])


@inner_kernel
def _crowd_towards_kinks(t: float, at_start: float, at_end: float) -> tuple[float, float]:
    """A map of [0, 1] onto itself, and its slope.

    Beside a line that is tangent to a region the mass goes as a square root, which squaring the
    distance to that end makes smooth.
    """
    if at_start and at_end:
        return t * t * (3 - 2 * t), 6 * t * (1 - t)
    if at_start:
        return t * t, 2 * t
    if at_end:
        return t * (2 - t), 2 - 2 * t
    return t, 1.0
