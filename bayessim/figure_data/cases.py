"""Drawn cases, and the ranges and scales on which they are best seen."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayessim.core import Population
from bayessim.numerics.arrays import Bools, Floats, Ints

_WORK = 2**24  # density terms that a picture may evaluate


def affordable(population: Population, wanted: int) -> int:
    """How many rows a picture may score: fewer when each is dear."""
    per_row = len(population.classes) * len(population.columns) * population.density_cost
    return int(np.clip(_WORK // per_row, min(wanted, 2500), wanted))


@dataclass(frozen=True, eq=False)
class Cases:
    """Equally many from each class where that is possible, so that rare classes show."""

    rows: Floats  # (n, d)
    labels: Ints  # (n,)
    weights: Floats  # (n,) these restore the priors, and sum to 1

    @classmethod
    def draw(cls, population: Population, n: int, rng: np.random.Generator) -> Self:
        if not population.stratified:
            return cls(*population.draw(n, rng), np.full(n, 1 / n))
        classes = np.arange(len(population.classes))
        each = max(n // len(classes), 20)
        rows = np.concatenate([population.draw_class(k, each, rng) for k in classes.tolist()])
        return cls(rows, classes.repeat(each), population.priors.repeat(each) / each)

    def where(self, kept: Bools) -> "Cases":
        return Cases(self.rows[kept], self.labels[kept], self.weights[kept])

    def by_class(self, values: Floats) -> list[Floats]:
        return [values[self.labels == k] for k in np.unique(self.labels)]

    def spans(self, values: Floats, tail: float = 0.001) -> Floats:
        """(classes, 2) nearly all of each class, less the far reaches of a heavy tail."""
        spans = []
        for own in self.by_class(values):
            low, first, last, high = np.quantile(own, [tail, 0.1, 0.9, 1 - tail])
            reach = 1.5 * (last - first) or np.inf
            spans.append((max(low, first - reach), min(high, last + reach)))
        return np.array(spans)

    def looks_log_normal(self, values: Floats) -> bool:
        if values.min() <= 0:
            return False
        quantiles = np.array([np.quantile(own, [0.02, 0.5, 0.98]) for own in self.by_class(values)])
        plain, logged = _lopsidedness(quantiles), _lopsidedness(np.log(quantiles))
        return plain > 0.9 or (plain > 0.25 and logged < plain / 2)


def _lopsidedness(quantiles: Floats) -> float:
    below, above = np.diff(quantiles).T
    return float(np.mean(np.abs(above - below) / np.maximum(above + below, 1e-300)))
