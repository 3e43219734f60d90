"""Masses in a plane from exact lines, and in three directions from planes."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, xlogy

from bayessim.analytic.gaussian.directions import Quadratics, View
from bayessim.core import Gaussians
from bayessim.numerics.arrays import Floats, Ints, log
from bayessim.numerics.boundary_search import Contests, contests_of
from bayessim.numerics.plane import axis_points, integrate_plane, panel_edges
from bayessim.numerics.quadrature import RULE, integrate, paired_rules
from bayessim.numerics.small_regions import find_centres, find_islands

_POINTS_A_PANEL = 5
_TINY = 1e-300
# Beside a feature that a panel barely resolves, the true error has been seen at five estimates.
_CAUTION = 10.0
_RULE = RULE * [[1], [1], [_CAUTION], [_CAUTION]]
# Across planes the kinks are not located, so many small panels do better than a high order.
_ACROSS = paired_rules(7, 6)

type Losses = tuple[Floats, Contests]
type Planes = Callable[[float, float, float], Floats]


@dataclass(frozen=True, eq=False)
class Goal:
    accuracy: float
    stakes: Floats  # (2, K) each class's share in the TPM and in the ECM

    def allowance(self, table: Floats) -> float:
        """The absolute error in a cell (K, A) that would leave both totals accurate."""
        off_peak = np.sort(table)[:, :-1].sum(axis=1)
        return max(self.accuracy * float((self.stakes @ off_peak).min()) / table.shape[1], _TINY)


def masses(
    seen: View, gaussians: Gaussians, terms: Quadratics, weights: Floats, goal: Goal
) -> Floats:
    """Masses and errors (2, K, A), reaching further into the tails where the errors lie there."""
    excess = weights - weights.min(axis=1, keepdims=True)
    losses, beyond = (excess, contests_of(weights)), goal.accuracy * 1e-5
    while True:
        if seen.rank == 2:
            scores = _scores(terms.centre, terms.height, terms.linear, terms.curve)
            normals = _normals(gaussians, seen.means, seen.covariances)
            table = _plane(scores, losses, normals, goal.accuracy / 4, beyond)
        else:
            table = _space(seen, _planes(seen, gaussians, terms, losses), goal, beyond)
        if not beyond > max(goal.allowance(table[0]) / 10, _TINY):
            break
        beyond = max(goal.allowance(table[0]) / 100, _TINY)
    table[1] += table[0] * 4 * seen.blur.max() * (1 - np.maximum(log(table[0]), -745))
    return table


def _reach(beyond: float) -> float:
    """Standard deviations past which less than this mass lies, on all sides together."""
    return math.sqrt(-2 * math.log(min(beyond, 1e-3)))


def _plane(
    scores: Floats, losses: Losses, normals: Floats, accuracy: float, absolute: float
) -> Floats:
    """Each cell to within `accuracy` of itself plus about `absolute`."""
    weights, contests = losses
    classes, size, mass = int(normals[0, -1]) + 1, 4 * weights.size, normals[1].sum()
    table = np.zeros((2, classes, weights.shape[1]))
    if mass > absolute:
        reach = _reach(absolute / mass)
        xs = axis_points(normals[2], normals[3], reach)
        ys = axis_points(normals[4], np.hypot(normals[5] * normals[3], normals[6]), reach)
        extra = np.append(find_islands(scores, weights, xs, ys), find_centres(scores))
        xs = np.union1d(xs, extra[(xs[0] < extra) & (extra < xs[-1])])
        scratch = np.empty((6, len(weights))), np.empty((3, size)), np.empty(size, dtype=np.intp)
        edges = panel_edges(scores, contests, xs, ys, accuracy**0.8 / 10, scratch).copy()
        integrate_plane(
            scores, contests, normals, edges, ys, _RULE, accuracy, absolute, scratch, table
        )
    # The panels' edges and the islands are themselves found only so finely.
    table[1] += table[0] * accuracy / 4 + absolute
    return table


def _scores(centre: Floats, height: Floats, linear: Floats, curve: Floats) -> Floats:
    products = curve[:, 0, 0], curve[:, 0, 1] + curve[:, 1, 0], curve[:, 1, 1]
    return np.array([*centre.T, height, *linear.T, *products])


def _normals(gaussians: Gaussians, means: Floats, covariances: Floats) -> Floats:
    sd, slope = np.sqrt(covariances[:, 0, 0]), covariances[:, 0, 1] / covariances[:, 0, 0]
    given_x = np.sqrt(covariances[:, 1, 1] - slope * covariances[:, 0, 1])
    weights = np.exp(gaussians.log_weights)
    return np.array([gaussians.owner, weights, means[:, 0], sd, means[:, 1], slope, given_x])


def _log_chi(z: Floats, dimension: int) -> Floats:
    """The log density of a standard normal vector's length, or of a single normal with its sign."""
    scale = gammaln(dimension / 2) + (dimension / 2 - (dimension > 1)) * np.log(2)
    return xlogy(dimension - 1, np.abs(z)) - z * z / 2 - scale


def _planes(seen: View, gaussians: Gaussians, terms: Quadratics, losses: Losses) -> Planes:
    """The table of the plane at each value of the first direction, times its density."""
    means, sds = seen.means[:, 0], np.sqrt(seen.covariances[:, 0, 0])
    slopes = seen.covariances[:, 0, 1:] / sds[:, None] ** 2
    given = seen.covariances[:, 1:, 1:] - slopes[:, :, None] * seen.covariances[:, None, 0, 1:]
    normals = _normals(gaussians, seen.means[:, 1:], given)
    scores = _scores(terms.centre[:, 1:], terms.height, terms.linear[:, 1:], terms.curve[:, 1:, 1:])

    def plane_at(x: float, accuracy: float, absolute: float) -> Floats:
        u = x - means
        normals[1] = np.exp(gaussians.log_weights + _log_chi(u / sds, seen.radial)) / sds
        normals[[2, 4]] = seen.means[:, 1:].T + slopes.T * u
        u = x - terms.centre[:, 0]
        scores[2] = terms.height + u * (terms.linear[:, 0] + u * terms.curve[:, 0, 0])
        scores[3:5] = terms.linear[:, 1:].T + 2 * u * terms.curve[:, 0, 1:].T
        return _plane(scores, losses, normals, accuracy, absolute)

    return plane_at


def _space(seen: View, plane_at: Planes, goal: Goal, beyond: float) -> Floats:
    sds = np.sqrt(seen.covariances[:, 0, 0])
    points = axis_points(seen.means[:, 0] + sds * math.sqrt(seen.radial - 1), sds, _reach(beyond))
    if seen.radial > 1:
        points = np.append(0, points[points > 0])
    # A rough pass gives the size of the totals, so that light planes need little accuracy.
    length = points[-1] - points[0]
    rough = [plane_at(x, 0.03, beyond / length)[0] for x in points[::2]]
    allowance = max(goal.allowance(np.trapezoid(rough, points[::2], axis=0)), beyond)

    def log_integrand(xs: Floats, _: Ints) -> Floats:
        tables = [plane_at(x, goal.accuracy / 4, allowance / 8 / length) for x in xs.flat]
        return log(tables).reshape(*xs.shape, -1)

    def log_allowed(logs: Floats) -> Floats:
        masses = np.exp(logs).reshape(2, -1)[0]
        allowed = (goal.accuracy * masses + allowance) / 8
        # The planes' own errors are carried along, and need no accuracy.
        return np.append(log(allowed), masses + np.inf)[None]

    edges = np.append(points[:-1:_POINTS_A_PANEL], points[-1])
    groups = np.zeros(len(edges) - 1, dtype=int)
    found = integrate(
        log_integrand, edges[:-1], edges[1:], groups, log_allowed, most_panels=400, rule=_ACROSS
    )
    table, errors = np.exp(found.totals(groups, 1)).reshape(2, 2, *rough[0].shape)
    table[1] += 4 * errors[0] + beyond
    return table
