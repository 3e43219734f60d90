"""A table's cells as they were written, before any column has been given a type."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import batched
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayessim.core import InputError
from bayessim.core.limits import check_limit
from bayessim.data.reading.header import Header, Record
from bayessim.numerics.arrays import Ints

_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|mean|합계|총계|평균):?")
# Small batches die young, before the garbage collector looks at them again and again.
_ROWS_PER_BATCH = 256


@dataclass(frozen=True, eq=False)
class Grid:
    """Columns of cells, with their names and the number of each row."""

    names: list[Any]
    columns: list[Any]  # Arrow text, whose empty cells may be null; or Series where `is_typed`
    rows: pd.Index  # the numbers that the file's owner sees
    is_typed: bool = False  # its source has types and gaps of its own

    @classmethod
    def of_frame(cls, frame: pd.DataFrame, first_row: int | None = None) -> Self:
        """Rows keep the frame's index, or are numbered from `first_row`."""
        frame = frame.copy(deep=False)
        frame.attrs = {}  # pandas would copy them at every step
        rows = frame.index if first_row is None else pd.RangeIndex(len(frame)) + first_row
        columns = [column for _, column in frame.items()]
        return cls(list(frame.columns), columns, rows, is_typed=True)

    @classmethod
    def of_records(cls, header: Header, body: Iterable[Record], ragged: bool = False) -> Self:
        """With `ragged`, rows may stop at their last filled cell."""
        numbers: list[int] = []
        chunks: list[list[pa.Array]] = [[] for _ in header.names]
        for batch in batched(_at_header_width(header, body, ragged), _ROWS_PER_BATCH):
            numbers += [number for number, _ in batch]
            check_limit("table cells", len(numbers) * len(header.names))
            by_column = zip(*(cells for _, cells in batch), strict=True)
            for column, cells in zip(chunks, by_column, strict=True):
                column.append(pa.array(cells, pa.large_string()))
        columns = [pa.chunked_array(column, pa.large_string()) for column in chunks]
        return cls(header.names, columns, pd.Index(numbers, dtype=int))

    def without_filler(self, header: Header, notes: list[str]) -> Self:
        """Text without its empty rows, the headers of joined files, and closing totals."""
        filler = self._rows_where(_is_blank)
        if header.is_in_file:
            filler = np.append(filler, self._rows_where(_repeats_name))
        grid = self._without(filler) if len(filler) else self
        while (word := grid._closing_total()) is not None:
            notes.append(f"Left out row {grid.rows[-1]}, which is marked {word!r}.")
            grid = grid._without(np.array([-1]))
        return grid

    def _rows_where(self, holds: Callable[[Any, str], Any]) -> Ints:
        """Positions of the rows in which `holds(cells, name)` is true of every column."""
        positions = np.arange(len(self.rows))
        for name, column in zip(self.names, self.columns, strict=True):
            if not len(positions):
                break
            cells = column if len(positions) == len(column) else column.take(positions)
            positions = positions[holds(cells, name).to_numpy()]
        return positions

    def _without(self, positions: Ints) -> Self:
        kept = np.ones(len(self.rows), dtype=bool)
        kept[positions] = False
        mask = pa.array(kept)
        columns = [column.filter(mask) for column in self.columns]
        return replace(self, columns=columns, rows=self.rows[kept])

    def _closing_total(self) -> str | None:
        """The word that marks the last row as a spreadsheet's sums or means, if there is one."""
        if len(self.rows) < 2:
            return None
        for column in self.columns:
            cell = column[-1].as_py() or ""
            if _TOTAL.fullmatch(cell.strip()):
                is_a_level = pc.sum(pc.equal(column, cell)).as_py() > 1
                return None if is_a_level else cell.strip()
        return None


def _is_blank(cells: Any, name: str) -> Any:
    return pc.equal(pc.utf8_trim_whitespace(cells), "").fill_null(True)


def _repeats_name(cells: Any, name: str) -> Any:
    return pc.equal(pc.utf8_ltrim(cells, " "), name).fill_null(not name)


def _at_header_width(header: Header, body: Iterable[Record], ragged: bool) -> Iterator[Record]:
    """Each row with one cell a column. Empty cells may be missing or spare; others may not."""
    width = len(header.names)
    named_width = max(position for position, name in enumerate(header.names) if name.strip()) + 1
    for number, row in body:
        cells = row[1:] if header.has_row_names else row
        if len(cells) != width:
            too_long = any(map(str.strip, cells[width:]))
            too_short = len(cells) < named_width and not ragged
            if too_long or too_short:
                first = "header" if header.is_in_file else "first row"
                raise InputError(
                    f"Row {number}, which starts {row[0][:30]!r}, has {len(cells)} cells but the "
                    f"{first} has {width}; add or quote a separator, or delete the row."
                )
            cells = (cells + [""] * width)[:width]
        yield number, cells
