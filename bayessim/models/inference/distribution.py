"""The distribution of a list of graph outputs, as a product of independent groups."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from bayessim.core import NoDensity
from bayessim.models import pickling
from bayessim.models.density.custom import check_custom_densities
from bayessim.models.density.point_masses import is_masked
from bayessim.models.density.scalars import quantile_for, thorough_quantile_for
from bayessim.models.graph.elements import element
from bayessim.models.graph.folding import fold
from bayessim.models.graph.internals import Variable
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import components_in, draws_in, nodes_above, size_of
from bayessim.models.inference.branches import expand
from bayessim.models.inference.integration import BranchDensity, density_of, log_total
from bayessim.models.inference.reach import coarseness
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.mixtures import GaussianMixture, blend, product

_MOST_SPLIT = 256


class Group:
    """Outputs that share randomness."""

    def __init__(self, outputs: Sequence[Variable], columns: Ints) -> None:
        self.outputs, self.columns = outputs, columns

    @cached_property
    def _derived(self) -> list[BranchDensity] | NoDensity:
        try:
            check_custom_densities(self.outputs)
            densities = [density_of(branch) for branch in expand(self.outputs)]
            if any(d.sampled for d in densities) and any(d.branch.terms for d in densities):
                return [density_of(branch) for branch in expand(self.outputs, roots_only=True)]
        except NoDensity as error:
            return error
        return densities

    @property
    def fault(self) -> str | None:
        return str(self._derived) if isinstance(self._derived, NoDensity) else None

    @property
    def has_density(self) -> bool:
        return not isinstance(self._derived, NoDensity)

    @property
    def densities(self) -> list[BranchDensity]:
        if isinstance(self._derived, NoDensity):
            raise NoDensity(str(self._derived))
        return self._derived

    @property
    def is_sampled(self) -> bool:
        return self.has_density and any(density.sampled for density in self.densities)

    @property
    def is_exact(self) -> bool:
        return self.has_density and not self.is_sampled

    @cached_property
    def error(self) -> float:
        """How far the density may be from the true one, in total variation."""
        error = max(d.error + (d.mixture.rounding if d.mixture else 0.0) for d in self.densities)
        return error + (0.0 if self.mixture else coarseness(self.outputs))

    @cached_property
    def mixture(self) -> GaussianMixture | None:
        parts = [density.mixture for density in self.densities] if self.has_density else [None]
        known = [part for part in parts if part is not None]
        if len(known) < len(parts):
            return None
        weights = [density.branch.log_weight for density in self.densities]
        return known[0] if len(known) == 1 else blend(weights, known)

    def log_density(self, points: Floats) -> tuple[Floats, Any]:
        if self.mixture is not None:
            return self.mixture.log_density(points), 0
        pairs = ((density.branch.log_weight, *density(points)) for density in self.densities)
        return log_total([(weight + logs, masses) for weight, logs, masses in pairs])

    def with_latent_draws(self, count: int, rng: np.random.Generator) -> "Group":
        if not self.is_sampled:
            return self
        group = Group(self.outputs, self.columns)
        group._derived = [
            density.with_latent_draws(count, rng) if density.sampled else density
            for density in self.densities
        ]
        return group

    @property
    def has_rim(self) -> bool:
        return self.has_density and any(density.inner is not None for density in self.densities)

    def without_rim(self) -> "Group":
        if not self.has_rim:
            return self
        group = Group(self.outputs, self.columns)
        group._derived = [density.without_rim() for density in self.densities]
        return group

    def draw_from_nodes(self, n: int, rng: np.random.Generator) -> Floats:
        """Draws (d, n) in which sampled latents take only their nodes' values."""
        weights = np.exp([density.branch.log_weight for density in self.densities])
        choices = rng.choice(len(weights), n, p=weights / weights.sum())
        points = np.empty((len(self.columns), n))
        for choice in np.unique(choices):
            density, cases = self.densities[choice], np.flatnonzero(choices == choice)
            latents = density.latents if density.sampled else []
            picks = rng.integers(len(density.log_weights), size=len(cases))
            values = [node[..., picks] for node in density.nodes[: len(latents)]]
            program = Program(density.branch.outputs, latents)
            points[:, cases] = program.columns(*values, noise=Noise(len(cases), rng))
        return points


class Law:
    """Points have one row for each element of the outputs, and one column a case."""

    def __init__(self, outputs: Sequence[Variable], parent: "Law | None" = None) -> None:
        """Groups that `parent` also has are not worked out again."""
        self.outputs = list(outputs)
        self._elements: dict[Any, Variable | None] = parent._elements if parent else {}
        self._known: dict[tuple[Variable, ...], Group] = parent._known if parent else {}
        edges = np.cumsum([0, *map(size_of, outputs)])
        self.width = int(edges[-1])
        self._starts = edges[:-1]
        self._on_nodes = False
        sets = _dependent_sets(self.outputs)
        self._alone = {self.outputs[members[0]] for members in sets if len(members) == 1}
        self.groups = []
        for members in sets:
            columns = np.concatenate([np.arange(edges[i], edges[i + 1]) for i in members])
            self.groups += self._groups([self.outputs[i] for i in members], columns)

    def _groups(self, outputs: list[Variable], columns: Ints) -> list[Group]:
        """Elements that each have latents of their own are integrated one at a time."""
        draws = draws_in(outputs)
        has_latents = len(draws) - len(components_in(draws)) > 1
        masked = (is_masked(node.outputs[0]) for node in nodes_above(outputs))
        wanted = 1 < len(columns) <= _MOST_SPLIT and (has_latents or any(masked))
        if wanted and self.is_separable(outputs[0]):
            return [
                self._group([self.element(outputs[0], i)], columns[[i]])
                for i in range(len(columns))
            ]
        return [self._group(outputs, columns)]

    def _group(self, outputs: list[Variable], columns: Ints) -> Group:
        group = Group(outputs, columns)
        first = self._known.setdefault(tuple(outputs), group)
        vars(group).update(vars(first), columns=columns)
        return group

    def element(self, output: Variable, position: int) -> Variable | None:
        if (output, position) not in self._elements:
            self._elements[output, position] = element(output, position)
        return self._elements[output, position]

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.outputs, pickling.registrations(self.outputs))

    @cached_property
    def program(self) -> Program:
        return Program(self.outputs, quantile_for=quantile_for)

    @cached_property
    def dimension(self) -> int:
        return 0 if self._on_nodes else self.program.probe().used

    def draw(self, noise: Noise) -> Floats:
        if noise.count == 0:
            return np.empty((self.width, 0))
        points = self.program.columns(noise=noise)
        for group in self.groups if self._on_nodes else ():
            if group.is_sampled:
                points[group.columns] = group.draw_from_nodes(noise.count, noise.rng)
        return points

    @cached_property
    def _terms(self) -> list[tuple[Any, Any]]:
        """Pairs of rows and their density; independent normals are evaluated together."""
        normal = [g for g in self.groups if g.mixture is not None and g.mixture.is_separable]
        merged_groups = set(normal)
        terms = [(g.columns, g.log_density) for g in self.groups if g not in merged_groups]
        if normal:
            merged = product([g.mixture for g in normal if g.mixture is not None])
            columns = np.concatenate([group.columns for group in normal])
            terms.append((columns, lambda points: (merged.log_density(points), 0)))
        return [(_as_slice(columns), density) for columns, density in terms]

    def log_density(self, points: Floats) -> tuple[Floats, Any]:
        """The log density (n,), and how many elements of each point sit on a point mass."""
        logs, masses = zip(*(density(points[rows]) for rows, density in self._terms), strict=True)
        return sum(logs[1:], logs[0]), sum(masses)

    def marginal(self, columns: Sequence[int] | Ints) -> "Law":
        """The law of some columns, given in increasing order."""
        kept = np.asarray(columns, dtype=int)
        owners, cuts = np.unique(
            np.searchsorted(self._starts, kept, "right") - 1, return_index=True
        )
        parts = [
            part
            for owner, members in zip(owners, np.split(kept, cuts[1:]), strict=True)
            for part in _parts(self.outputs[owner], (members - self._starts[owner]).tolist(), self)
        ]
        return Law(parts, self)

    def is_separable(self, output: Variable) -> bool:
        """Whether the elements of an output are independent of each other and of all else."""
        return output in self._alone and self.element(output, 0) is not None

    @cached_property
    def without_rim(self) -> "Law":
        """The same law, less the outermost nodes of each quadrature."""
        if not any(group.has_rim for group in self.groups):
            return self
        law = Law(self.outputs, self)
        law.groups = [group.without_rim() for group in self.groups]
        return law

    def steerable(self) -> "Law":
        law = Law(self.outputs, self)
        law.program = Program(self.outputs, quantile_for=thorough_quantile_for)
        return law

    def with_latent_draws(self, count: int, rng: np.random.Generator) -> "Law":
        law = Law(self.outputs, self)
        law.groups = [group.with_latent_draws(count, rng) for group in self.groups]
        law.program, law._on_nodes = self.program, True
        return law


def _unpickled(outputs: Sequence[Variable], registrations: pickling.Registrations) -> Law:
    pickling.register(registrations)
    return Law(outputs)


def _parts(output: Variable, positions: list[int], law: Law) -> list[Variable]:
    if len(positions) == size_of(output):
        return [output]
    if law.is_separable(output):
        return [law.element(output, position) for position in positions]
    (part,) = fold([output.ravel()[np.array(positions)]])
    part.name = f"part of {output.name}"
    return [part]


def _dependent_sets(outputs: Sequence[Variable]) -> list[list[int]]:
    sets, first_user = DisjointSet(range(len(outputs))), {}  # type: ignore[var-annotated]
    for index, output in enumerate(outputs):
        for draw in draws_in([output]):
            sets.merge(first_user.setdefault(draw, index), index)
    return sorted(sorted(members) for members in sets.subsets())


def _as_slice(columns: Ints) -> Any:
    consecutive = np.array_equal(columns, np.arange(columns[0], columns[0] + len(columns)))
    return slice(columns[0], columns[-1] + 1) if consecutive else columns
