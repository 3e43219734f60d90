"""Rules that take the highest of several linear scores, in any number of directions."""

import numpy as np

from bayessim.analytic.accuracy import attainable
from bayessim.analytic.gaussian.faces import highest_by_faces
from bayessim.analytic.gaussian.independent_scores import (
    highest_of_independent,
    independent_variances,
)
from bayessim.analytic.gaussian.mixing import mix
from bayessim.analytic.gaussian.whitening import ALIKE, cholesky_factors, multiples, whitener
from bayessim.analytic.task import Answer, Inapplicable, Task
from bayessim.core import Gaussians
from bayessim.numerics.arrays import EPS, Floats
from bayessim.numerics.decision import log_stakes

ACCURACY = {2: 1e-8, 3: 1e-6}
ACCURACY_BEYOND = 1e-5
_MOST_CELLS = 2**15


def linear_scores(task: Task) -> Answer:
    gaussians = task.only_gaussians()
    if (bonus := log_stakes(task.loss)) is None:
        raise Inapplicable
    means, loadings, rounding = _normal_scores(task, gaussians)
    rank, (rules, components, classes) = loadings.shape[-1], means.shape
    if rank < 2:
        raise Inapplicable  # thresholds are exact further into the tails
    means = means + (task.offsets + bonus)[:, None]
    # A score of -inf never wins, and nor does one that is hundreds of deviations behind.
    hopeless = -1e3 * np.linalg.norm(loadings, axis=-1).max(axis=-1, keepdims=True)
    means = np.fmax(means - means.max(axis=-1, keepdims=True), hopeless).reshape(-1, classes)
    accuracy, table = (
        ACCURACY.get(rank, ACCURACY_BEYOND),
        np.zeros((2, len(means), len(task.loss.T))),
    )
    shared = classes > 4 and loadings.shape[:2] == (1, 1) and means.size < _MOST_CELLS
    if shared and (variances := independent_variances(loadings[0, 0])) is not None:
        table[..., :classes] = highest_of_independent(means, variances)
        detail = "quadrature over independent scores"
    else:
        loadings = np.broadcast_to(loadings, (rules, components, classes, rank))
        table[..., :classes] = highest_by_faces(
            means, loadings, max(accuracy, task.accuracy), task.patience
        )
        detail = "recursion over the faces of linear regions"
    table[1] += table[0] * 4 * rounding * (1 - np.log(np.maximum(table[0], 1e-300)))
    values, errors = mix(np.log(table).reshape(2, rules, components, -1), gaussians)
    return Answer(values, errors, detail, attainable(accuracy, rounding))


def _normal_scores(task: Task, gaussians: Gaussians) -> tuple[Floats, Floats, float]:
    """Means (M, C, K) of the scores without offsets, and their loadings on standard normals."""
    covariances = gaussians.covariances
    if task.form is None:
        scales = None if gaussians.is_mixture else multiples(covariances)
        if scales is None or np.ptp(scales) > ALIKE:
            raise Inapplicable
        centres, rounding = gaussians.means - gaussians.means[0], 4 * EPS
        if gaussians.diagonal:
            centres = centres / np.sqrt(covariances[0])
        else:
            inverse, rounding = whitener(covariances[0])
            centres = centres @ inverse.T
        centres = _fewest_columns(centres)
        means = -((centres[:, None] - centres) ** 2).sum(axis=-1) / 2
        shape = (len(task.offsets), *means.shape)
        return np.broadcast_to(means, shape), centres[None, None], rounding
    form = task.form.on(gaussians.columns)
    if form.quadratic is not None and (form.quadratic != form.quadratic[:, :1]).any():
        raise Inapplicable
    linear = form.linear - form.linear[:, :1]
    means = (gaussians.means - form.origin[:, None]) @ linear.mT
    if gaussians.diagonal:
        loadings, rounding = linear[:, None] * np.sqrt(covariances)[:, None], 4 * EPS
    else:
        factors, rounding = cholesky_factors(gaussians)
        loadings = linear[:, None] @ factors
    shape = (len(task.offsets), *means.shape[1:])
    return np.broadcast_to(means, shape), _fewest_columns(loadings), rounding


def _fewest_columns(loadings: Floats) -> Floats:
    _, strengths, axes = np.linalg.svd(loadings, full_matrices=False)
    rank = int((strengths > 1e-12 * strengths[..., :1]).sum(axis=-1).max())
    # A product, so that classes with the same loadings keep exactly the same ones.
    return loadings @ axes.mT[..., :rank]
