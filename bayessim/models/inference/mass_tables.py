"""Independent columns that each take a few whole values, as a diagnosis's symptoms do.

Their masses are tabulated once. Asking each group in turn costs more in Python than in arithmetic.
"""

from collections.abc import Sequence

import numpy as np

from bayessim.models.graph.variables import is_integer, size_of
from bayessim.models.inference.densities import LogDensities
from bayessim.models.inference.discrete import listed_values
from bayessim.models.inference.group import Group
from bayessim.numerics.arrays import Floats
from bayessim.numerics.whole_numbers import as_integers, sum_of_lookups

_MOST_VALUES = 64


def has_few_values(group: Group) -> bool:
    """Whether it is one column of small whole numbers from 0, with masses that are exact."""
    first, *others = group.outputs
    if others or size_of(first) > 1 or not is_integer(first):
        return False
    values = listed_values(first)
    is_small = values is not None and values[0] >= 0 and values[-1] < _MOST_VALUES
    return is_small and group.is_exact and group.error == 0


class MassTables:
    """The joint log mass of groups that each `has_few_values`."""

    def __init__(self, groups: Sequence[Group]) -> None:
        values = np.arange(_MOST_VALUES, dtype=float)[None]
        # The last entry of each table stands for every other value.
        self._table = np.full((len(groups), _MOST_VALUES + 1), -np.inf)
        for row, group in zip(self._table, groups, strict=True):
            row[:-1] = group.log_density(values, careful=True).logs

    def __call__(self, points: Floats, careful: bool = False) -> LogDensities:
        counts, is_whole = as_integers(np.ascontiguousarray(points, dtype=float))
        wrapped = counts.view(np.uint64)  # so that negative counts are large
        np.minimum(wrapped, _MOST_VALUES, out=wrapped)
        logs = sum_of_lookups(self._table, counts)
        return LogDensities(np.where(is_whole, logs, -np.inf), len(self._table))
