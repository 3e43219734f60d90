"""One way in for every table, from a file or from memory."""

from collections import Counter
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayessim.core import InputError
from bayessim.core.limits import check_limit
from bayessim.data.reading.files import read_cells
from bayessim.data.reading.grid import TEXT, without_totals
from bayessim.data.reading.numbers import Numerals
from bayessim.data.reading.spelling import as_levels, named, tidy

type Table = str | PathLike[str] | pd.DataFrame

# Whoever made a DataFrame's column of a few digits text meant it as levels.
_CODED_LEVELS = 20


def read_table(
    table: Table,
    *,
    categorical: Iterable[Any] | Callable[[str], bool] = (),
    columns: Iterable[Any] | None = None,
    ignore: Iterable[Any] = (),
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """A CSV, TSV, xlsx or Parquet file, or a DataFrame, as float and categorical columns.

    Columns that are mostly numbers are numeric, unless named in `categorical`; a stray word
    among them is an error. `columns` keeps only those named and `ignore` leaves some out. The
    index holds the file's row numbers, and `attrs["notes"]` says what was interpreted.

    >>> read_table(pd.DataFrame({"sex ": ["male", "Male", "male", "?"]}))["sex"].tolist()
    ['male', 'male', 'male', nan]
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"decimal is {decimal!r}; give '.' or ','.")
    if not isinstance(table, str | PathLike | pd.DataFrame):
        raise InputError(f"Expected a file's path or a DataFrame, not a {type(table).__name__}.")
    in_memory = isinstance(table, pd.DataFrame)
    notes = notes_of(table)
    try:
        cells = table if in_memory else read_cells(Path(table), encoding, sheet, notes)
        cells = _with_names(cells if in_memory else without_totals(cells, notes))
        as_text = _named(
            filter(categorical, cells) if callable(categorical) else categorical, cells
        )
        kept = _named(cells if columns is None else columns, cells) - _named(ignore, cells)
        chosen = {name: column for name, column in cells.items() if name in kept}
        typed = _typed(chosen, as_text, decimal, in_memory, notes)
    except InputError as error:
        raise error if in_memory else InputError(f"{table}: {error}", error.key) from None
    frame = pd.DataFrame(typed, index=cells.index)
    frame.attrs["notes"] = notes
    return frame


def notes_of(table: Table) -> list[str]:
    return list(getattr(table, "attrs", {}).get("notes", ()))


def _named(names: Iterable[Any], cells: pd.DataFrame) -> set[str]:
    known = dict.fromkeys(cells.columns)
    names = [names] if isinstance(names, str) else names
    return {name if name in known else named(name, known) for name in names}


def _with_names(cells: pd.DataFrame) -> pd.DataFrame:
    if not len(cells):
        raise InputError("The table has a header but no rows; add some.")
    check_limit("features", cells.shape[1])
    check_limit("table cells", cells.size)
    names = [tidy(name) for name in cells.columns]
    kept = [at for at, name in enumerate(names) if name or any(cells.iloc[:, at].map(tidy))]
    names = [names[at] or f"unnamed {at + 1}" for at in kept]
    for name, count in Counter(names).most_common(1):
        if count > 1:
            remedy = "rename one, or add a header if the first row is data"
            raise InputError(f"{count} columns are named {name!r}; {remedy}.")
    cells = cells.iloc[:, kept].set_axis(names, axis=1)
    cells.attrs = {}  # pandas would copy them at every step
    return cells


def _typed(
    cells: dict[str, pd.Series],
    as_text: set[str],
    decimal: str | None,
    in_memory: bool,
    notes: list[str],
) -> dict[str, Any]:
    kinds = {name: None if name in as_text else _numbers(c, in_memory) for name, c in cells.items()}
    marks = {kind.mark for kind in kinds.values() if isinstance(kind, Numerals)} - {None}
    # A column that could be read either way follows the rest of the table.
    usual = marks.pop() if len(marks) == 1 else None
    typed: dict[str, Any] = {}
    for name, kind in kinds.items():
        if kind is None:
            typed[name] = as_levels(cells[name], notes)
            continue
        values = kind.values(decimal or kind.mark or usual) if isinstance(kind, Numerals) else kind
        for row in cells[name].index[np.isinf(values)][:1]:
            raise InputError(f"Row {row} has an infinite {name!r}; correct it or leave it empty.")
        typed[name] = values
    return typed


def _numbers(column: pd.Series, in_memory: bool) -> Any:
    """Floats, Numerals still to be read, or None for a column of levels."""
    if column.dtype.kind in "iuf":
        return column.to_numpy(float, na_value=np.nan)
    if column.dtype.kind in "bM" or isinstance(column.dtype, pd.CategoricalDtype):
        return None
    if column.dtype != TEXT:
        if any(np.ndim(cell) or isinstance(cell, dict) for cell in column.dropna().iloc[:1]):
            raise InputError(f"{column.name!r} holds lists; split it into columns or leave it out.")
        words = pd.api.types.infer_dtype(column) == "string"
        if in_memory and words and column.nunique() <= _CODED_LEVELS:
            return None
        column = column.map(str, na_action="ignore").astype(object).astype(TEXT)
    return Numerals.of(column)
