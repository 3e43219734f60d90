"""Which values of a case go missing, and how often in each class."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtri

from bayessim.numerics.arrays import Bools, Floats, Ints, log

if TYPE_CHECKING:
    from bayessim.core.population import Population


@dataclass(frozen=True, eq=False)
class Missingness:
    """Given the class, each column is missing independently of all values and of other gaps.

    A pattern is the set of columns that a case lacks.
    """

    complete: "Population"  # before any value goes missing
    rates: Floats  # (K, d)
    _marginals: dict[bytes, "Population"] = field(default_factory=dict, init=False, repr=False)

    @property
    def columns(self) -> Bools:
        """Those (d,) that can be missing."""
        return self.rates.any(axis=0)

    @property
    def column_count(self) -> int:
        """How many columns can be missing."""
        return int(self.columns.sum())

    @property
    def has_complete_cases(self) -> bool:
        return bool((self.rates < 1).all(axis=1).any())

    def log_chances(self, gaps: Bools, columns: Ints | slice = slice(None)) -> Floats:
        """log P(pattern | class), (n, K), for patterns (n, c) over these columns."""
        rates = self.rates[:, columns]
        logs = np.zeros((len(gaps), len(rates)))
        for column in np.flatnonzero(rates.any(axis=0) | gaps.any(axis=0)):
            rate = rates[:, column]
            logs += np.where(gaps[:, column, None], log(rate), log(1 - rate))
        return logs

    def hidden(self, rows: Floats, labels: Ints, normals: Floats) -> Floats:
        """Complete rows with their gaps, from a standard normal for each column that has any."""
        rows, columns = np.array(rows), self.columns
        is_missing = normals < ndtri(self.rates[:, columns])[labels]
        rows[:, columns] = np.where(is_missing, np.nan, rows[:, columns])
        return rows

    def pattern_count(self, columns: Ints | slice = slice(None)) -> int:
        return 2 ** int(self._is_uncertain[columns].sum())

    def patterns(self, columns: Ints | slice = slice(None)) -> Iterator[Bools]:
        """Every pattern (c,) over these columns, beginning with the fewest gaps."""
        uncertain = self._is_uncertain[columns]
        for choice in product((False, True), repeat=int(uncertain.sum())):
            gaps = self.columns[columns].copy()
            gaps[uncertain] = choice
            yield gaps

    def marginal(self, observed: Ints) -> "Population":
        """The complete population, seen through these columns."""
        if len(observed) == len(self.complete.columns):
            return self.complete
        key = observed.tobytes()
        if key not in self._marginals:
            names = [self.complete.columns[column] for column in observed]
            self._marginals[key] = self.complete.select(names)
        return self._marginals[key]

    @property
    def _is_uncertain(self) -> Bools:
        return self.columns & (self.rates < 1).any(axis=0)
