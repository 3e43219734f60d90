"""Rebuild a graph with some variables given and everything that is not random worked out."""

from collections.abc import Mapping, Sequence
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
from pytensor.tensor.basic import Join, MakeVector
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.shape import Shape, Shape_i, SpecifyShape
from pytensor.tensor.subtensor import Subtensor
from pytensor.xtensor.type import XTensorType

from bayessim.core import InputError
from bayessim.models.graph.operations import Irregular, step_for
from bayessim.models.graph.shapes import output_shapes
from bayessim.models.graph.variables import (
    Variable,
    family,
    is_random,
    is_rng,
    nodes_above,
    scalar_op,
)

_CUT = "unthreaded"
_tensor_type = lru_cache(maxsize=1024)(TensorType)
_ALIASES = (ViewOp, DeepCopyOp, SpecifyShape)


def fold(
    outputs: Sequence[Variable], given: Mapping[Variable, Any] | None = None, inline: bool = False
) -> list[Variable]:
    """A copy of the graph in which shapes are static and fixed subgraphs are float64 constants.

    Parts that are already so, and that nothing given touches, stay the same objects.
    `given` replaces variables by values or by other variables. `inline` also opens up
    composite distributions, which can then be drawn from but no longer have a density.
    """
    given = given or {}
    known: dict[Variable, Variable] = {}

    def current(variable: Variable) -> Variable:
        if variable not in known:
            new = given[variable] if variable in given else _leaf(variable)
            known[variable] = new if isinstance(new, Symbol) else constant(variable, new)
        return known[variable]

    with np.errstate(all="ignore"):
        for node in nodes_above(outputs, given):
            inputs = [_unthreaded(i) if is_rng(i) else current(i) for i in node.inputs]
            for old, new in zip(node.outputs, _rebuild(node, inputs, inline), strict=True):
                if old not in given and not is_rng(old):
                    known[old] = new
                    if old.name and new.owner and new.name is None:
                        new.name = old.name
    return [output if is_rng(output) else current(output) for output in outputs]


def as_tensors(variables: list[Variable]) -> list[Variable]:
    """Variables from `pymc.dims` name their axes, and are rewritten as plain ones."""
    if not any(isinstance(v.type, XTensorType) for v in ancestors(variables)):
        return variables
    plain = [v.values if isinstance(v.type, XTensorType) else v for v in variables]
    return list(rewrite_graph(plain, include=("lower_xtensor",), clone=True))


def fold_inner(op: Any, inputs: Sequence[Variable], inline: bool = True) -> list[Variable]:
    """The outputs of a composite operation's own graph, applied to `inputs`."""
    return fold(op.fgraph.outputs, dict(zip(op.fgraph.inputs, inputs, strict=True)), inline)


def copy_of(variable: Variable, name: str | None = None) -> Variable:
    """Another variable made by the same operation from the same inputs."""
    node = variable.owner
    copy = Apply(node.op, node.inputs, [out.type() for out in node.outputs]).outputs[variable.index]
    copy.name = name
    return copy


def constant(like: Variable, value: Any) -> Variable:
    if not isinstance(like.type, TensorType):
        return like.type.make_constant(value)
    data = np.asarray(value, dtype=_wide(like.dtype))
    return pt.TensorConstant(_tensor_type(data.dtype.name, data.shape), data)


def _wide(dtype: str) -> str:
    return "float64" if dtype.startswith("float") else dtype


def _unthreaded(rng: Variable) -> Variable:
    # Streams are passed from draw to draw; cutting that thread leaves only real dependence.
    return rng if rng.name == _CUT else rng.type(_CUT)


def _leaf(variable: Variable) -> Variable:
    if isinstance(variable, SharedVariable) and not is_rng(variable):
        return constant(variable, variable.get_value())
    if isinstance(variable, Constant) and getattr(variable, "dtype", "") == "float32":
        return constant(variable, variable.data)
    return variable


def _rebuild(node: Apply, inputs: list[Variable], inline: bool) -> list[Variable]:
    op = node.op
    random = any(map(is_random, node.outputs))
    if isinstance(op, OpFromGraph) and _opens(node, random, inline):
        try:
            return fold_inner(op, inputs, inline)
        except Irregular:
            if not random:  # a draw stays whole, and PyMC draws it
                raise
    if (shortcut := _shortcut(node, inputs)) is not None:
        return shortcut
    fresh = Apply(op, inputs, [_widened(out) for out in node.outputs])
    if not random and not isinstance(op, Scan) and all(isinstance(i, Constant) for i in inputs):
        values = step_for(fresh)(*(i.data for i in inputs))
        return [constant(out, value) for out, value in zip(node.outputs, values, strict=True)]
    if any(None in getattr(out.type, "shape", ()) for out in fresh.outputs):
        return _with_static_shapes(fresh)
    same_types = all(a.type == b.type for a, b in zip(node.outputs, fresh.outputs, strict=True))
    same_inputs = all(a is b for a, b in zip(node.inputs, inputs, strict=True))
    reusable = same_types and same_inputs and isinstance(node, Apply)
    return node.outputs if reusable else fresh.outputs


def _opens(node: Apply, random: bool, inline: bool) -> bool:
    if not random or node.op.inline_logprob:
        return True
    # A rejection loop is drawn from by its own rule, which works on many cases at once.
    loops = any(isinstance(inner.op, Scan) for inner in node.op.fgraph.toposort())
    return inline and not (loops and family(node.outputs[0]) == "TruncatedRV")


def _widened(variable: Variable, sizes: Any = None) -> Variable:
    if not isinstance(variable.type, TensorType):
        return variable.type()
    return _tensor_type(_wide(variable.dtype), variable.type.shape if sizes is None else sizes)()


def _with_static_shapes(node: Apply) -> list[Variable]:
    shapes = output_shapes(node, fold_inner)
    outputs = [_widened(out, sizes) for out, sizes in zip(node.outputs, shapes, strict=True)]
    return Apply(node.op, node.inputs, outputs).outputs


def _shortcut(node: Apply, inputs: list[Variable]) -> list[Variable] | None:
    """The outputs, where they do not need the values of all the inputs."""
    op, out = node.op, node.outputs[0]
    scalar = scalar_op(out)
    if isinstance(op, _ALIASES) or isinstance(scalar, ps.Identity):
        return inputs[:1]
    if isinstance(scalar, ps.Cast) and scalar.o_type.dtype.startswith("float"):
        if scalar.o_type.dtype == "float16":
            raise InputError("a cast to float16 rounds too coarsely to ignore; use pt.round")
        if inputs[0].dtype == "float64":  # every float is held in double precision
            return inputs
        if scalar.o_type.dtype == "float32":
            return fold([pt.cast(inputs[0], "float64")])
    if family(out) == "Sum" and inputs[0].ndim == 0 and out.dtype == inputs[0].dtype:
        return inputs  # CAR sums a scalar over axis 0
    if isinstance(op, Shape | Shape_i):
        sizes = inputs[0].type.shape
        return [constant(out, sizes if isinstance(op, Shape) else sizes[op.i])]
    if isinstance(op, CheckAndRaise):
        if any(isinstance(i, Constant) and not i.data for i in inputs[1:]):
            raise InputError(f"needs {op.msg}")
        return inputs[:1] if all(isinstance(i, Constant) for i in inputs[1:]) else None
    if isinstance(op, IfElse) and isinstance(inputs[0], Constant):
        return inputs[1 : 1 + op.n_outs] if inputs[0].data else inputs[1 + op.n_outs :]
    if isinstance(op, Subtensor) and op.idx_list == (0,) and isinstance(inputs[1], Constant):
        return _stacked_item(inputs[0], int(inputs[1].data))
    if (chosen := _chosen_input(scalar, inputs)) is None:
        return None
    sizes = np.broadcast_shapes(*(i.type.shape for i in inputs))
    if isinstance(chosen, Constant):
        return [constant(out, np.broadcast_to(chosen.data, sizes))]
    return [chosen] if chosen.type.shape == sizes else None


def _chosen_input(scalar: Any, inputs: list[Variable]) -> Variable | None:
    fixed = [i for i in inputs if isinstance(i, Constant)]
    if isinstance(scalar, ps.Second):
        return inputs[1]
    if isinstance(scalar, ps.Switch) and isinstance(inputs[0], Constant):
        return inputs[1] if inputs[0].data.all() else None if inputs[0].data.any() else inputs[2]
    if isinstance(scalar, ps.AND | ps.Mul):  # so 0 × z is a constant, and z no longer a parent
        return next((i for i in fixed if not i.data.any()), None)
    return None


def _stacked_item(stack: Variable, index: int) -> list[Variable] | None:
    """stack([a, b])[0] is a, so that b no longer counts as a parent."""
    op, parts = (stack.owner.op, stack.owner.inputs) if stack.owner else (None, [])
    if isinstance(op, MakeVector):
        return [parts[index]]
    if not (isinstance(op, Join) and op.axis == 0 and len(parts) == stack.type.shape[0]):
        return None
    part = parts[index]
    if isinstance(part, Constant):
        return [constant(part, part.data[0])]
    padded = isinstance(getattr(part.owner, "op", None), DimShuffle)
    if padded and tuple(part.owner.op.new_order) == ("x", *range(part.ndim - 1)):
        return part.owner.inputs[:1]
    return None
