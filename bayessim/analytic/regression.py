"""A logistic or probit outcome on normal predictors, under the oracle or any linear rule.

A linear rule's score T and the true index are jointly normal. Given T, the chance of each class is
a logistic-normal integral or a normal tail. So each cell of the table is one adaptive quadrature
over an interval of T, however many predictors there are. The oracle's T is the index itself.
"""

import math
from dataclasses import dataclass, fields

import numpy as np

from bayessim.analytic.accuracy import attainable
from bayessim.analytic.query import Answer, Inapplicable, Query
from bayessim.analytic.score_intervals import score_intervals
from bayessim.core import Declined, NormalRegression, Scores
from bayessim.numerics.arrays import EPS, Bools, Floats, Ints, log
from bayessim.numerics.decision import least_loss
from bayessim.numerics.quadrature import integrate

ACCURACY = 1e-9
_EDGES = np.array([-40, -9, -4, 0, 4, 9, 40.0])  # of the first panels, in deviations of T
_LOG_MASS_BEYOND = -800.0
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class _StandardScores:
    """For M rules, in the standardised score z = (T - E T) / sd T."""

    cuts: Floats  # (M, thresholds)
    cut_errors: Floats  # (M, thresholds)
    index_slope: Floats  # (M,) of the index on z
    varies: Bools  # (M,) false where T is one number, and the fields above mean nothing
    constant: Floats  # (M,) that number

    def __getitem__(self, rules: Bools) -> "_StandardScores":
        return _StandardScores(*(getattr(self, field.name)[rules] for field in fields(self)))


def on_regression(query: Query) -> Answer:
    regression = query.regression
    if regression is None:
        raise Inapplicable
    intervals = score_intervals(query.loss)
    offsets = query.offsets[:, 1] - query.offsets[:, 0]
    if query.form is None:
        scores = _of_oracle(regression, offsets, intervals.thresholds)
    else:
        scores = _of_rules(regression, query.form, offsets, intervals.thresholds)

    table = np.full((2, query.rule_count, *query.loss.shape), -np.inf)
    if scores.varies.any():
        tolerance = max(query.accuracy, ACCURACY) / 10
        masses = _interval_masses(regression, scores[scores.varies], tolerance)
        for interval, action in enumerate(intervals.actions):
            table[..., action][:, scores.varies] = masses[..., interval]
    log_values, log_errors = table
    for rule in np.flatnonzero(~scores.varies):
        constant = scores.constant[rule]
        class_scores = [0, constant] if np.isfinite(constant) else query.offsets[rule]
        (action,) = least_loss(np.array([class_scores]), query.loss)
        log_values[rule, :, action] = 0
    rounding = float(scores.cut_errors[scores.varies].max(initial=0))
    detail = "quadrature over the linear predictor"
    return Answer(log_values, log_errors, detail, attainable(ACCURACY, rounding))


def _of_oracle(
    regression: NormalRegression, offsets: Floats, thresholds: Floats
) -> _StandardScores:
    """T is the offset plus the log likelihood ratio, which rises with the index."""
    prior_log_odds = regression.log_priors[1] - regression.log_priors[0]
    log_odds = thresholds - (offsets[:, None] - prior_log_odds)
    indices = np.vectorize(regression.index_at, otypes=[float])(log_odds)
    deviation = regression.index_deviation
    size = 1 + np.abs(indices) + abs(regression.index_mean) + abs(prior_log_odds)
    return _StandardScores(
        cuts=(indices - regression.index_mean) / deviation,
        cut_errors=16 * EPS * size / deviation,
        index_slope=np.full(len(offsets), deviation),
        varies=np.isfinite(offsets) & (deviation > 0),
        constant=offsets,
    )


def _of_rules(
    regression: NormalRegression, form: Scores, offsets: Floats, thresholds: Floats
) -> _StandardScores:
    """T is the offset plus the difference of the two linear scores."""
    if not form.differ_linearly:
        raise Declined("under a risk model, only linear rules have a formula")
    slopes = np.broadcast_to(
        form.linear[:, 1] - form.linear[:, 0], (len(offsets), len(regression.mean))
    )
    centres = regression.mean - form.origin
    means = offsets + np.vecdot(slopes, centres)
    covariance = regression.covariance
    if covariance.ndim == 1:
        variances = np.vecdot(slopes * covariance, slopes)
        cancellation = np.ones(len(slopes))
    else:
        variances = np.vecdot(np.vecmat(slopes, covariance), slopes)
        cancellation = np.vecdot(np.abs(slopes), np.sqrt(covariance.diagonal())) ** 2 / variances
    deviations = np.sqrt(variances)
    cuts = (thresholds - means[:, None]) / deviations[:, None]
    size = (np.abs(offsets) + np.vecdot(np.abs(slopes), np.abs(centres))) / deviations
    return _StandardScores(
        cuts=cuts,
        cut_errors=4 * EPS * (size[:, None] + np.abs(cuts) * cancellation[:, None]),
        index_slope=np.vecdot(slopes, regression.index_covariances) / deviations,
        varies=np.isfinite(means) & (deviations > 0),
        constant=means,
    )


def _interval_masses(
    regression: NormalRegression, scores: _StandardScores, tolerance: float
) -> Floats:
    """Log P(interval | class) and its log error, (2, M, K, intervals)."""
    rules, cut_count = scores.cuts.shape
    cuts = np.clip(scores.cuts, _EDGES[0], _EDGES[-1])
    edges = np.sort(np.hstack([np.tile(_EDGES, (rules, 1)), cuts]), axis=1)
    rule, gap = np.nonzero(np.diff(edges, axis=1) > 0)
    low, high = edges[rule, gap], edges[rule, gap + 1]
    interval = (cuts[rule] <= low[:, None]).sum(axis=1)
    groups = rule * (cut_count + 1) + interval
    unexplained = regression.index_deviation**2 - scores.index_slope**2

    def log_densities(z: Floats, of_rule: Ints) -> Floats:
        """Of z (p, n) within each class, (p, n, K)."""
        index = regression.index_mean + scores.index_slope[of_rule, None] * z
        log_chances = regression.log_chances(index, unexplained[of_rule, None])
        log_joint = log_chances - z * z / 2 - math.log(2 * math.pi) / 2
        return np.moveaxis(log_joint, 0, -1) - regression.log_priors

    panels = integrate(
        lambda z, origin: log_densities(z, rule[origin]),
        low,
        high,
        groups,
        lambda log_values: log_values + math.log(tolerance),
    )
    totals = np.array(panels.totals(groups, rules * (cut_count + 1)))
    log_values, log_errors = totals.reshape(2, rules, cut_count + 1, 2)

    # Rounding moves each cut a little, and with it some mass between the intervals beside it.
    moved = log_densities(cuts, np.arange(rules)) + log(np.fmin(scores.cut_errors, 1))[..., None]
    log_errors[:, :-1] = np.logaddexp(log_errors[:, :-1], moved)
    log_errors[:, 1:] = np.logaddexp(log_errors[:, 1:], moved)
    log_errors = np.logaddexp(log_errors, log_values + math.log(_ROUNDING))
    log_errors = np.logaddexp(log_errors, _LOG_MASS_BEYOND - regression.log_priors)
    return np.array([log_values, log_errors]).swapaxes(2, 3)
