"""Masses in a plane from exact lines, and in three directions from planes."""

import numpy as np
from scipy.special import ndtr

from bayessim.analytic.gaussian.directions import Quadratics, View
from bayessim.core import Gaussians
from bayessim.numerics.arrays import Floats, Ints, log
from bayessim.numerics.islands import find_islands
from bayessim.numerics.plane import axis_points, integrate_plane, panel_edges
from bayessim.numerics.quadrature import RULE, integrate

_REACHES = (9.0, 16.0, 37.0)  # standard deviations; the last is where floats underflow
_POINTS_A_PANEL = 6


def masses(
    seen: View, gaussians: Gaussians, terms: Quadratics, weights: Floats, accuracy: float
) -> Floats:
    """Masses and errors (2, K, A), reaching further into the tails where the errors lie there."""
    weights = weights - weights.min(axis=1, keepdims=True)
    for reach in _REACHES:
        if seen.rank == 2:
            scores = _scores(terms.centre, terms.height, terms.linear, terms.curve)
            normals = _normals(
                gaussians, np.exp(gaussians.log_weights), seen.means, seen.covariances
            )
            table = _plane(scores, weights, normals, accuracy, reach)
        else:
            table = _space(seen, gaussians, terms, weights, accuracy, reach)
        beyond = 6 * ndtr(-reach)
        if beyond < accuracy / 100 * _off_peak(table[0]).mean():
            break
    rounding = 4 * seen.rounding * (1 - np.maximum(log(table[0]), -745))
    # The edges of the panels are themselves found to a fraction of the accuracy.
    table[1] += table[0] * (accuracy / 100 + rounding) + beyond
    return table


def _off_peak(table: Floats) -> Floats:
    """Each class's mass outside its likeliest action."""
    return np.sort(table, axis=-1)[..., :-1].sum(axis=-1)


def _plane(
    scores: Floats, weights: Floats, normals: Floats, accuracy: float, reach: float
) -> Floats:
    classes, size = int(normals[0, -1]) + 1, 4 * weights.size
    xs = axis_points(normals[2], normals[3], reach)
    ys = axis_points(normals[4], np.hypot(normals[5] * normals[3], normals[6]), reach)
    if len(islands := find_islands(scores, weights, xs, ys)):
        xs = np.sort(np.append(xs, islands))
    scratch = np.empty((6, len(weights))), np.empty((2, size)), np.empty(size, dtype=np.intp)
    edges = panel_edges(scores, weights, xs, ys, accuracy / 100, scratch).copy()
    table = np.empty((2, classes, weights.shape[1]))
    # Small cells get their own digits unless the caller has asked for speed.
    small_cells = accuracy * min(accuracy * 1e3, 0.1)
    tolerances = (accuracy / 2, small_cells, float(ndtr(-reach) * normals[1].sum()))
    integrate_plane(scores, weights, normals, edges, ys, RULE, tolerances, scratch, table)
    return table


def _scores(centre: Floats, height: Floats, linear: Floats, curve: Floats) -> Floats:
    products = curve[:, 0, 0], curve[:, 0, 1] + curve[:, 1, 0], curve[:, 1, 1]
    return np.array([*centre.T, height, *linear.T, *products])


def _normals(gaussians: Gaussians, weights: Floats, means: Floats, covariances: Floats) -> Floats:
    sd, slope = np.sqrt(covariances[:, 0, 0]), covariances[:, 0, 1] / covariances[:, 0, 0]
    given_x = np.sqrt(covariances[:, 1, 1] - slope * covariances[:, 0, 1])
    return np.array([gaussians.owner, weights, means[:, 0], sd, means[:, 1], slope, given_x])


def _space(
    seen: View,
    gaussians: Gaussians,
    terms: Quadratics,
    weights: Floats,
    accuracy: float,
    reach: float,
) -> Floats:
    """Integrate planes along the first direction."""
    means, sds = seen.means[:, 0].copy(), np.sqrt(seen.covariances[:, 0, 0])
    slopes = seen.covariances[:, 0, 1:] / sds[:, None] ** 2
    given = seen.covariances[:, 1:, 1:] - slopes[:, :, None] * seen.covariances[:, None, 0, 1:]
    normals = _normals(gaussians, sds, seen.means[:, 1:], given)
    scores = _scores(terms.centre[:, 1:], terms.height, terms.linear[:, 1:], terms.curve[:, 1:, 1:])
    shape = (2, int(gaussians.owner[-1]) + 1, weights.shape[1])

    def plane_at(x: float) -> Floats:
        u = x - means
        normals[1] = np.exp(gaussians.log_weights - (u / sds) ** 2 / 2) / (sds * np.sqrt(2 * np.pi))
        normals[[2, 4]] = seen.means[:, 1:].T + slopes.T * u
        u = x - terms.centre[:, 0]
        scores[2] = terms.height + u * (terms.linear[:, 0] + u * terms.curve[:, 0, 0])
        scores[3:5] = terms.linear[:, 1:].T + 2 * u * terms.curve[:, 0, 1:].T
        return _plane(scores, weights, normals, accuracy / 2, reach)

    def log_integrand(points: Floats, _: Ints) -> Floats:
        return log([plane_at(x) for x in points.flat]).reshape(*points.shape, -1)

    def log_allowed(logs: Floats) -> Floats:
        table = np.exp(logs).reshape(shape)
        table[0] = accuracy / 4 * (table[0] + _off_peak(table[0])[:, None] / 10) + ndtr(-reach)
        table[1] = np.inf  # the planes' own errors are carried along, and need no accuracy
        return log(table).reshape(logs.shape)

    points = axis_points(means, sds, reach)
    edges = np.append(points[:-1:_POINTS_A_PANEL], points[-1])
    groups = np.zeros(len(edges) - 1, dtype=int)
    found = integrate(log_integrand, edges[:-1], edges[1:], groups, log_allowed, most_panels=300)
    table, errors = np.exp(found.totals(groups, 1)).reshape(2, *shape)
    table[1] += errors[0]
    return table
