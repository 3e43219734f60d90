"""Which maps of a feature are one-to-one. Those that all classes share change no posterior."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.scalar as ps
from pytensor.graph import Constant

from bayessim.models.density.point_masses import Given
from bayessim.models.graph.internals import (
    Variable,
    mixes_elements,
    operands,
    scalar_op,
    support_ndim,
)
from bayessim.models.graph.variables import is_integer, nodes_above, size_of

_ONE_TO_ONE = (
    *(ps.Exp, ps.Expm1, ps.Log, ps.Log1p, ps.Log2, ps.Log10, ps.Sqrt, ps.Neg, ps.Reciprocal),
    *(ps.Sigmoid, ps.Softplus, ps.Sinh, ps.Tanh, ps.ArcSinh, ps.ArcTan, ps.Erf, ps.Erfc),
    *(ps.Add, ps.Sub, ps.Mul, ps.TrueDiv, ps.Pow),
)


def before_shared_maps(outputs: Sequence[Variable]) -> Sequence[Variable]:
    """One feature's output in each class, without the last maps if all classes have the same."""
    first = outputs[0]
    if not all(_is_one_to_one(out) and _same_map(out, first) for out in outputs):
        return outputs
    return before_shared_maps([_varying(out)[0] for out in outputs])


def folds_dependent_elements(output: Variable, carriers: Sequence[Variable], given: Given) -> bool:
    """Whether a map such as abs meets elements that depend on each other.

    PyMC sums over two preimages, which is right only element by element: d elements have 2^d. It
    likewise takes each element's density from the side of a switch that the element chose.
    """
    tied = {draw for draw in carriers if support_ndim(draw)}
    for node in nodes_above([output], given):
        result = node.outputs[0]
        if mixes_elements(result) or not tied.isdisjoint(node.inputs):
            if (_is_two_to_one(result) or _picks_among(result, tied)) and size_of(result) > 1:
                return True
            tied.update(node.outputs)
    return False


def _picks_among(result: Variable, tied: set[Variable]) -> bool:
    """Whether each element is picked from one of two arrays of dependent elements."""
    if not isinstance(scalar_op(result), ps.Switch):
        return False
    condition, *sides = operands(result)
    return size_of(condition) > 1 and tied.issuperset(sides)


def _is_two_to_one(result: Variable) -> bool:
    scalar = scalar_op(result)
    if isinstance(scalar, ps.Pow):
        _base, exponent = operands(result)
        return isinstance(exponent, Constant) and bool((exponent.data % 2 == 0).any())
    return isinstance(scalar, ps.Abs | ps.Sqr | ps.Cosh)


def _varying(output: Variable) -> list[Variable]:
    return [each for each in operands(output) if not isinstance(each, Constant)]


def _is_one_to_one(output: Variable) -> bool:
    scalar = scalar_op(output)
    if not isinstance(scalar, _ONE_TO_ONE) or len(_varying(output)) != 1:
        return False
    (argument,) = _varying(output)
    if argument.type.shape != output.type.shape or is_integer(argument):
        return False
    fixed = [each.data for each in operands(output) if each is not argument]
    if isinstance(scalar, ps.Pow):
        base, _exponent = operands(output)
        return argument is base and bool((fixed[0] % 2 == 1).all())
    return isinstance(scalar, ps.Add | ps.Sub) or all(value.all() for value in fixed)


def _same_map(output: Variable, other: Variable) -> bool:
    if scalar_op(output) != scalar_op(other) or len(operands(output)) != len(operands(other)):
        return False
    return all(map(np.array_equal, _constants(output), _constants(other)))


def _constants(output: Variable) -> list[Any]:
    """The value of each operand, with an empty one for the operand that varies."""
    return [each.data if isinstance(each, Constant) else () for each in operands(output)]
