"""Deterministic PyTensor operations on values that may carry a trailing axis of cases.

Each function registered with `_batched` does one operation for all cases at once, or returns
`NotImplemented` for a form that it does not cover. PyTensor then does it one case at a time.
"""

from collections.abc import Sequence
from functools import reduce, singledispatch
from itertools import compress
from typing import Any

import numpy as np
from pytensor.conditional.op import IfElse
from pytensor.graph import Apply
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import basic, subtensor
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.extra_ops import CumOp, SearchsortedOp
from pytensor.tensor.linalg import Cholesky, Det, MatrixInverse, SolveTriangular
from pytensor.tensor.math import Argmax, Dot
from pytensor.tensor.shape import Reshape, Shape
from pytensor.tensor.sort import SortOp

from bayessim.core import InputError
from bayessim.models.graph import elementwise, linear_algebra
from bayessim.models.graph.batches import Step, aligned, batched_inputs, is_batched
from bayessim.models.graph.internals import (
    Variable,
    core_operation,
    indexed_axes,
    numpy_index,
    perform,
)
from bayessim.models.graph.log_densities import LogDensity


class Irregular(InputError):
    """Cases cannot be stacked, because their shapes or their counts of steps differ."""


def step_for(node: Apply, last_digit_matters: bool = True) -> Step:
    """A function from the node's input values to the list of its output values."""
    if isinstance(node.op, Elemwise) and len(node.outputs) == 1:
        return elementwise.step_for(node, last_digit_matters)
    if isinstance(node.op, LogDensity):
        return node.op.step_for(node)

    def step(*values: Any) -> list[Any]:
        batched = list(compress(values, batched_inputs(node, values)))
        if not batched:
            return _perform_unbatched(node, values)
        result = _batched(node.op, node, *values)
        if result is NotImplemented:
            count = max(value.shape[-1] for value in batched)
            return case_by_case(lambda *case: perform(node, case), node.inputs, values, count)
        return result if isinstance(result, list) else [result]

    return step


def case_by_case(
    one_case: Step, inputs: Sequence[Variable], values: Sequence[Any], count: int
) -> list[Any]:
    """The outputs of `one_case` for each of `count` cases: slow, but right for any operation."""
    flags = list(map(is_batched, values, inputs))
    results = []
    for case in range(count):
        own = [v[..., case] if flag else v for v, flag in zip(values, flags, strict=True)]
        results.append(one_case(*own))
    if len({tuple(map(np.shape, outputs)) for outputs in results}) > 1:
        raise Irregular("The shape of an array is random; every variable needs a fixed shape.")
    return [np.stack(cases, axis=-1) for cases in zip(*results, strict=True)]


def _perform_unbatched(node: Apply, values: Sequence[Any]) -> list[Any]:
    if isinstance(node.op, basic.AllocEmpty):
        return [np.zeros([int(size) for size in values], dtype=node.op.dtype)]
    return perform(node, values)


@singledispatch
def _batched(op: Any, node: Apply, *values: Any) -> Any:
    return NotImplemented


@_batched.register(basic.ScalarFromTensor)
@_batched.register(basic.TensorFromScalar)
def _unchanged(op: Any, node: Apply, value: Any) -> Any:
    return value


@_batched.register(CheckAndRaise)
def _check(op: Any, node: Apply, value: Any, *conditions: Any) -> Any:
    # A parameter that is invalid for one case makes that case impossible.
    valid = reduce(np.logical_and, conditions)
    if valid.all() or np.asarray(value).dtype.kind != "f":
        return value
    value, *_ = aligned(node.inputs, (value, *conditions))
    return np.where(valid, value, -np.inf)


@_batched.register(IfElse)
def _if_else(op: Any, node: Apply, *values: Any) -> Any:
    condition, *branches = aligned(node.inputs, values)
    pairs = zip(branches[: op.n_outs], branches[op.n_outs :], strict=True)
    return [np.where(condition, if_true, if_false) for if_true, if_false in pairs]


@_batched.register(DimShuffle)
def _shuffle(op: Any, node: Apply, value: Any) -> Any:
    moved = value.transpose(*op.shuffle, *op.drop, value.ndim - 1)
    sizes = [1 if axis == "x" else value.shape[axis] for axis in op.new_order]
    return moved.reshape(*sizes, value.shape[-1])


@_batched.register(CAReduce)
def _reduce(op: Any, node: Apply, value: Any) -> Any:
    axes = tuple(range(value.ndim - 1)) if op.axis is None else tuple(op.axis)
    value = value.astype(node.outputs[0].dtype, copy=False)
    return elementwise.numpy_function(op.scalar_op, 2).reduce(value, axis=axes) if axes else value


@_batched.register(Argmax)
def _argmax(op: Any, node: Apply, value: Any) -> Any:
    if op.axis is None:
        return value.reshape(-1, value.shape[-1]).argmax(axis=0)
    return value.argmax(axis=op.axis[0]) if len(op.axis) == 1 else NotImplemented


@_batched.register(SearchsortedOp)
def _bin(op: Any, node: Apply, edges: Any, value: Any, *order: Any) -> Any:
    if order or edges.ndim > 1:  # the edges vary by case
        return NotImplemented
    return np.searchsorted(edges, value, op.side)


@_batched.register(CumOp)
def _accumulate(op: Any, node: Apply, value: Any) -> Any:
    # Adding whole rows is many times faster than NumPy's accumulate along a leading axis.
    result = value.astype(node.outputs[0].dtype)
    rows = np.moveaxis(result, op.axis, 0)
    combine = np.add if op.mode == "add" else np.multiply
    for i in range(1, len(rows)):
        combine(rows[i - 1], rows[i], out=rows[i])
    return result


@_batched.register(SortOp)
def _sort(op: Any, node: Apply, value: Any) -> Any:
    return np.sort(value, axis=op.axis)


@_batched.register(Shape)
def _shape(op: Any, node: Apply, value: Any) -> Any:
    return np.array(value.shape[:-1], dtype=np.int64)


@_batched.register(Reshape)
def _reshape(op: Any, node: Apply, value: Any, sizes: Any) -> Any:
    return value.reshape(*sizes, value.shape[-1]) if sizes.ndim == 1 else NotImplemented


@_batched.register(basic.Alloc)
def _alloc(op: Any, node: Apply, value: Any, *sizes: Any) -> Any:
    if any(map(np.ndim, sizes)):
        return NotImplemented
    return np.broadcast_to(value, (*map(int, sizes), value.shape[-1]))


@_batched.register(basic.MakeVector)
def _make_vector(op: Any, node: Apply, *values: Any) -> Any:
    return np.array(np.broadcast_arrays(*values), dtype=node.outputs[0].dtype)


@_batched.register(basic.Join)
def _join(op: Any, node: Apply, *values: Any) -> Any:
    parts = aligned(node.inputs, values)
    count = max(part.shape[-1] for part in parts)
    return np.concatenate([np.broadcast_to(p, (*p.shape[:-1], count)) for p in parts], op.axis)


@_batched.register(basic.Split)
def _split(op: Any, node: Apply, value: Any, sizes: Any) -> Any:
    return np.split(value, np.cumsum(sizes)[:-1], axis=op.axis)


@_batched.register(basic.ExtractDiag)
def _diagonal(op: Any, node: Apply, value: Any) -> Any:
    return np.swapaxes(value.diagonal(op.offset, op.axis1, op.axis2), -1, -2)


@_batched.register(subtensor.Subtensor)
@_batched.register(subtensor.AdvancedSubtensor)
def _index(op: Any, node: Apply, value: Any, *indices: Any) -> Any:
    array_variable, *index_variables = node.inputs
    if not any(map(is_batched, indices, index_variables)):
        return value[numpy_index(op, indices)]
    axes = indexed_axes(op)
    if axes is None or any(np.asarray(index).dtype.kind == "b" for index in indices):
        return NotImplemented
    # With the indexed axes in front, the result's axes come out in a known order: those of the
    # indices, the cases, and then the rest.
    arrays = aligned(index_variables, indices)
    front = np.moveaxis(value, axes, range(len(axes)))
    if is_batched(value, array_variable):
        cases = np.arange(max(array.shape[-1] for array in arrays))
        picked = np.moveaxis(front, -1, len(axes))[(*arrays, cases)]
    else:
        picked = front[tuple(arrays)]
    index_ndim = max(array.ndim for array in arrays) - 1
    picked = np.moveaxis(picked, index_ndim, -1)
    # NumPy's rule: the indices' axes take the place of adjacent axes, and otherwise come first.
    are_adjacent = axes == list(range(axes[0], axes[0] + len(axes)))
    start = axes[0] if are_adjacent else 0
    picked = np.moveaxis(picked, range(index_ndim), range(start, start + index_ndim))
    return np.ascontiguousarray(picked)


@_batched.register(subtensor.IncSubtensor)
@_batched.register(subtensor.AdvancedIncSubtensor)
def _set_index(op: Any, node: Apply, target: Any, update: Any, *indices: Any) -> Any:
    target_variable, update_variable, *index_variables = node.inputs
    if any(map(is_batched, indices, index_variables)):
        return NotImplemented
    target, update = aligned([target_variable, update_variable], [target, update])
    count = max(target.shape[-1], update.shape[-1])
    result = np.broadcast_to(target, (*target.shape[:-1], count)).copy()
    index = numpy_index(op, indices)
    if op.set_instead_of_inc:
        result[index] = update
    else:
        np.add.at(result, index, update)
    return result


@_batched.register(Dot)
def _matrix_product(op: Any, node: Apply, left: Any, right: Any) -> Any:
    return linear_algebra.product(left, right, *batched_inputs(node, (left, right)))


@_batched.register(Blockwise)
def _blockwise(op: Any, node: Apply, *values: Any) -> Any:
    core = core_operation(op)
    if isinstance(core, Dot):
        return _matrix_product(core, node, *values)
    if isinstance(core, Cholesky) and core.lower:
        return linear_algebra.cholesky(*values)
    if isinstance(core, SolveTriangular) and not core.unit_diagonal:
        return _solve_triangular(node, core, *values)
    if isinstance(core, Det | MatrixInverse):
        function = np.linalg.det if isinstance(core, Det) else np.linalg.inv
        return np.moveaxis(function(np.moveaxis(values[0], -1, 0)), 0, -1)
    return NotImplemented


def _solve_triangular(node: Apply, core: Any, matrix: Any, right: Any) -> Any:
    matrix_varies, _ = batched_inputs(node, (matrix, right))
    if core.b_ndim == 1 and not matrix_varies:
        return np.linalg.inv(np.tril(matrix) if core.lower else np.triu(matrix)) @ right
    matrix, right = aligned(node.inputs, (matrix, right))
    if core.b_ndim == 2:
        return linear_algebra.solve_triangular(matrix, right, core.lower)
    return linear_algebra.solve_triangular(matrix, right[..., None, :], core.lower)[..., 0, :]
