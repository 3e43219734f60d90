"""Populations whose draws and densities come from PyMC graphs."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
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
from bayessim.core.checks import Priors, class_priors
from bayessim.core.errors import WrongDensity
from bayessim.core.population import InformedDraws, MissingRates
from bayessim.models.assembly import assemble
from bayessim.models.density.custom import check_custom_densities
from bayessim.models.density.stated_risk import StatedRisk
from bayessim.models.fingerprint import fingerprint
from bayessim.models.graph.draws import categorical
from bayessim.models.graph.internals import calls_python
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.variables import draws_in, is_integer, nodes_above, size_of
from bayessim.models.guard import contradiction
from bayessim.models.inference.densities import LogDensities, dominant
from bayessim.models.inference.distribution import Distribution
from bayessim.models.inference.elimination.row_terms import WORK_PER_ELEMENT
from bayessim.models.inference.informed import Replicate, informer_of
from bayessim.models.layout import Layout
from bayessim.models.learning import LearnedPosterior
from bayessim.models.missing.population import with_missing
from bayessim.models.sources import GraphSource
from bayessim.models.structure.column_groups import read_joint_structure, read_structure
from bayessim.models.structure.transforms import before_shared_maps
from bayessim.models.witness import Witness, is_fixed_family
from bayessim.numerics.arrays import POLE, Bools, Floats, Ints, log, log_sum, softmax
from bayessim.numerics.sobol import SobolNormals, sobol_normals

_VALUES_PER_CHUNK, _FEWEST_ROWS_PER_CHUNK = 2**19, 1024
_PRIOR_DRAWS, _PRIOR_VALUES_PER_CHUNK = 2**18, 2**22
_MOST_DOUBT = 0.05  # in a posterior probability


@dataclass(eq=False)
class _Findings:
    """What is worked out once for a population and all its copies under other priors."""

    is_trusted: bool  # whether the guard has nothing left to test
    contradiction: str | None = None
    learned: LearnedPosterior = field(default_factory=LearnedPosterior)
    structure: Structure | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # A structure holds functions that do not pickle.
        return _Findings, (self.is_trusted, self.contradiction, self.learned)


class GraphPopulation(Population):
    """What the two kinds of population share.

    Unless it is trusted, the density is tested against the draws before anything rests on it.
    """

    sources: tuple[GraphSource, ...]

    def __init__(
        self, layout: Layout, distributions: Sequence[Distribution], findings: _Findings
    ) -> None:
        self.layout = layout
        self.distributions = distributions
        self.classes = layout.classes
        self.columns = layout.columns
        self.features = layout.features
        self.levels = layout.levels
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
    def _informed(
        self, replicates: list[Replicate], source: int, noise: Noise
    ) -> InformedDraws: ...

    def _run_guard(self) -> None:
        if not self._findings.is_trusted:
            self._findings.contradiction = self._test_density()
            self._findings.is_trusted = True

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
        return found and f"The model's draws contradict its density, which is not used. {found}"

    @property
    def _contradiction(self) -> str | None:
        self._run_guard()
        return self._findings.contradiction

    @cached_property
    def _missing_density(self) -> str | None:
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
    def best_posterior(self) -> BestPosterior:
        if not self.has_density:
            reason = self._contradiction or self._missing_density or ""
            return self._findings.learned.of(self, reason, contradicted=bool(self._contradiction))
        if self.density_is_sampled:
            reason = "Latent variables are integrated out by sampling."
            return BestPosterior(OracleKind.BOUNDED, self.log_joint, reason)
        return BestPosterior(OracleKind.EXACT, self.log_joint)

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
        step = max(_VALUES_PER_CHUNK // len(self.columns), _FEWEST_ROWS_PER_CHUNK)
        chunks = [
            self._log_joint(np.ascontiguousarray(rows[start : start + step].T), careful)
            for start in range(0, len(rows), step)
        ]
        if len(chunks) == 1:
            return chunks[0].logs.T, chunks[0].doubt.T
        none = np.empty((len(self.classes), 0))
        logs = np.hstack([none, *(chunk.logs for chunk in chunks)])
        if not any(chunk.doubt.any() for chunk in chunks):
            return logs.T, np.zeros(1)
        doubt = np.hstack([np.broadcast_to(chunk.doubt, chunk.logs.shape) for chunk in chunks])
        return logs.T, doubt.T

    def informed_draws(
        self, counts: Sequence[int], rng: np.random.Generator, quasi_random: bool = False
    ) -> InformedDraws:
        if not self.density_is_sampled:
            return super().informed_draws(counts, rng)
        informers = [informer_of(distribution) for distribution in self.distributions]
        replicates = [Replicate(informer, rng) for informer in informers]
        parts = []
        for source, count in enumerate(counts):
            if count:
                normals = (
                    sobol_normals(informers[source].dimension, count, rng) if quasi_random else None
                )
                parts.append(self._informed(replicates, source, Noise(count, rng, normals)))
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


class ClassPopulation(GraphPopulation):
    """The label comes first, with fixed priors, and each class has a distribution of its own."""

    def __init__(
        self,
        layout: Layout,
        distributions: Sequence[Distribution],
        priors: Floats,
        model: Any = None,
        witnesses: Sequence[Witness] | None = None,
        findings: _Findings | None = None,
    ) -> None:
        """`witnesses` are the classes as the user wrote them; by default, their own graphs."""
        # Nothing is derived for PyMC's own families, given one by one.
        is_stated = findings is None and model is None and _are_fixed_families(distributions)
        super().__init__(layout, distributions, findings or _Findings(is_trusted=is_stated))
        self._priors = priors
        self._model = model
        witnesses = witnesses or [Witness(each.outputs) for each in distributions]
        self.sources = tuple(map(GraphSource, distributions, witnesses, range(len(distributions))))
        if is_stated and all(group.mixture for each in distributions for group in each.groups):
            self._findings.structure = (
                self._read_structure()
            )  # nearly free, with the densities read

    def _copy(self, priors: Floats, model: Any, findings: _Findings) -> Self:
        witnesses = [source.witness for source in self.sources]
        other = type(self)(self.layout, self.distributions, priors, model, witnesses, findings)
        other.sources = self.sources
        return other

    def unguarded(self) -> Self:
        findings = _Findings(is_trusted=True, structure=self._findings.structure)
        return self._copy(self._priors, self._model, findings)

    def with_priors(self, priors: Priors) -> Population:
        return self._copy(class_priors(priors, self.classes), None, self._findings)

    @property
    def priors(self) -> Floats:
        return self._priors

    @property
    def model(self) -> Any:
        if self._model is None:
            self._model = assemble(self.classes, self.priors, self.features, self.distributions)
        return self._model

    def _read_structure(self) -> Structure:
        return read_structure(self.distributions)

    @property
    def untransformed(self) -> Population:
        if self._contradiction or self._before_shared_maps is None:
            return self
        trusted = _Findings(is_trusted=True)
        return ClassPopulation(self.layout, self._before_shared_maps, self.priors, findings=trusted)

    @cached_property
    def _before_shared_maps(self) -> list[Distribution] | None:
        by_class = [distribution.outputs for distribution in self.distributions]
        if len({tuple(map(size_of, outputs)) for outputs in by_class}) > 1:
            return None
        by_feature = [before_shared_maps(outputs) for outputs in zip(*by_class, strict=True)]
        plain = [list(outputs) for outputs in zip(*by_feature, strict=True)]
        return None if plain[0] == by_class[0] else list(map(Distribution, plain))

    def _log_joint(self, points: Floats, careful: bool) -> LogDensities:
        return self._weighted([each.log_density(points, careful) for each in self.distributions])

    def _weighted(self, by_class: list[LogDensities]) -> LogDensities:
        found = dominant(by_class)
        found.logs[...] += log(self.priors)[:, None]
        return found

    def _informed(self, replicates: list[Replicate], source: int, noise: Noise) -> InformedDraws:
        points, latents = replicates[source].draw(noise)
        rows, labels = self.sources[source].cases(points)
        by_class = [
            replicate.log_density(points, latents if k == source else None)
            for k, replicate in enumerate(replicates)
        ]
        return InformedDraws(rows, labels, self._weighted(by_class).logs.T)

    def select(self, names: Sequence[str]) -> Population:
        kept = self.layout.positions(names)
        marginals = [distribution.marginal(kept) for distribution in self.distributions]
        witnesses = [source.witness.narrowed(kept) for source in self.sources]
        layout = self.layout.narrowed(kept)
        return self._selection(ClassPopulation(layout, marginals, self.priors, witnesses=witnesses))


def _are_fixed_families(distributions: Sequence[Distribution]) -> bool:
    return all(is_fixed_family(output) for each in distributions for output in each.outputs)


class JointPopulation(GraphPopulation):
    """The label depends on other variables, so it is the last row of one joint distribution."""

    def __init__(
        self,
        layout: Layout,
        joint: Distribution,
        label_values: Floats,
        model: Any,
        witness: Witness,
    ) -> None:
        super().__init__(layout, [joint], _Findings(is_trusted=False))
        self._joint = joint
        self._label_values = label_values
        self._model = model
        self._priors_of_table = np.empty(0)
        self.sources = (GraphSource(joint, witness, label_values),)

    def unguarded(self) -> Self:
        (source,) = self.sources
        other = type(self)(
            self.layout, self._joint, self._label_values, self._model, source.witness
        )
        other.sources = self.sources
        other._findings.is_trusted = True
        return other

    def with_priors(self, priors: Priors) -> Population:
        raise InputError("This label depends on other variables, so the model sets its priors.")

    @property
    def model(self) -> Any:
        return self._model

    @cached_property
    def _stated_risk(self) -> StatedRisk | None:
        *features, label = self._joint.outputs
        return None if self._contradiction else StatedRisk.of(features, label, self._label_values)

    @property
    def best_posterior(self) -> BestPosterior:
        if self._stated_risk is None:
            return super().best_posterior
        return BestPosterior(OracleKind.EXACT, self._stated_risk)

    def posterior(self, X: Any) -> Floats:
        # A density, where there is an exact one, also tells which rows are impossible.
        if self._stated_risk is None or super().best_posterior.kind is OracleKind.EXACT:
            return super().posterior(X)
        rows = self.rows(X)
        return self._posterior_from(rows, self._stated_risk(rows))

    def _read_structure(self) -> Structure:
        joint = read_joint_structure(self._joint, self.log_joint, len(self.classes))
        if not joint.tables:
            return joint
        (table,) = joint.tables
        log_priors = log_sum(table.log_mass, axis=0)
        self._priors_of_table = np.exp(log_priors)
        given_class = table.log_mass - np.where(np.isfinite(log_priors), log_priors, 0.0)
        return replace(joint, tables=(replace(table, log_mass=given_class),))

    @cached_property
    def priors(self) -> Floats:
        """Exact for finite features or a discrete network; otherwise a quasi-Monte Carlo average.

        No risk rests on the average: simulation estimates the joint table directly.
        """
        label = self._joint.outputs[-1]
        if self.has_density and all(map(is_integer, draws_in([label]))):
            marginal = self._joint.marginal([self._joint.width - 1])
            if all(group.is_exact for group in marginal.groups):
                return softmax(marginal.log_density(self._label_values[None]).logs)
        if self.structure.tables:
            return self._priors_of_table
        return self._average_posterior()

    def _average_posterior(self) -> Floats:
        rng = np.random.default_rng(0)
        (source,) = self.sources
        sequence = SobolNormals(source.dimension, rng)
        shift = sequence.shifts(1, rng)
        step = min(_PRIOR_DRAWS, _PRIOR_VALUES_PER_CHUNK // self._joint.width)
        step = max(step, _FEWEST_ROWS_PER_CHUNK)
        is_cheap = self._stated_risk is not None or (self.has_density and self.density_cost == 1)
        shares = []
        for start in range(0, _PRIOR_DRAWS, step):
            rows, labels = source.transport(sequence.normals(shift, start, step).T, rng)
            if is_cheap:
                scores = self.best_posterior.scores(rows)
                shares.append(self._posterior_from(rows, scores).mean(axis=0))
            else:
                shares.append(np.bincount(labels, minlength=len(self.classes)) / step)
        return np.mean(shares, axis=0)

    def _labelled(self, points: Floats) -> list[Floats]:
        """The points with each of the label's values in turn."""
        return [
            np.vstack([points, np.full(points.shape[1], value)]) for value in self._label_values
        ]

    def _log_joint(self, points: Floats, careful: bool) -> LogDensities:
        return dominant([self._joint.log_density(each, careful) for each in self._labelled(points)])

    def _informed(self, replicates: list[Replicate], source: int, noise: Noise) -> InformedDraws:
        (replicate,) = replicates
        drawn = replicate.draw(noise)
        rows, labels = self.sources[source].cases(drawn.points)
        # Groups without the label are the same in every class, and would only add noise.
        by_class = [
            replicate.log_density(points, drawn.latents_where(labels == k), len(self.columns))
            for k, points in enumerate(self._labelled(rows.T))
        ]
        return InformedDraws(rows, labels, dominant(by_class).logs.T)

    def select(self, names: Sequence[str]) -> Population:
        kept = self.layout.positions(names)
        columns = np.append(kept, self._joint.width - 1)
        marginal = self._joint.marginal(columns)
        witness = self.sources[0].witness.narrowed(columns)
        layout = self.layout.narrowed(kept)
        return self._selection(
            JointPopulation(layout, marginal, self._label_values, self._model, witness)
        )
