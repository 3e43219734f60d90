"""Training sets of one size, stacked so that they can be fitted as one array."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayessim.core import Population
from bayessim.numerics.arrays import Bools, Floats, Ints


@dataclass(eq=False)
class Samples:
    """M training sets of n rows each."""

    rows: Floats  # (M, n, d); NaN where a value is missing
    labels: Ints  # (M, n) positions in `classes`
    classes: tuple[str, ...]
    columns: tuple[str, ...]
    seeds: Ints  # (M,) for fits that are random
    population: Population | None = None  # of the cases to classify, if it is known

    @classmethod
    def one(
        cls,
        rows: Floats,
        labels: Ints,
        classes: Iterable[object],
        columns: Iterable[object] | None = None,
    ) -> Self:
        """A single set, from rows (n, d) and class positions (n,)."""
        if columns is None:
            columns = [f"x[{j}]" for j in range(rows.shape[1])]
        return cls(
            rows=rows[None],
            labels=labels[None],
            classes=tuple(map(str, classes)),
            columns=tuple(map(str, columns)),
            seeds=np.zeros(1, dtype=np.int64),
        )

    @classmethod
    def of(cls, population: Population, rows: Floats, labels: Ints, seeds: Ints) -> Self:
        """Sets whose classes and columns are the population's."""
        return cls(rows, labels, population.classes, population.columns, seeds, population)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The sets of all the parts, in order."""
        return replace(
            parts[0],
            rows=np.concatenate([part.rows for part in parts]),
            labels=np.concatenate([part.labels for part in parts]),
            seeds=np.concatenate([part.seeds for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.seeds)

    @property
    def size(self) -> int:
        """The rows of a set, n."""
        return self.labels.shape[1]

    @property
    def supports(self) -> Mapping[int, Floats]:
        return {} if self.population is None else self.population.supports

    def __getitem__(self, which: slice | Ints) -> Self:
        return replace(
            self, rows=self.rows[which], labels=self.labels[which], seeds=self.seeds[which]
        )

    def table(self, m: int) -> tuple[Floats, Any]:
        """A copy of the rows (n, d) of one set, and their class names (n,)."""
        one = self[m : m + 1]
        return one.rows[0].copy(), np.array(self.classes)[one.labels[0]]

    @cached_property
    def counts(self) -> Ints:
        """Rows of each class, (M, K)."""
        sets, classes = len(self), len(self.classes)
        cells = self.labels + classes * np.arange(sets)[:, None]
        return np.bincount(cells.ravel(), minlength=sets * classes).reshape(sets, classes)

    @property
    def proportions(self) -> Floats:
        """(M, K). A missing class counts as one row, which keeps a failed fit's arrays finite."""
        return np.maximum(self.counts, 1) / self.size

    @cached_property
    def has_gaps(self) -> Bools:
        """Whether each set (M,) has a missing value."""
        values = self.rows.reshape(len(self), -1)
        with np.errstate(over="ignore"):  # a sum of squares is the quickest pass that keeps a NaN
            return np.isnan(np.vecdot(values, values))

    def standardisation(self) -> tuple[Floats, Floats]:
        """Means and reciprocal standard deviations (M, 1, d); the latter 0 for a constant."""
        first_rows = self.rows[:, :1]
        deviations = np.subtract(self.rows.mT, first_rows.mT, order="C")
        shift = deviations.mean(axis=2, keepdims=True)
        deviations -= shift
        spread = np.sqrt(np.vecdot(deviations, deviations) / deviations.shape[2])
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
        return first_rows + shift.mT, scale[:, None]

    def folds(self, count: int) -> Iterator[tuple["Samples", "Samples"]]:
        """Kept and held-out rows of each fold."""
        for kept, held in self.fold_positions(count):
            yield self.rows_at(kept), self.rows_at(held)

    def fold_positions(self, count: int) -> Iterator[tuple[Ints, Ints]]:
        """Positions (M, ·) of kept and held-out rows. Each class is dealt evenly among folds."""
        order = np.argsort(self.labels, axis=1, kind="stable")
        fold = np.arange(order.shape[1]) % count
        for held in range(min(count, len(fold))):
            yield order[:, fold != held], order[:, fold == held]

    def rows_at(self, positions: Ints) -> "Samples":
        """The rows of each set at its own positions (M, ·)."""
        # Taking from one long table is much quicker than indexing on two axes.
        places = positions + self.size * np.arange(len(self))[:, None]
        rows = self.rows.reshape(self.labels.size, -1).take(places, axis=0)
        labels = self.labels.take(places)
        return Samples(rows, labels, self.classes, self.columns, self.seeds, self.population)

    def with_seed(self, seed: int) -> "Samples":
        """The same rows, for random fits that all start from one seed."""
        seeds = np.full(len(self), seed)
        return Samples(self.rows, self.labels, self.classes, self.columns, seeds, self.population)
