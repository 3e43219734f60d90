"""Giving each column its type: floats, or levels."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayessim.core import InputError
from bayessim.data.reading.grid import Grid
from bayessim.data.reading.numbers import Numerals
from bayessim.data.reading.options import Options
from bayessim.data.reading.spelling import ALWAYS_GAPS, TEXT_GAPS, as_levels
from bayessim.numerics.arrays import Floats

# A DataFrame's text column with no more distinct values is levels, even if they look like numbers.
_MOST_CODED_LEVELS = 20


@dataclass(frozen=True, eq=False)
class ColumnTypes:
    """What the conversion of one table's columns depends on."""

    grid: Grid
    options: Options
    is_frame: bool  # the table is the user's own DataFrame
    optional: set[str]  # a fault in one of these leaves it out
    notes: list[str]  # added to, as columns are interpreted

    def convert(self, cells: dict[str, Any], categorical: set[str]) -> dict[str, Any]:
        """Each column as an array of floats or a `Categorical`, in the order given."""
        typed: dict[str, Any] = {}
        numerals: dict[str, Numerals] = {}
        for name, column in cells.items():
            with self._skipped_if_optional(name):
                numbers = None if name in categorical else self._numbers(name, column)
                if numbers is None:
                    typed[name] = self._levels(name, column)
                elif isinstance(numbers, Numerals):
                    numerals[name] = numbers
                else:
                    typed[name] = self._checked(name, numbers)

        marks = self._decimal_marks(numerals)
        for name, column in numerals.items():
            with self._skipped_if_optional(name):
                typed[name] = self._checked(name, column.values(marks[name]))
        return {name: typed[name] for name in cells if name in typed}

    @contextmanager
    def _skipped_if_optional(self, name: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if name not in self.optional:
                raise
            self.notes.append(f"Left out {name!r}, which is not needed and has a fault. {error}")

    def _numbers(self, name: str, column: Any) -> Floats | Numerals | None:
        """Floats, numerals still to be read, or None for a column of levels."""
        if self.grid.is_typed:
            if column.dtype.kind in "iuf":
                return column.to_numpy(float, na_value=np.nan)
            if self._has_levels(name, column):
                return None
            text = column.map(str, na_action="ignore").astype(object)
            column = pa.chunked_array([pa.array(text, pa.large_string(), from_pandas=True)])
        return Numerals.of(name, self.grid.rows, column, self.options.missing or ())

    def _has_levels(self, name: str, column: pd.Series) -> bool:
        if column.dtype.kind in "bM" or isinstance(column.dtype, pd.CategoricalDtype):
            return True
        first_cells = column.dropna().iloc[:1]
        if any(np.ndim(cell) or isinstance(cell, dict) for cell in first_cells):
            raise InputError(f"{name!r} holds lists; split it into columns or leave it out.")
        is_text = pd.api.types.infer_dtype(column) == "string"
        return self.is_frame and is_text and column.nunique() <= _MOST_CODED_LEVELS

    def _levels(self, name: str, column: Any) -> pd.Categorical:
        gaps: tuple[str, ...]
        if self.options.missing is not None:
            gaps = ("", *self.options.missing)
        else:
            gaps = ALWAYS_GAPS if self.grid.is_typed else TEXT_GAPS
        return as_levels(column, self.notes, gaps, name)

    def _decimal_marks(self, numerals: dict[str, Numerals]) -> dict[str, str | None]:
        """A column that could be read either way follows the rest of the table."""
        all_plain = all(column.plain is not None for column in numerals.values())
        if self.options.decimal or all_plain:
            return dict.fromkeys(numerals, self.options.decimal)
        own = {name: column.mark for name, column in numerals.items()}
        in_use = set(own.values()) - {None}
        usual = in_use.pop() if len(in_use) == 1 else None
        return {name: mark or usual for name, mark in own.items()}

    def _checked(self, name: str, values: Floats) -> Floats:
        """With NaN for the numbers that mark a gap, and with none infinite."""
        if self.options.missing:
            markers = pd.to_numeric(list(self.options.missing), errors="coerce")
            values = np.where(np.isin(values, markers), np.nan, values)
        infinite = np.isinf(values)
        if infinite.any():
            row = self.grid.rows[infinite.argmax()]
            raise InputError(f"Row {row} has an infinite {name!r}; correct it or leave it empty.")
        return values
