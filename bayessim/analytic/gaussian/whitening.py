"""Coordinates in which one Gaussian is standard and another is diagonal.

This is the simultaneous diagonalisation of two covariances, with a bound on what rounding does.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from bayessim.core import Declined, Gaussians
from bayessim.numerics.arrays import EPS, Floats

ALIKE = 32 * EPS  # a relative difference that is only rounding
# Past this ratio of variances, eigenvalues of a difference lose the small ones.
_WIDE_RATIO = 1e3


def inverse_cholesky(covariance: Floats) -> tuple[Floats, float]:
    """The inverse of the Cholesky factor, and how far rounding can move a whitened length.

    The second is relative, and depends on the correlations alone, not on the units.
    """
    factor, failed = lapack.dpotrf(covariance, lower=1)
    if failed:
        raise Declined("a covariance is singular to rounding")
    inverse = lapack.dtrtri(factor, lower=1)[0]
    inflation = (inverse * inverse).sum(axis=0) @ covariance.diagonal()
    return inverse, 2 * EPS * float(inflation)


def multiples(covariances: Floats) -> Floats | None:
    """Each covariance as a multiple (C,) of the first, if to rounding that is what they are."""
    first = covariances[0]
    sizes = first if first.ndim == 1 else np.sqrt(np.outer(first.diagonal(), first.diagonal()))
    scales = covariances.reshape(len(covariances), -1)[:, 0] / first.flat[0]
    for covariance, scale in zip(covariances, scales, strict=True):
        if not (np.abs(covariance / scale - first) <= ALIKE * sizes).all():
            return None
    return scales


def cholesky_factors(gaussians: Gaussians) -> tuple[Floats, float]:
    """Each component's factor (C, d, d), or (1, d, d) if shared; and their rounding."""
    covariances = gaussians.covariances
    if (covariances == covariances[0]).all():
        covariances = covariances[:1]
    if gaussians.diagonal:
        return np.sqrt(covariances)[..., None] * np.eye(covariances.shape[1]), 4 * EPS
    rounding = max(inverse_cholesky(covariance)[1] for covariance in covariances)
    return np.linalg.cholesky(covariances), rounding


@dataclass(frozen=True, eq=False)
class Pair:
    """Two Gaussians as N(0, I) and N(shift, diag(variances)), in the same coordinates."""

    shift: Floats
    variances: Floats
    excess: Floats  # variances - 1, found without that subtraction
    rounding: float

    @property
    def log_variances(self) -> Floats:
        near = np.abs(self.excess) < 0.5
        return np.where(near, np.log1p(self.excess), np.log(self.variances))


def diagonalise(gaussians: Gaussians, first: int = 0, second: int = 1) -> Pair:
    """Components `first` and `second`, by an affine map that makes both diagonal."""
    one, other = gaussians.covariances[first], gaussians.covariances[second]
    shift = gaussians.means[second] - gaussians.means[first]
    difference = other - one
    if gaussians.diagonal:
        return Pair(shift / np.sqrt(one), other / one, difference / one, 2 * EPS)
    inverse, rounding = inverse_cholesky(one)
    shift = inverse @ shift
    if not difference.any():
        return Pair(shift, np.ones(len(shift)), np.zeros(len(shift)), rounding)
    excess, axes, _ = lapack.dsyevd(inverse @ difference @ inverse.T)
    # Directions in which the two agree would otherwise get a curvature made of rounding.
    excess[np.abs(excess) < 4 * EPS * max(-excess[0], excess[-1])] = 0
    variances = 1 + excess
    ratio = max(variances[-1], 1) / variances[0]
    if 0 < ratio < _WIDE_RATIO:
        return Pair(shift @ axes, variances, excess, rounding + 2 * EPS * ratio)
    other_inverse, other_rounding = inverse_cholesky(other)
    onto = inverse @ np.linalg.cholesky(other)
    back = other_inverse @ np.linalg.cholesky(one)
    axes, scales, lost = _singular_values(onto, back)
    excess = (scales - 1) * (scales + 1)
    return Pair(shift @ axes, scales**2, excess, rounding + other_rounding + lost)


def _singular_values(matrix: Floats, inverse: Floats) -> tuple[Floats, Floats, float]:
    """Left axes, singular values, and the relative error of the values."""
    axes, scales, _ = np.linalg.svd(matrix)
    if scales[0] < _WIDE_RATIO * scales[-1]:
        return axes, scales, 2 * EPS * scales[0] / scales[-1]
    # Jacobi's method keeps small values that come from scaling; the inverse's are the check.
    scales, axes = lapack.dgejsv(matrix, joba=2, jobr=0, jobp=0)[:2]
    reciprocals = lapack.dgejsv(inverse, joba=2, jobr=0, jobp=0)[0][::-1]
    return axes, scales, 4 * (np.abs(scales * reciprocals - 1).max() + 4 * EPS)
