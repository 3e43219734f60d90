"""Two Gaussian classes: the difference T of their scores is a quadratic form in normals.

A linear T is normal. A quadratic one has the generalised chi-square distribution, whose tails
`numerics.quadratic_form` finds.
"""

from dataclasses import dataclass

import numpy as np

from bayessim.analytic.accuracy import ILL_CONDITIONED
from bayessim.analytic.gaussian.mixing import mix
from bayessim.analytic.gaussian.whitening import Pair, cholesky_factors, diagonalise
from bayessim.analytic.query import Answer, Inapplicable, Query
from bayessim.analytic.score_intervals import score_intervals
from bayessim.analytic.tails import Tails
from bayessim.core import Declined, Gaussians, Scores
from bayessim.numerics.arrays import EPS, Floats
from bayessim.numerics.decision import least_loss

ACCURACY = 1e-9
_MOST_TERMS = 5e6
_OVERHEAD = 20  # of one contour integral, in terms


@dataclass(frozen=True, eq=False)
class ScoreDifference:
    """T under each rule and component, as λ, β, γ and c of `numerics.quadratic_form`.

    The arrays broadcast to (M, C, d), or to (M, C) for the constant and its error.
    """

    eigenvalues: Floats | None  # λ; None where T is linear
    beta: Floats
    gamma: Floats
    constant: Floats
    constant_error: Floats
    rounding: float  # the relative error of the coefficients


def two_classes(query: Query) -> Answer:
    gaussians = query.only_gaussians()
    if query.class_count != 2 or (query.form is None and gaussians.is_mixture):
        raise Inapplicable
    difference = score_difference(gaussians, query.form, query.offsets)
    intervals = score_intervals(query.loss)
    if difference.eigenvalues is None:
        tails = _normal_tails(difference, intervals.thresholds)
        detail = "normal tails of a linear boundary"
    else:
        integrals = query.rule_count * len(gaussians.owner)
        if integrals * (difference.beta.shape[-1] + _OVERHEAD) > _MOST_TERMS * query.patience:
            raise Declined(f"{query.rule_count:,} quadratic forms are too many to integrate")
        tolerance = max(query.accuracy, ACCURACY) / 10
        tails = _contour_tails(difference, intervals.thresholds, tolerance)
        detail = "contour integral of a quadratic boundary"
    table = intervals.table(tails)
    _settle_constants(table, difference, query)
    log_values, log_errors = mix(table, gaussians)
    # The integral meets ACCURACY or fails outright; anything more in the bound is the input's.
    return Answer(log_values, log_errors, detail, ILL_CONDITIONED)


def score_difference(gaussians: Gaussians, form: Scores | None, offsets: Floats) -> ScoreDifference:
    """For the oracle where `form` is None."""
    offset = offsets[:, 1:] - offsets[:, :1]
    offset_error = np.where(offset != 0, EPS * np.abs(offsets).sum(axis=1, keepdims=True), 0.0)
    if form is None:
        return likelihood_ratio(diagonalise(gaussians), offset, offset_error)
    return _of_rules(gaussians, form.on(gaussians.columns), offset, offset_error)


def likelihood_ratio(pair: Pair, offset: Floats, offset_error: Floats) -> ScoreDifference:
    """T = offset + log f_1 / f_0, written so that no terms cancel however unlike the two are."""
    half_squares = pair.shift**2 / 2
    if not pair.excess.any():
        total = half_squares.sum(keepdims=True)
        beta = np.array([[total, total]])
        gamma = np.array([[-total, total]])
        return ScoreDifference(None, beta, gamma, offset, offset_error, pair.rounding)
    scaled = half_squares / pair.variances
    return ScoreDifference(
        eigenvalues=np.array([[pair.excess / pair.variances, pair.excess]]) / 2,
        beta=np.array([[scaled, half_squares]]),
        gamma=np.array([[-scaled, half_squares]]),
        constant=offset - pair.log_variances.sum() / 2,
        constant_error=offset_error,
        rounding=pair.rounding,
    )


def _of_rules(
    gaussians: Gaussians, form: Scores, offset: Floats, offset_error: Floats
) -> ScoreDifference:
    """T = offset + score_1 - score_0, about each component's mean and in its own axes."""
    linear = (form.linear[:, 1] - form.linear[:, 0])[:, None]
    centres = gaussians.means - form.origin[:, None]
    curve = None
    bend = np.zeros(1)
    if form.quadratic is not None and not form.differ_linearly:
        curve = (form.quadratic[:, 1] - form.quadratic[:, 0])[:, None]
        bend = curve * centres if form.separable else centres @ curve[:, 0]
    slope = linear + 2 * bend
    constant = offset + ((linear + bend) * centres).sum(axis=-1)
    size = ((np.abs(linear) + np.abs(bend)) * np.abs(centres)).sum(axis=-1)

    eigenvalues = None
    if gaussians.diagonal and (curve is None or form.separable):
        rounding = 4 * EPS
        beta = slope**2 * gaussians.covariances / 2
        if curve is not None:
            eigenvalues = curve * gaussians.covariances
    else:
        factors, rounding = cholesky_factors(gaussians)
        slope = np.vecmat(slope, factors)
        if curve is not None:
            left = factors.mT * curve[..., None, :] if form.separable else factors.mT @ curve
            eigenvalues, axes = np.linalg.eigh(left @ factors)
            largest = np.abs(eigenvalues).max(axis=-1, keepdims=True)
            eigenvalues[np.abs(eigenvalues) < 4 * EPS * largest] = 0
            slope = np.vecmat(slope, axes)
        beta = slope**2 / 2
    constant_error = offset_error + 4 * EPS * size
    gamma = np.zeros((1, 1, 1))
    return ScoreDifference(eigenvalues, beta, gamma, constant, constant_error, rounding)


def _normal_tails(difference: ScoreDifference, thresholds: Floats) -> Tails:
    deviation = np.sqrt(2 * difference.beta.sum(axis=-1, keepdims=True))
    z = (thresholds - difference.constant[..., None] - difference.gamma) / deviation
    shift_error = difference.constant_error[..., None] + EPS * np.abs(thresholds)
    scale_error = difference.rounding * (np.abs(z) + np.abs(difference.gamma) / deviation)
    return Tails.normal(z, shift_error / deviation + scale_error)


def _contour_tails(difference: ScoreDifference, thresholds: Floats, tolerance: float) -> Tails:
    from bayessim.numerics.quadratic_form import smaller_tails  # linear rules never load Numba

    rules = len(difference.constant)
    _, components, width = difference.beta.shape
    terms = np.empty((3, rules, components, width))
    terms[0], terms[1], terms[2] = difference.eigenvalues, difference.beta, difference.gamma
    constants = np.empty((rules, components, len(thresholds)))
    constants[:] = difference.constant[..., None] - thresholds
    constants[~np.isfinite(constants)] = 0  # `_settle_constants` overwrites these
    out = np.empty((4, *constants.shape))
    count = rules * components
    eigenvalues, beta, gamma = terms.reshape(3, count, width)
    smaller_tails(
        eigenvalues, beta, gamma, constants.reshape(count, -1), tolerance, out.reshape(4, count, -1)
    )
    side, log_tail, error, rate = out
    shift_error = difference.constant_error[..., None] + EPS * np.abs(thresholds)
    error += rate * shift_error + 2 * difference.rounding * (1 - log_tail)
    return Tails.from_smaller(side > 0, log_tail, error)


def _settle_constants(table: Floats, difference: ScoreDifference, query: Query) -> None:
    """Overwrite the table where T does not vary: it has no tails, and may be an exact tie."""
    varies = difference.beta.any(axis=-1)
    if difference.eigenvalues is not None:
        varies = varies | difference.eigenvalues.any(axis=-1)
    fixed = ~(varies & np.isfinite(difference.constant))
    if not fixed.any():
        return
    rule, component = np.nonzero(fixed)
    value = np.broadcast_to(difference.constant, fixed.shape)[fixed][:, None]
    scores = np.where(np.isfinite(value), value * [0, 1], query.offsets[rule])
    table[:, fixed] = -np.inf
    table[0, rule, component, least_loss(scores, query.loss)] = 0
