"""A multivariate normal at rows that have gaps, which are NaN.

The observed part of a row is normal, with the matching part of the covariance. Rows are sorted by
their gaps, so that each pattern needs one Cholesky factorisation. A wide row with few gaps
factorises the much smaller block of the precision matrix P that is missing, m, by the Schur
complement: the inverse of the observed covariance is P - P[:, m] P[m, m]⁻¹ P[m, :].
"""

import math
from typing import NamedTuple

import numpy as np

from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.covariances import whitener
from bayessim.numerics.jit import kernel, simd_kernel

_LOG_TWO_PI = math.log(2 * math.pi)
_FEWEST_COLUMNS_BY_PRECISION = 16
_WORST_CONDITION = 1e5  # of the correlations; the Schur complement loses that factor in accuracy


class Observed(NamedTuple):
    """What the observed part of each row says, (n,) each.

    The last two are for a further variable that is jointly normal with the row, such as a linear
    predictor.
    """

    log_density: Floats
    shift: Floats  # of its mean
    explained: Floats  # the fall in its variance


def given_observed(
    rows: Floats, mean: Floats, covariance: Floats, further: Floats | None = None
) -> Observed:
    """For a covariance (d, d) or variances (d,). `further` (d,) is that variable's covariances."""
    further = np.zeros(len(mean)) if further is None else further
    centred = np.ascontiguousarray(rows - mean)
    gaps = np.isnan(centred)
    if covariance.ndim == 1:
        centred[gaps] = 0
        log_scales = ~gaps @ (np.log(covariance) + _LOG_TWO_PI)
        return Observed(
            log_density=-(centred**2 @ (1 / covariance) + log_scales) / 2,
            shift=centred @ (further / covariance),
            explained=~gaps @ (further**2 / covariance),
        )
    width, scales = len(mean), np.sqrt(covariance.diagonal())
    has_few_gaps = np.zeros(len(rows), dtype=bool)
    if width >= _FEWEST_COLUMNS_BY_PRECISION:
        eigenvalues = np.linalg.eigvalsh(covariance / np.outer(scales, scales))
        if eigenvalues[-1] < _WORST_CONDITION * eigenvalues[0]:
            has_few_gaps = gaps.sum(axis=1) < width / 2
    if has_few_gaps.any():
        forms = np.empty((4, len(rows)))
        forms[:, has_few_gaps] = _forms_by_precision(centred[has_few_gaps], covariance, further)
        forms[:, ~has_few_gaps] = _forms(centred[~has_few_gaps], covariance, further)
    else:
        forms = _forms(centred, covariance, further)
    squares, shift, explained, log_determinant = forms
    log_scale = log_determinant + _LOG_TWO_PI * (width - gaps.sum(axis=1))
    return Observed(-(squares + log_scale) / 2, shift, explained)


def _forms(rows: Floats, matrix: Floats, vector: Floats) -> Floats:
    """xᵀS⁻¹x, xᵀS⁻¹v, vᵀS⁻¹v and log det S, (4, n), on the part that each row x has."""
    by_pattern = np.lexsort(np.packbits(np.isnan(rows), axis=1).T)
    out = np.empty((4, len(rows)))
    _fill(rows, by_pattern, np.array(matrix, order="C"), np.array(vector), out)
    return out


def _forms_by_precision(rows: Floats, covariance: Floats, further: Floats) -> Floats:
    """As `_forms`: those of whole rows with zeros in their gaps, less what the gaps add."""
    whiten, gaps = whitener(covariance), np.isnan(rows)
    white, white_further = np.where(gaps, 0, rows) @ whiten.T, whiten @ further
    pulls = np.where(gaps, white @ whiten, np.nan)
    squares, shift, explained, log_determinant = _forms(
        pulls, whiten.T @ whiten, white_further @ whiten
    )
    return np.array(
        [
            np.vecdot(white, white) - squares,
            white @ white_further - shift,
            white_further @ white_further - explained,
            log_determinant - 2 * np.log(whiten.diagonal()).sum(),
        ]
    )


@kernel
def _fill(centred: Floats, order: Ints, covariance: Floats, further: Floats, out: Floats) -> None:
    width = len(further)
    is_seen = np.zeros(width, dtype=np.bool_)
    seen = np.zeros(0, dtype=np.intp)
    factor = np.empty((width, width))
    white, white_further = np.empty(width), np.empty(width)
    log_determinant = explained = 0.0
    for row in order:
        is_new_pattern = False
        for j in range(width):
            if is_seen[j] == math.isnan(centred[row, j]):
                is_seen[j] = not is_seen[j]
                is_new_pattern = True
        if is_new_pattern:
            seen = np.flatnonzero(is_seen)
            log_determinant = _factorise(covariance, seen, factor)
            explained = _whiten(factor, seen, further, white_further)
        squares = _whiten(factor, seen, centred[row], white)
        shift = 0.0
        for i in range(len(seen)):
            shift += white[i] * white_further[i]
        out[0, row] = squares
        out[1, row] = shift
        out[2, row] = explained
        out[3, row] = log_determinant


@simd_kernel
def _factorise(covariance: Floats, seen: Ints, factor: Floats) -> float:
    """Fill the Cholesky factor of the seen part, and return its log determinant."""
    log_determinant = 0.0
    for i in range(len(seen)):
        for j in range(i + 1):
            rest = covariance[seen[i], seen[j]]
            for k in range(j):
                rest -= factor[i, k] * factor[j, k]
            factor[i, j] = math.sqrt(rest) if i == j else rest / factor[j, j]
        log_determinant += 2 * math.log(factor[i, i])
    return log_determinant


@simd_kernel
def _whiten(factor: Floats, seen: Ints, values: Floats, white: Floats) -> float:
    """Solve factor white = values[seen], and return the squared length of the solution."""
    squares = 0.0
    for i in range(len(seen)):
        rest = values[seen[i]]
        for k in range(i):
            rest -= factor[i, k] * white[k]
        white[i] = rest / factor[i, i]
        squares += white[i] ** 2
    return squares
