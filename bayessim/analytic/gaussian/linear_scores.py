"""Rules that take the highest of several linear scores, in any number of directions.

Under a Gaussian the scores are jointly normal, so each cell of the confusion table is an orthant
probability. `independent_scores` finds it where it can, and `faces` elsewhere.
"""

from dataclasses import dataclass

import numpy as np

from bayessim.analytic.accuracy import attainable
from bayessim.analytic.gaussian.faces import highest_by_faces
from bayessim.analytic.gaussian.independent_scores import (
    highest_of_independent,
    independent_variances,
)
from bayessim.analytic.gaussian.mixing import mix
from bayessim.analytic.gaussian.whitening import (
    ALIKE,
    cholesky_factors,
    inverse_cholesky,
    multiples,
)
from bayessim.analytic.query import Answer, Inapplicable, Query
from bayessim.core import Gaussians, Scores
from bayessim.numerics.arrays import EPS, TINY, Floats
from bayessim.numerics.decision import log_stakes

_ACCURACY_BY_RANK = {2: 1e-8, 3: 1e-6}
_ACCURACY_BEYOND = 1e-5
_MOST_CELLS = 2**15
_HOPELESS = 1e3  # deviations behind the highest score


@dataclass(frozen=True, eq=False)
class _NormalScores:
    """Scores without their offsets, as means + loadings z for a standard normal z."""

    means: Floats  # broadcasts to (M, C, K)
    loadings: Floats  # broadcasts to (M, C, K, r)
    rounding: float


def linear_scores(query: Query) -> Answer:
    gaussians = query.only_gaussians()
    stakes = log_stakes(query.loss)
    if stakes is None:
        raise Inapplicable
    if query.form is None:
        scores = _oracle_scores(gaussians)
    else:
        scores = _rule_scores(gaussians, query.form.on(gaussians.columns))
    loadings = scores.loadings
    rank = loadings.shape[-1]
    if rank < 2:
        raise Inapplicable  # thresholds are exact further into the tails
    means = scores.means + (query.offsets + stakes)[:, None]
    rules, components, classes = means.shape
    # This keeps a score of -inf finite, and it still never wins.
    hopeless = -_HOPELESS * np.linalg.norm(loadings, axis=-1).max(axis=-1, keepdims=True)
    means = np.fmax(means - means.max(axis=-1, keepdims=True), hopeless).reshape(-1, classes)

    accuracy = _ACCURACY_BY_RANK.get(rank, _ACCURACY_BEYOND)
    variances = None
    if classes > 4 and loadings.shape[:2] == (1, 1) and means.size < _MOST_CELLS:
        variances = independent_variances(loadings[0, 0])
    table = np.zeros((2, len(means), query.action_count))
    if variances is not None:
        table[..., :classes] = highest_of_independent(means, variances)
        detail = "quadrature over independent scores"
    else:
        loadings = np.broadcast_to(loadings, (rules, components, classes, rank))
        goal = max(accuracy, query.accuracy)
        table[..., :classes] = highest_by_faces(means, loadings, goal, query.patience)
        detail = "recursion over the faces of linear regions"
    table[1] += table[0] * 4 * scores.rounding * (1 - np.log(np.maximum(table[0], TINY)))
    log_values, log_errors = mix(np.log(table).reshape(2, rules, components, -1), gaussians)
    return Answer(log_values, log_errors, detail, attainable(accuracy, scores.rounding))


def _oracle_scores(gaussians: Gaussians) -> _NormalScores:
    """The log densities, which differ linearly if the classes share one covariance."""
    covariances = gaussians.covariances
    scales = None if gaussians.is_mixture else multiples(covariances)
    if scales is None or np.ptp(scales) > ALIKE:
        raise Inapplicable
    centres = gaussians.means - gaussians.means[0]
    if gaussians.diagonal:
        centres = centres / np.sqrt(covariances[0])
        rounding = 4 * EPS
    else:
        inverse, rounding = inverse_cholesky(covariances[0])
        centres = centres @ inverse.T
    centres = _fewest_columns(centres)
    means = -((centres[:, None] - centres) ** 2).sum(axis=-1) / 2
    return _NormalScores(means, centres[None, None], rounding)


def _rule_scores(gaussians: Gaussians, form: Scores) -> _NormalScores:
    if not form.differ_linearly:
        raise Inapplicable
    linear = form.linear - form.linear[:, :1]
    means = (gaussians.means - form.origin[:, None]) @ linear.mT
    if gaussians.diagonal:
        loadings = linear[:, None] * np.sqrt(gaussians.covariances)[:, None]
        rounding = 4 * EPS
    else:
        factors, rounding = cholesky_factors(gaussians)
        loadings = linear[:, None] @ factors
    return _NormalScores(means, _fewest_columns(loadings), rounding)


def _fewest_columns(loadings: Floats) -> Floats:
    """Loadings on as few standard normals as give the scores the same distribution."""
    _, strengths, axes = np.linalg.svd(loadings, full_matrices=False)
    rank = int((strengths > 1e-12 * strengths[..., :1]).sum(axis=-1).max())
    # A product, so that classes with the same loadings keep exactly the same ones.
    return loadings @ axes.mT[..., :rank]
