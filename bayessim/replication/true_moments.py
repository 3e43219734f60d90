"""An unlimited training set of Gaussian mixtures, as a classifier that reads only moments sees it.

Each recorded class is a mixture too, so its mean and covariance follow from the components'.
"""

import numpy as np

from bayessim.classifiers.normal_samples import NormalSamples
from bayessim.core import Problem
from bayessim.numerics.covariances import as_matrices
from bayessim.replication.draws import class_shares, recording, training_gaussians
from bayessim.replication.training import Training

_ROWS = 2**60  # so many that n - 1 is n, to rounding
_MOST_COVARIANCE_VALUES = 2**22


def unlimited_set(problem: Problem, training: Training) -> NormalSamples | None:
    """None for any other training population, or a very wide one."""
    columns = problem.population.columns
    gaussians = training_gaussians(problem, training)
    if gaussians is None or len(gaussians.means) * len(columns) ** 2 > _MOST_COVARIANCE_VALUES:
        return None
    shares = class_shares(training.source(problem), training)
    by_class = shares[:, None] * recording(problem, training)
    # P(recorded class, component), (K, C).
    joint = by_class[gaussians.owner].T * np.exp(gaussians.log_weights)
    counts = np.rint(_ROWS * joint.sum(axis=1)).astype(np.intp)
    if not counts.all():
        return None
    weights = joint / joint.sum(axis=1, keepdims=True)
    means = weights @ gaussians.means
    offsets = gaussians.means - means[:, None]
    covariances = np.tensordot(weights, as_matrices(gaussians.covariances), axes=1)
    covariances += (weights[..., None] * offsets).mT @ offsets
    roots = np.sqrt(counts)[:, None, None] * np.linalg.cholesky(covariances).mT
    no_seed = np.zeros(1, dtype=np.int64)
    return NormalSamples(counts[None], means[None], roots[None], problem.population, no_seed)
