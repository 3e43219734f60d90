"""A Gaussian mixture for one class's rows: fitted by EM, and sized by BIC."""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.mixture import GaussianMixture

from bayessim.core import InputError
from bayessim.numerics.arrays import Floats

_MOST_COMPONENTS = 8
_VARIANCE_FLOOR = 1e-4  # as a share of each column's variance


class MixtureFit(NamedTuple):
    weights: Floats  # (C,)
    means: Floats  # (C, d)
    covariances: Floats  # (C, d, d)
    bic: float


def fit_mixture(rows: Floats, size: int) -> MixtureFit:
    if len(rows) < 2 * size:
        raise InputError(f"A class has {len(rows)} rows, too few for {size} components; use fewer.")
    scale = np.where(rows.std(axis=0) > 0, rows.std(axis=0), 1)
    em = GaussianMixture(size, reg_covar=_VARIANCE_FLOOR, tol=1e-4, n_init=3, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        em.fit(rows / scale)
    covariances = em.covariances_ * np.outer(scale, scale)
    return MixtureFit(em.weights_, em.means_ * scale, covariances, em.bic(rows / scale))


def best_size(rows: Floats) -> int:
    """The size with the least BIC, among those whose components each have rows enough."""
    fewest_rows = 2 * (rows.shape[1] + 1)
    best, least_bic = 0, np.inf
    for size in range(1, min(_MOST_COMPONENTS, len(rows) // 2) + 1):
        fit = fit_mixture(rows, size)
        if fit.weights.min() * len(rows) > fewest_rows and fit.bic < least_bic:
            best, least_bic = size, fit.bic
        if size >= best + 2:  # two larger sizes in a row have done no better
            break
    return max(best, 1)
