"""The masses of each action's region in two and three directions, by iterated integration.

A plane is an adaptive quadrature over exact lines (`numerics.plane`), and three directions are an
adaptive quadrature over planes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, xlogy

from bayessim.analytic.gaussian.directions import Projection, Quadratics
from bayessim.core import Gaussians
from bayessim.numerics import plane
from bayessim.numerics.arrays import TINY, Floats, Ints, log
from bayessim.numerics.boundary_search import ExcessLosses, excess_losses, workspace
from bayessim.numerics.quadrature import RULE, integrate, paired_rules
from bayessim.numerics.small_regions import find_centres, find_small_regions

_POINTS_A_PANEL = 5
# Beside a feature that a panel barely resolves, the true error has been seen at five estimates.
_CAUTION = 10.0
_CAUTIOUS_RULE = RULE * np.array([1, 1, _CAUTION, _CAUTION])[:, None]
# Across planes the kinks are not located, so many small panels do better than a high order.
_RULE_ACROSS_PLANES = paired_rules(7, 6)
_MOST_PANELS_ACROSS_PLANES = 400
_ROUGH_ACCURACY = 0.03
_LOG_OF_LEAST_FLOAT = -745

# From a value of the first direction, and relative and absolute tolerances, to a table (2, K, A).
type PlaneAt = Callable[[float, float, float], Floats]


@dataclass(frozen=True, eq=False)
class Goal:
    accuracy: float
    stakes: Floats  # (2, K) each class's weight in the TPM and in the ECM

    def allowance(self, table: Floats) -> float:
        """The absolute error in a cell (K, A) that would leave both totals accurate."""
        all_but_commonest_action = np.sort(table)[:, :-1].sum(axis=1)
        smaller_total = float((self.stakes @ all_but_commonest_action).min())
        return max(self.accuracy * smaller_total / table.shape[1], TINY)


@dataclass(frozen=True, eq=False)
class _Losses:
    weights: Floats  # (Q, A) of each term, above those of the term's cheapest action
    by_pair: ExcessLosses


def masses(
    projection: Projection, gaussians: Gaussians, terms: Quadratics, weights: Floats, goal: Goal
) -> Floats:
    """Masses and errors (2, K, A), reaching further into the tails where the errors lie there."""
    losses = _Losses(weights - weights.min(axis=1, keepdims=True), excess_losses(weights))
    neglected = goal.accuracy * 1e-5
    while True:
        if projection.rank == 2:
            scores = _scores(terms.centre, terms.height, terms.linear, terms.curve)
            normals = _normals(gaussians, projection.means, projection.covariances)
            table = _in_plane(scores, losses, normals, goal.accuracy / 4, neglected)
        else:
            plane_at = _planes(projection, gaussians, terms, losses)
            table = _across_planes(projection, plane_at, goal, neglected)
        allowance = goal.allowance(table[0])
        if not neglected > max(allowance / 10, TINY):
            break
        neglected = max(allowance / 100, TINY)
    sensitivity = 1 - np.maximum(log(table[0]), _LOG_OF_LEAST_FLOAT)
    table[1] += table[0] * 4 * projection.mean_errors.max() * sensitivity
    return table


def _reach(neglected: float) -> float:
    """Standard deviations past which less than this mass lies, on all sides together."""
    return math.sqrt(-2 * math.log(min(neglected, 1e-3)))


def _in_plane(
    scores: Floats, losses: _Losses, normals: Floats, relative: float, absolute: float
) -> Floats:
    """Each cell to within `relative` of itself plus about `absolute`."""
    classes = int(normals[plane.CLASS, -1]) + 1
    table = np.zeros((2, classes, losses.weights.shape[1]))
    mass = normals[plane.WEIGHT].sum()
    if mass > absolute:
        reach = _reach(absolute / mass)
        sd_x = normals[plane.SD_X]
        sd_y = np.hypot(normals[plane.Y_ON_X] * sd_x, normals[plane.SD_Y_GIVEN_X])
        xs = plane.axis_points(normals[plane.MEAN_X], sd_x, reach)
        ys = plane.axis_points(normals[plane.MEAN_Y], sd_y, reach)
        hidden = np.append(find_small_regions(scores, losses.weights, xs, ys), find_centres(scores))
        xs = np.union1d(xs, hidden[(xs[0] < hidden) & (hidden < xs[-1])])
        work = workspace(losses.weights)
        precision = relative**0.8 / 10
        edges = plane.panel_edges(scores, losses.by_pair, xs, ys, precision, work).copy()
        plane.integrate_plane(
            scores,
            losses.by_pair,
            normals,
            edges,
            ys,
            _CAUTIOUS_RULE,
            relative,
            absolute,
            work,
            table,
        )
    # The panels' edges and the small regions are themselves found only so finely.
    table[1] += table[0] * relative / 4 + absolute
    return table


def _scores(centre: Floats, height: Floats, linear: Floats, curve: Floats) -> Floats:
    """In the rows that `numerics.plane` names."""
    products = curve[:, 0, 0], curve[:, 0, 1] + curve[:, 1, 0], curve[:, 1, 1]
    return np.array([*centre.T, height, *linear.T, *products])


def _normals(gaussians: Gaussians, means: Floats, covariances: Floats) -> Floats:
    """In the rows that `numerics.plane` names."""
    sd_x = np.sqrt(covariances[:, 0, 0])
    y_on_x = covariances[:, 0, 1] / covariances[:, 0, 0]
    sd_y_given_x = np.sqrt(covariances[:, 1, 1] - y_on_x * covariances[:, 0, 1])
    weights = np.exp(gaussians.log_weights)
    return np.array(
        [gaussians.owner, weights, means[:, 0], sd_x, means[:, 1], y_on_x, sd_y_given_x]
    )


def _log_chi(z: Floats, dimension: int) -> Floats:
    """The log density of a standard normal vector's length, or of a single normal with its sign."""
    if dimension == 1:
        return -z * z / 2 - math.log(2 * math.pi) / 2
    log_scale = gammaln(dimension / 2) + (dimension / 2 - 1) * math.log(2)
    return xlogy(dimension - 1, np.abs(z)) - z * z / 2 - log_scale


def _planes(
    projection: Projection, gaussians: Gaussians, terms: Quadratics, losses: _Losses
) -> PlaneAt:
    """The table of the plane at each value of the first direction, times its density."""
    means, covariances = projection.means, projection.covariances
    deviations = projection.first_deviations
    slopes = covariances[:, 0, 1:] / deviations[:, None] ** 2
    given_first = covariances[:, 1:, 1:] - slopes[:, :, None] * covariances[:, None, 0, 1:]
    normals = _normals(gaussians, means[:, 1:], given_first)
    scores = _scores(terms.centre[:, 1:], terms.height, terms.linear[:, 1:], terms.curve[:, 1:, 1:])

    def plane_at(first: float, relative: float, absolute: float) -> Floats:
        from_mean = first - means[:, 0]
        log_density = _log_chi(from_mean / deviations, projection.radial)
        normals[plane.WEIGHT] = np.exp(gaussians.log_weights + log_density) / deviations
        normals[[plane.MEAN_X, plane.MEAN_Y]] = means[:, 1:].T + slopes.T * from_mean
        u = first - terms.centre[:, 0]
        scores[plane.CONSTANT] = terms.height + u * (terms.linear[:, 0] + u * terms.curve[:, 0, 0])
        scores[[plane.X, plane.Y]] = terms.linear[:, 1:].T + 2 * u * terms.curve[:, 0, 1:].T
        return _in_plane(scores, losses, normals, relative, absolute)

    return plane_at


def _across_planes(
    projection: Projection, plane_at: PlaneAt, goal: Goal, neglected: float
) -> Floats:
    deviations = projection.first_deviations
    modes = projection.means[:, 0] + deviations * math.sqrt(projection.radial - 1)
    points = plane.axis_points(modes, deviations, _reach(neglected))
    if projection.radial > 1:
        points = np.append(0, points[points > 0])
    # A rough pass gives the size of the totals, so that light planes need little accuracy.
    length = points[-1] - points[0]
    rough = [plane_at(x, _ROUGH_ACCURACY, neglected / length)[0] for x in points[::2]]
    allowance = max(goal.allowance(np.trapezoid(rough, points[::2], axis=0)), neglected)

    def log_integrand(xs: Floats, _: Ints) -> Floats:
        tables = [plane_at(x, goal.accuracy / 4, allowance / 8 / length) for x in xs.flat]
        return log(tables).reshape(*xs.shape, -1)

    def log_allowed(log_integrals: Floats) -> Floats:
        values, _ = np.exp(log_integrals).reshape(2, -1)
        allowed = (goal.accuracy * values + allowance) / 8
        # The planes' own errors are carried along, and need no accuracy.
        return np.append(log(allowed), np.full(len(values), np.inf))[None]

    edges = np.append(points[:-1:_POINTS_A_PANEL], points[-1])
    one_group = np.zeros(len(edges) - 1, dtype=int)
    panels = integrate(
        log_integrand,
        edges[:-1],
        edges[1:],
        one_group,
        log_allowed,
        most_panels=_MOST_PANELS_ACROSS_PLANES,
        rule=_RULE_ACROSS_PLANES,
    )
    table, quadrature_errors = np.exp(panels.totals(one_group, 1)).reshape(2, 2, *rough[0].shape)
    table[1] += 4 * quadrature_errors[0] + neglected
    return table
