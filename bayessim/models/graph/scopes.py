"""Which inputs each element of a result depends on: the scope of a factor, in a factor graph.

Each element of each input is given a number. Sets of those numbers are then passed through the
graph in place of values, as in the detection of a Jacobian's sparsity. A scope may be too large,
which costs time, but never too small: an operation with no rule here mixes everything.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import singledispatch
from typing import Any

import numpy as np
import pytensor.scalar as ps
from numpy.typing import NDArray
from pytensor.graph import Apply, Constant
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import basic, subtensor
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.extra_ops import CumOp
from pytensor.tensor.math import Dot
from pytensor.tensor.reshape import JoinDims, SplitDims
from pytensor.tensor.shape import Reshape

from bayessim.models.graph.internals import Variable, core_operation, operands, perform
from bayessim.models.graph.log_densities import LogDensity
from bayessim.models.graph.variables import nodes_above
from bayessim.numerics.arrays import Ints

type Scopes = NDArray[np.object_]  # a frozenset of numbers for each element

_NOTHING: frozenset[int] = frozenset()


def scopes_of(results: Sequence[Variable], numbers: Mapping[Variable, Ints]) -> list[Scopes]:
    """`numbers` has, for each input that matters, an array of its shape."""
    known: dict[Variable, Scopes] = {}

    def scopes(variable: Variable) -> Scopes:
        if variable in numbers and variable not in known:
            own = [frozenset([number]) for number in numbers[variable].ravel().tolist()]
            known[variable] = _array(own, _shape(variable))
        return known[variable] if variable in known else _filled(_NOTHING, _shape(variable))

    for node in nodes_above(results, stop=numbers):
        if not any(each in known or each in numbers for each in node.inputs):
            continue
        inputs = [scopes(each) for each in node.inputs]
        found = _passed_through(_rule_key(node), node, *inputs)
        if found is NotImplemented:
            found = _filled(_union(_union(each.flat) for each in inputs), ())
        for output in node.outputs:
            known[output] = np.broadcast_to(_boxed(found), _shape(output))
    return [scopes(result) for result in results]


def _rule_key(node: Apply) -> Any:
    """Of the operations on stacks of arrays, only the matrix product has a rule."""
    core = core_operation(node.op)
    return core if isinstance(core, Dot) else node.op


def _shape(variable: Variable) -> tuple[int, ...]:
    return tuple(getattr(variable.type, "shape", ()))


def _array(sets: Sequence[frozenset[int]], shape: Sequence[int]) -> Scopes:
    return np.fromiter(sets, dtype=object, count=len(sets)).reshape(shape)


def _filled(scope: frozenset[int], shape: Sequence[int]) -> Scopes:
    return np.broadcast_to(_array([scope], ()), shape)


def _boxed(scopes: Any) -> Scopes:
    """NumPy hands back the set itself where a result has no axes."""
    return _filled(scopes, ()) if isinstance(scopes, frozenset) else scopes


def _union(sets: Iterable[frozenset[int]]) -> frozenset[int]:
    return _NOTHING.union(*sets)


def _joined(arrays: Iterable[Scopes]) -> Scopes:
    """The union, element by element."""
    total = _filled(_NOTHING, ())
    for array in arrays:
        total = _boxed(total | array)
    return total


def _union_along(scopes: Scopes, axes: Sequence[int]) -> Scopes:
    moved = np.moveaxis(scopes, axes, range(-len(axes), 0))
    kept_shape = moved.shape[: moved.ndim - len(axes)]
    return _array([_union(row) for row in moved.reshape(math.prod(kept_shape), -1)], kept_shape)


def _cleared(scopes: Scopes, where: Any) -> Scopes:
    return np.where(where, _filled(_NOTHING, ()), scopes)


def _all_constant(variables: Iterable[Variable]) -> bool:
    return all(isinstance(variable, Constant) for variable in variables)


def _rearranged(node: Apply, arrays: Sequence[Scopes], others: Sequence[Any]) -> Scopes:
    """The result of a node that only copies elements of its first inputs."""
    sets = np.concatenate([array.ravel() for array in arrays])
    starts = np.cumsum([0, *(array.size for array in arrays)])
    places = [
        start + np.arange(array.size).reshape(array.shape)
        for start, array in zip(starts, arrays, strict=False)
    ]
    return _boxed(sets[perform(node, [*places, *others])[0]])


@singledispatch
def _passed_through(op: Any, node: Apply, *inputs: Scopes) -> Any:
    return NotImplemented


@_passed_through.register(Elemwise)
def _elementwise(op: Any, node: Apply, *inputs: Scopes) -> Any:
    scalar = op.scalar_op
    first, *_ = operands(node.outputs[0])
    if isinstance(scalar, ps.Switch) and isinstance(first, Constant):
        return np.where(first.data, inputs[1], inputs[2])
    scopes = _joined(inputs)
    # A table of weights with zeros is how a sparse network, such as a noisy-OR, is written.
    if isinstance(scalar, ps.Mul | ps.AND):
        for factor in node.inputs:
            if isinstance(factor, Constant):
                scopes = _cleared(scopes, factor.data == 0)
    if isinstance(scalar, ps.Pow) and isinstance(first, Constant):
        scopes = _cleared(scopes, first.data == 1)
    return scopes


@_passed_through.register(CheckAndRaise)
@_passed_through.register(basic.ScalarFromTensor)
@_passed_through.register(basic.TensorFromScalar)
def _first_input(op: Any, node: Apply, value: Scopes, *conditions: Scopes) -> Any:
    # A check reads the whole vector, but changes nothing while the parameters are valid.
    return value


@_passed_through.register(CAReduce)
def _reduction(op: Any, node: Apply, value: Scopes) -> Any:
    return _union_along(value, range(value.ndim) if op.axis is None else op.axis)


@_passed_through.register(CumOp)
def _accumulation(op: Any, node: Apply, value: Scopes) -> Any:
    return np.bitwise_or.accumulate(value, axis=op.axis)


@_passed_through.register(basic.MakeVector)
def _vector(op: Any, node: Apply, *values: Scopes) -> Any:
    return np.stack(values)


@_passed_through.register(basic.Join)
def _join(op: Any, node: Apply, *values: Scopes) -> Any:
    return np.concatenate(values, op.axis)


@_passed_through.register(basic.Alloc)
def _broadcast(op: Any, node: Apply, value: Scopes, *sizes: Scopes) -> Any:
    return value


@_passed_through.register(Reshape)
@_passed_through.register(JoinDims)
@_passed_through.register(SplitDims)
def _reshape(op: Any, node: Apply, value: Scopes, *sizes: Scopes) -> Any:
    return value.reshape(_shape(node.outputs[0]))


@_passed_through.register(DimShuffle)
def _shuffle(op: Any, node: Apply, value: Scopes) -> Any:
    return _rearranged(node, [value], [])


@_passed_through.register(subtensor.Subtensor)
@_passed_through.register(subtensor.AdvancedSubtensor)
def _index(op: Any, node: Apply, value: Scopes, *indices: Scopes) -> Any:
    _, *index_variables = node.inputs
    if _all_constant(index_variables):
        return _rearranged(node, [value], [index.data for index in index_variables])
    has_partial_slice = any(isinstance(i, slice) and i != slice(None) for i in op.idx_list)
    if has_partial_slice or any(index.type.dtype == "bool" for index in index_variables):
        return NotImplemented
    # A random index may pick any entry. So the indexed axes are merged, and the first of them is
    # given one entry for each element of the indices, which an index then picks in order.
    axes = [axis for axis, entry in enumerate(op.idx_list) if not isinstance(entry, slice)]
    of_entries = np.expand_dims(_union_along(value, axes), tuple(axes))
    of_indices = _joined(indices)
    along_first = [-1 if axis == axes[0] else 1 for axis in range(value.ndim)]
    in_order = np.arange(of_indices.size).reshape(of_indices.shape)
    picks = [in_order] + [np.zeros_like(in_order)] * (len(axes) - 1)
    return _rearranged(node, [of_entries | of_indices.reshape(along_first)], picks)


@_passed_through.register(subtensor.IncSubtensor)
@_passed_through.register(subtensor.AdvancedIncSubtensor)
def _set_index(op: Any, node: Apply, target: Scopes, update: Scopes, *indices: Scopes) -> Any:
    _, _, *index_variables = node.inputs
    if not (op.set_instead_of_inc and _all_constant(index_variables)):
        return NotImplemented
    return _rearranged(node, [target, update], [index.data for index in index_variables])


@_passed_through.register(Dot)
def _matrix_product(op: Any, node: Apply, left: Scopes, right: Scopes) -> Any:
    left_variable, right_variable = node.inputs
    terms = []  # each with the axes (..., row, summed, column)
    if not isinstance(left_variable, Constant):
        is_zero = isinstance(right_variable, Constant) and right_variable.data[..., None, :, :] == 0
        terms.append(_cleared(left[..., None], is_zero))
    if not isinstance(right_variable, Constant):
        is_zero = isinstance(left_variable, Constant) and left_variable.data[..., None] == 0
        terms.append(_cleared(right[..., None, :, :], is_zero))
    return _joined(_union_along(term, [-2]) for term in terms)


@_passed_through.register(LogDensity)
def _log_density(op: Any, node: Apply, value: Scopes, *parameters: Scopes) -> Any:
    of_value = _union_along(value, range(node.outputs[0].ndim, value.ndim))
    of_parameters = [
        _union_along(scopes, range(-axes, 0))
        for scopes, axes in zip(parameters, op.own_axes, strict=True)
    ]
    return _joined([of_value, *of_parameters])
