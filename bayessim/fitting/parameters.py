"""One setting of a built-in family's parameters.

PyMC takes tens of milliseconds to state a mixture, so posterior draws are scored from the arrays.
"""

from dataclasses import dataclass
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

    owner: Ints  # (C,)
    weights: Floats  # (C,) summing to one within a class
    means: Floats  # (C, d)
    covariances: Floats  # (C, d, d), or variances (C, d)

    def log_terms(self, k: int, rows: Floats) -> Floats:
        """log weight + log density of each of class k's components, (components, n)."""
        return np.array(
            [self._densities[c].log_density(rows.T) for c in np.flatnonzero(self.owner == k)]
        )

    def draw(self, k: int, n: int, rng: np.random.Generator) -> Floats:
        own, parts = np.flatnonzero(self.owner == k), []
        for c, count in zip(own, rng.multinomial(n, self.weights[own]), strict=True):
            noise, spread = rng.standard_normal((count, self.means.shape[1])), self.covariances[c]
            scaled = (
                noise * spread**0.5 if spread.ndim == 1 else noise @ np.linalg.cholesky(spread).T
            )
            parts.append(self.means[c] + scaled)
        return np.vstack(parts)

    def distribution(self, k: int) -> Any:
        own = self.owner == k
        weights, means, covariances = self.weights[own], self.means[own], self.covariances[own]
        if covariances.ndim == 2 and len(weights) > 1:
            return pm.NormalMixture.dist(weights, means[:, 0], np.sqrt(covariances[:, 0]))
        if covariances.ndim == 2:
            return pm.Normal.dist(means[0], np.sqrt(covariances[0]))
        parts = [
            pm.MvNormal.dist(m, (c + c.T) / 2) for m, c in zip(means, covariances, strict=True)
        ]
        return pm.Mixture.dist(weights, parts) if len(parts) > 1 else parts[0]

    @cached_property
    def _densities(self) -> list[GaussianMixture]:
        return list(map(GaussianMixture.single, self.means, self.covariances, log(self.weights)))


@dataclass(frozen=True, eq=False)
class Parameters:
    layout: Layout
    priors: Floats
    components: Components | None  # of the numeric columns, which come first
    tables: list[Floats]  # P(level | class), (K, L) for each categorical column

    @property
    def is_two_gaussians(self) -> bool:
        return self.components is not None and len(self.components.owner) == 2 and not self.tables

    def population(self) -> Population:
        classes = {}
        for k, name in enumerate(self.layout.classes):
            parts = [self.components.distribution(k)] if self.components else []
            parts += [pm.Categorical.dist(table[k]) for table in self.tables]
            classes[name] = dict(enumerate(parts))
        built: Any = from_distributions(classes, self.priors)
        # One vector stands for all the numeric columns, which get their own names back.
        return ClassPopulation(self.layout, built.laws, built.priors)

    def draw(self, n: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        counts, by_class = rng.multinomial(n, self.priors), []
        for k, count in enumerate(counts):
            columns = [self.components.draw(k, count, rng)] if self.components else []
            columns += [
                rng.choice(len(t[k]), (count, 1), p=t[k]).astype(float) for t in self.tables
            ]
            by_class.append(np.hstack(columns))
        return np.vstack(by_class), np.arange(len(counts)).repeat(counts)

    def log_joint(self, rows: Floats) -> Floats:
        width = rows.shape[1] - len(self.tables)
        logs = np.repeat(log(self.priors)[:, None], len(rows), axis=1)
        if self.components:
            numbers = np.asfortranarray(rows[:, :width])
            for k, own in enumerate(logs):
                own += log_sum(self.components.log_terms(k, numbers), axis=0)
        for table, codes in zip(self.tables, rows[:, width:].T, strict=True):
            logs += log(table).take(codes.astype(np.intp), axis=1)
        return logs.T
