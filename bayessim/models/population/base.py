"""What every population from a PyMC graph has: a tested density, a posterior and an oracle."""

import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayessim.core import (
    BestPosterior,
    InputError,
    NoDensity,
    OracleKind,
    Population,
    Structure,
)
from bayessim.core.errors import WrongDensity
from bayessim.core.population import InformedDraws, MissingRates
from bayessim.models.density.custom import check_custom_densities
from bayessim.models.fingerprint import fingerprint
from bayessim.models.graph.draws import categorical
from bayessim.models.graph.internals import calls_python
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.variables import is_integer, nodes_above, size_of
from bayessim.models.guard import contradiction
from bayessim.models.inference.densities import LogDensities
from bayessim.models.inference.distribution import Distribution
from bayessim.models.inference.elimination.row_terms import WORK_PER_ELEMENT
from bayessim.models.inference.informed import Replicate, informer_of
from bayessim.models.layout import LaidOutPopulation, Layout
from bayessim.models.learning import LearnedPosterior
from bayessim.models.missing.population import with_missing
from bayessim.models.sources import GraphSource
from bayessim.numerics.arrays import POLE, Bools, Floats, Ints, log_sum, softmax

_VALUES_PER_CHUNK, FEWEST_ROWS_PER_CHUNK = 2**20, 1024
_MOST_DOUBT = 0.05  # in a posterior probability


@dataclass(eq=False)
class Findings:
    """What is worked out once for a population and all its copies under other priors."""

    guard_is_done: bool  # it has run, or the density is taken on trust
    contradiction: str | None = None
    learned: LearnedPosterior = field(default_factory=LearnedPosterior)
    structure: Structure | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # A structure holds functions that do not pickle.
        return Findings, (self.guard_is_done, self.contradiction, self.learned)


class GraphPopulation(LaidOutPopulation):
    """What the two kinds of population share.

    Unless it is trusted, the density is tested against the draws before anything rests on it.
    """

    sources: tuple[GraphSource, ...]

    def __init__(
        self, layout: Layout, distributions: Sequence[Distribution], findings: Findings
    ) -> None:
        super().__init__(layout)
        self.distributions = distributions
        self._findings = findings

    def __getstate__(self) -> Any:
        """The guard's finding goes along, so that no worker repeats the test."""
        self._run_guard()
        return super().__getstate__()

    @abstractmethod
    def unguarded(self) -> Self:
        """The same population, with its density taken on trust."""

    @abstractmethod
    def _read_structure(self) -> Structure: ...

    @abstractmethod
    def _log_joint(self, points: Floats, careful: bool) -> LogDensities:
        """With an axis of classes first, for points (d, n)."""

    @abstractmethod
    def _informed(self, replicates: list[Replicate], source: int, noise: Noise) -> InformedDraws:
        """Cases from one source, with the log joint of someone who is told the latents' draws."""

    def _run_guard(self) -> None:
        if not self._findings.guard_is_done:
            self._findings.contradiction = self._test_density()
            self._findings.guard_is_done = True

    def _test_density(self) -> str | None:
        if self._missing_density:
            # It may be missing because a user's logp is wrong, which must fail a run.
            try:
                for distribution in self.distributions:
                    check_custom_densities(distribution.outputs)
            except NoDensity as error:
                return str(error)
            return None
        nodes = (node for each in self.distributions for node in nodes_above(each.outputs))
        found = contradiction(self.unguarded(), any(map(calls_python, nodes)))
        if found is None:
            return None
        return f"The model's draws contradict its density, which is not used. {found}"

    @property
    def _contradiction(self) -> str | None:
        self._run_guard()
        return self._findings.contradiction

    @cached_property
    def _missing_density(self) -> str | None:
        """Why no density could be derived, if none could."""
        faults = (group.fault for each in self.distributions for group in each.groups)
        return next(filter(None, faults), None)

    @property
    def has_density(self) -> bool:
        return not (self._contradiction or self._missing_density)

    @cached_property
    def density_is_sampled(self) -> bool:
        return any(group.is_sampled for each in self.distributions for group in each.groups)

    @cached_property
    def density_cost(self) -> int:
        work = 0.0
        for distribution in self.distributions:
            summed = [group for group in distribution.groups if group.is_a_sum]
            work = max(work, sum(group.work for group in summed))
        return 1 + math.ceil(work / (WORK_PER_ELEMENT * (len(self.columns) + 4)))

    @property
    def step_count(self) -> int:
        return self.distributions[0].program.step_count

    @property
    def best_posterior(self) -> BestPosterior:
        if self._is_exact:
            return BestPosterior(OracleKind.EXACT, self.log_joint)
        if self.has_density:
            reason = "Latent variables are integrated out by sampling."
            return BestPosterior(OracleKind.BOUNDED, self.log_joint, reason)
        reason = self._contradiction or self._missing_density or ""
        return self._findings.learned.of(self, reason, contradicted=bool(self._contradiction))

    @cached_property
    def _is_exact(self) -> bool:
        return self.has_density and not self.density_is_sampled

    @property
    def structure(self) -> Structure:
        if self._contradiction:
            return Structure(None, (), np.arange(len(self.columns)), lambda column: None)
        if self._findings.structure is None:
            self._findings.structure = self._read_structure()
        return self._findings.structure

    @cached_property
    def discrete(self) -> Bools:  # type: ignore[override]
        flags = [
            np.repeat(list(map(is_integer, each.outputs)), list(map(size_of, each.outputs)))
            for each in self.distributions
        ]
        discrete = np.all(flags, axis=0)[: len(self.columns)]
        if not discrete.all():
            for table in self.structure.tables:
                discrete[table.columns] = True
        return discrete

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint((self.classes, self.columns, self.priors.tolist()), self.distributions)

    def log_joint(self, rows: Floats) -> Floats:
        return self._by_chunks(rows, careful=False)[0]

    def posterior(self, X: Any) -> Floats:
        rows = self.rows(X)
        log_joint, doubt = self._by_chunks(rows, careful=True)
        on_poles = np.flatnonzero((log_joint >= POLE).sum(axis=1) > 1)
        if len(on_poles):
            raise InputError(
                f"Row {on_poles[0]}, {rows[on_poles[0]].tolist()}, lies where several classes have "
                "an infinite density. Values very near that edge are rounded onto it; model their "
                "logarithm."
            )
        posterior = self._posterior_from(rows, log_joint)
        if doubt.any():
            _refuse_doubtful(rows, log_joint, doubt)
        return posterior

    def _by_chunks(self, rows: Floats, careful: bool) -> tuple[Floats, Floats]:
        """The log joint (n, K), and how far each entry of a careful one may be off."""
        if self._contradiction:
            raise WrongDensity(self._contradiction)
        if self._missing_density:
            raise NoDensity(self._missing_density)
        step = max(_VALUES_PER_CHUNK // len(self.columns), FEWEST_ROWS_PER_CHUNK)
        chunks = [
            self._log_joint(np.ascontiguousarray(rows[start : start + step].T), careful)
            for start in range(0, len(rows), step)
        ]
        if len(chunks) == 1:
            return chunks[0].logs.T, chunks[0].doubt.T
        no_rows = np.empty((len(self.classes), 0))
        logs = np.hstack([no_rows, *(chunk.logs for chunk in chunks)])
        if not any(chunk.doubt.any() for chunk in chunks):
            return logs.T, np.zeros(1)
        doubt = np.hstack([np.broadcast_to(chunk.doubt, chunk.logs.shape) for chunk in chunks])
        return logs.T, doubt.T

    def informed_draws(self, counts: Sequence[int], rng: np.random.Generator) -> InformedDraws:
        if not self.density_is_sampled:
            return super().informed_draws(counts, rng)
        return self._informed_cases({k: Noise(n, rng) for k, n in enumerate(counts) if n}, rng)

    @property
    def informed_dimensions(self) -> Sequence[int]:
        if not self.density_is_sampled:
            return super().informed_dimensions
        return [informer_of(distribution).dimension for distribution in self.distributions]

    def informed_transport(
        self, normals: Mapping[int, Floats], rng: np.random.Generator
    ) -> InformedDraws:
        if not self.density_is_sampled:
            return super().informed_transport(normals, rng)
        noises = {source: Noise(own.shape[1], rng, own) for source, own in normals.items()}
        return self._informed_cases(noises, rng)

    def _informed_cases(
        self, noises: Mapping[int, Noise], rng: np.random.Generator
    ) -> InformedDraws:
        replicates = [Replicate(informer_of(each), rng) for each in self.distributions]
        parts = [self._informed(replicates, source, noise) for source, noise in noises.items()]
        return InformedDraws(*map(np.concatenate, zip(*parts, strict=True)))

    def with_missing(self, rates: MissingRates) -> Population:
        return with_missing(self, rates)

    def draw_labels(self, n: int, rng: np.random.Generator) -> Ints:
        return categorical(Noise(n, rng), (), self.priors[:, None])

    def _selection(self, narrowed: "GraphPopulation") -> Population:
        """Part of a sound density needs a test of its own only if something was integrated out."""
        is_sound = self.has_density and narrowed.density_cost == 1
        return narrowed.unguarded() if is_sound else narrowed


def _refuse_doubtful(rows: Floats, log_joint: Floats, doubt: Floats) -> None:
    """Refuses a row whose posterior would move much if one class's log rose by its doubt."""
    with np.errstate(invalid="ignore"):
        raised = np.exp(np.minimum(log_joint + doubt - log_sum(log_joint, 1, keepdims=True), 100))
    posterior = softmax(log_joint)
    moved = np.nan_to_num(raised / (raised + 1 - posterior) - posterior)
    doubtful = np.flatnonzero(moved.max(axis=1) > _MOST_DOUBT)
    if len(doubtful):
        raise InputError(
            f"Row {doubtful[0]}, {rows[doubtful[0]].tolist()}, is an outlier: the latent values "
            "that could explain it were not found, so its posterior is not known."
        )
