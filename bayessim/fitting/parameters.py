"""One setting of a built-in family's parameters.

PyMC takes tens of milliseconds to state a mixture, so posterior draws are scored from the arrays.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pymc as pm

from bayessim.core import BestPosterior, Gaussians, OracleKind, Population, Structure
from bayessim.models import from_distributions
from bayessim.models.layout import Layout
from bayessim.models.mutable_data import ForwardingPopulation
from bayessim.models.population import ClassPopulation
from bayessim.numerics.arrays import Floats, Ints, log, log_sum
from bayessim.numerics.covariances import transform
from bayessim.numerics.mixtures import GaussianMixture
from bayessim.numerics.variates import standard_normals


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

    @property
    def symmetric_covariances(self) -> Floats:
        """An inverse, as the sampler's are, is symmetric only up to rounding."""
        if self.is_diagonal:
            return self.covariances
        return (self.covariances + self.covariances.mT) / 2

    def log_terms(self, k: int, rows: Floats) -> Floats:
        """log weight + log density of each of class k's components, (components, n)."""
        return np.array([self._densities[c].log_density(rows.T) for c in self._of_class(k)])

    def transformed(self, c: int, normals: Floats) -> Floats:
        """Points (d, n) of component c, from standard normals of that shape."""
        covariance = self.covariances[c]
        root = np.sqrt(covariance) if self.is_diagonal else np.linalg.cholesky(covariance)
        return self.means[c, :, None] + transform(root, normals)

    def distribution(self, k: int) -> Any:
        """Class k in PyMC. A mixture with diagonal covariances has only one column."""
        own = self._of_class(k)
        weights, means = self.weights[own], self.means[own]
        covariances = self.symmetric_covariances[own]
        if self.is_diagonal and len(own) > 1:
            return pm.NormalMixture.dist(weights, means[:, 0], np.sqrt(covariances[:, 0]))
        if self.is_diagonal:
            return pm.Normal.dist(means[0], np.sqrt(covariances[0]))
        normals = list(map(pm.MvNormal.dist, means, covariances))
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
        return _TwoGaussians(self if priors is None else replace(self, priors=priors))

    def points(self, n: int, rng: np.random.Generator) -> Floats:
        """Under one seed, nearby parameters give nearly the same points."""
        components = self.components
        class_of: Ints = np.arange(len(self.priors))
        shares, numeric_count = self.priors, 0
        if components:
            class_of, numeric_count = components.class_of, components.means.shape[1]
            shares = self.priors[class_of] * components.weights
        # Systematic sampling gives each component its share of the points, as one block.
        starts = np.floor(n * np.cumsum(shares)[:-1] + rng.random()).astype(int)
        normals = standard_normals((numeric_count, n), rng)
        uniforms = rng.random((len(self.tables), n))
        points = np.empty((numeric_count + len(self.tables), n))
        for c, (start, stop) in enumerate(pairwise([0, *starts, n])):
            block = slice(start, stop)
            if components:
                points[:numeric_count, block] = components.transformed(c, normals[:, block])
            for j, table in enumerate(self.tables):
                edges = np.cumsum(table[class_of[c]])[:-1]
                points[numeric_count + j, block] = np.searchsorted(edges, uniforms[j, block])
        return points.T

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


class _TwoGaussians(ForwardingPopulation):
    """Answers what a formula asks from the arrays, and is stated in PyMC only for anything else."""

    # Plain attributes, in place of those that are forwarded.
    classes: Any = ()
    columns: Any = ()
    priors: Any = ()
    best_posterior: Any = None
    missing = None

    def __init__(self, parameters: Parameters) -> None:
        self._parameters = parameters
        self.classes, self.columns = parameters.layout.classes, parameters.layout.columns
        self.priors = parameters.priors
        self.best_posterior = BestPosterior(OracleKind.EXACT, parameters.log_joint)

    @cached_property
    def current(self) -> Population:
        return self._parameters.population()

    @cached_property
    def structure(self) -> Structure:
        components, width = self._parameters.components, len(self.columns)
        assert components is not None
        gaussians = Gaussians(
            log_weights=log(components.weights),
            means=components.means,
            covariances=components.symmetric_covariances,
            logged=np.zeros(width, dtype=bool),
            columns=np.arange(width),
            owner=components.class_of,
        )
        no_columns = np.arange(0)
        return Structure(gaussians, (), no_columns, lambda j: self.current.structure.line(j))
