"""The built-in families. Numeric columns are Gaussian, or a mixture, within each class.

Categorical columns are independent of the rest. Their point fit has the Laplace correction.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from bayessim.classifiers.builtin.gaussian import fit_gaussians
from bayessim.classifiers.samples import Samples
from bayessim.core import InputError, Population
from bayessim.data.dataset import Dataset
from bayessim.fitting.em import best_size, fit_mixture
from bayessim.fitting.family import Family, as_numbers
from bayessim.fitting.fit import LogJoint
from bayessim.fitting.gibbs import Moments, Sampler
from bayessim.fitting.level_tables import sampled_tables
from bayessim.fitting.parameters import Components, Parameters
from bayessim.models.layout import Layout
from bayessim.numerics.arrays import Bools, Floats, Ints

NAMES = {"gaussian": "Gaussian", "naive_bayes": "naive Bayes", "mixture": "Gaussian mixture"}
_WARM_UP_DRAWS, _SWEEPS_PER_DRAW = 100, 5


class GaussianFamily(Family):
    fold_count = 10
    has_smooth_points = True

    def __init__(self, data: Dataset, family: str, components: int | None) -> None:
        self.name = NAMES[family]
        self.data = data
        columns = [*data.numeric, *data.levels]
        self.rows = as_numbers(data, columns)
        self._numeric_count = len(data.numeric)
        self._layout = Layout.of(data.classes, dict.fromkeys(columns, ()), data.levels)
        self._is_diagonal = family == "naive_bayes" or self._numeric_count < 2
        self._sizes = [1] * len(data.classes)  # how many components each class has
        if family == "mixture" and self._numeric_count:
            by_class = self._numbers_by_class(np.ones(len(data), dtype=bool))
            self._sizes = [components or best_size(rows) for rows in by_class]
            if components is None:
                sizes = zip(data.classes, self._sizes, strict=True)
                listed = ", ".join(f"{name} {size}" for name, size in sizes)
                self.notes = (f"Components, chosen by BIC: {listed}.",)
        self._class_of = np.repeat(np.arange(len(data.classes)), self._sizes)

    def point_fit(self, used: Bools, rng: np.random.Generator) -> Population:
        return self._best_parameters(used).population()

    def refitted_rule(self, used: Bools, rng: np.random.Generator) -> LogJoint:
        return self._best_parameters(used).log_joint  # which spares stating it in PyMC

    def sample(
        self, used: Bools, chains: int, count: int, rng: np.random.Generator
    ) -> Iterator[Parameters]:
        class_counts = self.data.counts * used.mean()  # the table's shares, from the rows used
        table_draws = sampled_tables(self._level_counts(used), rng)
        numeric_draws: Iterable[Components | None] = [None] * (chains * count)
        if self._numeric_count:
            numeric_draws = self._sampled_components(used, chains, count, rng)
        for components, tables in zip(numeric_draws, table_draws, strict=False):
            yield Parameters(self._layout, rng.dirichlet(class_counts + 1), components, tables)

    def _best_parameters(self, used: Bools) -> Parameters:
        counts = np.bincount(self.data.labels[used], minlength=len(self.data.classes))
        smoothed = [table + 1 for table in self._level_counts(used)]
        tables = [table / table.sum(axis=1, keepdims=True) for table in smoothed]
        components = self._fitted_components(used) if self._numeric_count else None
        return Parameters(self._layout, counts / counts.sum(), components, tables)

    def _numbers_by_class(self, used: Bools) -> list[Floats]:
        numbers = self.rows[:, : self._numeric_count]
        return [numbers[used & (self.data.labels == k)] for k in range(len(self.data.classes))]

    def _level_counts(self, used: Bools) -> list[Floats]:
        """For each categorical column, the counts (K, L)."""
        columns = self.rows[used, self._numeric_count :].T.astype(np.intp)
        tables = []
        for levels, codes in zip(self.data.levels.values(), columns, strict=True):
            table = np.zeros((len(self.data.classes), len(levels)))
            np.add.at(table, (self.data.labels[used], codes), 1)
            tables.append(table)
        return tables

    def _fitted_components(self, used: Bools) -> Components:
        data = self.data
        numbers = self.rows[used, : self._numeric_count]
        samples = Samples.one(numbers, data.labels[used], data.classes, data.numeric)
        fit = fit_gaussians(samples, "diagonal" if self._is_diagonal else "per_class")
        if fit.failures[0]:
            remedy = "Leave a feature out, call it categorical, or use the naive_bayes family."
            raise InputError(f"{fit.failures[0]} {remedy}")
        if max(self._sizes) == 1:
            weights = np.ones(len(data.classes))
            return Components(self._class_of, weights, fit.means[0], fit.covariances[0])
        mixtures = list(map(fit_mixture, self._numbers_by_class(used), self._sizes))
        covariances = np.concatenate([mixture.covariances for mixture in mixtures])
        return Components(
            class_of=self._class_of,
            weights=np.concatenate([mixture.weights for mixture in mixtures]),
            means=np.concatenate([mixture.means for mixture in mixtures]),
            covariances=covariances[..., 0] if self._is_diagonal else covariances,
        )

    def _sampled_components(
        self, used: Bools, chains: int, count: int, rng: np.random.Generator
    ) -> Iterator[Components]:
        """Gibbs sampling, which alternates between the rows' components and their parameters."""
        by_class = self._numbers_by_class(used)
        numbers = np.vstack(by_class)
        centre, scale = numbers.mean(axis=0), _least_deviations(by_class)
        standardised = (numbers - centre) / scale
        covariance_scale = scale**2 if self._is_diagonal else np.outer(scale, scale)

        def moments_given(states: list[Components]) -> Moments:
            groups = np.array([_assigned(by_class, state, rng) for state in states])
            return Moments.of(standardised, groups, len(self._class_of), self._is_diagonal)

        start = self._fitted_components(np.ones(len(used), dtype=bool))
        moments = moments_given([start] * chains)
        sampler = Sampler(moments, rng)
        for draw in range(-_WARM_UP_DRAWS, count):
            for _ in range(_SWEEPS_PER_DRAW):
                precisions = sampler.sweep(moments)
            means, covariances = sampler.groups(moments, precisions)
            gammas = rng.gamma(moments.counts + 1)  # Dirichlet weights, once scaled within a class
            states = [
                Components(
                    self._class_of,
                    gammas[chain] / np.bincount(self._class_of, gammas[chain])[self._class_of],
                    centre + scale * means[chain].reshape(start.means.shape),
                    covariance_scale * covariances[chain].reshape(start.covariances.shape),
                )
                for chain in range(chains)
            ]
            if draw >= 0:
                yield from states
            if max(self._sizes) > 1:
                moments = moments_given(states)


def _least_deviations(by_class: list[Floats]) -> Floats:
    """For each column (d,), so that the sampler's ridge is small beside every class that varies."""
    deviations = np.array([rows.std(axis=0) for rows in by_class])
    varies = np.array([np.ptp(rows, axis=0) > 0 for rows in by_class])
    least = np.where(varies, deviations, np.inf).min(axis=0)
    return np.where(varies.any(axis=0), least, 1)


def _assigned(by_class: list[Floats], state: Components, rng: np.random.Generator) -> Ints:
    """A component for each row, drawn from those of its class by the Gumbel-max trick."""
    groups = []
    for k, rows in enumerate(by_class):
        logs = state.log_terms(k, rows)
        first_of_class = np.searchsorted(state.class_of, k)
        groups.append(first_of_class + (logs + rng.gumbel(size=logs.shape)).argmax(axis=0))
    return np.concatenate(groups)
