"""Features that are one-to-one maps of separate elements of a hidden multivariate normal.

That is a Gaussian copula. Each map is undone one operation at a time. The density is then the
normal's, for the elements that are seen, times the slope of each inverse map.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph import Constant

from bayessim.models.density.inversion import Factor
from bayessim.models.density.preimages import inverse_of
from bayessim.models.graph.folding import constant, fold
from bayessim.models.graph.internals import Family, Variable, family, operands, parameter, scalar_op
from bayessim.models.graph.variables import is_integer, is_random, nearest_draws, size_of
from bayessim.models.inference.rewrites.parts import runs_of

_MOST_ELEMENTS = 64


class _Score(NamedTuple):
    """The element of the normal that a feature's value comes from."""

    position: int
    value: Variable
    log_slope: Variable  # of the map from the feature's value


def copula_members(output: Variable, features: Collection[Variable]) -> list[Variable]:
    """The continuous features, this one among them, that come from one hidden normal vector."""
    draws = nearest_draws([output])
    if is_random(output) or len(draws) != 1 or draws[0] in features:
        return []
    if family(draws[0]) is not Family.MV_NORMAL or draws[0].ndim != 1:
        return []
    members = [each for each in features if not is_integer(each) and nearest_draws([each]) == draws]
    return members if output in members and sum(map(size_of, members)) <= _MOST_ELEMENTS else []


def copula_factor(members: Sequence[Variable], values: Sequence[Variable]) -> Factor | None:
    """Their joint density; None unless each column gives back an element of its own."""
    scores = []
    for member, value in zip(members, values, strict=True):
        for position in range(size_of(member)):
            score = _score(member, position, value.ravel()[position])
            if score is None:
                return None
            scores.append(score)
    seen = np.array([score.position for score in scores])
    if len(set(seen.tolist())) < len(seen):
        return None
    (draw,) = nearest_draws(members)
    mean = pt.broadcast_to(parameter(draw, "mu"), draw.type.shape)[seen]
    normal = pm.MvNormal.dist(mean, parameter(draw, "cov")[seen][:, seen])
    log_normal = pm.logp(normal, pt.stack([score.value for score in scores]), warn_rvs=False)
    (log_density,) = fold([sum((score.log_slope for score in scores), log_normal)])
    return Factor(log_density, pt.constant(0), [draw])


def _score(array: Variable, position: int, value: Variable) -> _Score | None:
    start = pt.dscalar()
    undone = start
    while True:
        origins = [(run.source, int(each)) for run in runs_of(array) for each in run.positions]
        array, position = origins[position]
        if is_random(array):
            log_slope = pt.log(abs(pt.grad(undone, start)))
            return _Score(position, *fold([undone, log_slope], {start: value}))
        inputs = _without_range_check(array) if scalar_op(array) else []
        varying = [each for each in inputs if not isinstance(each, Constant)]
        if len(varying) != 1 or varying[0].type.shape != array.type.shape or is_integer(varying[0]):
            return None
        if not isinstance(scalar_op(array), ps.Switch):
            others = [_entry(each, array, position) for each in inputs if each is not varying[0]]
            undone = _undone(scalar_op(array), inputs.index(varying[0]), others, undone)
            if undone is None:
                return None
        (array,) = varying


def _without_range_check(result: Variable) -> list[Variable]:
    """The operands; for a switch to NaN, such as `pm.icdf` makes, only the one that is kept."""
    if not isinstance(scalar_op(result), ps.Switch):
        return operands(result)
    _, if_true, if_false = operands(result)
    return [if_true] if isinstance(if_false, Constant) and np.isnan(if_false.data).all() else []


def _entry(fixed: Variable, like: Variable, position: int) -> Variable:
    return constant(like, np.broadcast_to(fixed.data, like.type.shape).flat[position])


def _undone(op: object, place: int, others: list[Variable], value: Variable) -> Variable | None:
    """The operand at `place` that gives this value; NaN for a value that none gives."""
    match op:
        case ps.Mul() if not all(each.data for each in others):
            return None
        case ps.Neg():
            return -value
        case ps.Log1p():
            return pt.expm1(value)
        case ps.Sigmoid():
            return pt.log(value) - pt.log1p(-value)
        case ps.Softplus():
            return pt.log(pt.expm1(value))
        case ps.Sqrt():
            return pt.exp(2 * pt.log(value))
        case ps.Pow() if place == 0 and (others[0].data % 1 or others[0].data == 1):
            return value if others[0].data == 1 else pt.exp(pt.log(value) / others[0])
        case ps.Erf():
            return pt.erfinv(value)
        case ps.Erfc():
            return pt.erfcinv(value)
        case ps.Erfinv():
            return pt.erf(value)
        case ps.Erfcinv():
            return pt.erfc(value)
        case ps.GammaIncInv() if place == 1:
            return pt.gammainc(*others, value)
        case ps.BetaIncInv() if place == 2:
            return pt.betainc(*others, value)
    return inverse_of(op, place, others, value)
