"""Training sets of one size, stacked so that they can be fitted as one array."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayessim.core import Population
from bayessim.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Samples:
    """M training sets of n rows each."""

    rows: Floats  # (M, n, d)
    labels: Ints  # (M, n) positions in `classes`
    classes: tuple[str, ...]
    columns: tuple[str, ...]
    discrete: Bools  # (d,)
    levels: Mapping[str, tuple[str, ...]]
    seeds: Ints  # (M,) for fits that are random
    supports: Mapping[int, Floats] = field(default_factory=dict)  # the values of finite columns

    @classmethod
    def one(
        cls,
        rows: Floats,
        labels: Ints,
        classes: Iterable[object],
        columns: Iterable[object] | None = None,
    ) -> Self:
        """A single set: continuous rows (n, d) and class indices (n,)."""
        width = rows.shape[1]
        names = [f"x[{j}]" for j in range(width)] if columns is None else map(str, columns)
        described = (tuple(map(str, classes)), tuple(names), np.zeros(width, dtype=bool))
        return cls(rows[None], labels[None], *described, {}, np.zeros(1, dtype=np.int64))

    @classmethod
    def of(cls, population: Population, rows: Floats, labels: Ints, seeds: Ints) -> Self:
        described = (population.classes, population.columns, population.discrete)
        tables = population.structure.tables if population.discrete.any() else ()
        finite = (pair for t in tables for pair in zip(t.columns.tolist(), t.values.T, strict=True))
        supports = {column: np.unique(values) for column, values in finite}
        return cls(rows, labels, *described, population.levels, seeds, supports)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | Ints) -> Self:
        return replace(
            self, rows=self.rows[which], labels=self.labels[which], seeds=self.seeds[which]
        )

    @cached_property
    def slots(self) -> Ints:
        """(M, n): the position of each row's set and class in a flattened (M, K) table."""
        return self.labels + len(self.classes) * np.arange(len(self))[:, None]

    @cached_property
    def counts(self) -> Ints:
        """Rows of each class, (M, K)."""
        size = len(self) * len(self.classes)
        return np.bincount(self.slots.ravel(), minlength=size).reshape(len(self), -1)

    @property
    def proportions(self) -> Floats:
        """(M, K). A missing class counts as one row, which keeps a failed fit's arrays finite."""
        return np.maximum(self.counts, 1) / self.labels.shape[1]

    def standardisation(self) -> tuple[Floats, Floats]:
        """Means and reciprocal standard deviations (M, 1, d); the latter 0 for a constant."""
        shifted = np.ascontiguousarray((self.rows - self.rows[:, :1]).mT)
        spread = shifted.std(axis=2)
        scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
        return self.rows[:, :1] + shifted.mean(axis=2)[:, None], scale[:, None]

    def folds(self, count: int) -> Iterator[tuple[Self, Self]]:
        """Kept and held-out rows of each fold."""
        for kept, held in self.fold_positions(count):
            yield self.rows_at(kept), self._rows_at(held)

    def fold_positions(self, count: int) -> Iterator[tuple[Ints, Ints]]:
        """Positions (M, ·) of kept and held-out rows. Each class is dealt evenly among folds."""
        order = np.argsort(self.labels, axis=1, kind="stable")
        fold = np.arange(order.shape[1]) % count
        for held in range(min(count, len(fold))):
            yield order[:, fold != held], order[:, fold == held]

    def rows_at(self, positions: Ints) -> Self:
        where = (np.arange(len(self))[:, None], positions)
        return replace(self, rows=self.rows[where], labels=self.labels[where])
