"""The joint values of independent finite columns, held as factors and listed a batch at a time."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayessim.core import Declined, MassTable, Scores
from bayessim.numerics.arrays import Floats
from bayessim.numerics.log_sums import log_sum_by

BATCH = 2**14
# Scores that round to the same multiple of this are one cell; it is well inside a tie.
_SAME = 2.0**-44
_HOPELESS = -1e200  # a score this far behind is -inf, and can still be divided by _SAME


@dataclass(frozen=True, eq=False)
class Cells:
    """Log masses (n, K), and in `keys` either the class scores (n, K) or the values (n, c)."""

    log_mass: Floats
    keys: Floats

    @staticmethod
    def certain(classes: int) -> "Cells":
        """One cell that holds all the mass and adds nothing to the scores."""
        return Cells(np.zeros((1, classes)), np.zeros((1, classes)))

    def __len__(self) -> int:
        return len(self.log_mass)

    def __getitem__(self, index: Any) -> "Cells":
        return Cells(self.log_mass[index], self.keys[index])

    def product(self, other: "Cells") -> "Cells":
        """Every pair of a cell from each, with masses multiplied and keys added."""
        return Cells(pair_sums(self.log_mass, other.log_mass), pair_sums(self.keys, other.keys))

    def merged(self) -> "Cells":
        """One cell for each set of scores that differ by a constant, since they act alike."""
        cells = self[(self.log_mass > -np.inf).any(axis=1)]
        relative = np.nan_to_num(cells.keys - cells.keys.max(axis=1, keepdims=True), nan=-np.inf)
        rounded = np.round(np.maximum(relative, _HOPELESS) / _SAME)
        order = np.lexsort(rounded.T)
        is_new = np.append(True, (rounded[order[1:]] != rounded[order[:-1]]).any(axis=1))
        log_mass = log_sum_by(cells.log_mass[order], is_new.cumsum() - 1, is_new.sum())
        keys = relative[order[is_new]]
        return Cells(log_mass, np.where(keys > _HOPELESS, keys, -np.inf))


def pair_sums(first: Floats, second: Floats) -> Floats:
    """Each row of the first plus each row of the second, (n m, c)."""
    return (first[:, None] + second).reshape(-1, first.shape[1])


def scored(table: MassTable, form: Scores | None) -> Cells:
    """With what each cell adds to the scores: its log mass, or the terms of a separable form."""
    if form is None:
        return Cells(table.log_mass, table.log_mass)
    return Cells(table.log_mass, form.on(table.columns).varying(table.values))


def score_factors(parts: Sequence[Cells], most: float, batch: int = BATCH) -> list[Cells]:
    """A few factors with the same product as `parts`, merging cells whose scores act alike."""
    factors: list[Cells] = []
    for part in parts:
        if factors and len(factors[-1]) * len(part) <= batch:
            factors[-1] = factors[-1].product(part).merged()
        else:
            factors.append(part.merged() if len(part) <= batch else part)
        _check_count(math.prod(map(len, factors)), most)
    return factors


def value_factors(tables: Sequence[MassTable], width: int, most: float) -> list[Cells]:
    """Factors whose keys add up to rows of `width` columns."""
    _check_count(math.prod(len(table.values) for table in tables), most)
    factors: list[Cells] = []
    for table in tables:
        rows = np.zeros((len(table.values), width))
        rows[:, table.columns] = table.values
        part = Cells(table.log_mass, rows)
        if factors and len(factors[-1]) * len(part) <= BATCH:
            factors[-1] = factors[-1].product(part)
        else:
            factors.append(part)
    return factors


def batches(factors: Sequence[Cells]) -> Iterator[Cells]:
    """The product of the factors, in pieces that fit in cache."""
    *rest, largest = sorted(factors, key=len)
    step = max(BATCH // len(largest), 1)
    for start in range(0, len(largest), BATCH):
        inner = largest[start : start + BATCH]
        if not rest:
            yield inner
            continue
        for outer in batches(rest):
            for first in range(0, len(outer), step):
                yield outer[first : first + step].product(inner)


def _check_count(count: int, most: float) -> None:
    if count > most:
        raise Declined(f"the discrete features have more than {most:,.0f} distinct cells")
