"""Populations in which the label is drawn first."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from pytensor.graph.basic import equal_computations

from bayessim.core import BestPosterior, OracleKind, Population, Structure
from bayessim.core.checks import Priors, class_priors
from bayessim.core.population import InformedDraws
from bayessim.models.assembly import assemble
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.variables import size_of
from bayessim.models.inference.densities import LogDensities, dominant
from bayessim.models.inference.distribution import Distribution
from bayessim.models.inference.informed import Replicate
from bayessim.models.layout import Layout
from bayessim.models.population.base import Findings, GraphPopulation
from bayessim.models.sources import GraphSource
from bayessim.models.structure.column_groups import read_structure
from bayessim.models.structure.transforms import before_shared_maps
from bayessim.models.witness import Witness, is_fixed_family
from bayessim.numerics.arrays import Floats, log


class ClassPopulation(GraphPopulation):
    """The label comes first, with fixed priors, and each class has a distribution of its own."""

    def __init__(
        self,
        layout: Layout,
        distributions: Sequence[Distribution],
        priors: Floats,
        model: Any = None,
        witnesses: Sequence[Witness] | None = None,
        findings: Findings | None = None,
    ) -> None:
        """`witnesses` are the classes as the user wrote them; by default, their own graphs."""
        # Nothing is derived for PyMC's own families, given one by one.
        is_stated = findings is None and model is None and _are_fixed_families(distributions)
        super().__init__(layout, distributions, findings or Findings(guard_is_done=is_stated))
        self._priors = priors
        self._model = model
        witnesses = witnesses or [Witness(each.outputs) for each in distributions]
        self.sources = tuple(map(GraphSource, distributions, witnesses, range(len(distributions))))
        if is_stated and all(group.mixture for each in distributions for group in each.groups):
            # Nearly free, now that the densities have been read.
            self._findings.structure = self._read_structure()
            self._is_exact = True

    def _copy(self, priors: Floats, model: Any, findings: Findings) -> Self:
        witnesses = [source.witness for source in self.sources]
        other = type(self)(self.layout, self.distributions, priors, model, witnesses, findings)
        other.sources = self.sources
        return other

    def unguarded(self) -> Self:
        findings = Findings(guard_is_done=True, structure=self._findings.structure)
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

    @property
    def best_posterior(self) -> BestPosterior:
        if self._needs_no_density:
            return BestPosterior(OracleKind.EXACT, self._log_priors_at)
        return super().best_posterior

    def posterior(self, X: Any) -> Floats:
        if self._needs_no_density:
            return np.exp(self._log_priors_at(self.rows(X)))
        return super().posterior(X)

    @cached_property
    def _needs_no_density(self) -> bool:
        """It has none, but its classes are all alike, as in a sweep's cell with no effect."""
        if not self._missing_density:
            return False
        first, *others = (each.outputs for each in self.distributions)
        return all(equal_computations(list(first), list(other)) for other in others)

    def _log_priors_at(self, rows: Floats) -> Floats:
        return np.tile(log(self.priors), (len(rows), 1))

    def _read_structure(self) -> Structure:
        return read_structure(self.distributions)

    @property
    def untransformed(self) -> Population:
        if self._contradiction or self._before_shared_maps is None:
            return self
        trusted = Findings(guard_is_done=True)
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
