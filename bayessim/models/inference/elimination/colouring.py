"""All the tables of a vector of factors from one run of its graph.

Unknowns that never share a factor can take their states together: in a hidden Markov model, setting
every state to 0 and then to 1 gives every emission's table. Such unknowns get one colour, and the
graph is run on each combination of the colours' states (Curtis-Powell-Reid compression).
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayessim.numerics.arrays import Floats, Ints

type Scope = tuple[int, ...]


def greedy_colours(
    scopes: Iterable[Sequence[int]], kind_of: Callable[[int], Hashable] = lambda member: None
) -> dict[int, int]:
    """Colours 0, 1, ... that differ within each scope. Members of one colour are of one kind."""
    scopes_with = defaultdict(list)
    taken: list[set[int]] = []
    for position, scope in enumerate(scopes):
        taken.append(set())
        for member in scope:
            scopes_with[member].append(position)
    colours = {}
    kinds: list[Hashable] = []
    for member, positions in sorted(scopes_with.items()):
        barred = set().union(*(taken[position] for position in positions))
        kind = kind_of(member)
        free = (c for c in range(len(kinds)) if c not in barred and kinds[c] == kind)
        colours[member] = next(free, len(kinds))
        if colours[member] == len(kinds):
            kinds.append(kind)
        for position in positions:
            taken[position].add(colours[member])
    return colours


@dataclass(frozen=True, eq=False)
class ColouredStates:
    """The combinations of states on which a vector of factors is evaluated."""

    colours: dict[int, int]  # of each unknown
    sizes: Sequence[int]  # each unknown's count of states

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The count of states of each colour: that of its largest unknown."""
        shape = [1] * (max(self.colours.values(), default=-1) + 1)
        for unknown, colour in self.colours.items():
            shape[colour] = max(shape[colour], self.sizes[unknown])
        return tuple(shape)

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    def values(self, unknowns: Ints, states: Any) -> Any:
        """A variable's value in each combination, from each element's unknown and states."""
        shape = self.shape
        uncoloured = np.zeros((1, math.prod(shape)), dtype=np.intp)
        by_colour = np.vstack([np.indices(shape).reshape(len(shape), uncoloured.size), uncoloured])
        colours = [self.colours.get(unknown, -1) for unknown in unknowns.ravel().tolist()]
        picks = np.minimum(by_colour[colours], states.shape[-1] - 1)
        listed = states.reshape(unknowns.size, -1)
        return np.take_along_axis(listed, picks, axis=1).reshape(*unknowns.shape, -1)

    def positions(self, scope: Scope) -> Ints:
        """Where each joint state of a scope is among the combinations; one axis an unknown."""
        shape = self.shape
        positions = np.zeros((), dtype=np.intp)
        for unknown in scope:
            stride = math.prod(shape[self.colours[unknown] + 1 :])
            positions = positions[..., None] + stride * np.arange(self.sizes[unknown])
        return positions


@dataclass(frozen=True, eq=False)
class FactorTable:
    """An array with one axis for each unknown of a scope, and perhaps a last axis of rows."""

    scope: Scope
    values: Floats
    signs: Ints | None = None  # where the values are the logs of entries that may be negative

    def sorted_by(self, rank: Sequence[int]) -> "FactorTable":
        if len(self.scope) < 2:
            return self
        axes = sorted(range(len(self.scope)), key=lambda axis: rank[self.scope[axis]])
        values = self.values.transpose(*axes, *range(len(axes), self.values.ndim))
        signs = None if self.signs is None else self.signs.transpose(axes)
        return FactorTable(tuple(self.scope[axis] for axis in axes), values, signs)

    def spread_over(self, scope: Scope) -> Floats:
        """The values, ready to broadcast over a wider scope that is in the same order."""
        if scope == self.scope:
            return self.values
        return self.values[tuple(slice(None) if each in self.scope else None for each in scope)]
