"""The built-in families. Numeric columns are Gaussian, or a mixture, within each class.

Categorical columns are independent of the rest, with the Laplace correction.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
from sklearn import mixture

from bayessim.classifiers.gaussian import fit_gaussians
from bayessim.classifiers.samples import Samples
from bayessim.core import InputError, Population
from bayessim.models import from_distributions
from bayessim.models.layout import Layout
from bayessim.models.population import ClassPopulation
from bayessim.numerics.arrays import Bools, Floats, Ints
from bayessim.numerics.mixtures import GaussianMixture
from bayessim.tables.dataset import Dataset
from bayessim.tables.fitting.family import coded
from bayessim.tables.fitting.gibbs import Moments, Sampler

NAMES = {"gaussian": "Gaussian", "naive_bayes": "naive Bayes", "mixture": "Gaussian mixture"}
_MOST_COMPONENTS = 8
_WARM_UP, _SWEEPS = 100, 5  # draws thrown away, and sweeps a draw


@dataclass(frozen=True, eq=False)
class _Components:
    """Of all the classes, in class order."""

    weights: Floats  # (C,) summing to one within a class
    means: Floats  # (C, d)
    covariances: Floats  # (C, d, d), or variances (C, d)


class GaussianFamily:
    folds = 10

    def __init__(self, data: Dataset, family: str, components: int | None) -> None:
        self.name, self.data = NAMES[family], data
        columns = [*data.numeric, *data.levels]
        self.rows, self._width = coded(data, columns), len(data.numeric)
        self._layout = Layout.of(data.classes, dict.fromkeys(columns, ()), data.levels)
        self._diagonal = family == "naive_bayes" or self._width < 2
        self._sizes = [1] * len(data.classes)
        self.notes: tuple[str, ...] = ()
        if family == "mixture" and self._width:
            own = self._by_class(np.ones(len(data), dtype=bool))
            self._sizes = [components or _best_size(rows) for rows in own]
            sizes = ", ".join(f"{c} {n}" for c, n in zip(data.classes, self._sizes, strict=True))
            self.notes = () if components else (f"Components, chosen by BIC: {sizes}.",)
        self._owner = np.repeat(np.arange(len(data.classes)), self._sizes)

    def point(self, used: Bools, rng: np.random.Generator) -> Population:
        counts = np.bincount(self.data.labels[used], minlength=len(self.data.classes))
        tables = [table / table.sum(axis=1, keepdims=True) for table in self._level_counts(used)]
        return self._population(counts / counts.sum(), self._components(used), tables)

    def draws(
        self, used: Bools, chains: int, count: int, rng: np.random.Generator
    ) -> Iterator[Population]:
        counts = np.bincount(self.data.labels[used], minlength=len(self.data.classes))
        level_counts = self._level_counts(used)
        drawn = (
            self._sampled(used, chains, count, rng) if self._width else [None] * (chains * count)
        )
        for components in drawn:
            tables = [np.array([rng.dirichlet(row) for row in table]) for table in level_counts]
            yield self._population(rng.dirichlet(counts + 1), components, tables)

    def _by_class(self, used: Bools) -> list[Floats]:
        classes = range(len(self.data.classes))
        return [self.rows[used & (self.data.labels == k), : self._width] for k in classes]

    def _level_counts(self, used: Bools) -> list[Floats]:
        """For each categorical column, the counts (K, L) plus one."""
        tables = [
            np.ones((len(self.data.classes), len(names))) for names in self.data.levels.values()
        ]
        for table, codes in zip(tables, self.rows[used, self._width :].T, strict=True):
            np.add.at(table, (self.data.labels[used], codes.astype(np.intp)), 1)
        return tables

    def _components(self, used: Bools) -> _Components | None:
        if not self._width:
            return None
        data = self.data
        samples = Samples.one(
            self.rows[used, : self._width], data.labels[used], data.classes, data.numeric
        )
        fit = fit_gaussians(samples, "diagonal" if self._diagonal else "per_class")
        if fit.failures[0]:
            remedy = "Leave a feature out, call it categorical, or use the naive_bayes family."
            raise InputError(f"{fit.failures[0]} {remedy}")
        if max(self._sizes) == 1:
            return _Components(np.ones(len(data.classes)), fit.means[0], fit.covariances[0])
        each = map(_mixture, self._by_class(used), self._sizes)
        weights, means, covariances = map(np.concatenate, zip(*each, strict=True))
        return _Components(weights, means, covariances[..., 0] if self._diagonal else covariances)

    def _sampled(
        self, used: Bools, chains: int, count: int, rng: np.random.Generator
    ) -> Iterator[_Components]:
        own, start = self._by_class(used), self._components(np.ones(len(used), dtype=bool))
        assert start is not None
        rows = np.vstack(own)
        centre, scale = rows.mean(axis=0), np.vstack([x - x.mean(axis=0) for x in own]).std(axis=0)
        rows, scales = (
            (rows - centre) / scale,
            scale**2 if self._diagonal else np.outer(scale, scale),
        )
        states, sampler, moments = [start] * chains, None, None
        for draw in range(-_WARM_UP, count):
            if moments is None or max(self._sizes) > 1:
                groups = np.array([self._assigned(own, state, rng) for state in states])
                moments = Moments.of(rows, groups, len(self._owner), self._diagonal)
            sampler = sampler or Sampler(moments, rng)
            for _ in range(_SWEEPS):
                means, covariances = sampler.sweep(moments)
            means = centre + scale * means.reshape(chains, *start.means.shape)
            covariances = scales * covariances.reshape(chains, *start.covariances.shape)
            shares = rng.gamma(moments.counts + 1)
            weights = [share / np.bincount(self._owner, share)[self._owner] for share in shares]
            states = list(map(_Components, weights, means, covariances))
            yield from states if draw >= 0 else ()

    def _assigned(self, own: list[Floats], state: _Components, rng: np.random.Generator) -> Ints:
        """A component for each row, drawn from those of its class."""
        groups = []
        for k, rows in enumerate(own):
            choices = np.flatnonzero(self._owner == k)
            parts = (np.log(state.weights), state.means, state.covariances)
            logs = np.array([GaussianMixture(*(p[[c]] for p in parts))(rows.T) for c in choices])
            groups.append(choices[(logs + rng.gumbel(size=logs.shape)).argmax(axis=0)])
        return np.concatenate(groups)

    def _population(
        self, priors: Floats, components: _Components | None, tables: list[Floats]
    ) -> Population:
        classes = {}
        for k, name in enumerate(self.data.classes):
            parts = [] if components is None else [_distribution(components, self._owner == k)]
            parts += [pm.Categorical.dist(table[k]) for table in tables]
            classes[name] = dict(enumerate(parts))
        built: Any = from_distributions(classes, priors)
        # One vector stands for all the numeric columns, which get their own names back.
        return ClassPopulation(self._layout, built.laws, built.priors)


def _distribution(components: _Components, own: Bools) -> Any:
    weights, means, covariances = (part[own] for part in vars(components).values())
    if covariances.ndim == 2 and len(weights) > 1:
        return pm.NormalMixture.dist(weights, means[:, 0], np.sqrt(covariances[:, 0]))
    if covariances.ndim == 2:
        return pm.Normal.dist(means[0], np.sqrt(covariances[0]))
    parts = [pm.MvNormal.dist(m, (c + c.T) / 2) for m, c in zip(means, covariances, strict=True)]
    return pm.Mixture.dist(weights, parts) if len(parts) > 1 else parts[0]


def _fitted(rows: Floats, size: int) -> tuple[Any, Floats]:
    """EM on standardised rows, so that the floor on variances follows each column's units."""
    if len(rows) < 2 * size:
        raise InputError(f"A class has {len(rows)} rows, too few for {size} components; use fewer.")
    scale = np.where(rows.std(axis=0) > 0, rows.std(axis=0), 1)
    model = mixture.GaussianMixture(size, reg_covar=1e-4, tol=1e-4, n_init=3, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        return model.fit(rows / scale), scale


def _mixture(rows: Floats, size: int) -> tuple[Floats, Floats, Floats]:
    model, scale = _fitted(rows, size)
    return model.weights_, model.means_ * scale, model.covariances_ * np.outer(scale, scale)


def _best_size(rows: Floats) -> int:
    """The size with the least BIC, among those whose components each have rows enough."""
    scores = [np.inf]
    for size in range(1, min(_MOST_COMPONENTS, len(rows) // 2) + 1):
        model, scale = _fitted(rows, size)
        supported = model.weights_.min() * len(rows) > 2 * rows.shape[1] + 2
        scores.append(model.bic(rows / scale) if supported else np.inf)
        if size > np.argmin(scores) + 1:
            break
    return max(int(np.argmin(scores)), 1)
