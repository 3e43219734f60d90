"""Rebuild a graph with some variables given and everything that is not random worked out.

This is constant folding, or partial evaluation. In a folded graph every shape is static, every
float has double precision, and a variable's parents are only those that can affect it.
"""

from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.ops import DeepCopyOp, ViewOp
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.conditional.op import IfElse
from pytensor.graph import Apply, Constant, rewrite_graph
from pytensor.graph.basic import Variable as Symbol
from pytensor.graph.traversal import ancestors
from pytensor.raise_op import CheckAndRaise
from pytensor.scan.op import Scan
from pytensor.tensor import TensorType
from pytensor.tensor.basic import Alloc
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Sum
from pytensor.tensor.shape import Shape, Shape_i, SpecifyShape
from pytensor.xtensor.type import XTensorType

from bayessim.core import InputError
from bayessim.models.graph.draws import draws_from_urn
from bayessim.models.graph.internals import (
    Family,
    Variable,
    family_of_operation,
    fixed_row_of,
    has_density_of_inner_graph,
    inner_graph,
    is_rng,
    operands,
    operation_of,
    scalar_op,
    stacked_rows,
    without_new_axes,
)
from bayessim.models.graph.operations import Irregular, step_for
from bayessim.models.graph.shapes import output_shapes
from bayessim.models.graph.variables import is_random, nodes_above

_DETACHED = "detached"  # the name of a generator that folding has cut loose
_tensor_type = lru_cache(maxsize=1024)(TensorType)


def fold(
    outputs: Sequence[Variable], given: Mapping[Variable, Any] | None = None, inline: bool = False
) -> list[Variable]:
    """A copy of the graph in which shapes are static and fixed subgraphs are float64 constants.

    Parts that are already so, and that nothing given touches, stay the same objects.
    `given` replaces variables by values or by other variables. `inline` also opens up
    composite distributions, which can then be drawn from but no longer have a density, and
    merges repeated arithmetic.
    """
    given = given or {}
    folded: dict[Variable, Variable] = {}
    rebuilt: dict[Hashable, list[Variable]] = {}

    def look_up(variable: Variable) -> Variable:
        if variable not in folded:
            new = given[variable] if variable in given else _folded_leaf(variable)
            folded[variable] = new if isinstance(new, Symbol) else constant(variable, new)
        return folded[variable]

    with np.errstate(all="ignore"):
        for node in nodes_above(outputs, given):
            inputs = [_detached(each) if is_rng(each) else look_up(each) for each in node.inputs]
            key = _computation(node, inputs) if inline else node
            if key not in rebuilt:
                rebuilt[key] = _rebuild(node, inputs, inline)
            for old, new in zip(node.outputs, rebuilt[key], strict=True):
                if old in given or is_rng(old):
                    continue
                folded[old] = new
                if old.name and new.owner and new.name is None:
                    new.name = old.name
    return [output if is_rng(output) else look_up(output) for output in outputs]


def as_tensors(variables: list[Variable]) -> list[Variable]:
    """The variables, with those from `pymc.dims`, which name their axes, rewritten as plain."""
    if not any(isinstance(v.type, XTensorType) for v in ancestors(variables)):
        return variables
    plain = [v.values if isinstance(v.type, XTensorType) else v for v in variables]
    return list(rewrite_graph(plain, include=("lower_xtensor",), clone=True))


def fold_inner(op: Any, inputs: Sequence[Variable], inline: bool = True) -> list[Variable]:
    """The outputs of the graph inside an operation, applied to `inputs`."""
    graph = inner_graph(op)
    return fold(graph.outputs, dict(zip(graph.inputs, inputs, strict=True)), inline)


def copy_of(
    variable: Variable, name: str | None = None, inputs: Sequence[Variable] | None = None
) -> Variable:
    """Another variable of its type, made by the same operation, by default from the same inputs."""
    node = variable.owner
    outputs = [output.type() for output in node.outputs]
    copy = Apply(node.op, inputs or node.inputs, outputs).outputs[variable.index]
    copy.name = name
    return copy


def constant(like: Variable, value: Any) -> Variable:
    """A constant of the same kind as `like`."""
    if not isinstance(like.type, TensorType):
        return like.type.make_constant(value)
    data = np.asarray(value, dtype=_double_if_float(like.dtype))
    return pt.TensorConstant(_tensor_type(data.dtype.name, data.shape), data)


def _double_if_float(dtype: str) -> str:
    return "float64" if dtype.startswith("float") else dtype


def _detached(rng: Variable) -> Variable:
    # A generator is passed from draw to draw. Cutting that link leaves only real dependence.
    return rng if rng.name == _DETACHED else rng.type(_DETACHED)


def _folded_leaf(variable: Variable) -> Variable:
    if isinstance(variable, SharedVariable) and not is_rng(variable):
        return constant(variable, variable.get_value())
    if isinstance(variable, Constant) and getattr(variable, "dtype", "") == "float32":
        return constant(variable, variable.data)
    return variable


def _rebuild(node: Apply, inputs: list[Variable], inline: bool) -> list[Variable]:
    """The folded outputs of a node, from its folded inputs."""
    is_draw = any(map(is_random, node.outputs))
    if isinstance(node.op, OpFromGraph) and (not is_draw or _is_opened(node, inline)):
        try:
            return fold_inner(node.op, inputs, inline)
        except Irregular:
            if not is_draw:  # a draw stays whole, and PyMC draws it
                raise
    simplified = _simplified(node, inputs)
    if simplified is not None:
        return simplified
    fresh = Apply(node.op, inputs, [_fresh_like(output) for output in node.outputs])
    if not is_draw and not isinstance(node.op, Scan) and _are_constants(inputs):
        values = step_for(fresh)(*(each.data for each in inputs))
        return [constant(out, value) for out, value in zip(node.outputs, values, strict=True)]
    if any(None in getattr(output.type, "shape", ()) for output in fresh.outputs):
        return _with_static_shapes(fresh)
    return node.outputs if _is_unchanged(node, fresh) else fresh.outputs


def _computation(node: Apply, inputs: list[Variable]) -> Hashable:
    """The same for nodes that must give the same result, of which PyMC's densities have many."""
    if not isinstance(node.op, Elemwise | DimShuffle):
        return node
    parts: list[Hashable] = [node.op]
    for each in inputs:
        is_number = isinstance(each, Constant) and each.data.size == 1
        parts.append((each.dtype, each.data.shape, each.data.tobytes()) if is_number else each)
    return tuple(parts)


def _are_constants(variables: Sequence[Variable]) -> bool:
    return all(isinstance(each, Constant) for each in variables)


def _is_opened(node: Apply, inline: bool) -> bool:
    """Whether a composite distribution is replaced by the graph inside it."""
    composite = node.op
    if has_density_of_inner_graph(composite):
        return True
    if draws_from_urn(node):
        return False
    if inline and family_of_operation(composite) is Family.TRUNCATED:
        # A scan there is a rejection loop, and `draws` has its own for many cases at once.
        return not any(isinstance(step.op, Scan) for step in inner_graph(composite).toposort())
    return inline


def _is_unchanged(node: Apply, fresh: Apply) -> bool:
    if not isinstance(node, Apply):  # the frozen nodes inside an operation cannot be reused
        return False
    same_types = all(a.type == b.type for a, b in zip(node.outputs, fresh.outputs, strict=True))
    return same_types and all(a is b for a, b in zip(node.inputs, fresh.inputs, strict=True))


def _fresh_like(variable: Variable, shape: Any = None) -> Variable:
    if not isinstance(variable.type, TensorType):
        return variable.type()
    shape = variable.type.shape if shape is None else shape
    return _tensor_type(_double_if_float(variable.dtype), shape)()


def _with_static_shapes(node: Apply) -> list[Variable]:
    shapes = output_shapes(node, fold, fold_inner)
    outputs = [_fresh_like(out, shape) for out, shape in zip(node.outputs, shapes, strict=True)]
    return Apply(node.op, node.inputs, outputs).outputs


def _simplified(node: Apply, inputs: list[Variable]) -> list[Variable] | None:
    """The outputs, where they do not need the values of all the inputs; else None."""
    if not inputs:
        return None
    op, result = node.op, node.outputs[0]
    first, *others = inputs
    if scalar_op(result) is not None:
        simplified = _simplified_elementwise(result, inputs)
        return None if simplified is None else [simplified]
    if isinstance(op, ViewOp | DeepCopyOp | SpecifyShape):
        return [first]
    if isinstance(op, Alloc) and _are_constants(others):
        is_full = first.type.shape == tuple(int(size.data) for size in others)
        return [first] if is_full else None
    if isinstance(op, Sum) and first.ndim == 0 and result.dtype == first.dtype:
        return [first]  # pm.CAR sums a scalar over axis 0
    if isinstance(op, Shape):
        return [constant(result, first.type.shape)]
    if isinstance(op, Shape_i):
        return [constant(result, first.type.shape[op.i])]
    if isinstance(op, CheckAndRaise):
        if any(isinstance(condition, Constant) and not condition.data for condition in others):
            raise InputError(f"needs {op.msg}")
        return [first] if _are_constants(others) else None
    if isinstance(op, IfElse) and isinstance(first, Constant):
        return others[: op.n_outs] if first.data else others[op.n_outs :]
    indexing = fixed_row_of(node, inputs)
    row = None if indexing is None else _row_of_stack(*indexing)
    return None if row is None else [row]


def _simplified_elementwise(result: Variable, inputs: list[Variable]) -> Variable | None:
    scalar = scalar_op(result)
    if isinstance(scalar, ps.Identity):
        return inputs[0]
    if isinstance(scalar, ps.Cast):
        return _simplified_cast(inputs[0], scalar.o_type.dtype)
    if isinstance(scalar, ps.Log1mexp) and not _are_constants(inputs):
        return _complement_of(inputs[0])
    chosen = _deciding_operand(scalar, inputs)
    if chosen is None:
        return None
    shape = np.broadcast_shapes(*(operand.type.shape for operand in inputs))
    if isinstance(chosen, Constant):
        return constant(result, np.broadcast_to(chosen.data, shape))
    return chosen if chosen.type.shape == shape else None


def _simplified_cast(value: Variable, dtype: str) -> Variable | None:
    """Every float is held in double precision, so a cast between floats does nothing."""
    if dtype == "float16":
        raise InputError("a cast to float16 rounds too coarsely to ignore; use pt.round")
    if dtype.startswith("float") and value.dtype == "float64":
        return value
    return fold([pt.cast(value, "float64")])[0] if dtype == "float32" else None


def _complement_of(log_chance: Variable) -> Variable | None:
    """log(1 - chance), where the log chance was itself made as such a complement.

    That is how PyMC gets a Weibull's survival from its CDF, slowly, and with underflow in the tail.
    """
    if isinstance(log_chance, Constant):
        return fold([pt.log1mexp(log_chance)])[0]
    scalar = scalar_op(log_chance)
    if isinstance(scalar, ps.Log1mexp):
        return operands(log_chance)[0]
    if isinstance(scalar, ps.Switch):
        condition, *branches = operands(log_chance)
        inputs = [condition, *map(_complement_of, branches)]
    elif isinstance(operation_of(log_chance), CheckAndRaise):
        checked, *conditions = log_chance.owner.inputs
        inputs = [_complement_of(checked), *conditions]
    else:
        return None
    return None if any(each is None for each in inputs) else copy_of(log_chance, inputs=inputs)


def _deciding_operand(scalar: Any, inputs: list[Variable]) -> Variable | None:
    """The operand that is the result, whatever the others are."""
    if isinstance(scalar, ps.Second):
        _shape_giver, value = inputs
        return value
    if isinstance(scalar, ps.Switch):
        condition, if_true, if_false = inputs
        if isinstance(condition, Constant) and condition.data.all():
            return if_true
        if isinstance(condition, Constant) and not condition.data.any():
            return if_false
    if isinstance(scalar, ps.AND | ps.Mul):  # so 0 × z is a constant, and z no longer a parent
        zeros = (each for each in inputs if isinstance(each, Constant) and not each.data.any())
        return next(zeros, None)
    return None


def _row_of_stack(stack: Variable, position: int) -> Variable | None:
    """stack([a, b])[0] is a, so that b no longer counts as a parent."""
    rows = stacked_rows(stack)
    if rows is None:
        return None
    row = rows[position]
    if row.ndim == 0:
        return row
    if isinstance(row, Constant):
        return constant(row, row.data[0])
    array = without_new_axes(row)
    return array if array.ndim == row.ndim - 1 else None
