"""Cases to draw a picture from, and the ranges and scales on which they are best seen."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayessim.core import Population
from bayessim.numerics.arrays import Bools, Floats, Ints, as_slice, nearest_quantiles

_MOST_DENSITY_TERMS = 2**22
_MOST_VALUES = 2**23  # rows × columns held at once
_ROWS_FOR_A_CLEAR_PICTURE = 2500
_FEWEST_IN_A_CLASS = 20
_TAIL_REACH = 1.5  # beyond the middle 80% of a class, in widths of that middle
_CLEARLY_SKEWED, _SOMEWHAT_SKEWED = 0.9, 0.25


def affordable_rows(population: Population, wanted: int) -> int:
    """How many rows a picture may score: fewer than `wanted` when each is slow or wide."""
    columns = len(population.columns)
    terms_a_row = len(population.classes) * columns * population.density_cost
    in_time = max(_MOST_DENSITY_TERMS // terms_a_row, _ROWS_FOR_A_CLEAR_PICTURE)
    return min(wanted, in_time, _MOST_VALUES // columns)


@dataclass(frozen=True, eq=False)
class Cases:
    """Labelled rows, with weights that give each class its prior."""

    rows: Floats  # (n, d)
    labels: Ints  # (n,)
    weights: Floats  # (n,), summing to 1

    @classmethod
    def unweighted(cls, rows: Floats, labels: Ints) -> Self:
        return cls(rows, labels, np.full(len(rows), 1 / len(rows)))

    @classmethod
    def draw(cls, population: Population, n: int, rng: np.random.Generator) -> Self:
        """Equally many from each class where that is possible, so that rare classes show."""
        if not population.stratified:
            return cls.unweighted(*population.draw(n, rng))
        classes = len(population.classes)
        per_class = max(n // classes, _FEWEST_IN_A_CLASS)
        rows = np.concatenate([population.draw_class(k, per_class, rng) for k in range(classes)])
        labels = np.arange(classes).repeat(per_class)
        return cls(rows, labels, population.priors[labels] / per_class)

    def at(self, positions: Ints) -> "Cases":
        rows = self.rows.T.take(positions, axis=1).T  # drawn rows lie in memory by column
        return Cases(rows, self.labels[positions], self.weights[positions])

    def of_each_class(self, most: int, columns: Ints) -> "Cases":
        """The first few cases of each class, with only these columns."""
        positions = np.concatenate([own[:most] for own in self.members])
        rows = self.rows.T[as_slice(columns)].take(positions, axis=1).T
        return Cases(rows, self.labels[positions], self.weights[positions])

    def where(self, kept: Bools) -> "Cases":
        return self if kept.all() else self.at(np.flatnonzero(kept))

    def by_class(self, values: Floats) -> list[Floats]:
        return [values[members] for members in self.members]

    @cached_property
    def members(self) -> list[Ints]:
        """The positions of each class that has any."""
        return [np.flatnonzero(self.labels == k) for k in np.flatnonzero(np.bincount(self.labels))]

    def spans(self, values: Floats, tail: float = 0.001) -> Floats:
        """The range of each class, (classes, 2), less `tail` and the far end of a heavy tail."""
        spans = []
        for in_class in self.by_class(values):
            low, tenth, ninetieth, high = nearest_quantiles(in_class, [tail, 0.1, 0.9, 1 - tail])
            reach = _TAIL_REACH * (ninetieth - tenth) or np.inf
            spans.append((max(low, tenth - reach), min(high, ninetieth + reach)))
        return np.array(spans)

    def needs_log_scale(self, values: Floats) -> bool:
        """Whether the values are positive and skewed, and much less so in logs."""
        if values.min() <= 0:
            return False
        ends = np.array([nearest_quantiles(v, [0.02, 0.5, 0.98]) for v in self.by_class(values)])
        plain, logged = _skewness(ends), _skewness(np.log(ends))
        return plain > _CLEARLY_SKEWED or (plain > _SOMEWHAT_SKEWED and logged < plain / 2)


def _skewness(ends: Floats) -> float:
    """The size of the quantile (Bowley) skewness, from 0 to 1, averaged over the classes."""
    below, above = np.diff(ends).T
    width = np.maximum(above + below, np.finfo(float).tiny)
    return float(np.mean(np.abs(above - below) / width))
