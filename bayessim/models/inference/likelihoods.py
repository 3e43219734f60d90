"""The density of a branch's outputs given some latents, with all the others integrated exactly.

Quadrature and importance sampling both start from one of these, which is how methods combine:
discrete latents are eliminated, or normal ones integrated in closed form, inside each evaluation.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from pytensor.graph import Constant

from bayessim.models.density.factors import derive
from bayessim.models.graph.internals import Variable
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import DensityProgram, Program
from bayessim.models.graph.variables import is_integer, nearest_draws, size_of
from bayessim.models.graph.work import work_of
from bayessim.models.inference.branches import Branch
from bayessim.models.inference.densities import (
    Evaluator,
    LogDensities,
    mixture_work,
    split_among,
    total,
)
from bayessim.models.inference.discrete import counts_of, listed_values
from bayessim.models.inference.elimination import Elimination, FactorGraph, Intractable
from bayessim.models.inference.elimination.row_terms import WORK_PER_ELEMENT, cleaned
from bayessim.models.inference.elimination.tabulation import Tabulation
from bayessim.models.structure.gaussians import ConditionalGaussian
from bayessim.numerics.arrays import Bools, Floats, Ints
from bayessim.numerics.mixtures import GaussianMixture

_MOST_LISTED_VALUES = 64
_PILOT_CASES, _RARE = 256, 0.01
_CASES_PER_RUN = 8192


@dataclass(frozen=True, eq=False)
class Observed:
    """Points, in the form that a likelihood takes. Every array has a last axis of rows."""

    values: list[Any]
    is_possible: Bools | None = None  # False where a count is not a whole number

    @property
    def count(self) -> int:
        return int(self.values[0].shape[-1])

    @property
    def width(self) -> int:
        return sum(math.prod(value.shape[:-1]) for value in self.values)

    def __getitem__(self, rows: Any) -> "Observed":
        is_possible = None if self.is_possible is None else self.is_possible[rows]
        return Observed([value[..., rows] for value in self.values], is_possible)

    def repeated(self, times: int) -> "Observed":
        """All the rows, and then all again."""
        is_possible = None if self.is_possible is None else np.tile(self.is_possible, times)
        return Observed([np.tile(value, times) for value in self.values], is_possible)

    def masked(self, logs: Floats) -> Floats:
        return logs if self.is_possible is None else np.where(self.is_possible, logs, -np.inf)


class Likelihood(ABC):
    branch: Branch
    latents: Sequence[Variable]  # draws of `branch`; no output is their parent
    hidden: Mapping[Variable, Variable] = {}  # the draws that it sums over, by their stand-ins
    error: float = 0.0  # in total variation
    masses_vary: bool = False  # whether the latents decide which elements sit on a point mass

    @property
    @abstractmethod
    def work(self) -> float:
        """A rough time for one call on one row, in nanoseconds."""

    @abstractmethod
    def observe(self, points: Floats) -> Observed: ...

    @abstractmethod
    def __call__(
        self, observed: Observed, latents: Sequence[Any], careful: bool = False
    ) -> LogDensities:
        """With a value of each latent for each row."""

    def masses(self, observed: Observed, latents: Sequence[Any] = ()) -> Any:
        """How many elements of each row sit on a point mass."""
        return 0

    @abstractmethod
    def over_nodes(self, nodes: Sequence[Any], log_weights: Floats) -> Evaluator:
        """The weighted sum over some values of the latents, which lie along their last axes."""


class GaussianLikelihood(Likelihood):
    """The outputs are jointly normal, given the latents that are not."""

    def __init__(self, branch: Branch, gaussian: ConditionalGaussian) -> None:
        self.branch = branch
        self.latents = gaussian.latents
        self.hides_normals = gaussian.normals > gaussian.width  # besides the outputs' own noise
        self._gaussian = gaussian

    @property
    def work(self) -> float:
        width, normals = self._gaussian.width, self._gaussian.normals
        return (normals + 1) * work_of(self._gaussian.program) + width**2 * (normals + width) / 2

    def observe(self, points: Floats) -> Observed:
        return Observed([points])

    def __call__(
        self, observed: Observed, latents: Sequence[Any], careful: bool = False
    ) -> LogDensities:
        return LogDensities(cleaned(self._gaussian.log_density(observed.values[0], latents)))

    def over_nodes(self, nodes: Sequence[Any], log_weights: Floats) -> "MixtureSum":
        mixture = self._gaussian.mixture(nodes, log_weights)
        if mixture is None:
            raise Intractable("the features' covariance is singular at some values of the latents")
        return MixtureSum(mixture)


@dataclass(frozen=True, eq=False)
class MixtureSum:
    mixture: GaussianMixture

    @property
    def work(self) -> float:
        return mixture_work(self.mixture)

    def __call__(self, points: Floats, careful: bool = False) -> LogDensities:
        return LogDensities(self.mixture.log_density(points))


class GraphLikelihood(Likelihood):
    """A product of factors that PyMC derives, summed over the `hidden` draws.

    Raises `NoDensity`, or `Intractable` where the hidden draws decide the point masses.
    """

    def __init__(self, branch: Branch, hidden: Sequence[Variable] = ()) -> None:
        width = len(branch.outputs)
        factors = derive(replace(branch, outputs=(*branch.outputs, *hidden)))
        self.branch = replace(factors.branch, outputs=factors.branch.outputs[:width])
        self.latents = factors.latents
        self.values = factors.values[:width]
        self.terms = factors.log_densities[:width]
        self.weights = factors.weights
        # By the stand-in for each hidden draw's value: the draw, and its log density.
        self.hidden = dict(zip(factors.values[width:], factors.branch.outputs[width:], strict=True))
        self.priors = dict(zip(factors.values[width:], factors.log_densities[width:], strict=True))
        self._masses = factors.mass_counts[:width]
        causes = set(nearest_draws(self._masses, stop=self.hidden))
        has_mass = [
            not isinstance(masses, Constant) or masses.data > 0
            for masses in factors.mass_counts[width:]
        ]
        if causes & self.hidden.keys() or has_mass != list(map(is_integer, self.hidden.values())):
            raise Intractable("latents decide which features sit on a point mass")
        self.masses_vary = bool(causes)

    @property
    def work(self) -> float:
        if self.hidden:
            return self._given_latents.work
        return work_of(self._program) + WORK_PER_ELEMENT * sum(map(size_of, self.values)) / 2

    @property
    def error(self) -> float:  # type: ignore[override]
        return sum(counts.missed for counts in self._counts.values())

    def observe(self, points: Floats) -> Observed:
        return Observed(*split_among(self.branch.outputs, points))

    def __call__(
        self, observed: Observed, latents: Sequence[Any], careful: bool = False
    ) -> LogDensities:
        if self.hidden:
            evidence = dict(
                zip([*self.values, *self.latents], [*observed.values, *latents], strict=True)
            )
            logs = self._given_latents(evidence, observed.count, careful)
        else:
            logs = np.zeros(observed.count)
            found = self._program(*observed.values, *latents)
            with np.errstate(invalid="ignore"):
                for values, term in zip(found, self._program.outputs, strict=True):
                    logs += values.sum(axis=tuple(range(term.ndim))) if term.ndim else values
        return LogDensities(observed.masked(cleaned(logs)), self.masses(observed, latents))

    def masses(self, observed: Observed, latents: Sequence[Any] = ()) -> Any:
        if all(isinstance(masses, Constant) for masses in self._masses):
            return int(sum(masses.data for masses in self._masses))
        counts = sum(self._mass_program(*observed.values, *(latents if self.masses_vary else ())))
        return counts if np.ndim(counts) else int(counts)

    def over_nodes(self, nodes: Sequence[Any], log_weights: Floats) -> Evaluator:
        if self.masses_vary:
            return NodeByNode(self, nodes, log_weights)
        states = self.discrete_states() | dict(zip(self.latents, nodes, strict=True))
        choice = self._graph_with_nodes.count - 1
        return self.summed(Tabulation(self._graph_with_nodes, states, {choice: log_weights}, {}))

    def over_discrete(self) -> Evaluator:
        """The density, where no other latents remain."""
        return _Eliminated(self, self._given_latents)

    def summed(self, tabulation: Tabulation) -> Evaluator:
        return _Eliminated(self, Elimination(tabulation))

    def factor_graph(
        self, unknowns: Mapping[Variable, Ints], priors: Sequence[Variable]
    ) -> FactorGraph:
        observed = [*self.values, *(each for each in self.latents if each not in unknowns)]
        terms = [*self.terms, *self.weights, *priors]
        return FactorGraph(terms, unknowns, observed, self._ranges, self._usual_range)

    def _usual_range(self, value: Variable) -> range:
        """From a little beyond the extremes of some draws of a whole-numbered output or latent."""
        draws = self._pilot[value]
        low, high = np.quantile([draws.min(axis=0), draws.max(axis=0)], [_RARE, 1 - _RARE])
        margin = (high - low) / 2 + 1
        return range(int(max(low - margin, min(draws.min(), 0))), int(high + margin) + 1)

    @cached_property
    def _pilot(self) -> dict[Variable, Floats]:
        """Draws (elements, cases) of each output and latent."""
        program = Program([*self.branch.outputs, *self.latents])
        inputs = [*self.values, *self.latents]
        columns = program.columns(noise=Noise(_PILOT_CASES, np.random.default_rng(0)))
        return dict(
            zip(inputs, np.split(columns, np.cumsum(list(map(size_of, inputs)))), strict=False)
        )

    @cached_property
    def unknowns(self) -> dict[Variable, Ints]:
        """A number for each element of each hidden draw."""
        sizes = [size_of(stand_in) for stand_in in self.hidden]
        return {
            stand_in: start + np.arange(size_of(stand_in)).reshape(stand_in.type.shape)
            for stand_in, start in zip(self.hidden, np.cumsum([0, *sizes]), strict=False)
        }

    def discrete_states(self) -> dict[Variable, Any]:
        states = {}
        for stand_in, (values, _) in self._counts.items():
            listed = np.arange(values.start, values.stop).astype(stand_in.dtype)
            states[stand_in] = np.broadcast_to(listed, (*stand_in.type.shape, len(listed)))
        return states

    @cached_property
    def _counts(self) -> dict[Variable, Any]:
        discrete = {stand_in: draw for stand_in, draw in self.hidden.items() if is_integer(draw)}
        counts = counts_of(list(discrete.values()), self.branch.stretch)
        return dict(zip(discrete, counts, strict=True))

    @cached_property
    def _ranges(self) -> dict[Variable, range]:
        """The values of each output that takes only a few."""
        ranges = {}
        for value, output in zip(self.values, self.branch.outputs, strict=True):
            listed = listed_values(output) if is_integer(output) else None
            if listed is not None and listed[-1] - listed[0] < _MOST_LISTED_VALUES:
                ranges[value] = range(int(listed[0]), int(listed[-1]) + 1)
        return ranges

    @cached_property
    def _program(self) -> Program:
        return DensityProgram([*self.terms, *self.weights], [*self.values, *self.latents])

    @cached_property
    def _mass_program(self) -> Program:
        return Program(self._masses, [*self.values, *(self.latents if self.masses_vary else ())])

    @cached_property
    def _graph_given_latents(self) -> FactorGraph:
        return self.factor_graph(self.unknowns, list(self.priors.values()))

    @cached_property
    def _given_latents(self) -> Elimination:
        return Elimination(Tabulation(self._graph_given_latents, self.discrete_states(), {}, {}))

    @cached_property
    def _graph_with_nodes(self) -> FactorGraph:
        """With one more unknown, the last: the choice of node, which sets all the latents."""
        choice = sum(map(size_of, self.hidden))
        together = {latent: np.full(latent.type.shape, choice) for latent in self.latents}
        return self.factor_graph(self.unknowns | together, list(self.priors.values()))


@dataclass(frozen=True, eq=False)
class _Eliminated:
    likelihood: GraphLikelihood
    elimination: Elimination

    @property
    def work(self) -> float:
        return self.elimination.work

    def __call__(self, points: Floats, careful: bool = False) -> LogDensities:
        observed = self.likelihood.observe(points)
        evidence = dict(zip(self.likelihood.values, observed.values, strict=True))
        logs = self.elimination(evidence, observed.count, careful)
        return LogDensities(observed.masked(cleaned(logs)), self.likelihood.masses(observed))


@dataclass(frozen=True, eq=False)
class NodeByNode:
    """The slow sum, for nodes that differ in their point masses or lie too far out for tables."""

    likelihood: Likelihood
    nodes: Sequence[Any]
    log_weights: Floats

    @property
    def work(self) -> float:
        return len(self.log_weights) * self.likelihood.work

    def __call__(self, points: Floats, careful: bool = False) -> LogDensities:
        observed = self.likelihood.observe(points)
        count = observed.count
        step = max(_CASES_PER_RUN // count, 1)
        parts: list[LogDensities] = []
        for start in range(0, len(self.log_weights), step):
            weights = self.log_weights[start : start + step]
            latents = [node[..., start : start + step].repeat(count, -1) for node in self.nodes]
            found = self.likelihood(observed.repeated(len(weights)), latents, careful)
            logs = found.logs.reshape(-1, count) + weights[:, None]
            masses = np.broadcast_to(found.masses, logs.size).reshape(logs.shape)
            parts = [total([*parts, *map(LogDensities, logs, masses)])]
        return parts[0]
