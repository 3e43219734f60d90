"""One setting of a built-in family's parameters.

PyMC takes tens of milliseconds to state a mixture, so posterior draws are scored from the arrays.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm

from bayessim.core import Population
from bayessim.models import from_distributions
from bayessim.models.layout import Layout
from bayessim.models.population import ClassPopulation
from bayessim.numerics.arrays import Floats, Ints, log, log_sum
from bayessim.numerics.mixtures import GaussianMixture


@dataclass(frozen=True, eq=False)
class Components:
    """The Gaussians of all the classes, in class order."""

    class_of: Ints  # (C,)
    weights: Floats  # (C,) summing to one within a class
    means: Floats  # (C, d)
    covariances: Floats  # (C, d, d), or variances (C, d)

    @property
    def is_diagonal(self) -> bool:
        return self.covariances.ndim == 2

    def log_terms(self, k: int, rows: Floats) -> Floats:
        """log weight + log density of each of class k's components, (components, n)."""
        return np.array([self._densities[c].log_density(rows.T) for c in self._of_class(k)])

    def draw(self, k: int, n: int, rng: np.random.Generator) -> Floats:
        """Rows (n, d) of class k, grouped by component."""
        own = self._of_class(k)
        blocks = []
        for c, count in zip(own, rng.multinomial(n, self.weights[own]), strict=True):
            normals = rng.standard_normal((count, self.means.shape[1]))
            if self.is_diagonal:
                deviations = normals * np.sqrt(self.covariances[c])
            else:
                deviations = normals @ np.linalg.cholesky(self.covariances[c]).T
            blocks.append(self.means[c] + deviations)
        return np.vstack(blocks)

    def distribution(self, k: int) -> Any:
        """Class k in PyMC. A mixture with diagonal covariances has only one column."""
        own = self._of_class(k)
        weights, means, covariances = self.weights[own], self.means[own], self.covariances[own]
        if self.is_diagonal and len(own) > 1:
            return pm.NormalMixture.dist(weights, means[:, 0], np.sqrt(covariances[:, 0]))
        if self.is_diagonal:
            return pm.Normal.dist(means[0], np.sqrt(covariances[0]))
        symmetric = (covariances + covariances.mT) / 2
        normals = [pm.MvNormal.dist(mean, cov) for mean, cov in zip(means, symmetric, strict=True)]
        return pm.Mixture.dist(weights, normals) if len(normals) > 1 else normals[0]

    def _of_class(self, k: int) -> Ints:
        return np.flatnonzero(self.class_of == k)

    @cached_property
    def _densities(self) -> list[GaussianMixture]:
        return list(map(GaussianMixture.single, self.means, self.covariances, log(self.weights)))


@dataclass(frozen=True, eq=False)
class Parameters:
    """A `PosteriorDraw`, or the point fit, of a built-in family."""

    layout: Layout
    priors: Floats
    components: Components | None  # of the numeric columns, which come first
    tables: list[Floats]  # P(level | class), (K, L) for each categorical column

    def population(self) -> Population:
        classes = {}
        for k, name in enumerate(self.layout.classes):
            parts = [self.components.distribution(k)] if self.components else []
            parts += [pm.Categorical.dist(table[k]) for table in self.tables]
            classes[name] = dict(enumerate(parts))
        built: Any = from_distributions(classes, self.priors)
        # One vector stands for all the numeric columns, which get their own names back.
        return ClassPopulation(self.layout, built.distributions, built.priors)

    def analytic_population(self, priors: Floats | None) -> Population | None:
        if self.components is None or len(self.components.class_of) != 2 or self.tables:
            return None
        return (self if priors is None else replace(self, priors=priors)).population()

    def points(self, n: int, rng: np.random.Generator) -> Floats:
        by_class = []
        for k, count in enumerate(rng.multinomial(n, self.priors)):
            columns = [self.components.draw(k, count, rng)] if self.components else []
            for table in self.tables:
                columns.append(rng.choice(len(table[k]), (count, 1), p=table[k]).astype(float))
            by_class.append(np.hstack(columns))
        return np.vstack(by_class)

    def log_joint(self, rows: Floats) -> Floats:
        numeric_count = rows.shape[1] - len(self.tables)
        logs = np.repeat(log(self.priors)[:, None], len(rows), axis=1)
        if self.components:
            numbers = np.asfortranarray(rows[:, :numeric_count])
            for k in range(len(logs)):
                logs[k] += log_sum(self.components.log_terms(k, numbers), axis=0)
        for table, codes in zip(self.tables, rows[:, numeric_count:].T, strict=True):
            logs += log(table).take(codes.astype(np.intp), axis=1)
        return logs.T
