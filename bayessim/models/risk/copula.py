"""Correlated predictors with given margins, by a Gaussian copula.

Each column is an increasing function of its own standard normal, and those normals have the stated
correlations. A binary predictor is thus a normal above a threshold.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from scipy.special import ndtri, ndtri_exp

from bayessim.core import InputError
from bayessim.models.density.scalars import function_of
from bayessim.models.graph.internals import Family, Variable, family, support_ndim
from bayessim.models.graph.variables import (
    draws_in,
    fixed_parameters,
    is_integer,
    is_random,
    size_of,
)
from bayessim.numerics.arrays import Floats

_KEY = ("correlation",)
_ROUNDING = 1e-10
_LARGEST_COUNT = 1000
_FURTHEST_SCORE = 7.5  # a CDF in floats is 1 not far past this


def correlated(
    margins: Mapping[str, Variable], correlation: Any, columns: Sequence[str]
) -> dict[str, Variable]:
    """From folded, independent distributions, and a matrix or one number for every pair."""
    draws = [draw for margin in margins.values() for draw in draws_in([margin])]
    if len(set(draws)) < len(draws):
        message = "These predictors already depend on each other; remove correlation."
        raise InputError(message, _KEY)
    matrix = _checked_matrix(_in_column_order(correlation, columns), len(columns))
    if np.array_equal(matrix, np.eye(len(columns))):
        return dict(margins)
    normals = pm.MvNormal.dist(np.zeros(len(columns)), matrix)
    joined, start = {}, 0
    for name, margin in margins.items():
        stop = start + size_of(margin)
        own = normals[start:stop].reshape(margin.type.shape) if margin.ndim else normals[start]
        joined[name] = _with_margin(name, margin, own)
        start = stop
    return joined


def _with_margin(name: str, margin: Variable, normal: Variable) -> Variable:
    refusal = (
        f"The predictor {name!r} cannot be given a correlation: it must be one distribution with "
        "fixed parameters and independent elements, and be categorical, a scalar count or have a "
        "quantile function in PyMC."
    )
    if not is_random(margin) or support_ndim(margin):
        raise InputError(refusal, _KEY)
    match family(margin), fixed_parameters(margin):
        case Family.NORMAL, [mean, deviation]:
            return mean + deviation * normal
        case Family.BERNOULLI, [chance]:
            return (normal > -ndtri(chance)).astype("int64")
        case Family.CATEGORICAL, [chances]:
            cumulative = np.minimum(np.cumsum(chances, axis=-1)[..., :-1], 1)
            return (normal[..., None] > ndtri(cumulative)).sum(axis=-1)
    if is_integer(margin) and margin.ndim == 0:
        thresholds = _count_thresholds(margin)
        if thresholds is not None:
            return (normal > thresholds).sum()
    try:
        quantile = pm.icdf(margin, pm.math.invprobit(normal), warn_rvs=False)
    except NotImplementedError:
        raise InputError(refusal, _KEY) from None
    if len(draws_in([quantile])) > 1:
        raise InputError(refusal, _KEY)
    return quantile.astype(margin.dtype)


def _count_thresholds(count: Variable) -> Floats | None:
    """The normal scores at which a count passes 0, 1, ...; None unless it is small, with a CDF."""
    log_cdf = function_of(pm.logcdf, count) if len(draws_in([count])) == 1 else None
    if log_cdf is None:
        return None
    below_zero, *logs = log_cdf(np.arange(-1.0, _LARGEST_COUNT))
    thresholds = ndtri_exp(logs)
    if below_zero > -np.inf or not thresholds[-1] > _FURTHEST_SCORE:
        return None
    return thresholds[: np.argmax(thresholds > _FURTHEST_SCORE) + 1]


def _in_column_order(correlation: Any, columns: Sequence[str]) -> Any:
    """A DataFrame with named columns, such as `table.corr()`, is read by those names."""
    if not isinstance(correlation, pd.DataFrame) or correlation.columns.dtype.kind == "i":
        return correlation
    if correlation.index.dtype.kind == "i" and len(correlation) == len(correlation.columns):
        correlation = correlation.set_axis(correlation.columns)
    for name in columns:
        if name not in correlation.columns or name not in correlation.index:
            raise InputError(f"correlation has no row and column named {name!r}.", _KEY)
    return correlation.loc[list(columns), list(columns)]


def _checked_matrix(correlation: Any, width: int) -> Floats:
    try:
        matrix = np.array(correlation, dtype=float)
    except (TypeError, ValueError):
        raise InputError("correlation must be a number or a matrix of numbers.", _KEY) from None
    if matrix.ndim == 0:
        matrix = np.where(np.eye(width, dtype=bool), 1.0, matrix)
    if matrix.shape != (width, width):
        message = f"correlation has shape {matrix.shape}, but the predictors have {width} columns."
        raise InputError(message, _KEY)
    is_symmetric = np.allclose(matrix, matrix.T, rtol=0, atol=_ROUNDING)
    if not is_symmetric or not np.allclose(matrix.diagonal(), 1, rtol=0, atol=_ROUNDING):
        raise InputError("correlation must be symmetric, with 1 on its diagonal.", _KEY)
    if not np.linalg.eigvalsh(matrix)[0] > _ROUNDING:
        message = "No predictors can have these correlations; the matrix is not positive definite."
        raise InputError(message, _KEY)
    return (matrix + matrix.T) / 2
