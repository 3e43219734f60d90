"""Many linear or quadratic rules on one column: thresholds in closed form, masses from the CDFs.

A hundred times quicker than `one_feature`, but with only the absolute accuracy of PyMC's CDFs.
"""

import numpy as np

from bayessim.analytic.line.masses import CDF_ERROR
from bayessim.analytic.query import Answer, Inapplicable, Query
from bayessim.analytic.score_intervals import score_intervals
from bayessim.core import LinePart
from bayessim.numerics.arrays import Floats, log
from bayessim.numerics.decision import least_loss, log_stakes

_ACCURACY = 1e-9
_MOST_CLASSES = 16
_FURTHEST = 1e15  # from the origin, in widths of a distribution's landmarks


def by_roots(query: Query) -> Answer:
    line = query.only_line()
    has_cdfs = all(part.log_cdf and not len(part.point_masses) for part in line.parts)
    if query.form is None or query.class_count > _MOST_CLASSES or not has_cdfs:
        raise Inapplicable
    form = query.form.on(np.array([line.column]))
    rules, actions = query.rule_count, query.action_count
    coefficients = np.stack(
        np.broadcast_arrays(query.offsets, form.linear[..., 0], form.matrices[..., 0, 0])
    )
    coefficients -= coefficients[..., :1]
    roots = _possible_thresholds(coefficients, query.loss)
    constant, slope, curvature = coefficients[:, :, None]
    table = np.zeros((rules, query.class_count, actions))
    for part in line.parts:
        middles, masses = _pieces(part, roots, form.origin)
        u = middles[..., None]
        scores = constant + u * (slope + u * curvature)
        chosen = least_loss(scores.reshape(-1, query.class_count), query.loss).reshape(rules, -1)
        slots = chosen + actions * np.arange(rules)[:, None]
        by_action = np.bincount(slots.ravel(), masses.ravel(), rules * actions)
        table[:, part.owner] += by_action.reshape(rules, actions)
    table[~np.isfinite(coefficients).all(axis=(0, 2))] = np.nan
    log_errors = np.full(table.shape, np.log((2 * roots.shape[1] + 1) * CDF_ERROR))
    return Answer(log(table), log_errors, "CDFs at the roots of the scores", _ACCURACY)


def quadratic_roots(a: Floats, b: Floats, c: Floats) -> tuple[Floats, Floats]:
    """Of a u² + b u + c, in the form that never cancels; not finite where there is no root."""
    q = -(b + np.copysign(np.sqrt(b * b - 4 * a * c), b)) / 2
    return q / a, c / q


def _possible_thresholds(coefficients: Floats, loss: Floats) -> Floats:
    """Every offset (M, R) from the origin at which an action can change; 0 in place of none.

    `coefficients` (3, M, K) holds each score's constant, slope and curvature.
    """
    if len(loss) == 2:
        thresholds = score_intervals(loss).thresholds
        gaps = np.repeat(coefficients[..., 1:], len(thresholds), axis=2)
        gaps[0] -= thresholds
    else:
        stakes = log_stakes(loss)
        if stakes is None:
            raise Inapplicable
        first, second = np.triu_indices(len(loss), 1)
        gaps = coefficients[..., first] - coefficients[..., second]
        gaps[0] += stakes[first] - stakes[second]
    constant, slope, curvature = gaps
    at_least_one = np.zeros((len(constant), 1))
    roots = np.hstack([*quadratic_roots(curvature, slope, constant), at_least_one])
    return np.where(np.isfinite(roots), roots, 0.0)


def _pieces(part: LinePart, roots: Floats, origin: Floats) -> tuple[Floats, Floats]:
    """An offset inside each piece between the roots, and the part's weighted mass there."""
    assert part.log_cdf is not None
    width = max(np.ptp(part.landmarks), 1.0 if part.integer else 0.0)
    cuts = np.clip(roots, -_FURTHEST * width, _FURTHEST * width)
    if part.integer:  # the integer nearest a root may be a tie, so it is a piece of its own
        nearest = np.round(cuts + origin)
        cuts = np.hstack([nearest - 0.5, nearest + 0.5]) - origin
    cuts = np.sort(cuts, axis=1)
    points = np.floor(cuts + origin) if part.integer else cuts + origin
    below = np.exp(part.log_cdf(points.ravel())).reshape(points.shape)
    masses = np.maximum(np.diff(below, axis=1, prepend=0, append=1), 0)
    margin = np.abs(cuts).max(axis=1, keepdims=True) + width
    ends = np.hstack([cuts[:, :1] - margin, cuts, cuts[:, -1:] + margin])
    return (ends[:, :-1] + ends[:, 1:]) / 2, masses * np.exp(part.log_weight)
