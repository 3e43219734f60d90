"""A PyMC model of one case, as a function of the parameters that all cases share.

Its density is derived once, with the parameters as inputs, so a posterior draw costs only its
arithmetic. Where a case has latents of its own, each draw is read as a population instead.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayessim.core import Population
from bayessim.fitting.fit import PosteriorDraw
from bayessim.models.assembly import register_graph
from bayessim.models.density.factors import density_without_latents
from bayessim.models.density.scalars import quantile_for, values_of
from bayessim.models.from_model import read_model
from bayessim.models.graph.folding import fold
from bayessim.models.graph.internals import Variable
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import DensityProgram, Program
from bayessim.models.graph.variables import draws_in, nearest_draws, size_of
from bayessim.models.layout import Layout
from bayessim.models.population import GraphPopulation
from bayessim.numerics.arrays import POLE, Floats
from bayessim.numerics.sobol import sobol_normals

type Values = Mapping[Variable, Any]  # of the parameters; each may have a last axis of cases

_MOST_SOBOL_DIMENSIONS = 64


@dataclass(frozen=True, eq=False)
class Case:
    """Folded graphs whose only free inputs are the parameters and the covariates."""

    layout: Layout
    features: Sequence[Variable]  # in the layout's order
    label: Variable
    label_values: Floats
    parameters: Sequence[Variable]
    # Features that the model gives no distribution, each with its value in every row, (N, *shape).
    covariates: Mapping[Variable, Floats] = field(default_factory=dict)

    @property
    def has_latents(self) -> bool:
        return _programs(self).density is None

    @property
    def is_regression(self) -> bool:
        """Whether every feature is a covariate."""
        return len(self.covariates) == len(self.features)

    @property
    def covariate_rows(self) -> Floats:
        """The covariates side by side, (N, columns)."""
        blocks = [values.reshape(len(values), -1) for values in self.covariates.values()]
        return np.hstack(blocks).astype(float)

    @property
    def label_is_root(self) -> bool:
        """Whether the label's probabilities depend on the parameters alone."""
        return _programs(self).label_density is not None

    def at(self, values: Values) -> PosteriorDraw:
        if self.has_latents:
            # The same model's density is tested once, in the population that stands for the fit.
            return _PopulationDraw(self.population(values).unguarded())
        return _GraphDraw(self, values)

    def log_joint(self, values: Values, rows: Floats) -> Floats:
        """log p(y, x), shape (n, K), less the covariates' own mass. For a case with no latents."""
        program = _programs(self).density
        assert program is not None
        inputs = [*values_of(self.features, rows), *(values[each] for each in self.parameters)]
        logs, masses = np.empty((2, len(self.label_values), len(rows)))
        for k, label in enumerate(self._labels()):
            logs[k], masses[k] = program(label, *inputs)
        logs = np.minimum(np.fmax(logs, -np.inf), POLE)
        masses[logs == -np.inf] = -1
        # A point mass outweighs any density, so only the possible classes with the most count.
        return np.where(masses == masses.max(axis=0), logs, -np.inf).T

    def priors(self, values: Values) -> Floats:
        """The label's probabilities, (K,) or (K, cases). For a label that is a root."""
        program = _programs(self).label_density
        assert program is not None
        inputs = [values[each] for each in self.parameters]
        return np.exp(np.broadcast_arrays(*(program(y, *inputs)[0] for y in self._labels())))

    def points(self, values: Values, n: int, rng: np.random.Generator) -> Floats:
        """Rows (n, d) from scrambled Sobol points; for a regression, each of its own rows."""
        if self.is_regression:
            return self.covariate_rows
        inputs = [values[each] for each in self.parameters]
        if self.covariates:
            inputs += values_of(list(self.covariates), rng.choice(self.covariate_rows, n))
        dimension = min(sum(map(size_of, draws_in(self.features))), _MOST_SOBOL_DIMENSIONS)
        noise = Noise(n, rng, sobol_normals(dimension, n, rng))
        return _programs(self).features.columns(*inputs, noise=noise).T

    def population(self, values: Values, label: Variable | None = None) -> GraphPopulation:
        """The population at these parameters, which may be graphs of further draws.

        A scalar `label` replaces the model's own. The covariates are those of a random row.
        """
        given = dict(values)
        if self.covariates:
            row = pm.DiscreteUniform.dist(0, len(self.covariate_rows) - 1)
            row.name = "row"
            given |= {each: pt.as_tensor(rows)[row] for each, rows in self.covariates.items()}
        if label is not None:
            given[self.label] = label.astype(self.label.dtype).dimshuffle(["x"] * self.label.ndim)

        # The replacements are folded together, so that the draws they share stay shared.
        graphs = {old: new for old, new in given.items() if isinstance(new, pt.TensorVariable)}
        if label is None:
            given |= dict(zip(graphs, fold(list(graphs.values())), strict=True))
            label = self.label
        else:
            label, *replacements = fold([label, *graphs.values()])
            given |= dict(zip(graphs, replacements, strict=True))
        outputs = fold([*self.features, label], given)

        names = [*self.layout.features, self.label.name]
        with pm.Model(coords={"class": list(self.layout.classes)}, model=None) as model:
            register_graph(model, dict(zip(names, outputs, strict=True)))
        return read_model(model, names[-1], names[:-1], self.layout.classes, layout=self.layout)

    def _labels(self) -> list[Any]:
        """Each class's value, in the label's own shape and type."""
        return [np.full(self.label.type.shape, y, self.label.dtype) for y in self.label_values]


class _Programs(NamedTuple):
    features: Program  # (*parameters, *covariates) -> features
    density: Program | None  # (label, *features, *parameters) -> log density, point masses
    label_density: Program | None  # (label, *parameters) -> log probability


@lru_cache(maxsize=8)  # kept outside the case, which is pickled
def _programs(case: Case) -> _Programs:
    inputs = [*case.parameters, *case.covariates]
    parents = nearest_draws(case.label.owner.inputs, stop=case.covariates)
    return _Programs(
        features=Program(case.features, inputs, quantile_for),
        density=_density([case.label, *case.features], case.parameters),
        label_density=None if parents else _density([case.label], case.parameters),
    )


def _density(outputs: Sequence[Variable], parameters: Sequence[Variable]) -> Program | None:
    factors = density_without_latents(outputs)
    if factors is None:
        return None
    return DensityProgram([factors.log_density, factors.masses], [*factors.values, *parameters])


@dataclass(frozen=True, eq=False)
class _GraphDraw:
    case: Case
    values: Values

    @cached_property
    def priors(self) -> Floats:
        return self.case.priors(self.values)

    def points(self, n: int, rng: np.random.Generator) -> Floats:
        return self.case.points(self.values, n, rng)

    def log_joint(self, rows: Floats) -> Floats:
        return self.case.log_joint(self.values, rows)

    def analytic_population(self, priors: Floats | None) -> None:
        return None


@dataclass(frozen=True, eq=False)
class _PopulationDraw:
    population: Population

    @property
    def priors(self) -> Floats:
        return self.population.priors

    def points(self, n: int, rng: np.random.Generator) -> Floats:
        return self.population.draw(n, rng)[0]

    def log_joint(self, rows: Floats) -> Floats:
        return self.population.log_joint(rows)

    def analytic_population(self, priors: Floats | None) -> None:
        return None
