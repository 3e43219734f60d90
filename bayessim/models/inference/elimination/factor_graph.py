"""A log density as a factor graph: each element of each term is a factor over a few unknowns.

An unknown has finitely many states. It is an element of a discrete latent, a continuous one on a
grid, or the choice among some nodes that set several latents at once. An observed column with few
values is numbered like an unknown, so that its factors can be tabulated before any row is seen.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayessim.models.graph.internals import Family, Variable, operation_of
from bayessim.models.graph.log_densities import LogDensity
from bayessim.models.graph.program import DensityProgram, Program
from bayessim.models.graph.scopes import scopes_of
from bayessim.models.graph.variables import independent_of, is_integer, nearest_draws, size_of
from bayessim.models.inference.elimination.colouring import Scope, greedy_colours
from bayessim.models.inference.elimination.order import Intractable
from bayessim.numerics.arrays import Ints

type Evidence = Mapping[Variable, Any]  # the value of each observed input, with an axis of rows

_UNTABULATED = -1  # the number of every observed element that has too many values to list
_WIDEST_SCOPE = 22


class FactorGraph:
    """`unknowns` numbers each element of each latent from 0. Other inputs of `terms` are observed.

    `ranges` holds the values of the observed inputs that take few. `usual_range` gives the values
    that a whole-numbered one usually takes.
    """

    def __init__(
        self,
        terms: Sequence[Variable],
        unknowns: Mapping[Variable, Ints],
        observed: Sequence[Variable],
        ranges: Mapping[Variable, range],
        usual_range: Callable[[Variable], range],
    ) -> None:
        self.unknowns = unknowns
        self.ranges = ranges
        self.usual_range = usual_range
        self.count = 1 + max((int(numbers.max()) for numbers in unknowns.values()), default=-1)
        self.numbers = {each: np.full(each.type.shape, _UNTABULATED) for each in observed}
        self.numbers.update(unknowns)
        start = self.count
        for variable in ranges:
            positions = np.arange(size_of(variable)).reshape(variable.type.shape)
            self.numbers[variable] = start + positions
            start += size_of(variable)
        self._is_continuous = np.zeros(start, dtype=bool)
        for latent, numbers in unknowns.items():
            self._is_continuous[numbers] = latent.dtype == "float64"
        scopes = scopes_of(terms, self.numbers)
        self.terms = [
            Term(self, log_density, each.ravel().tolist())
            for log_density, each in zip(terms, scopes, strict=True)
        ]

    @property
    def most_continuous_in_a_factor(self) -> int:
        scopes = (scope for term in self.terms for scope in term.over_latents.members)
        return max((int(self._is_continuous[list(scope)].sum()) for scope in scopes), default=0)

    def kind_of(self, number: int) -> tuple[bool, bool]:
        """Numbers of one kind have about as many states as each other."""
        return number >= self.count, bool(self._is_continuous[number])


class ElementsByScope:
    """A term's elements, grouped by their scopes, and the colours of the unknowns in those."""

    def __init__(self, scopes: Sequence[frozenset[int]], graph: FactorGraph) -> None:
        members = defaultdict(list)
        for position, scope in enumerate(scopes):
            members[scope].append(position)
        self.members: dict[Scope, Ints] = {
            tuple(sorted(scope)): np.array(positions) for scope, positions in members.items()
        }
        self.colours = greedy_colours(self.members, graph.kind_of)


class Stages(NamedTuple):
    """A term's graph in three parts, so that the first two need not run for every state and row."""

    of_latents: Program  # what the latents alone decide
    of_observed: Program  # what the observed inputs alone decide
    rest: Program  # the term, from the results of both


class Term:
    """An array of log factors, such as the log densities of one variable's elements."""

    def __init__(
        self, graph: FactorGraph, log_density: Variable, scopes: list[frozenset[int]]
    ) -> None:
        self.log_density = log_density
        self.unknowns = graph.unknowns
        self._graph = graph
        self._scopes = scopes
        latent_parts = {
            scope: frozenset(number for number in scope if 0 <= number < graph.count)
            for scope in set(scopes)
        }
        if max(map(len, latent_parts.values())) > _WIDEST_SCOPE:
            raise Intractable("one variable depends on too many latents to list their values")
        self.over_latents = ElementsByScope([latent_parts[scope] for scope in scopes], graph)
        inputs = nearest_draws([log_density], stop=graph.numbers)
        self.latents = [variable for variable in inputs if variable in graph.unknowns]
        self.observed = [variable for variable in inputs if variable not in graph.unknowns]

    @cached_property
    def over_everything(self) -> ElementsByScope | None:
        """With the observed columns in the scopes too; None if their values cannot be listed."""
        if any(_UNTABULATED in scope or len(scope) > _WIDEST_SCOPE for scope in self._scopes):
            return None
        if any(variable not in self._graph.ranges for variable in self.observed):
            return None
        return ElementsByScope(self._scopes, self._graph)

    @cached_property
    def usual_counts(self) -> range | None:
        """If each element is about one whole number of one input, that input's usual values."""
        if len(self.observed) != 1 or not is_integer(self.observed[0]):
            return None
        (counts,) = self.observed
        positions = np.arange(size_of(counts)).reshape(counts.type.shape)
        (scopes,) = scopes_of([self.log_density], {counts: positions})
        is_elementwise = scopes.ravel().tolist() == [{each} for each in range(positions.size)]
        return self._graph.usual_range(counts) if is_elementwise else None

    @cached_property
    def whole(self) -> Program:
        """From the latents and then the observed inputs."""
        return DensityProgram([self.log_density], [*self.latents, *self.observed])

    @cached_property
    def normal_parameters(self) -> Program | None:
        """The mean and deviation, from the same inputs, if it is the log density of a normal."""
        if operation_of(self.log_density) != LogDensity(Family.NORMAL):
            return None
        _, *parameters = self.log_density.owner.inputs
        return Program(parameters, [*self.latents, *self.observed])

    @cached_property
    def stages(self) -> Stages:
        results = [self.log_density]
        of_latents = independent_of(self.observed, results)
        of_observed = independent_of(self.latents, results)
        return Stages(
            Program(of_latents, self.latents),
            Program(of_observed, self.observed),
            DensityProgram(results, [*of_latents, *of_observed]),
        )
