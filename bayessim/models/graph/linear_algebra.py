"""Matrix operations for many cases, which lie on the last axis.

The matrices are small and the cases many, so these loop over rows and vectorise over cases.
"""

from typing import Any

import numpy as np


def product(left: Any, right: Any, left_varies: bool, right_varies: bool) -> Any:
    """The matrix product; a side that varies has an axis of cases."""
    if not right_varies:
        return np.swapaxes(right, -1, -2)[..., None, :, :] @ left
    if not left_varies:
        flat = left @ right.reshape(*right.shape[:-2], -1)
        return flat.reshape(*flat.shape[:-1], *right.shape[-2:])
    return np.einsum("...ijn,...jkn->...ikn", left, right)


def cholesky(matrices: Any) -> Any:
    """Lower factors of (..., d, d, n); NaN where a matrix is not positive definite."""
    factors = np.zeros(matrices.shape)
    for j in range(matrices.shape[-2]):
        known = np.einsum("...ikn,...kn->...in", factors[..., j:, :j, :], factors[..., j, :j, :])
        column = matrices[..., j:, j, :] - known
        factors[..., j:, j, :] = column / np.sqrt(column[..., :1, :])
    return factors


def solve_triangular(matrices: Any, right: Any, lower: bool) -> Any:
    """For matrices (..., d, d, n or 1) and right-hand sides (..., d, k, n or 1)."""
    if not lower:
        flipped = solve_triangular(matrices[..., ::-1, ::-1, :], right[..., ::-1, :, :], True)
        return flipped[..., ::-1, :, :]
    solved = np.zeros(np.broadcast_shapes(matrices[..., :1, :].shape, right.shape))
    for i in range(matrices.shape[-2]):
        known = np.einsum("...jn,...jkn->...kn", matrices[..., i, :i, :], solved[..., :i, :, :])
        solved[..., i, :, :] = (right[..., i, :, :] - known) / matrices[..., i, i, None, :]
    return solved
