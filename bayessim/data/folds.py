"""Cross-validation folds that no copy of a row can cross."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bayessim.core import InputError
from bayessim.data.dataset import Dataset
from bayessim.numerics.arrays import Bools, Floats, Ints

_FEWEST_CASES = 10
_COARSE_LEVELS = 20


@dataclass(frozen=True, eq=False)
class Folds:
    fold: Ints  # (n,) the fold that holds each row out
    case: Ints  # (n,) the same for rows that are copies, or of one subject
    notes: tuple[str, ...]

    @classmethod
    def of(cls, data: Dataset, count: int, rng: np.random.Generator) -> Self:
        """Stratified by class."""
        case, notes = _cases(data)
        first = np.unique(case, return_index=True)[1]
        if len(first) < _FEWEST_CASES:
            raise InputError(
                f"The table has {len(first)} distinct rows; held-out error needs {_FEWEST_CASES}."
            )
        order = np.lexsort([rng.random(len(first)), data.labels[first]])
        return cls((np.argsort(order) % count)[case], case, notes)

    @property
    def tests(self) -> list[Bools]:
        return [self.fold == fold for fold in np.unique(self.fold)]

    @property
    def effective_rows(self) -> float:
        """The number of independent rows that would give a mean the same precision."""
        return len(self.case) ** 2 / float((np.bincount(self.case) ** 2).sum())

    def standard_error(self, values: Floats) -> float:
        """Of the mean of one value a row, where the rows of a case move together."""
        totals = np.bincount(self.case, values - values.mean())
        return float(np.sqrt(totals.var(ddof=1) * len(totals)) / len(values))


def originals(data: Dataset) -> Bools:
    """The rows that are not copies of an earlier one."""
    codes = _copies(data)
    return (codes < 0) | ~pd.Series(codes * len(data.classes) + data.labels).duplicated().to_numpy()


def _copies(data: Dataset) -> Ints:
    """A code that a row shares with its copies, or -1 where its features recur by chance."""
    pattern = pd.factorize(pd.util.hash_pandas_object(data.features, index=False))[0]
    return np.where(_by_chance(data, pattern), -1, pattern)


def _cases(data: Dataset) -> tuple[Ints, tuple[str, ...]]:
    n = len(data)
    links = {"repeat an earlier row": _copies(data)}
    for name, column in data.subjects.items():
        if np.bincount(codes := pd.factorize(column)[0] + 1)[1:].max(initial=0) <= n / 10:
            links[f"share their {name!r} with an earlier row"] = codes - 1
    notes, edges = [], []
    for how, codes in links.items():
        rows = np.flatnonzero(codes >= 0)
        _, first, inverse = np.unique(codes[rows], return_index=True, return_inverse=True)
        edges.append([rows, rows[first][inverse]])
        if repeats := len(rows) - len(first):
            notes.append(f"{repeats:,} of {n:,} rows {how}; such repeats were kept in one fold.")
    ends = np.hstack(edges)
    graph = coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(n, n))
    return connected_components(graph, directed=False)[1], tuple(notes)


def _by_chance(data: Dataset, pattern: Ints) -> Bools:
    """Rows whose features are so coarse that different cases are bound to share them.

    Holding all of those out together would hide a whole cell of the table from the learners.
    """
    size = np.bincount(pattern)
    if size.max() == 1:
        return np.zeros(len(data), dtype=bool)
    codes = [pd.factorize(column)[0] + 1 for _, column in data.features.items()]
    labels_seen = np.bincount(
        np.unique(pattern * len(data.classes) + data.labels) // len(data.classes)
    )
    # Copies always agree on the label; coincidences often do not.
    disagree = (labels_seen[size > 1] > 1).mean() > 0.05
    if not disagree and max(code.max() for code in codes) > _COARSE_LEVELS:
        return np.zeros(len(data), dtype=bool)
    log_share = sum(np.log(np.bincount(code)[code] / len(data)) for code in codes)
    expected = len(data) * np.exp(log_share)
    return (expected >= size[pattern] / 2) | (size[pattern] >= max(10, len(data) / 200))
