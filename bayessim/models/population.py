"""Populations whose draws and densities come from PyMC graphs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayessim.core import InputError, NoDensity, Population, Source, Structure
from bayessim.core.checks import Priors, class_priors
from bayessim.models.assembly import assemble
from bayessim.models.densities import dominant
from bayessim.models.fingerprint import fingerprint
from bayessim.models.graph.draws import categorical
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.variables import fixed_parameters, is_integer, size_of
from bayessim.models.law import Law
from bayessim.models.layout import Layout
from bayessim.models.structure import read_joint_structure, read_structure
from bayessim.models.transforms import before_shared_maps
from bayessim.numerics.arrays import Bools, Floats, Ints, log, log_sum
from bayessim.numerics.sobol import SobolNormals

_VALUES_PER_CHUNK = 2**19
_PRIOR_DRAWS = 2**18


@dataclass(frozen=True)
class _LawSource:
    law: Law
    label: int | None  # None when the label is the law's last row
    label_values: Floats | None = None

    @property
    def dimension(self) -> int:
        return self.law.dimension

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        return self._rows(Noise(n, rng))

    def transport(self, normals: Floats, rng: np.random.Generator) -> tuple[Floats, Ints]:
        return self._rows(Noise(len(normals), rng, normals.T))

    def steerable(self) -> Source:
        return replace(self, law=self.law.steerable())

    def _rows(self, noise: Noise) -> tuple[Floats, Ints]:
        points = self.law.draw(noise)
        if np.isnan(points.max(initial=0)):
            raise InputError("The model drew a feature that is NaN; check its logs and roots.")
        if self.label_values is None:
            return points.T, np.broadcast_to(np.intp(self.label or 0), noise.count)
        labels = np.searchsorted(self.label_values[:-1], points[-1])
        for stray in points[-1][self.label_values[labels] != points[-1]][:1]:
            raise InputError(f"The label took the value {stray:g}; name every class in `classes`.")
        return points[:-1].T, labels


class GraphPopulation(Population):
    """What the two kinds of population share."""

    def __init__(self, layout: Layout, laws: Sequence[Law], model: Any = None) -> None:
        self.layout, self.laws, self._model = layout, laws, model
        self.classes, self.columns = layout.classes, layout.columns
        self.features, self.levels = layout.features, layout.levels

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "structure"}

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

    def require_density(self) -> None:
        if self._missing_density:
            raise NoDensity(self._missing_density)

    @cached_property
    def density_cost(self) -> int:
        groups = [group for law in self.laws for group in law.groups if group.has_density]
        return max((sum(len(d.log_weights) for d in g.densities) for g in groups), default=1)

    @cached_property
    def density_is_sampled(self) -> bool:
        return any(group.is_sampled for law in self.laws for group in law.groups)

    def log_joint(self, rows: Floats) -> Floats:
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

    def draw_labels(self, n: int, rng: np.random.Generator) -> Ints:
        return categorical(Noise(n, rng), (), self.priors[:, None])


class ClassPopulation(GraphPopulation):
    """The label comes first, with fixed priors, and each class has a law of its own."""

    def __init__(
        self, layout: Layout, laws: Sequence[Law], priors: Floats, model: Any = None
    ) -> None:
        super().__init__(layout, laws, model)
        self._priors = priors
        self.sources: tuple[Source, ...] = tuple(_LawSource(law, k) for k, law in enumerate(laws))
        plain = (fixed_parameters(o) is not None for law in laws for o in law.outputs)
        if all(plain) and all(g.mixture is not None for law in laws for g in law.groups):
            self.structure  # noqa: B018  (the densities were just read, so this is nearly free)

    @property
    def priors(self) -> Floats:
        return self._priors

    @property
    def model(self) -> Any:
        if self._model is None:
            self._model = assemble(self.classes, self.priors, self.features, self.laws)
        return self._model

    @cached_property
    def structure(self) -> Structure:
        return read_structure(self.laws)

    @property
    def untransformed(self) -> Population:
        if self._plain_laws is None:
            return self
        return ClassPopulation(self.layout, self._plain_laws, self.priors)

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
        other = object.__new__(ClassPopulation)
        vars(other).update(vars(self), _model=None, _priors=class_priors(priors, self.classes))
        vars(other).pop("fingerprint", None)
        return other

    def select(self, names: Sequence[str]) -> Population:
        kept = self.layout.positions(names)
        laws = [law.marginal(kept) for law in self.laws]
        return ClassPopulation(self.layout.narrowed(kept), laws, self.priors)

    def with_latent_draws(self, count: int, rng: np.random.Generator) -> Population:
        laws = [law.with_latent_draws(count, rng) for law in self.laws]
        return ClassPopulation(self.layout, laws, self.priors)


class JointPopulation(GraphPopulation):
    """The label depends on other variables, so it is the last row of one joint law."""

    def __init__(self, layout: Layout, law: Law, label_values: Floats, model: Any) -> None:
        super().__init__(layout, [law], model)
        self._law, self._label_values = law, label_values
        self.sources = (_LawSource(law, None, label_values),)

    @property
    def model(self) -> Any:
        return self._model

    @cached_property
    def _joint_structure(self) -> Structure:
        return read_joint_structure(self._law, self.log_joint)

    @cached_property
    def structure(self) -> Structure:
        joint, logs = self._joint_structure, log(self.priors if self._joint_structure.tables else 1)
        tables = tuple(replace(table, log_mass=table.log_mass - logs) for table in joint.tables)
        return replace(joint, tables=tables)

    def __getstate__(self) -> dict[str, Any]:
        return {k: v for k, v in super().__getstate__().items() if k != "_joint_structure"}

    @cached_property
    def priors(self) -> Floats:
        """Exact for finite features, and otherwise a quasi-Monte Carlo average.

        No risk rests on the average: simulation estimates the joint table directly.
        """
        for table in self._joint_structure.tables:
            return np.exp(log_sum(table.log_mass, axis=0))
        rng, source = np.random.default_rng(0), self.sources[0]
        sequence = SobolNormals(source.dimension, rng)
        shift = sequence.shifts(1, rng)
        step = max(min(_PRIOR_DRAWS, 2**22 // self._law.width), 1024)
        shares = []
        for start in range(0, _PRIOR_DRAWS, step):
            rows, labels = source.transport(sequence.normals(shift, start, step).T, rng)
            if self.has_density and self.density_cost == 1:
                shares.append(self.posterior(rows).mean(axis=0))
            else:
                shares.append(np.bincount(labels, minlength=len(self.classes)) / step)
        return np.mean(shares, axis=0)

    def _log_joint(self, points: Floats) -> Floats:
        labelled = (np.vstack([points, np.full(points.shape[1], v)]) for v in self._label_values)
        return dominant([self._law.log_density(each) for each in labelled])[0]

    def with_priors(self, priors: Priors) -> Population:
        raise InputError("This label depends on other variables, so the model sets its priors.")

    def select(self, names: Sequence[str]) -> Population:
        kept = self.layout.positions(names)
        law = self._law.marginal([*kept, self._law.width - 1])
        return JointPopulation(self.layout.narrowed(kept), law, self._label_values, self._model)

    def with_latent_draws(self, count: int, rng: np.random.Generator) -> Population:
        law = self._law.with_latent_draws(count, rng)
        return JointPopulation(self.layout, law, self._label_values, self._model)
