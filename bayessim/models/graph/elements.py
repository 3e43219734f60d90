"""Parts of a draw, as draws of their own."""

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph import Apply, Constant
from pytensor.tensor import TensorType

from bayessim.models.graph.folding import constant, fold
from bayessim.models.graph.variables import (
    Variable,
    family,
    fixed_parameters,
    is_random,
    is_rng,
    scalar_op,
)


def take(draw: Variable, index: tuple[int, ...]) -> Variable | None:
    """The entry of a batch of independent draws with fixed parameters; None for anything else."""
    if (parameters := fixed_parameters(draw)) is None:
        return None
    op, (rng, _, *variables) = draw.owner.op, draw.owner.inputs
    batch = draw.type.shape[: draw.ndim - op.ndim_supp]
    if len(index) != len(batch):
        return None
    entries = [
        constant(variable, np.broadcast_to(value, batch + value.shape[value.ndim - core :])[index])
        for variable, value, core in zip(variables, parameters, op.ndims_params, strict=True)
    ]
    entry = TensorType(draw.dtype, draw.type.shape[len(batch) :])()
    Apply(op, [rng.type(), pt.NoneConst, *entries], [rng.type(), entry])
    return fold([entry])[0]


def element(variable: Variable, position: int) -> Variable | None:
    """The scalar at a flat position, if it is visibly independent of the other elements."""
    if variable.ndim == 0:
        return variable
    index = tuple(map(int, np.unravel_index(position, variable.type.shape)))
    if isinstance(variable, Constant):
        return constant(variable, variable.data[index])
    if (entry := take(variable, index)) is not None:
        return entry
    if variable.owner is None:
        return None
    op, inputs = variable.owner.op, variable.owner.inputs

    def part(of: Variable) -> Variable | None:
        if isinstance(of, Constant):
            return constant(of, np.broadcast_to(of.data, variable.type.shape)[index])
        return element(of, position) if of.type.shape == variable.type.shape else None

    if isinstance(scalar_op(variable), ps.ScalarOp):
        varying = [i for i in inputs if not isinstance(i, Constant)]
        parts = [part(i) for i in inputs] if len(varying) == 1 else [None]
        return None if any(p is None for p in parts) else fold([op(*parts)])[0]
    if not is_random(variable) or op.ndim_supp:
        return None
    if family(variable) in ("MixtureRV", "_HurdleRV"):
        weights, parts = inputs[1], [part(i) for i in inputs[2:]]
        if not isinstance(weights, Constant) or any(p is None for p in parts):
            return None
        each = np.broadcast_to(weights.data, (*variable.type.shape, len(parts)))[index]
        return fold([op.rv_op(constant(weights, each), *parts)])[0]
    if family(variable) == "TruncatedRV":
        *parts, low, high = [part(i) for i in inputs[2:]]
        if any(p is None for p in [*parts, low, high]) or sum(map(is_rng, inputs)) != 1:
            return None
        base = op.base_rv_op.make_node(inputs[0].type(), None, *parts).default_output()
        return fold([op.rv_op(base, low, high, op.max_n_steps)])[0]
    if not (getattr(op, "extended_signature", None) and hasattr(op, "rv_op")):
        return None
    parts = [part(i) for i in op.dist_params(variable.owner)]
    return None if any(p is None for p in parts) else fold([op.rv_op(*parts)])[0]
