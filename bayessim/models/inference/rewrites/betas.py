"""Shares and correlations as functions of independent betas, one for each degree of freedom.

A small Dirichlet is a broken stick. An LKJ factor is built from its partial correlations, on the
C-vine of Lewandowski, Kurowicka and Joe. Each beta has an inverse CDF, and so a normal score.
"""

import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Constant

from bayessim.models.graph.folding import fold
from bayessim.models.graph.internals import Family, Variable, family, parameter
from bayessim.models.graph.variables import draws_in

_MOST_SHARES = 4  # beyond this there is no grid, so one score fewer gains nothing
_LARGEST_CORRELATION_MATRIX = 12


def from_betas(latents: list[Variable]) -> list[Variable]:
    for draw in draws_in(latents):
        rewritten = None
        if family(draw) is Family.DIRICHLET:
            rewritten = _broken_stick(draw)
        elif family(draw) in (Family.LKJ_CORR, Family.LKJ_CHOLESKY_COV):
            rewritten = _vine(draw)
        if rewritten is not None:
            return from_betas(fold(latents, {draw: fold([rewritten])[0]}))
    return latents


def _broken_stick(draw: Variable) -> Variable | None:
    weights = parameter(draw, "a")
    if draw.ndim > 1 or draw.type.shape[0] > _MOST_SHARES or not isinstance(weights, Constant):
        return None
    shares = []
    rest = 1.0
    for level in range(len(weights.data) - 1):
        fraction = pm.Beta.dist(weights.data[level], weights.data[level + 1 :].sum())
        shares.append(rest * fraction)
        rest = rest * (1 - fraction)
    return pt.stack([*shares, rest])


def _vine(draw: Variable) -> Variable | None:
    is_packed = family(draw) is Family.LKJ_CHOLESKY_COV
    order, eta = int(parameter(draw, "n").data), parameter(draw, "eta")
    if draw.ndim > (1 if is_packed else 2) or order > _LARGEST_CORRELATION_MATRIX:
        return None
    rows = []
    for row in range(order):
        entries = []
        length = pt.constant(1.0, dtype="float64")  # of the rest of the row, which has length one
        for column in range(row):
            shape = eta + (order - 2 - column) / 2
            partial = 2 * pm.Beta.dist(shape, shape) - 1
            entries.append(length * partial)
            length = length * pt.sqrt(1 - partial**2)
        rows.append([*entries, length])
    if is_packed:
        deviations = parameter(draw, "sd")
        return pt.concatenate([deviations[i] * pt.stack(row) for i, row in enumerate(rows)])
    return pt.stack([pt.stack(row + [0.0] * (order - len(row))) for row in rows])
