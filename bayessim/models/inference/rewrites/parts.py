"""Features that are part of a vector, or a stack of several variables, as variables of their own.

PyMC has no density for some elements of a draw. But where the elements are independent given their
parents, the draw can be cut into two: the elements that are seen, and the rest, which are latent.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Constant
from pytensor.tensor import TensorType

from bayessim.models.graph.folding import constant, fold
from bayessim.models.graph.internals import (
    Family,
    Variable,
    composite_like,
    composite_parameters,
    copied_arrays,
    family,
    is_composite,
    is_mixture,
    is_primitive,
    is_scan,
    mixture_of,
    operands,
    parameter_ndims,
    parameters_of,
    primitive_draw,
    scalar_op,
    support_ndim,
    truncation_of,
)
from bayessim.models.graph.scopes import scopes_of
from bayessim.models.graph.variables import draws_in, is_random, size_of
from bayessim.models.inference.branches import Branch
from bayessim.numerics.arrays import Ints


class Run(NamedTuple):
    """Consecutive elements of an array that are all copies from one source."""

    source: Variable
    positions: Ints  # flat, in the source

    @property
    def is_whole(self) -> bool:
        return np.array_equal(self.positions, np.arange(size_of(self.source)))


class _NotElementwise(Exception):
    """A draw cannot be cut into parts."""


def runs_of(array: Variable) -> list[Run]:
    """Where an array's elements come from, through any stacking, reshaping and fixed indexing."""
    numbers: dict[Variable, Ints] = {}
    owners: list[Variable] = []  # the source of each number
    pending, seen = [array], set()
    while pending:
        variable = pending.pop()
        if variable in seen:
            continue
        seen.add(variable)
        copied = copied_arrays(variable)
        if copied is None:
            numbers[variable] = len(owners) + np.arange(size_of(variable))
            owners += [variable] * size_of(variable)
        else:
            pending += copied
    (scopes,) = scopes_of([array], numbers)
    origins = [number for (number,) in scopes.flat]
    return [
        Run(source, np.fromiter(run, dtype=int) - numbers[source][0])
        for source, run in groupby(origins, key=owners.__getitem__)
    ]


def with_separate_outputs(branch: Branch) -> Branch:
    """The same columns, from outputs that each come from one variable."""
    if all(copied_arrays(output) is None for output in branch.outputs):
        return branch
    splitter = _Splitter()
    outputs = []
    for output in branch.outputs:
        runs = runs_of(output)
        if not all(map(_can_stand_alone, runs)):
            outputs.append(output)
            continue
        for run in runs:
            outputs.append(run.source if run.is_whole else splitter.part(*run))
            outputs[-1].name = outputs[-1].name or output.name
    separate = replace(branch, outputs=tuple(fold(outputs)))
    # Children go first, since rebuilding a parent makes new copies of all that lies below it.
    for draw in reversed(draws_in(branch.outputs)):
        if draw in splitter.parts:
            separate = separate.given({draw: splitter.reassembled(draw)})
    return separate


def _can_stand_alone(run: Run) -> bool:
    if run.is_whole:
        return True
    is_series = is_scan(run.source) or (is_random(run.source) and support_ndim(run.source) > 0)
    return not is_series and len(np.unique(run.positions)) == len(run.positions)


class _Splitter:
    def __init__(self) -> None:
        self.parts: dict[Variable, list[tuple[Ints, Variable]]] = {}  # of each draw that was cut
        self._known: dict[tuple[Variable, bytes], Variable] = {}

    def part(self, variable: Variable, positions: Ints) -> Variable:
        """The vector of a variable's elements at some distinct flat positions."""
        key = variable, positions.tobytes()
        if key not in self._known:
            (self._known[key],) = fold([self._new_part(variable, positions)])
            if is_random(self._known[key]):
                self._known[key].name = variable.name
                self.parts.setdefault(variable, []).append((positions, self._known[key]))
        return self._known[key]

    def reassembled(self, draw: Variable) -> Variable:
        """The whole draw, from its parts and a draw of the elements that they leave."""
        positions = np.concatenate([positions for positions, _ in self.parts[draw]])
        pieces = [part for _, part in self.parts[draw]]
        rest = np.setdiff1d(np.arange(size_of(draw)), positions)
        if len(rest):
            pieces += fold([_redrawn(draw, rest, _picked)])
            pieces[-1].name = draw.name
        order = np.argsort(np.concatenate([positions, rest]))
        return fold([pt.concatenate(pieces)[order].reshape(draw.type.shape)])[0]

    def _new_part(self, variable: Variable, positions: Ints) -> Variable:
        shape = variable.type.shape
        if scalar_op(variable) is not None:
            parts = [self._operand(each, shape, positions) for each in operands(variable)]
            return variable.owner.op(*parts)
        is_taken = any(np.isin(positions, taken).any() for taken, _ in self.parts.get(variable, ()))
        if (is_primitive(variable) or is_composite(variable)) and not is_taken:
            try:
                return _redrawn(variable, positions, self._operand)
            except _NotElementwise:
                pass
        return _picked(variable, shape, positions)

    def _operand(
        self, variable: Variable, batch: Sequence[int], positions: Ints, whole_axes: int = 0
    ) -> Variable:
        if variable.type.shape == tuple(batch) and not whole_axes:
            return self.part(variable, positions)
        return _picked(variable, batch, positions, whole_axes)


def _picked(
    variable: Variable, batch: Sequence[int], positions: Ints, whole_axes: int = 0
) -> Variable:
    """Entries at flat positions of `batch`, to which all but the last `whole_axes` broadcast."""
    shape = variable.type.shape
    own_batch, whole = shape[: len(shape) - whole_axes], shape[len(shape) - whole_axes :]
    own_positions = np.arange(math.prod(own_batch)).reshape(own_batch)
    picks = np.broadcast_to(own_positions, batch).ravel()[positions]
    if isinstance(variable, Constant):
        return constant(variable, variable.data.reshape(-1, *whole)[picks])
    return fold([variable.reshape((math.prod(own_batch), *whole))[picks]])[0]


def _redrawn(draw: Variable, positions: Ints, operand: Any, whole_axes: int = 0) -> Variable:
    """A fresh draw of some entries. `operand` cuts down a parameter, as `_picked` does.

    The last `whole_axes` of the draw are kept whole: those that list a mixture's components.
    """
    if support_ndim(draw):
        raise _NotElementwise
    shape = draw.type.shape
    batch, kept = shape[: len(shape) - whole_axes], shape[len(shape) - whole_axes :]

    def cut(parameter: Variable, own_axes: int = 0) -> Variable:
        return operand(parameter, batch, positions, whole_axes + own_axes)

    def primitive(op: Any, parameters: Sequence[Variable]) -> Variable:
        own_axes = parameter_ndims(op)
        if own_axes is None:
            raise _NotElementwise
        result = TensorType(draw.dtype, (len(positions), *kept))()
        return primitive_draw(op, list(map(cut, parameters, own_axes)), result)

    if is_primitive(draw):
        return primitive(draw.owner.op, parameters_of(draw))
    if whole_axes:
        raise _NotElementwise
    if is_mixture(draw):
        weights, components = mixture_of(draw)
        if not all(
            is_random(each) and each.type.shape[: draw.ndim] == shape for each in components
        ):
            raise _NotElementwise
        parts = [_redrawn(each, positions, operand, each.ndim - draw.ndim) for each in components]
        return composite_like(draw, cut(weights, 1), *parts)
    if family(draw) is Family.TRUNCATED:
        truncation = truncation_of(draw)
        base = primitive(truncation.base, truncation.parameters)
        bounds = cut(truncation.lower), cut(truncation.upper)
        return composite_like(draw, base, *bounds, truncation.most_rejections)
    parameters = composite_parameters(draw)
    if parameters is None:
        raise _NotElementwise
    return composite_like(draw, *map(cut, parameters))
