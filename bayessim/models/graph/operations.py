"""Deterministic PyTensor operations on values that may carry a trailing axis of cases."""

from collections.abc import Sequence
from functools import reduce, singledispatch
from typing import Any

import numpy as np
from pytensor.conditional.op import IfElse
from pytensor.graph import Apply
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import basic, subtensor
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.extra_ops import CumOp
from pytensor.tensor.math import Argmax, Dot
from pytensor.tensor.shape import Reshape, Shape
from pytensor.tensor.sort import SortOp
from pytensor.tensor.utils import import_func_from_string

from bayessim.core import InputError
from bayessim.models.graph import elementwise, linear_algebra
from bayessim.models.graph.batches import Step, aligned, batched_inputs, is_batched


class Irregular(InputError):
    """Cases cannot be stacked, because their shapes or their counts of steps differ."""


def perform(node: Apply, values: Sequence[Any]) -> list[Any]:
    """PyTensor's own implementation of a node, on one case."""
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.prepare_node(node, None, None, "py")
    node.op.perform(node, list(values), storage)
    return [cell[0] for cell in storage]


def step_for(node: Apply) -> Step:
    """A function from the node's input values to the list of its output values."""
    if isinstance(node.op, Elemwise) and len(node.outputs) == 1:
        return elementwise.step_for(node)

    def step(*values: Any) -> list[Any]:
        if not any(batched_inputs(node, values)):
            return _perform_unbatched(node, values)
        result = _batched(node.op, node, *values)
        if result is NotImplemented:
            return case_by_case(node, values, lambda *case: perform(node, case))
        return result if isinstance(result, list) else [result]

    return step


def case_by_case(node: Apply, values: Sequence[Any], one_case: Step) -> list[Any]:
    """The slow route that is right for any operation."""
    flags = batched_inputs(node, values)
    count = max(value.shape[-1] for value, flag in zip(values, flags, strict=True) if flag)
    pairs = list(zip(values, flags, strict=True))
    cases = [one_case(*(v[..., i] if flag else v for v, flag in pairs)) for i in range(count)]
    if len({tuple(map(np.shape, case)) for case in cases}) > 1:
        raise Irregular(f"The shape of {node.op} is random; every variable needs a fixed shape.")
    return [np.stack(outputs, axis=-1) for outputs in zip(*cases, strict=True)]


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
    return np.where(
        valid, value if is_batched(value, node.inputs[0]) else value[..., None], -np.inf
    )


@_batched.register(IfElse)
def _if_else(op: Any, node: Apply, *values: Any) -> Any:
    test, *branches = aligned(node.inputs, values)
    pairs = zip(branches[: op.n_outs], branches[op.n_outs :], strict=True)
    return [np.where(test, yes, no) for yes, no in pairs]


@_batched.register(DimShuffle)
def _shuffle(op: Any, node: Apply, value: Any) -> Any:
    moved = value.transpose(*op.shuffle, *op.drop, value.ndim - 1)
    sizes = [1 if axis == "x" else value.shape[axis] for axis in op.new_order]
    return moved.reshape(*sizes, value.shape[-1])


@_batched.register(CAReduce)
def _reduce(op: Any, node: Apply, value: Any) -> Any:
    axes = tuple(range(value.ndim - 1)) if op.axis is None else tuple(op.axis)
    value = value.astype(node.outputs[0].dtype, copy=False)
    return elementwise.numpy_function(op.scalar_op, 2).reduce(value, axis=axes) if axes else value  # type: ignore[attr-defined]


@_batched.register(Argmax)
def _argmax(op: Any, node: Apply, value: Any) -> Any:
    if op.axis is None:
        return value.reshape(-1, value.shape[-1]).argmax(axis=0)
    return value.argmax(axis=op.axis[0]) if len(op.axis) == 1 else NotImplemented


@_batched.register(CumOp)
def _accumulate(op: Any, node: Apply, value: Any) -> Any:
    # Adding whole rows is many times faster than NumPy's accumulate along a leading axis.
    result = value.astype(node.outputs[0].dtype)
    rows, combine = np.moveaxis(result, op.axis, 0), np.add if op.mode == "add" else np.multiply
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
def _index(op: Any, node: Apply, value: Any, *flat: Any) -> Any:
    indexed, *flags = batched_inputs(node, (value, *flat))
    index = subtensor.unflatten_index_variables(flat, op.idx_list)
    if not any(flags):
        return value[index]
    if any(isinstance(i, slice) and i != slice(None) for i in op.idx_list) or any(
        np.asarray(i).dtype.kind == "b" for i in flat
    ):
        return NotImplemented
    # With an index array on every axis, the result's axes come out in a known order.
    axes = [axis for axis, entry in enumerate(op.idx_list) if not isinstance(entry, slice)]
    arrays = aligned(node.inputs[1:], flat)
    count, depth = max(a.shape[-1] for a in arrays), max(a.ndim for a in arrays) - 1
    front = np.moveaxis(value, axes, range(len(axes)))
    if indexed:
        picked = np.moveaxis(front, -1, len(axes))[(*arrays, np.arange(count))]
    else:
        picked = front[tuple(arrays)]
    adjacent = axes == list(range(axes[0], axes[0] + len(axes)))
    start = axes[0] if adjacent else 0
    picked = np.moveaxis(picked, depth, -1)
    return np.ascontiguousarray(np.moveaxis(picked, range(depth), range(start, start + depth)))


@_batched.register(subtensor.IncSubtensor)
@_batched.register(subtensor.AdvancedIncSubtensor)
def _set_index(op: Any, node: Apply, target: Any, update: Any, *flat: Any) -> Any:
    if any(batched_inputs(node, (target, update, *flat))[2:]):
        return NotImplemented
    target, update = aligned(node.inputs[:2], (target, update))
    count = max(target.shape[-1], update.shape[-1])
    result = np.broadcast_to(target, (*target.shape[:-1], count)).copy()
    index = subtensor.unflatten_index_variables(flat, op.idx_list)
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
    core, name = op.core_op, type(op.core_op).__name__
    if isinstance(core, Dot):
        return _matrix_product(core, node, *values)
    if name == "Cholesky" and core.lower:
        return linear_algebra.cholesky(*values)
    if name == "SolveTriangular" and not core.unit_diagonal:
        return _solve_triangular(node, core, *values)
    library_name = (getattr(core, "gufunc_spec", None) or ("",))[0]
    if library_name in ("numpy.linalg.det", "numpy.linalg.inv"):
        function = import_func_from_string(library_name)
        return np.moveaxis(function(np.moveaxis(values[0], -1, 0)), 0, -1)
    return NotImplemented


def _solve_triangular(node: Apply, core: Any, matrix: Any, right: Any) -> Any:
    if core.b_ndim == 1 and not is_batched(matrix, node.inputs[0]):
        return np.linalg.inv(np.tril(matrix) if core.lower else np.triu(matrix)) @ right
    matrix, right = aligned(node.inputs, (matrix, right))
    if core.b_ndim == 2:
        return linear_algebra.solve_triangular(matrix, right, core.lower)
    return linear_algebra.solve_triangular(matrix, right[..., None, :], core.lower)[..., 0, :]
