"""Static shapes for the outputs of a node whose inputs have them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pytensor.graph import Apply, Constant
from pytensor.scan.op import Scan
from pytensor.tensor import TensorType

from bayessim.models.graph import draws, loops, operations
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.variables import Variable, is_plain, is_random

type InnerFold = Callable[[Any, Sequence[Variable]], list[Variable]]


def output_shapes(node: Apply, fold_inner: InnerFold) -> list[Any]:
    """`fold_inner(op, inputs)` gives the outputs of an operation's inner graph."""
    if isinstance(node.op, Scan):
        return loops.output_shapes(node, fold_inner(node.op, loops.body_inputs(node)))
    if is_plain(node.outputs[-1]):
        return [None, _draw_shape(node)]
    if any(map(is_random, node.outputs)):
        try:
            return [getattr(out.type, "shape", None) for out in fold_inner(node.op, node.inputs)]
        except operations.Irregular:
            sizes = draws.by_pymc(node, Noise(1, np.random.default_rng(0))).shape[:-1]
            return [sizes if is_random(out) else None for out in node.outputs]
    results = operations.step_for(node)(*map(_example, node.inputs))
    return [
        np.shape(result)[: out.ndim] if isinstance(out.type, TensorType) else None
        for out, result in zip(node.outputs, results, strict=True)
    ]


def _example(variable: Variable) -> Any:
    """A constant's value, or two cases that differ, which exposes a shape that depends on them."""
    if isinstance(variable, Constant):
        return variable.data
    sizes: tuple[int, ...] = getattr(variable.type, "shape", ())
    if not variable.type.dtype.startswith("float"):
        return np.broadcast_to(np.array([0, -1]).astype(variable.type.dtype), (*sizes, 2))
    square = len(sizes) > 1 and sizes[-1] == sizes[-2]
    return np.broadcast_to(np.eye(sizes[-1])[..., None] if square else 0.5, (*sizes, 2))


def _draw_shape(node: Apply) -> tuple[int, ...]:
    op, (_, size, *parameters) = node.op, node.inputs
    if not isinstance(size, Constant):
        raise operations.Irregular(
            f"The size of a {op.name} variable is random; it needs a fixed shape."
        )
    shapes = [parameter.type.shape for parameter in parameters]
    batches = (s[: len(s) - core] for s, core in zip(shapes, op.ndims_params, strict=True))
    batch = np.broadcast_shapes(*batches) if size.data is None else tuple(size.data.tolist())
    support = op._supp_shape_from_params(parameters, param_shapes=shapes) if op.ndim_supp else ()
    return (*batch, *(int(getattr(length, "data", length)) for length in support))
