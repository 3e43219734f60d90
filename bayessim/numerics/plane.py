"""The mass that Gaussians in a plane give to each action's region.

Masses along a vertical line are exact. Across lines the integrand is smooth except where the
sequence of actions on the line changes, so those places are found first and become panel edges.

`scores` (8, Q) holds the quadratics of `march`: a centre x and y, a height, slopes in x and y,
and the coefficients of x², xy and y². `normals` (7, C) holds each Gaussian's class, weight, mean x,
sd of x, mean y, slope of y on x, and sd of y given x.
"""

import math

import numpy as np

from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.boundary_search import CENTRE, CURVE, HEIGHT, LINEAR, Contests, march
from bayessim.numerics.jit import inner_kernel, kernel

type Scratch = tuple[Floats, Floats, Ints]

_MOST_POINTS = 4000
_MOST_PANELS = 3000
_POINTS_A_PANEL = 7


@kernel
def axis_points(means: Floats, sds: Floats, reach: float) -> Floats:
    """Steps of half the narrowest nearby sd, which lengthen away from the means."""
    x, end = math.inf, -math.inf
    for c in range(len(means)):
        x, end = min(x, means[c] - reach * sds[c]), max(end, means[c] + reach * sds[c])
    points, count = np.empty(_MOST_POINTS), 0
    while x < end and count < _MOST_POINTS - 1:
        points[count], count, step = x, count + 1, math.inf
        for c in range(len(means)):
            step = min(step, 0.5 * sds[c] + 0.3 * max(abs(x - means[c]) - 4 * sds[c], 0.0))
        x += step
    points[count] = end
    return points[: count + 1]


@inner_kernel
def _trace(scores: Floats, contests: Contests, x: float, ys: Floats, scratch: Scratch) -> int:
    terms, cuts, acts = scratch
    for c in range(scores.shape[1]):
        u = x - scores[0, c]
        terms[CENTRE, c] = scores[1, c]
        terms[HEIGHT, c] = scores[2, c] + u * (scores[3, c] + u * scores[5, c])
        terms[LINEAR, c] = scores[4, c] + u * scores[6, c]
        terms[CURVE, c] = scores[7, c]
    return march(terms, contests, ys[0], ys[-1], cuts, acts)


@inner_kernel
def _pattern(scores: Floats, contests: Contests, x: float, ys: Floats, scratch: Scratch) -> int:
    """A hash of the sequence of actions on the line at x."""
    pattern = 0
    for i in range(_trace(scores, contests, x, ys, scratch)):
        pattern = pattern * 1_000_003 + scratch[2][i] + 1
    return pattern


@kernel
def panel_edges(
    scores: Floats, contests: Contests, xs: Floats, ys: Floats, precision: float, scratch: Scratch
) -> Floats:
    """(2, n): the edges, and 1 at those where the sequence of actions changes."""
    edges, count, since = np.zeros((2, _MOST_PANELS // 2)), 1, 0
    edges[0, 0], pattern = xs[0], _pattern(scores, contests, xs[0], ys, scratch)
    for i in range(1, len(xs)):
        low, final = xs[i - 1], _pattern(scores, contests, xs[i], ys, scratch)
        while pattern != final and count < edges.shape[1] - 1:
            high, following = xs[i], final
            for _ in range(int(-math.log2(precision))):
                middle = (low + high) / 2
                found = _pattern(scores, contests, middle, ys, scratch)
                if found == pattern:
                    low = middle
                else:
                    high, following = middle, found
            if since < 2 and count > 1 and edges[1, count - 1] == 0:
                count -= 1  # a plain edge this close would leave a singularity beside its panel
            edges[0, count], edges[1, count] = (low + high) / 2, 1.0
            count, since, low, pattern = count + 1, 0, high, following
        since += 1
        if (since >= _POINTS_A_PANEL and count < edges.shape[1] - 1) or i == len(xs) - 1:
            edges[0, count], count, since = xs[i], count + 1, 0
    return edges[:, :count]


@kernel
def integrate_plane(
    scores: Floats,
    contests: Contests,
    normals: Floats,
    edges: Floats,
    ys: Floats,
    rule: Floats,
    relative: float,
    absolute: float,
    scratch: Scratch,
    out: Floats,
) -> None:
    """Fill out (2, K, A) with masses and errors; `rule` is laid out as `quadrature.RULE`."""
    _, classes, actions = out.shape
    spans, sums = np.empty((_MOST_PANELS, 3)), np.empty((_MOST_PANELS, 3, classes, actions))
    count, allowed = edges.shape[1] - 1, np.empty((classes, actions))
    for p in range(count):
        spans[p, 0], spans[p, 1], spans[p, 2] = p, 0.0, 1.0
        _measure(scores, contests, normals, edges, spans[p], ys, rule, scratch, sums[p])
    before = 0
    while count > before:
        before = count
        _allow(sums[:count], relative, absolute, out, allowed)
        for p in range(before):
            guilty = False
            for k in range(classes):
                for a in range(actions):
                    guilty |= sums[p, 1, k, a] * before > allowed[k, a]
            if guilty and count < _MOST_PANELS and spans[p, 2] - spans[p, 1] > 1e-12:
                spans[count, 0], spans[count, 2] = spans[p, 0], spans[p, 2]
                spans[count, 1] = spans[p, 2] = (spans[p, 1] + spans[p, 2]) / 2
                for q in (p, count):
                    _measure(scores, contests, normals, edges, spans[q], ys, rule, scratch, sums[q])
                count += 1


@inner_kernel
def _allow(sums: Floats, relative: float, absolute: float, out: Floats, allowed: Floats) -> None:
    """Total the panels into `out`, and give a tolerance to each cell that has not yet met it."""
    for k in range(out.shape[1]):
        for a in range(out.shape[2]):
            mass, error = 0.0, 0.0
            for p in range(len(sums)):
                mass, error = mass + sums[p, 0, k, a], error + sums[p, 1, k, a]
            out[0, k, a], out[1, k, a] = mass, error
            limit = relative * mass + absolute
            allowed[k, a] = limit if error > limit else math.inf


@inner_kernel
def _measure(
    scores: Floats,
    contests: Contests,
    normals: Floats,
    edges: Floats,
    span: Floats,
    ys: Floats,
    rule: Floats,
    scratch: Scratch,
    sums: Floats,
) -> None:
    """One panel: the part span[1:] of the gap after edge span[0]."""
    edge, cuts, acts = int(span[0]), scratch[1], scratch[2]
    low, width = edges[0, edge], edges[0, edge + 1] - edges[0, edge]
    sums.fill(0.0)
    for node in range(rule.shape[1]):
        t, stretch = span[1] + (span[2] - span[1]) * rule[0, node], 1.0
        # Squaring the distance to an edge makes smooth the square root of a tangent line.
        if edges[1, edge] and edges[1, edge + 1]:
            t, stretch = t * t * (3 - 2 * t), 6 * t * (1 - t)
        elif edges[1, edge]:
            t, stretch = t * t, 2 * t
        elif edges[1, edge + 1]:
            t, stretch = t * (2 - t), 2 - 2 * t
        if stretch == 0:
            continue
        x, stretch = low + width * t, stretch * width * (span[2] - span[1])
        count = _trace(scores, contests, x, ys, scratch)
        if count == 0:
            sums.fill(math.nan)
        for c in range(normals.shape[1]):
            k, u = int(normals[0, c]), x - normals[2, c]
            height = math.exp(-0.5 * (u / normals[3, c]) ** 2) / normals[3, c]
            height *= stretch * normals[1, c] / math.sqrt(2 * math.pi)
            mean, scale = normals[4, c] + normals[5, c] * u, normals[6, c] * math.sqrt(2)
            z, tail = -math.inf, 0.0
            for i in range(count):
                next_z = (cuts[0, i + 1] - mean) / scale if i + 1 < count else math.inf
                next_tail = math.erfc(abs(next_z)) / 2 if abs(next_z) < 27 else 0.0
                mass = 1 - tail - next_tail if z < 0 <= next_z else abs(next_tail - tail)
                for row in range(3):
                    sums[row, k, acts[i]] += rule[row + 1, node] * height * mass
                z, tail = next_z, next_tail
    for k in range(sums.shape[1]):
        for a in range(sums.shape[2]):
            sums[1, k, a] = abs(sums[1, k, a]) + abs(sums[2, k, a])
