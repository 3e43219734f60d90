"""Covariance matrices, where a diagonal one may be held as the vector of its variances."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular

from bayessim.numerics.arrays import Floats


def whitener(covariance: Floats) -> Floats:
    """W with W Σ Wᵀ = I: lower triangular, or its diagonal when Σ is given as variances."""
    if covariance.ndim == 1:
        return covariance**-0.5
    return solve_triangular(np.linalg.cholesky(covariance), np.eye(len(covariance)), lower=True)


def transform(matrix: Floats, points: Floats) -> Floats:
    """matrix @ points, where a vector stands for a diagonal matrix."""
    return matrix[:, None] * points if matrix.ndim == 1 else matrix @ points


def as_matrices(covariances: Floats) -> Floats:
    """Matrices (C, d, d), from matrices or from variances (C, d)."""
    if covariances.ndim == 3:
        return covariances
    return covariances[:, :, None] * np.eye(covariances.shape[1])


def compact(covariances: Floats) -> Floats:
    """The variances (C, d) if all the matrices (C, d, d) are diagonal, or else the matrices."""
    variances = np.diagonal(covariances, axis1=1, axis2=2)
    diagonal = np.count_nonzero(covariances) == np.count_nonzero(variances)
    return variances.copy() if diagonal else covariances


def stack_covariances(stacks: Sequence[Floats]) -> Floats:
    """Several stacks as one, which holds variances only if they all do."""
    if all(stack.ndim == 2 for stack in stacks):
        return np.concatenate(stacks)
    return np.concatenate([as_matrices(stack) for stack in stacks])
