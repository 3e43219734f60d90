"""Parts of a draw, as draws of their own."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Apply, Constant
from pytensor.tensor import TensorType

from bayessim.models.graph.folding import constant, fold
from bayessim.models.graph.variables import (
    Variable,
    family,
    fixed_parameters,
    is_mixture,
    is_plain,
    is_random,
    is_rng,
    scalar_op,
)

type Index = tuple[int, ...]


class _Entangled(Exception):
    """The elements are not visibly independent."""


def take(draw: Variable, index: Index) -> Variable | None:
    """The entry of a batch of independent draws with fixed parameters; None for anything else."""
    if fixed_parameters(draw) is None or len(index) != draw.ndim - draw.owner.op.ndim_supp:
        return None
    return fold([_Slicer(draw.type.shape[: len(index)], index).entry(draw)])[0]


def element(variable: Variable, position: int) -> Variable | None:
    """The scalar at a flat position, with its own latents, if it is independent of the others."""
    if variable.ndim == 0:
        return variable
    index = tuple(map(int, np.unravel_index(position, variable.type.shape)))
    try:
        return fold([_Slicer(variable.type.shape, index).entry(variable)])[0]
    except _Entangled:
        return None


class _Slicer:
    """Rebuilds a graph in which everything works entry by entry, for one entry."""

    def __init__(self, batch: Index, index: Index) -> None:
        self._batch, self._index = batch, index
        self._done: dict[Variable, Variable] = {}

    def entry(self, variable: Variable, core: int = 0) -> Variable:
        if isinstance(variable, Constant):
            sizes = self._batch + variable.data.shape[variable.ndim - core :]
            return constant(variable, np.broadcast_to(variable.data, sizes)[self._index])
        if core or not variable.owner or variable.type.shape[: len(self._batch)] != self._batch:
            raise _Entangled
        if variable not in self._done:
            self._done[variable] = self._rebuilt(variable, variable.owner.op, variable.owner.inputs)
            self._done[variable].name = variable.name
        return self._done[variable]

    def _rebuilt(self, variable: Variable, op: Any, inputs: list[Variable]) -> Variable:
        if scalar_op(variable) is not None:
            return op(*map(self.entry, inputs))
        if not is_random(variable) or family(variable) == "Scan":
            raise _Entangled
        if variable.ndim - op.ndim_supp != len(self._batch):
            raise _Entangled
        if is_plain(variable):
            return self._plain(op, inputs, variable)
        if op.ndim_supp:
            raise _Entangled
        if is_mixture(variable):
            return self._mixture(op, inputs)
        if family(variable) == "TruncatedRV" and sum(map(is_rng, inputs)) == 1:
            base = self._plain(op.base_rv_op, inputs[:-2], variable)
            return op.rv_op(base, *map(self.entry, inputs[-2:]), op.max_n_steps)
        if "[size]" in (op.extended_signature or ""):
            return op.rv_op(*map(self.entry, op.dist_params(variable.owner)))
        raise _Entangled

    def _mixture(self, op: Any, inputs: list[Variable]) -> Variable:
        weights = self.entry(inputs[1], core=1)
        if len(inputs) > 3:
            parts = [self.entry(part) for part in inputs[2:]]
        else:  # one draw holds the parts along its last axis
            parts = [take(inputs[2], (*self._index, i)) for i in range(weights.type.shape[0])]
        if len(parts) < 2 or any(part is None for part in parts):
            raise _Entangled
        if all(map(is_random, parts)):
            return op.rv_op(weights, *parts)
        return pt.stack(parts)[pm.Categorical.dist(weights)]  # a censored part is no draw

    def _plain(self, op: Any, inputs: list[Variable], like: Variable) -> Variable:
        if not hasattr(op, "ndims_params"):
            raise _Entangled
        parameters = map(self.entry, inputs[2:], op.ndims_params)
        entry = TensorType(like.dtype, like.type.shape[len(self._batch) :])()
        Apply(op, [inputs[0].type(), pt.NoneConst, *parameters], [inputs[0].type(), entry])
        return entry
