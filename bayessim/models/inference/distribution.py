"""The distribution of a list of graph outputs, as a product of independent groups."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from bayessim.models import pickling
from bayessim.models.density.point_masses import is_masked
from bayessim.models.density.scalars import transport_for
from bayessim.models.graph.elements import element
from bayessim.models.graph.folding import fold
from bayessim.models.graph.internals import Variable
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import (
    components_in,
    draws_in,
    is_random,
    nodes_above,
    size_of,
)
from bayessim.models.inference.densities import LogDensities
from bayessim.models.inference.group import Group
from bayessim.models.inference.mass_tables import MassTables, has_few_values
from bayessim.models.inference.rewrites.conjugacy import without_conjugate_priors
from bayessim.numerics.arrays import Floats, Ints, as_slice
from bayessim.numerics.mixtures import product

_MOST_SPLIT = 256


class Placed(NamedTuple):
    """A group, and where its elements are among the distribution's."""

    group: Group
    columns: Ints


class _Known:
    """What a distribution has worked out, for its marginals to use again."""

    def __init__(self) -> None:
        self.elements: dict[tuple[Variable, int], Variable | None] = {}
        self.groups: dict[tuple[Variable, ...], Group] = {}


class Distribution:
    """Points have one row for each element of the outputs, and one column a case."""

    def __init__(self, outputs: Sequence[Variable], parent: "Distribution | None" = None) -> None:
        """Groups that `parent` also has are not worked out again."""
        self.outputs = without_conjugate_priors(outputs)
        self._known: _Known = parent._known if parent else _Known()
        edges = np.cumsum([0, *map(size_of, outputs)])
        self.width = int(edges[-1])
        self._starts = edges[:-1]
        sets = _dependent_sets(self.outputs)
        self._alone = {self.outputs[members[0]] for members in sets if len(members) == 1}
        self.placed: list[Placed] = []
        for members in sets:
            columns = np.concatenate([np.arange(edges[i], edges[i + 1]) for i in members])
            self.placed += self._grouped([self.outputs[i] for i in members], columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.outputs, pickling.registrations(self.outputs))

    @property
    def groups(self) -> list[Group]:
        return [group for group, _ in self.placed]

    def _grouped(self, outputs: list[Variable], columns: Ints) -> list[Placed]:
        """Elements that each have latents of their own are integrated one at a time."""
        if 1 < len(columns) <= _MOST_SPLIT and len(outputs) == 1:
            draws = draws_in(outputs)
            has_latents = len(draws) - len(components_in(draws)) > 1
            has_mask = any(is_masked(node.outputs[0]) for node in nodes_above(outputs))
            if (has_latents or has_mask) and self.is_separable(outputs[0]):
                scalars = [self.element(outputs[0], i) for i in range(len(columns))]
                return [Placed(self._group([each]), columns[[i]]) for i, each in enumerate(scalars)]
        return [Placed(self._group(outputs), columns)]

    def _group(self, outputs: list[Variable]) -> Group:
        return self._known.groups.setdefault(tuple(outputs), Group(outputs))

    def element(self, output: Variable, position: int) -> Variable | None:
        if (output, position) not in self._known.elements:
            self._known.elements[output, position] = element(output, position)
        return self._known.elements[output, position]

    def is_separable(self, output: Variable) -> bool:
        """Whether the elements of an output are independent of each other and of all else."""
        return output in self._alone and self.element(output, 0) is not None

    @cached_property
    def program(self) -> Program:
        return Program(self.outputs, quantile_for=transport_for)

    @cached_property
    def dimension(self) -> int:
        """How many standard normals a case takes."""
        return self.program.probe().used

    def draw(self, noise: Noise) -> Floats:
        if noise.count == 0:
            return np.empty((self.width, 0))
        return self.program.columns(noise=noise)

    def log_density(self, points: Floats, careful: bool = False) -> LogDensities:
        """If `careful`, time is spent to be right for outliers too."""
        return product_of([density(points[rows], careful) for rows, density in self._factors])

    @cached_property
    def _factors(self) -> list[tuple[Any, Callable[[Floats, bool], LogDensities]]]:
        """Some rows of the points, and their density.

        Independent normals are taken together, and so are independent columns with few values.
        """
        factors: list[tuple[Any, Callable[[Floats, bool], LogDensities]]] = []
        normals, normal_columns = [], []
        finite: list[Placed] = []
        for group, columns in self.placed:
            if group.mixture is not None and group.mixture.is_separable:
                normals.append(group.mixture)
                normal_columns.append(columns)
            elif has_few_values(group):
                finite.append(Placed(group, columns))
            else:
                factors.append((as_slice(columns), group.log_density))
        if finite:
            rows = as_slice(np.concatenate([columns for _, columns in finite]))
            factors.append((rows, MassTables([group for group, _ in finite])))
        if normals:
            merged = product(normals)
            rows = as_slice(np.concatenate(normal_columns))
            factors.append((rows, lambda points, careful: LogDensities(merged.log_density(points))))
        return factors

    def marginal(self, columns: Sequence[int] | Ints) -> "Distribution":
        """The distribution of some columns, given in increasing order."""
        kept = np.asarray(columns, dtype=int)
        owner_of_column = np.searchsorted(self._starts, kept, "right") - 1
        owners, cuts = np.unique(owner_of_column, return_index=True)
        parts = []
        for owner, members in zip(owners, np.split(kept, cuts[1:]), strict=True):
            parts += self._parts(self.outputs[owner], (members - self._starts[owner]).tolist())
        return Distribution(parts, self)

    def _parts(self, output: Variable, positions: list[int]) -> list[Variable]:
        if len(positions) == size_of(output):
            return [output]
        if self.is_separable(output):
            return [self.element(output, position) for position in positions]
        (part,) = fold([output.ravel()[np.array(positions)]])
        part.name = f"part of {output.name}"
        return [part]


def product_of(parts: Sequence[LogDensities]) -> LogDensities:
    """The density of independent groups together."""
    first, *others = parts
    return LogDensities(
        sum((part.logs for part in others), first.logs),
        sum(part.masses for part in parts),
        sum(part.doubt for part in parts),
    )


def _unpickled(outputs: Sequence[Variable], registrations: pickling.Registrations) -> Distribution:
    pickling.register(registrations)
    return Distribution(outputs)


def _dependent_sets(outputs: Sequence[Variable]) -> list[list[int]]:
    """The outputs' positions, in sets that share no draw."""
    linked = DisjointSet(range(len(outputs)))
    random_nodes: set[Any] = set()  # the nodes that draw, or that depend on one that does
    for node in nodes_above(outputs):
        parents = [each.owner for each in node.inputs if each.owner in random_nodes]
        if parents or any(map(is_random, node.outputs)):
            random_nodes.add(node)
            linked.add(node)
            for parent in parents:
                linked.merge(node, parent)
    sets: dict[Any, list[int]] = {}
    for position, output in enumerate(outputs):
        member = output.owner if output.owner in random_nodes else position
        sets.setdefault(linked[member], []).append(position)
    return list(sets.values())
