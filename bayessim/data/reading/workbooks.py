"""A sheet of an xlsx workbook, as rows of text."""

import io
import warnings
from itertools import islice
from typing import Any

from bayessim.core import InputError
from bayessim.core.errors import suggest
from bayessim.data.reading.grid import Grid
from bayessim.data.reading.header import find_header
from bayessim.data.reading.options import Options

_FEWEST_ROWS = 3  # of two cells or more, in a sheet that holds a table


def read_workbook(data: bytes, options: Options, notes: list[str]) -> Grid:
    from openpyxl import load_workbook

    # Its warnings are about styles and other things that are not cells.
    with warnings.catch_warnings(action="ignore"):
        book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        sheet = _chosen_sheet({each.title: each for each in book.worksheets}, options.sheet, notes)
        rows = (["" if cell is None else str(cell) for cell in row] for row in sheet.values)
        header, body = find_header(enumerate(rows, 1), options.header, notes, separator=None)
        return Grid.of_records(header, body, ragged=True).without_filler(header, notes)


def _chosen_sheet(sheets: dict[str, Any], name: str | None, notes: list[str]) -> Any:
    tables = [title for title, sheet in sheets.items() if _holds_a_table(sheet)]
    if name is None:
        name = next(iter(tables or sheets), "")
        if len(tables) > 1:
            notes.append(f"Read the sheet {name!r}; --sheet picks another of {tables}.")
    if name not in sheets:
        raise InputError(f"There is no sheet {name!r}. {suggest(name, sheets)}")
    return sheets[name]


def _holds_a_table(sheet: Any) -> bool:
    """Unlike a cover page or an empty sheet."""
    sheet.reset_dimensions()  # writers often state them wrongly
    wide_rows = (row for row in sheet.values if sum(cell is not None for cell in row) > 1)
    return len(list(islice(wide_rows, _FEWEST_ROWS))) == _FEWEST_ROWS
