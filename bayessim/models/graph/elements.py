"""One entry of a batch of independent draws, as a draw of its own.

Where every operation in a graph works entry by entry, the graph is rebuilt with each constant cut
down to that entry. A vector of independent values then costs no more to integrate than a scalar.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Constant
from pytensor.tensor import TensorType

from bayessim.models.graph.folding import constant, fold
from bayessim.models.graph.internals import (
    Family,
    Variable,
    composite_like,
    composite_parameters,
    family,
    is_composite,
    is_mixture,
    is_primitive,
    is_rng,
    mixture_of,
    operands,
    parameter_ndims,
    parameters_of,
    primitive_draw,
    scalar_op,
    support_ndim,
    truncation_of,
)
from bayessim.models.graph.variables import fixed_parameters, is_random

type Index = tuple[int, ...]


class _NotIndependent(Exception):
    """The entries are not visibly independent."""


def take(draw: Variable, index: Index) -> Variable | None:
    """The entry of a batch of primitive draws with fixed parameters; None for anything else."""
    if fixed_parameters(draw) is None or len(index) != draw.ndim - support_ndim(draw):
        return None
    return fold([_Slicer(draw.type.shape[: len(index)], index).entry(draw)])[0]


def element(variable: Variable, position: int) -> Variable | None:
    """The scalar at a flat position, with its own latents, if it is independent of the others."""
    if variable.ndim == 0:
        return variable
    index = tuple(map(int, np.unravel_index(position, variable.type.shape)))
    try:
        return fold([_Slicer(variable.type.shape, index).entry(variable)])[0]
    except _NotIndependent:
        return None


class _Slicer:
    """Rebuilds variables whose leading axes have the shape `batch`, for the entry at `index`."""

    def __init__(self, batch: Index, index: Index) -> None:
        self._batch = batch
        self._index = index
        self._entries: dict[Variable, Variable] = {}

    def entry(self, variable: Variable, whole_axes: int = 0) -> Variable:
        """`whole_axes` counts the last axes that one entry needs, as a Categorical needs its p."""
        if isinstance(variable, Constant):
            shape = self._batch + variable.data.shape[variable.ndim - whole_axes :]
            return constant(variable, np.broadcast_to(variable.data, shape)[self._index])
        has_every_entry = variable.type.shape[: len(self._batch)] == self._batch
        if whole_axes or not variable.owner or not has_every_entry:
            raise _NotIndependent
        if variable not in self._entries:
            self._entries[variable] = self._rebuilt(variable)
            self._entries[variable].name = variable.name
        return self._entries[variable]

    def _rebuilt(self, variable: Variable) -> Variable:
        if scalar_op(variable) is not None:
            return variable.owner.op(*map(self.entry, operands(variable)))
        if not (is_primitive(variable) or is_composite(variable)):
            raise _NotIndependent
        if variable.ndim - support_ndim(variable) != len(self._batch):
            raise _NotIndependent
        if is_primitive(variable):
            return self._primitive(variable.owner.op, parameters_of(variable), variable)
        if support_ndim(variable):
            raise _NotIndependent
        if is_mixture(variable):
            return self._mixture(variable)
        if family(variable) is Family.TRUNCATED and sum(map(is_rng, variable.owner.inputs)) == 1:
            return self._truncated(variable)
        parameters = composite_parameters(variable)
        if parameters is None:
            raise _NotIndependent
        return composite_like(variable, *map(self.entry, parameters))

    def _primitive(self, op: Any, parameters: Sequence[Variable], like: Variable) -> Variable:
        whole_axes = parameter_ndims(op)
        if whole_axes is None:
            raise _NotIndependent
        result = TensorType(like.dtype, like.type.shape[len(self._batch) :])()
        return primitive_draw(op, list(map(self.entry, parameters, whole_axes)), result)

    def _truncated(self, draw: Variable) -> Variable:
        truncation = truncation_of(draw)
        base = self._primitive(truncation.base, truncation.parameters, draw)
        lower, upper = self.entry(truncation.lower), self.entry(truncation.upper)
        return composite_like(draw, base, lower, upper, truncation.most_rejections)

    def _mixture(self, draw: Variable) -> Variable:
        mixture = mixture_of(draw)
        weights = self.entry(mixture.weights, whole_axes=1)
        if len(mixture.components) > 1:
            components = [self.entry(component) for component in mixture.components]
        else:
            (stacked,) = mixture.components
            components = [take(stacked, (*self._index, i)) for i in range(weights.type.shape[0])]
        if len(components) < 2 or any(component is None for component in components):
            raise _NotIndependent
        if all(map(is_random, components)):
            return composite_like(draw, weights, *components)
        # Folding has opened a censored component into a graph, which Mixture would not accept.
        return pt.stack(components)[pm.Categorical.dist(weights)]
