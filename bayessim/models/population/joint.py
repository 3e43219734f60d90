"""Populations in which the label is drawn from other variables, as in a regression."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayessim.core import (
    BestPosterior,
    InputError,
    OracleKind,
    Population,
    Structure,
)
from bayessim.core.checks import Priors
from bayessim.core.population import InformedDraws
from bayessim.models.density.stated_risk import StatedRisk
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.variables import draws_in, is_integer
from bayessim.models.inference.densities import LogDensities, dominant
from bayessim.models.inference.distribution import Distribution
from bayessim.models.inference.informed import Replicate
from bayessim.models.layout import Layout
from bayessim.models.population.base import FEWEST_ROWS_PER_CHUNK, Findings, GraphPopulation
from bayessim.models.sources import GraphSource
from bayessim.models.structure.column_groups import read_joint_structure
from bayessim.models.witness import Witness
from bayessim.numerics.arrays import Floats, log_sum, softmax
from bayessim.numerics.sobol import SobolNormals

_PRIOR_DRAWS, _PRIOR_VALUES_PER_CHUNK = 2**18, 2**22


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
        super().__init__(layout, [joint], Findings(guard_is_done=False))
        self._joint = joint
        self._label_values = label_values
        self._model = model
        self._priors_of_table = np.empty(0)  # set when the structure is read
        self.sources = (GraphSource(joint, witness, label_values),)

    def unguarded(self) -> Self:
        (source,) = self.sources
        other = type(self)(
            self.layout, self._joint, self._label_values, self._model, source.witness
        )
        other.sources = self.sources
        other._findings.guard_is_done = True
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
        step = max(step, FEWEST_ROWS_PER_CHUNK)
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
