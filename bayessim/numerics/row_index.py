"""Finding equal rows of floats, where NaN equals NaN."""

from typing import Any

import numpy as np

from bayessim.numerics.arrays import Floats, Ints


class RowIndex:
    """Looks rows up among some distinct ones."""

    def __init__(self, rows: Floats) -> None:
        keys = _keys(rows)
        self._order = np.argsort(keys)
        self._sorted = keys[self._order]

    def positions(self, rows: Floats) -> Ints:
        """Where each row (n, d) stands, or -1."""
        keys = _keys(rows)
        places = np.minimum(np.searchsorted(self._sorted, keys), len(self._sorted) - 1)
        return np.where(self._sorted[places] == keys, self._order[places], -1)


def distinct_rows(rows: Floats) -> tuple[Floats, Ints]:
    """The distinct rows in some fixed order, and the position among them of each row."""
    _, first, position = np.unique(_keys(rows), return_index=True, return_inverse=True)
    return rows[first], position


def _keys(rows: Floats) -> Any:
    """Each row's bytes, with one pattern for every NaN and one for both zeros."""
    plain = np.ascontiguousarray(np.where(np.isnan(rows), np.nan, rows + 0.0))
    return plain.view(f"V{plain.itemsize * plain.shape[1]}")[:, 0]
