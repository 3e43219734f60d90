"""Many linear or quadratic rules on one column: thresholds in closed form, masses from the CDFs.

A hundred times quicker than `one_feature`, but with only the absolute accuracy of PyMC's CDFs.
"""

import numpy as np

from bayessim.analytic.line.masses import CDF_ERROR
from bayessim.analytic.score_intervals import bands
from bayessim.analytic.task import Answer, Inapplicable, Task
from bayessim.core import LinePart
from bayessim.numerics.arrays import Floats, log
from bayessim.numerics.decision import least_loss, log_stakes

_ACCURACY = 1e-9
_MOST_CLASSES = 16
_FURTHEST = 1e15  # from the origin, in spans of a distribution's landmarks


def by_roots(task: Task) -> Answer:
    if task.form is None or len(task.lines) != 1 or task.gaussians is not None or task.tables:
        raise Inapplicable
    line, (classes, actions) = task.lines[0], task.loss.shape
    if classes > _MOST_CLASSES or any(p.log_cdf is None or len(p.atoms) for p in line.parts):
        raise Inapplicable
    form, rules = task.form.on(np.array([line.column])), len(task.offsets)
    terms = np.stack(
        np.broadcast_arrays(task.offsets, form.linear[..., 0], form.matrices[..., 0, 0])
    )
    terms -= terms[..., :1]
    roots, table = _roots(terms, task.loss), np.zeros((rules, classes, actions))
    for part in line.parts:
        middles, masses = _pieces(part, roots, form.origin)
        scores = terms[0][:, None] + middles[..., None] * (
            terms[1][:, None] + middles[..., None] * terms[2][:, None]
        )
        chosen = least_loss(scores.reshape(-1, classes), task.loss).reshape(rules, -1)
        slots = (chosen + actions * np.arange(rules)[:, None]).ravel()
        table[:, part.owner] += np.bincount(slots, masses.ravel(), rules * actions).reshape(
            rules, -1
        )
    table[~np.isfinite(terms).all(axis=(0, 2))] = np.nan
    errors = np.full(table.shape, np.log(2 * roots.shape[1] * CDF_ERROR + CDF_ERROR))
    return Answer(log(table), errors, "CDFs at the roots of the scores", _ACCURACY)


def _roots(terms: Floats, loss: Floats) -> Floats:
    """Every offset (M, R) from the origin at which an action can change; 0 in place of none.

    `terms` (3, M, K) holds each score's constant, slope and curvature.
    """
    if len(loss) == 2:
        gaps = np.repeat(terms[..., 1:], len(bands(loss).thresholds), axis=2)
        gaps[0] -= bands(loss).thresholds
    elif (stakes := log_stakes(loss)) is not None:
        first, second = np.triu_indices(len(loss), 1)
        gaps = terms[..., first] - terms[..., second]
        gaps[0] += stakes[first] - stakes[second]
    else:
        raise Inapplicable
    c, b, a = gaps
    q = -(b + np.copysign(np.sqrt(b * b - 4 * a * c), b)) / 2  # this form never cancels
    roots = np.hstack([q / a, c / q, np.zeros((len(q), 1))])
    return np.where(np.isfinite(roots), roots, 0.0)


def _pieces(part: LinePart, roots: Floats, origin: Floats) -> tuple[Floats, Floats]:
    """An offset inside each piece between the roots, and the part's weighted mass there."""
    assert part.log_cdf is not None
    reach = _FURTHEST * max(np.ptp(part.landmarks), part.integer)
    cuts = np.clip(roots, -reach, reach)
    if part.integer:  # the integer nearest a root may be a tie, so it is a piece of its own
        cuts = np.hstack([np.round(cuts + origin) + side - origin for side in (-0.5, 0.5)])
    cuts = np.sort(cuts, axis=1)
    at = np.floor(cuts + origin) if part.integer else cuts + origin
    below = np.exp(part.log_cdf(at.ravel())).reshape(at.shape)
    masses = np.maximum(np.diff(below, axis=1, prepend=0, append=1), 0)
    margin = np.abs(cuts).max(axis=1, keepdims=True) + reach / _FURTHEST
    ends = np.hstack([cuts[:, :1] - margin, cuts, cuts[:, -1:] + margin])
    return (ends[:, :-1] + ends[:, 1:]) / 2, masses * np.exp(part.log_weight)
