"""The fit of naive Bayes, to M training sets at once.

Each column is fitted by itself: a categorical one by its frequencies with Laplace's correction, and
any other by a normal density. A missing value is skipped. A row with the weight w counts as w rows.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np

from bayessim.classifiers.builtin.naive_bayes.normals import Normals
from bayessim.numerics.arrays import Bools, Floats, Ints, log
from bayessim.numerics.jit import kernel

GAP = -1  # the code of a missing value; that of a new level is the number of levels


def binary_columns(numbers: Floats) -> Bools:
    """Which columns (M, d) of the sets (M, n, d) hold both 0 and 1 and nothing else."""
    sets, _, width = numbers.shape
    binary = np.zeros((sets, width), dtype=bool)
    _find_binary(numbers, binary)
    return binary


@kernel
def _find_binary(numbers: Floats, binary: Bools) -> None:
    sets, size, width = numbers.shape
    for m in range(sets):
        for j in range(width):
            has_zero = has_one = has_other = False
            for i in range(size):
                value = numbers[m, i, j]
                has_zero |= value == 0
                has_one |= value == 1
                has_other = value != 0 and value != 1 and not np.isnan(value)
                if has_other:
                    break
            binary[m, j] = has_zero and has_one and not has_other


@dataclass(frozen=True, eq=False)
class Coded:
    """A categorical column of M training sets."""

    codes: Ints  # (M, n) positions among the levels, or `GAP`
    level_count: int
    declared: bool = True  # if not, a set knows only the levels that it holds


@dataclass(frozen=True, eq=False)
class Frequencies:
    """The fit to a categorical column."""

    counts: Floats | Ints  # (M, K, L)
    known: Bools  # (M, L) the levels that are declared, or that the set holds

    def log_chances(self, alpha: float, never: float = -np.inf) -> Floats:
        """log (count + α) / (n_k + α L) by code, (M, K, L + 2): the levels, a new one, and a gap.

        An unknown level is taken as one more, with no rows. With α = 0, a count of 0 gives
        `never` in place of log 0, and a level that no class has shown says nothing.
        """
        counts = np.pad(self.counts, ((0, 0), (0, 0), (0, 1)))
        known = np.pad(self.known, ((0, 0), (0, 1)))[:, None]
        rows = counts.sum(axis=2, keepdims=True)
        known_levels = known.sum(axis=2, keepdims=True)
        levels = np.where(known, known_levels, known_levels + 1)
        if alpha > 0:
            logs = np.log((counts + alpha) / (rows + alpha * levels))
        else:
            logs = np.maximum(log(counts), never) - np.log(np.where(rows > 0, rows, 1))
            logs = np.where(rows > 0, logs, -np.log(levels))
            logs = np.where(counts.any(axis=1, keepdims=True), logs, 0)
        return np.pad(logs, ((0, 0), (0, 0), (0, 1)))


@kernel
def add_log_chances(scores: Floats, log_chances: Floats, codes: Ints) -> None:
    """Add one column's factor to scores (K, m, P), from m fits' `Frequencies.log_chances`.

    The codes are (m, P), or (1, P) if the fits share their rows. `GAP` indexes the last chance.
    """
    classes, fits, cases = scores.shape
    for m in range(fits):
        own_codes = codes[m if len(codes) > 1 else 0]
        for k in range(classes):
            for i in range(cases):
                scores[k, m, i] += log_chances[m, k, own_codes[i]]


def fit_columns[Key: Hashable](
    numbers: Floats,
    coded: Mapping[Key, Coded],
    labels: Ints,
    classes: int,
    weights: Floats | None = None,
) -> tuple[Normals, dict[Key, Frequencies]]:
    """Fit numbers (M, n, ·) and categorical columns to labels (M, n), with any weights (M, n)."""
    sets = len(labels)
    groups = labels + classes * np.arange(sets)[:, None]
    flat_weights = None if weights is None else weights.ravel()
    cells = np.empty_like(groups)  # reused, since fresh memory costs more than the sums
    frequencies = {}
    for key, column in coded.items():
        slots = column.level_count + 1  # the first is for the gaps
        np.multiply(groups, slots, out=cells)
        cells += column.codes - GAP
        totals = np.bincount(cells.ravel(), flat_weights, sets * classes * slots)
        counts = totals.reshape(sets, classes, slots)[..., 1:]
        frequencies[key] = Frequencies(counts, counts.any(axis=1) | column.declared)
    return Normals.fit(numbers, labels, classes, weights), frequencies
