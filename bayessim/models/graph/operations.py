"""Deterministic PyTensor operations on values that may carry a trailing axis of cases.

A value carries that axis when it has one more dimension than its variable.
"""

from collections.abc import Callable, Sequence
from functools import reduce, singledispatch
from typing import Any

import numpy as np
import pytensor.scalar as ps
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
from scipy.special import gammaln

from bayessim.core import InputError

type Step = Callable[..., Any]

_SCALAR_FUNCTIONS: dict[type, Step] = {
    ps.Cast: lambda x: x,
    ps.Identity: lambda x: x,
    ps.Second: lambda x, y: np.broadcast_arrays(x, y)[1],
    ps.Clip: lambda x, low, high: np.where(x < low, low, np.minimum(x, high)),
    ps.Softplus: lambda x: np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x))),
    ps.Log1mexp: lambda x: np.where(x < -0.693, np.log1p(-np.exp(x)), np.log(-np.expm1(x))),
    ps.GammaLn: lambda x: _log_gamma(x),
    ps.Switch: lambda test, yes, no: _switch(test, yes, no),
}


class Irregular(InputError):
    """Cases cannot be stacked, because their shapes or their counts of steps differ."""


def is_batched(value: Any, variable: Any) -> bool:
    return getattr(value, "ndim", 0) > getattr(variable.type, "ndim", 0)


def batched_inputs(node: Apply, values: Sequence[Any]) -> list[bool]:
    return [is_batched(value, var) for value, var in zip(values, node.inputs, strict=True)]


def aligned(variables: Sequence[Any], values: Sequence[Any]) -> list[Any]:
    """The values, each with a trailing axis (of length one where it had none) if any has it."""
    flags = [is_batched(value, var) for value, var in zip(values, variables, strict=True)]
    if all(flags) or not any(flags):
        return list(values)
    return [v if flag else np.asarray(v)[..., None] for v, flag in zip(values, flags, strict=True)]


def perform(node: Apply, values: Sequence[Any]) -> list[Any]:
    """PyTensor's own implementation of a node, on one case."""
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.prepare_node(node, None, None, "py")
    node.op.perform(node, list(values), storage)
    return [cell[0] for cell in storage]


def step_for(node: Apply) -> Step:
    """A function from the node's input values to the list of its output values."""
    if isinstance(node.op, Elemwise) and len(node.outputs) == 1:
        return _elementwise(node)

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


def _elementwise(node: Apply) -> Step:
    scalar, dtype = node.op.scalar_op, np.dtype(node.outputs[0].dtype)
    function = _SCALAR_FUNCTIONS.get(type(scalar)) or _numpy_function(scalar, len(node.inputs))
    # NumPy would add booleans as "or", and take the log of a small integer in half precision.
    widen = dtype.kind != "b" and not isinstance(scalar, ps.Switch | ps.Cast)

    def step(*values: Any) -> list[Any]:
        arrays = aligned(node.inputs, values)
        if widen:
            arrays = [np.asarray(array, dtype=dtype) for array in arrays]
        return [np.asarray(function(*arrays), dtype=dtype)]

    return step


def _numpy_function(scalar: Any, arity: int) -> Step:
    if not getattr(scalar, "nfunc_spec", None):
        return np.frompyfunc(scalar.impl, arity, 1)
    function = import_func_from_string(scalar.nfunc_spec[0])
    return function if arity == scalar.nfunc_spec[1] else lambda *terms: reduce(function, terms)


def _log_gamma(x: Any) -> Any:
    # Counts take few distinct values, and a look-up is five times faster than the function.
    if x.size > 1024 and x.flat[0] % 1 == 0 and 0 <= x.min() <= (most := x.max()) < x.size / 4:
        counts = x.astype(np.intp)
        if (counts == x).all():
            return gammaln(np.arange(most + 1))[counts]
    return gammaln(x)


def _switch(test: Any, yes: Any, no: Any) -> Any:
    # Most switches in a density guard an edge case that no row meets.
    chosen = no if not test.any() else yes if test.all() else None
    if chosen is not None and chosen.shape == np.broadcast(test, yes, no).shape:
        return chosen
    return np.where(test, yes, no)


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
    return _numpy_function(op.scalar_op, 2).reduce(value, axis=axes) if axes else value  # type: ignore[attr-defined]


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
    left_varies, right_varies = batched_inputs(node, (left, right))
    if not right_varies:
        return np.swapaxes(right, -1, -2)[..., None, :, :] @ left
    if not left_varies:
        product = left @ right.reshape(*right.shape[:-2], -1)
        return product.reshape(*product.shape[:-1], *right.shape[-2:])
    return np.einsum("...ijn,...jkn->...ikn", left, right)


@_batched.register(Blockwise)
def _blockwise(op: Any, node: Apply, *values: Any) -> Any:
    core, name = op.core_op, type(op.core_op).__name__
    if isinstance(core, Dot):
        return _matrix_product(core, node, *values)
    if name == "Cholesky" and core.lower:
        return np.moveaxis(np.linalg.cholesky(np.moveaxis(values[0], -1, 0)), 0, -1)
    if name == "SolveTriangular" and not core.unit_diagonal:
        return _solve_triangular(node, core, *values)
    library_name = (getattr(core, "gufunc_spec", None) or ("",))[0]
    if library_name in ("numpy.linalg.det", "numpy.linalg.inv"):
        function = import_func_from_string(library_name)
        return np.moveaxis(function(np.moveaxis(values[0], -1, 0)), 0, -1)
    return NotImplemented


def _solve_triangular(node: Apply, core: Any, matrix: Any, right: Any) -> Any:
    triangle = np.tril if core.lower else np.triu
    if not is_batched(matrix, node.inputs[0]):
        inverse = np.linalg.inv(triangle(matrix))
        if core.b_ndim == 1:
            return inverse @ right
        return np.einsum("...ij,...jkn->...ikn", inverse, right)
    matrix, right = (np.moveaxis(v, -1, 0) for v in aligned(node.inputs, (matrix, right)))
    columns = right[..., None] if core.b_ndim == 1 else right
    solved = np.linalg.solve(triangle(matrix), columns)
    return np.moveaxis(solved[..., 0] if core.b_ndim == 1 else solved, 0, -1)
