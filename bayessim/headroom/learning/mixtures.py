"""The density of a mixture of Gaussians, fitted by a few steps of EM from k-means++ centres.

One table needs about a hundred such fits, so scikit-learn's checks at each step would take most
of the time.
"""

import numpy as np
from sklearn.cluster import kmeans_plusplus

from bayessim.numerics.arrays import EPS, Floats, log_sum

_K_MEANS_STEPS, _EM_STEPS = 10, 25
_LEAST_PROGRESS = 3e-3  # nats a row


def mixture_log_density(
    rows: Floats, new: Floats, *, components: int, tied: bool, ridge: float
) -> Floats:
    """Shape (m,). `tied` components share a covariance, and `ridge` is added to each variance."""
    memberships, last_fit = _k_means(rows, components), -np.inf
    for _ in range(_EM_STEPS):
        parameters = _parameters(rows, memberships, tied, ridge)
        log_joint = _log_joint(rows, *parameters)
        log_density = log_sum(log_joint, axis=0)
        if abs(log_density.mean() - last_fit) < _LEAST_PROGRESS:
            break
        memberships, last_fit = np.exp(log_joint - log_density), log_density.mean()
    return log_sum(_log_joint(new, *parameters), axis=0)


def _k_means(rows: Floats, components: int) -> Floats:
    """Memberships (C, n), each 0 or 1."""
    centres = kmeans_plusplus(rows, components, random_state=0)[0]
    for _ in range(_K_MEANS_STEPS):
        nearest = (rows @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
        memberships = np.equal.outer(np.arange(components), nearest).astype(float)
        centres = memberships @ rows / (memberships.sum(axis=1, keepdims=True) + EPS)
    return memberships


def _parameters(
    rows: Floats, memberships: Floats, tied: bool, ridge: float
) -> tuple[Floats, Floats, Floats]:
    """Weights (C,), means (C, d), and the Cholesky factors (C or 1, d, d) of the covariances."""
    sizes = memberships.sum(axis=1) + EPS
    means = memberships @ rows / sizes[:, None]
    if tied:
        covariances = (rows.T @ rows - means.T * sizes @ means)[None] / len(rows)
    else:
        second_moments = (memberships[:, None] * rows.T) @ rows / sizes[:, None, None]
        covariances = second_moments - means[:, :, None] * means[:, None]
    return sizes / len(rows), means, np.linalg.cholesky(covariances + ridge * np.eye(rows.shape[1]))


def _log_joint(rows: Floats, weights: Floats, means: Floats, factors: Floats) -> Floats:
    """The log of each component's weight times its density, shape (C, n)."""
    whiten = np.linalg.inv(factors)
    points, centres = whiten @ rows.T, whiten @ means[:, :, None]
    products = (centres.swapaxes(1, 2) @ points)[:, 0]
    distances = (points**2).sum(axis=1) - 2 * products + (centres**2).sum(axis=1)
    log_volumes = np.log(np.sqrt(2 * np.pi) * factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
    return (np.log(weights) - log_volumes)[:, None] - distances / 2
