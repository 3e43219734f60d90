"""The population of a logistic or probit outcome on normal predictors."""

from collections.abc import Sequence
from dataclasses import astuple
from functools import cached_property
from typing import Any

import numpy as np

from bayessim.core import NormalRegression, Population, Source, Structure
from bayessim.core.population import MissingRates
from bayessim.models.derived import DerivedPopulation, NarrowedSource
from bayessim.models.layout import Layout
from bayessim.models.missing.population import with_missing
from bayessim.numerics.arrays import Floats
from bayessim.numerics.mixtures import GaussianMixture


class RegressionPopulation(DerivedPopulation):
    """Draws come from the model's graph, and densities from the regression that it states."""

    def __init__(
        self, layout: Layout, regression: NormalRegression, source: Source, model: Any
    ) -> None:
        super().__init__(layout, (source,))
        self.discrete = np.zeros(len(layout.columns), dtype=bool)
        self._regression = regression
        self._predictors = GaussianMixture.single(regression.mean, regression.covariance)
        self._model = model

    @property
    def priors(self) -> Floats:
        return np.exp(self._regression.log_priors)

    @property
    def model(self) -> Any:
        return self._model

    @property
    def structure(self) -> Structure:
        return Structure.opaque(len(self.columns), regression=self._regression)

    @cached_property
    def fingerprint(self) -> str:
        return self._fingerprint_of(*astuple(self._regression))

    def log_joint(self, rows: Floats) -> Floats:
        index = self._regression.intercept + rows @ self._regression.coefficients
        return (self._regression.log_chances(index) + self._predictors.log_density(rows.T)).T

    def with_missing(self, rates: MissingRates) -> Population:
        return with_missing(self, rates)

    def select(self, names: Sequence[str]) -> Population:
        kept = self.layout.positions(names)
        source = NarrowedSource(self.sources[0], kept)
        regression = self._regression.marginal(kept)
        return RegressionPopulation(self.layout.narrowed(kept), regression, source, self._model)
