"""Populations whose draws and densities come from PyMC graphs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayessim.core import (
    BestPosterior,
    InputError,
    NoDensity,
    OracleKind,
    Population,
    Source,
    Structure,
)
from bayessim.core.checks import Priors, class_priors
from bayessim.core.errors import WrongDensity
from bayessim.core.population import MissingRates
from bayessim.models.assembly import assemble
from bayessim.models.density.custom import check_custom_densities
from bayessim.models.density.stated_risk import StatedRisk
from bayessim.models.fingerprint import fingerprint
from bayessim.models.graph.draws import categorical
from bayessim.models.graph.internals import calls_python
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.variables import is_integer, nodes_above, size_of
from bayessim.models.guard import contradiction
from bayessim.models.inference.distribution import Law
from bayessim.models.inference.integration import dominant
from bayessim.models.inference.reach import check_posterior
from bayessim.models.layout import Layout
from bayessim.models.learning import LearnedPosterior
from bayessim.models.missing.population import with_missing
from bayessim.models.structure.column_groups import read_joint_structure, read_structure
from bayessim.models.structure.transforms import before_shared_maps
from bayessim.models.witness import Witness, is_fixed_family
from bayessim.numerics.arrays import Bools, Floats, Ints, log, log_sum
from bayessim.numerics.sobol import SobolNormals

_VALUES_PER_CHUNK = 2**19
_PRIOR_DRAWS = 2**18


@dataclass(frozen=True)
class _LawSource:
    law: Law
    witness: Witness
    label: int | None  # None when the label is the law's last row
    label_values: Floats | None = None

    @property
    def dimension(self) -> int:
        return self.law.dimension

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        return self._rows(self.law.draw(Noise(n, rng)))

    def draw_by_pymc(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        return self._rows(self.witness.draw(n, rng).T)

    @property
    def pymc_cost(self) -> float:
        return self.witness.cost(self.law.width)

    def transport(self, normals: Floats, rng: np.random.Generator) -> tuple[Floats, Ints]:
        return self._rows(self.law.draw(Noise(len(normals), rng, normals.T)))

    def steerable(self) -> Source:
        return replace(self, law=self.law.steerable())

    def _rows(self, points: Floats) -> tuple[Floats, Ints]:
        if np.isnan(points.max(initial=0)):
            raise InputError("The model drew a feature that is NaN; check its logs and roots.")
        if self.label_values is None:
            return points.T, np.broadcast_to(np.intp(self.label or 0), points.shape[1])
        labels = np.searchsorted(self.label_values[:-1], points[-1])
        for stray in points[-1][self.label_values[labels] != points[-1]][:1]:
            raise InputError(f"The label took the value {stray:g}; name every class in `classes`.")
        return points[:-1].T, labels


def _contradicted_logp(laws: Sequence[Law]) -> str | None:
    """A density may be missing because a user's logp is wrong, which must fail a run."""
    try:
        for law in laws:
            check_custom_densities(law.outputs)
    except NoDensity as error:
        return str(error)
    return None


class GraphPopulation(Population):
    """What the two kinds of population share.

    While `guarded`, the density is tested against the draws before anything is derived from it.
    """

    guarded = True

    def __init__(self, layout: Layout, laws: Sequence[Law], model: Any = None) -> None:
        self.layout, self.laws, self._model = layout, laws, model
        self.classes, self.columns = layout.classes, layout.columns
        self.features, self.levels = layout.features, layout.levels
        self._learned = LearnedPosterior()  # shared with the copies under other priors

    def __getstate__(self) -> dict[str, Any]:
        """The guard's finding goes along, so that no worker repeats the test."""
        state = vars(self) | {"_contradiction": self._contradiction}
        return {name: value for name, value in state.items() if not name.endswith("structure")}

    def _copy(self, **changes: Any) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), **changes)
        return other

    def unguarded(self) -> Self:
        """The same population, with its density taken on trust."""
        return self._copy(guarded=False, _contradiction=None)

    @cached_property
    def _contradiction(self) -> str | None:
        if not self.guarded:
            return None
        if self._missing_density:
            return _contradicted_logp(self.laws)
        slow = any(calls_python(node) for law in self.laws for node in nodes_above(law.outputs))
        found = contradiction(self.unguarded(), slow)
        return found and f"The model's draws contradict its density, which is not used. {found}"

    def _selection(self, narrowed: "GraphPopulation") -> Population:
        """Part of a sound density needs a test of its own only if something was integrated out."""
        is_sound = self.has_density and narrowed.density_cost == 1
        return narrowed.unguarded() if is_sound else narrowed

    @cached_property
    def structure(self) -> Structure:
        if self._contradiction:
            return Structure(None, (), np.arange(len(self.columns)), lambda column: None)
        return self._derived_structure

    @cached_property
    def _derived_structure(self) -> Structure:
        raise NotImplementedError

    @cached_property
    def discrete(self) -> Bools:  # type: ignore[override]
        flags = [
            np.repeat(list(map(is_integer, law.outputs)), list(map(size_of, law.outputs)))
            for law in self.laws
        ]
        discrete = np.all(flags, axis=0)[: len(self.columns)]
        for table in self.structure.tables if not discrete.all() else ():
            discrete[table.columns] = True
        return discrete

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint((self.classes, self.columns, self.priors.tolist()), self.laws)

    @cached_property
    def _missing_density(self) -> str | None:
        faults = (group.fault for law in self.laws for group in law.groups)
        return next(filter(None, faults), None)

    @property
    def has_density(self) -> bool:
        return not (self._contradiction or self._missing_density)

    @property
    def best_posterior(self) -> BestPosterior:
        if not self.has_density:
            reason = self._contradiction or self._missing_density or ""
            return self._learned.of(self, reason, contradicted=bool(self._contradiction))
        if self.density_is_sampled:
            reason = "Latent variables are integrated out by sampling."
            return BestPosterior(OracleKind.BOUNDED, self.log_joint, reason)
        return BestPosterior(OracleKind.EXACT, self.log_joint)

    def _refuse_wrong_density(self) -> None:
        if self._contradiction:
            raise WrongDensity(self._contradiction)

    @cached_property
    def density_cost(self) -> int:
        groups = [group for law in self.laws for group in law.groups if group.has_density]
        return max((sum(len(d.log_weights) for d in g.densities) for g in groups), default=1)

    @cached_property
    def density_is_sampled(self) -> bool:
        return any(group.is_sampled for law in self.laws for group in law.groups)

    def log_joint(self, rows: Floats) -> Floats:
        self._refuse_wrong_density()
        if self._missing_density:
            raise NoDensity(self._missing_density)
        step = max(_VALUES_PER_CHUNK // len(self.columns), 1024)
        chunks = [
            self._log_joint(np.ascontiguousarray(rows[start : start + step].T))
            for start in range(0, len(rows), step)
        ]
        if len(chunks) == 1:
            return chunks[0].T
        return np.hstack([np.empty((len(self.classes), 0)), *chunks]).T

    def _log_joint(self, points: Floats) -> Floats:
        raise NotImplementedError

    def posterior(self, X: Any) -> Floats:
        rows, inner_laws = self.rows(X), [law.without_rim for law in self.laws]
        log_joint = inner = self.log_joint(rows)
        if inner_laws != list(self.laws):
            inner = self._copy(laws=inner_laws).log_joint(rows)
        check_posterior(rows, log_joint, inner)
        return self._posterior_from(rows, log_joint)

    def with_missing(self, rates: MissingRates) -> Population:
        return with_missing(self, rates)

    def draw_labels(self, n: int, rng: np.random.Generator) -> Ints:
        return categorical(Noise(n, rng), (), self.priors[:, None])


class ClassPopulation(GraphPopulation):
    """The label comes first, with fixed priors, and each class has a law of its own."""

    def __init__(
        self,
        layout: Layout,
        laws: Sequence[Law],
        priors: Floats,
        model: Any = None,
        witnesses: Sequence[Witness] | None = None,
    ) -> None:
        """`witnesses` are the classes as the user wrote them; by default, the laws' own graphs."""
        super().__init__(layout, laws, model)
        self._priors = priors
        self._witnesses = witnesses or [Witness(law.outputs) for law in laws]
        self.sources: tuple[Source, ...] = tuple(
            _LawSource(law, self._witnesses[k], k) for k, law in enumerate(laws)
        )
        plain = all(is_fixed_family(output) for law in laws for output in law.outputs)
        # Nothing is derived for PyMC's own families, given one by one.
        self.guarded = model is not None or not plain
        if plain and all(g.mixture is not None for law in laws for g in law.groups):
            self._derived_structure  # noqa: B018  (the densities were just read: nearly free)

    @property
    def priors(self) -> Floats:
        return self._priors

    @property
    def model(self) -> Any:
        if self._model is None:
            self._model = assemble(self.classes, self.priors, self.features, self.laws)
        return self._model

    @cached_property
    def _derived_structure(self) -> Structure:
        return read_structure(self.laws)

    @property
    def untransformed(self) -> Population:
        if self._contradiction or self._plain_laws is None:
            return self
        return ClassPopulation(self.layout, self._plain_laws, self.priors).unguarded()

    @cached_property
    def _plain_laws(self) -> list[Law] | None:
        by_class = [law.outputs for law in self.laws]
        if len({tuple(map(size_of, outputs)) for outputs in by_class}) > 1:
            return None
        plain = [*zip(*map(before_shared_maps, zip(*by_class, strict=True)), strict=True)]
        return None if list(plain[0]) == by_class[0] else [Law(outputs) for outputs in plain]

    def _log_joint(self, points: Floats) -> Floats:
        logs = dominant([law.log_density(points) for law in self.laws])[0]
        logs += log(self.priors)[:, None]
        return logs

    def with_priors(self, priors: Priors) -> Population:
        checked = class_priors(priors, self.classes)
        other = self._copy(_model=None, _priors=checked, _contradiction=self._contradiction)
        vars(other).pop("fingerprint", None)
        return other

    def select(self, names: Sequence[str]) -> Population:
        kept = self.layout.positions(names)
        laws = [law.marginal(kept) for law in self.laws]
        witnesses = [witness.narrowed(kept) for witness in self._witnesses]
        layout = self.layout.narrowed(kept)
        return self._selection(ClassPopulation(layout, laws, self.priors, witnesses=witnesses))

    def with_latent_draws(self, count: int, rng: np.random.Generator) -> Population:
        laws = [law.with_latent_draws(count, rng) for law in self.laws]
        return ClassPopulation(self.layout, laws, self.priors).unguarded()


class JointPopulation(GraphPopulation):
    """The label depends on other variables, so it is the last row of one joint law."""

    def __init__(
        self, layout: Layout, law: Law, label_values: Floats, model: Any, witness: Witness
    ) -> None:
        super().__init__(layout, [law], model)
        self._law, self._label_values, self._witness = law, label_values, witness
        self.sources = (_LawSource(law, witness, None, label_values),)

    @property
    def model(self) -> Any:
        return self._model

    @cached_property
    def _stated_risk(self) -> StatedRisk | None:
        *features, label = self.laws[0].outputs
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

    @cached_property
    def _joint_structure(self) -> Structure:
        return read_joint_structure(self._law, self.log_joint)

    @cached_property
    def _derived_structure(self) -> Structure:
        joint, logs = self._joint_structure, log(self.priors if self._joint_structure.tables else 1)
        tables = tuple(replace(table, log_mass=table.log_mass - logs) for table in joint.tables)
        return replace(joint, tables=tables)

    @cached_property
    def priors(self) -> Floats:
        """Exact for finite features, and otherwise a quasi-Monte Carlo average.

        No risk rests on the average: simulation estimates the joint table directly.
        """
        for table in () if self._contradiction else self._joint_structure.tables:
            return np.exp(log_sum(table.log_mass, axis=0))
        rng, source = np.random.default_rng(0), self.sources[0]
        sequence = SobolNormals(source.dimension, rng)
        shift = sequence.shifts(1, rng)
        step = max(min(_PRIOR_DRAWS, 2**22 // self._law.width), 1024)
        shares = []
        for start in range(0, _PRIOR_DRAWS, step):
            rows, labels = source.transport(sequence.normals(shift, start, step).T, rng)
            if self._stated_risk is not None:
                shares.append(self._posterior_from(rows, self._stated_risk(rows)).mean(axis=0))
            elif self.has_density and self.density_cost == 1:
                shares.append(self._posterior_from(rows, self.log_joint(rows)).mean(axis=0))
            else:
                shares.append(np.bincount(labels, minlength=len(self.classes)) / step)
        return np.mean(shares, axis=0)

    def _log_joint(self, points: Floats) -> Floats:
        labelled = (np.vstack([points, np.full(points.shape[1], v)]) for v in self._label_values)
        return dominant([self.laws[0].log_density(each) for each in labelled])[0]

    def with_priors(self, priors: Priors) -> Population:
        raise InputError("This label depends on other variables, so the model sets its priors.")

    def select(self, names: Sequence[str]) -> Population:
        kept = self.layout.positions(names)
        columns = np.append(kept, self._law.width - 1)
        law, witness = self._law.marginal(columns), self._witness.narrowed(columns)
        layout = self.layout.narrowed(kept)
        return self._selection(
            JointPopulation(layout, law, self._label_values, self._model, witness)
        )

    def with_latent_draws(self, count: int, rng: np.random.Generator) -> Population:
        law = self._law.with_latent_draws(count, rng)
        stand_in = JointPopulation(self.layout, law, self._label_values, self._model, self._witness)
        return stand_in.unguarded()
