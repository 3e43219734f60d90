"""The built-in families. Numeric columns are Gaussian, or a mixture, within each class.

Categorical columns are independent of the rest, with the Laplace correction.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn import mixture

from bayessim.classifiers.builtin.gaussian import fit_gaussians
from bayessim.classifiers.samples import Samples
from bayessim.core import InputError, Population
from bayessim.data.dataset import Dataset
from bayessim.fitting.family import coded
from bayessim.fitting.gibbs import Moments, Sampler
from bayessim.fitting.parameters import Components, Parameters
from bayessim.models.layout import Layout
from bayessim.numerics.arrays import Bools, Floats, Ints

NAMES = {"gaussian": "Gaussian", "naive_bayes": "naive Bayes", "mixture": "Gaussian mixture"}
_MOST_COMPONENTS = 8
_WARM_UP, _SWEEPS = 100, 5  # draws thrown away, and sweeps a draw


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
        fit = Parameters(self._layout, counts / counts.sum(), self._components(used), tables)
        return fit.population()

    def draws(
        self, used: Bools, chains: int, count: int, rng: np.random.Generator
    ) -> Iterator[Parameters]:
        counts = np.bincount(self.data.labels[used], minlength=len(self.data.classes))
        level_counts = self._level_counts(used)
        drawn = (
            self._sampled(used, chains, count, rng) if self._width else [None] * (chains * count)
        )
        for components in drawn:
            tables = [np.array([rng.dirichlet(row) for row in table]) for table in level_counts]
            yield Parameters(self._layout, rng.dirichlet(counts + 1), components, tables)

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

    def _components(self, used: Bools) -> Components | None:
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
            return Components(
                self._owner, np.ones(len(data.classes)), fit.means[0], fit.covariances[0]
            )
        each = map(_mixture, self._by_class(used), self._sizes)
        weights, means, covariances = map(np.concatenate, zip(*each, strict=True))
        return Components(
            self._owner, weights, means, covariances[..., 0] if self._diagonal else covariances
        )

    def _sampled(
        self, used: Bools, chains: int, count: int, rng: np.random.Generator
    ) -> Iterator[Components]:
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
                groups = np.array([_assigned(own, state, rng) for state in states])
                moments = Moments.of(rows, groups, len(self._owner), self._diagonal)
            sampler = sampler or Sampler(moments, rng)
            for _ in range(_SWEEPS):
                means, covariances = sampler.sweep(moments)
            means = centre + scale * means.reshape(chains, *start.means.shape)
            covariances = scales * covariances.reshape(chains, *start.covariances.shape)
            shares = rng.gamma(moments.counts + 1)
            weights = [share / np.bincount(self._owner, share)[self._owner] for share in shares]
            states = list(map(partial(Components, self._owner), weights, means, covariances))
            yield from states if draw >= 0 else ()


def _assigned(own: list[Floats], state: Components, rng: np.random.Generator) -> Ints:
    """A component for each row, drawn from those of its class."""
    groups = []
    for k, rows in enumerate(own):
        logs = state.log_terms(k, rows)
        groups.append((state.owner < k).sum() + (logs + rng.gumbel(size=logs.shape)).argmax(axis=0))
    return np.concatenate(groups)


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
