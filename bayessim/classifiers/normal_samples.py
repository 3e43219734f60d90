"""Training sets from Gaussian classes, whose rows are drawn only if something reads them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from bayessim.classifiers.samples import Samples
from bayessim.core import Population
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.normal_sets import rows_with_moments


class NormalSamples(Samples):
    """M sets, held as each class's count, mean and scatter. Gaussian fits need nothing else."""

    population: Population

    def __init__(
        self,
        counts: Ints,
        means: Floats,
        roots: Floats,
        population: Population,
        seeds: Ints,
    ) -> None:
        self.counts = counts  # (M, K)
        self.means = means  # (M, K, d)
        self.roots = roots  # (M, K, d, d); root.T @ root is the scatter about the mean
        self.population = population
        self.classes, self.columns = population.classes, population.columns
        self.seeds = seeds
        self.has_gaps = np.zeros(len(seeds), dtype=bool)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            counts=np.concatenate([part.counts for part in parts]),
            means=np.concatenate([part.means for part in parts]),
            roots=np.concatenate([part.roots for part in parts]),
            population=parts[0].population,
            seeds=np.concatenate([part.seeds for part in parts]),
        )

    def __getitem__(self, which: slice | Ints) -> Self:
        moments = self.counts[which], self.means[which], self.roots[which]
        return type(self)(*moments, self.population, self.seeds[which])

    @cached_property
    def size(self) -> int:
        return int(self.counts[0].sum())

    @cached_property
    def rows(self) -> Floats:  # type: ignore[override]
        return self._rows_and_labels[0]

    @cached_property
    def labels(self) -> Ints:  # type: ignore[override]
        return self._rows_and_labels[1]

    @cached_property
    def _rows_and_labels(self) -> tuple[Floats, Ints]:
        return rows_with_moments(self.counts, self.means, self.roots, self.seeds)
