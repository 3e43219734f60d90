"""Static shapes for the outputs of a node whose inputs have them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pytensor.graph import Apply, Constant
from pytensor.scan.op import Scan
from pytensor.tensor import TensorType

from bayessim.models.graph import draws, loops, operations
from bayessim.models.graph.internals import (
    Family,
    Variable,
    distribution_name,
    drawn_by,
    family,
    is_composite,
    is_primitive,
    is_rng,
    parameter_ndims,
    parameters_of,
    size_input,
    support_shape,
    truncation_of,
)
from bayessim.models.graph.noise import Noise

type Fold = Callable[[Sequence[Variable]], list[Variable]]
type InnerFold = Callable[[Any, Sequence[Variable]], list[Variable]]


def output_shapes(node: Apply, fold: Fold, fold_inner: InnerFold) -> list[Any]:
    """A shape for each output, or None for one that is no array.

    `folding`, which imports this module, passes in its own two functions.
    """
    if isinstance(node.op, Scan):
        return loops.output_shapes(node, fold_inner(node.op, loops.body_inputs(node)))
    if any(map(is_primitive, node.outputs)):
        draw = drawn_by(node)
        shape = (*_batch_shape(draw), *(int(length.data) for length in fold(support_shape(draw))))
        return [None if is_rng(output) else shape for output in node.outputs]
    if any(map(is_composite, node.outputs)):
        return _composite_shapes(node, fold_inner)
    results = operations.step_for(node)(*map(_trial_value, node.inputs))
    return [
        np.shape(result)[: output.ndim] if isinstance(output.type, TensorType) else None
        for output, result in zip(node.outputs, results, strict=True)
    ]


def _trial_value(variable: Variable) -> Any:
    """A constant's value, or else two cases. Integers differ, to expose a shape that they set."""
    if isinstance(variable, Constant):
        return variable.data
    shape: tuple[int, ...] = getattr(variable.type, "shape", ())
    if not variable.type.dtype.startswith("float"):
        value = np.array([0, -1]).astype(variable.type.dtype)  # both are valid as indices
    elif len(shape) > 1 and shape[-1] == shape[-2]:
        value = np.eye(shape[-1])[..., None]  # can be factorised and inverted
    else:
        value = np.array(0.5)
    return np.broadcast_to(value, (*shape, 2))


def _batch_shape(draw: Variable) -> tuple[int, ...]:
    size = size_input(draw)
    if not isinstance(size, Constant):
        raise operations.Irregular(
            f"The size of a {distribution_name(draw)} variable is random; it needs a fixed shape."
        )
    if size.data is not None:
        return tuple(size.data.tolist())
    parameters = zip(parameters_of(draw), parameter_ndims(draw.owner.op) or (), strict=True)
    batches = [each.type.shape[: each.ndim - whole_axes] for each, whole_axes in parameters]
    return np.broadcast_shapes(*batches)


def _composite_shapes(node: Apply, fold_inner: InnerFold) -> list[Any]:
    try:
        return [getattr(output.type, "shape", None) for output in fold_inner(node.op, node.inputs)]
    except operations.Irregular:
        draw = drawn_by(node)
        is_truncated = family(draw) is Family.TRUNCATED
        if is_truncated and parameter_ndims(truncation_of(draw).base) is not None:
            shape = _batch_shape(draw)  # PyMC gives a primitive base the size of the result
        else:
            shape = draws.by_pymc(node, Noise(1, np.random.default_rng(0))).shape[:-1]
        return [None if is_rng(output) else shape for output in node.outputs]
