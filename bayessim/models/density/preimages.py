"""The interval of one draw that is recorded as a given value, after rounding or a detection limit.

The feature's graph is undone one monotone step at a time, which carries the ends of the interval
down to the draw. Its CDF then gives the value's probability.
"""

from typing import NamedTuple

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph import Constant

from bayessim.models.density.point_masses import Given, is_known, is_masked
from bayessim.models.graph.internals import Variable, operands, scalar_op, support_ndim
from bayessim.models.graph.variables import is_integer, is_random

# What each rounding takes to zero.
_CELLS = {
    ps.Floor: (0.0, 1.0),
    ps.Ceil: (-1.0, 0.0),
    ps.RoundHalfToEven: (-0.5, 0.5),
    ps.RoundHalfAwayFromZero: (-0.5, 0.5),
}
# A decimal such as 0.3 is itself rounded, so it may miss a step or a bound by a little.
_TOLERANCE, _RELATIVE_SLACK = 1e-6, 1e-12


class Interval(NamedTuple):
    """It is empty if `low` is not below `high`."""

    variable: Variable
    low: Variable
    high: Variable


class Substitution(NamedTuple):
    """A measurement that is replaced by a constant wherever it lies in an interval."""

    replaced: Interval
    substitute: Variable


def rounded_interval(output: Variable, value: Variable, given: Given) -> Interval | None:
    """For a rounding of one draw, which may then be rescaled and clipped at constants."""
    as_float = pt.cast(value, "float64")
    interval: Interval | None = Interval(output, as_float, as_float)
    while interval is not None and type(scalar_op(interval.variable)) not in _CELLS:
        interval = _before_clip(interval) or _before_map(interval, ())
    if interval is None:
        return None
    rounded, low, high = interval
    first, last = pt.ceil(low - _TOLERANCE), pt.floor(high + _TOLERANCE)
    below, above = _CELLS[type(scalar_op(rounded))]
    return of_draw(Interval(operands(rounded)[0], first + below, last + above), given)


def substitution_in(output: Variable) -> Substitution | None:
    """For `switch(x < limit, constant, x)`, written with any comparison and either way round."""
    if not isinstance(scalar_op(output), ps.Switch):
        return None
    test, if_true, if_false = operands(output)
    is_replaced_if_true = isinstance(if_true, Constant)
    substitute, measured = (if_true, if_false) if is_replaced_if_true else (if_false, if_true)
    if not isinstance(scalar_op(test), ps.LT | ps.LE | ps.GT | ps.GE):
        return None
    is_less = isinstance(scalar_op(test), ps.LT | ps.LE)
    smaller, larger = operands(test) if is_less else operands(test)[::-1]
    limit = larger if smaller is measured else smaller
    are_fixed = isinstance(substitute, Constant) and isinstance(limit, Constant)
    if not are_fixed or measured not in (smaller, larger):
        return None
    is_replaced_below = (smaller is measured) == is_replaced_if_true
    ends = (-np.inf, limit) if is_replaced_below else (limit, np.inf)
    return Substitution(Interval(measured, *(pt.cast(end, "float64") for end in ends)), substitute)


def of_draw(interval: Interval, given: Given) -> Interval | None:
    """The same event as an interval of a continuous draw whose elements are independent."""
    while not is_random(interval.variable):
        earlier = _before_map(interval, given)
        if earlier is None:
            return None
        interval = earlier
    return None if is_integer(interval.variable) or support_ndim(interval.variable) else interval


def _argument_of(result: Variable, given: Given) -> Variable | None:
    """The one unknown operand of an elementwise operation, if it has the shape of the result."""
    if scalar_op(result) is None or is_masked(result):
        return None
    unknown = [each for each in operands(result) if not is_known(each, given)]
    return unknown[0] if len(unknown) == 1 and unknown[0].type.shape == result.type.shape else None


def _before_map(interval: Interval, given: Given) -> Interval | None:
    result, low, high = interval
    argument = _argument_of(result, given)
    if argument is None:
        return None
    if isinstance(scalar_op(result), ps.Cast):
        keeps_values = is_integer(argument) and result.dtype in ("int32", "int64", "float64")
        return Interval(argument, low, high) if keeps_values else None
    others = [each for each in operands(result) if each is not argument]
    step = scalar_op(result), operands(result).index(argument), others
    low_before, high_before = (inverse_of(*step, end) for end in (low, high))
    if low_before is None or high_before is None:
        return None
    start, stop = pt.minimum(low_before, high_before), pt.maximum(low_before, high_before)
    return Interval(
        argument, pt.switch(low > high, stop, start), pt.switch(low > high, start, stop)
    )


def inverse_of(op: object, place: int, others: list[Variable], value: Variable) -> Variable | None:
    """The operand at `place` for which a monotone operation gives this value."""
    match op:
        case ps.Add():
            return value - pt.add(0.0, *others)
        case ps.Sub():
            return value + others[0] if place == 0 else others[0] - value
        case ps.Mul() if all(isinstance(each, Constant) or not is_integer(each) for each in others):
            return value / pt.mul(1.0, *others)
        case ps.TrueDiv() if place == 0:
            return value * others[0]
        case ps.Exp():
            return pt.log(pt.maximum(value, 0.0))
        case ps.Log():
            return pt.exp(value)
    return None


def _before_clip(interval: Interval) -> Interval | None:
    result, low, high = interval
    argument = _argument_of(result, ())
    if argument is None:
        return None
    bounds = [each for each in operands(result) if each is not argument]
    match scalar_op(result):
        case ps.Clip() if operands(result)[0] is argument:
            least, most = bounds
        case ps.Maximum() if len(bounds) == 1:
            least, most = bounds[0], np.inf
        case ps.Minimum() if len(bounds) == 1:
            least, most = -np.inf, bounds[0]
        case _:
            return None
    slack = _RELATIVE_SLACK * pt.minimum(abs(low), abs(high))
    slack = pt.switch(pt.isinf(slack), 0.0, slack)
    reaches_least, reaches_most = low <= least + slack, high >= most - slack
    is_empty = (high < least - slack) | (low > most + slack)
    low, high = pt.switch(reaches_least, -np.inf, low), pt.switch(reaches_most, np.inf, high)
    return Interval(argument, pt.switch(is_empty, np.inf, low), pt.switch(is_empty, -np.inf, high))
