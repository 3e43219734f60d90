"""One way in for every table, from a file or from memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bayessim.core import InputError
from bayessim.core.limits import check_limit
from bayessim.data.reading.column_types import ColumnTypes
from bayessim.data.reading.formats import read_file
from bayessim.data.reading.grid import Grid
from bayessim.data.reading.options import Options
from bayessim.data.reading.spelling import Spellings, tidy

type Table = str | PathLike[str] | pd.DataFrame | OpenTable
type Columns = Iterable[Any] | Callable[[str], bool]  # their names, or a test of a name


def read_table(
    table: Table,
    *,
    categorical: Columns = (),
    columns: Columns | None = None,
    ignore: Columns = (),
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header: bool | None = None,
    separator: str | None = None,
    missing: Iterable[Any] | None = None,
) -> pd.DataFrame:
    """Read a table as float and categorical columns.

    A column that is mostly numbers is numeric, and a stray word in it is an error. One that mixes
    numbers with codes is text. A column that is left out is never a cause of refusal.

    Parameters
    ----------
    table : path or DataFrame
        A file of text (CSV, TSV or whitespace-separated), xlsx, Parquet, ARFF, Stata or SPSS. It
        may be compressed by gzip, bzip2, xz, Zstandard or zip.
    categorical : list of str, optional
        Columns whose numbers are levels.
    columns : list of str, optional
        The columns to keep; by default all.
    ignore : list of str, optional
        Columns to leave out.
    decimal : {".", ","}, optional
        The decimal mark, where the table does not settle what 1,234 means.
    encoding : str, optional
        Needed unless it is UTF-8, UTF-16, CP949 or Windows-1252.
    sheet : str, optional
        The sheet of a workbook; by default the first that holds a table.
    header : bool, optional
        Whether the first row names the columns; by default its cells decide. If it does not, they
        are named V1, V2 and so on.
    separator : str, optional
        The character between cells, with " " for any whitespace; by default it is detected.
    missing : list, optional
        The markers of a gap, such as -999 or "unknown". In text columns they replace the usual
        markers. An empty cell is always a gap.

    Returns
    -------
    DataFrame
        Its index holds the file's row numbers, and `attrs["notes"]` says what was interpreted.

    Examples
    --------
    >>> read_table(pd.DataFrame({"sex ": ["male", "Male", "male", "?"]}))["sex"].tolist()
    ['male', 'male', 'male', nan]
    >>> read_table(pd.DataFrame({"age": [31, -999]}), missing=[-999])["age"].tolist()
    [31.0, nan]
    """
    opened = open_table(
        table,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        header=header,
        separator=separator,
        missing=missing,
    )
    return opened.typed(categorical=categorical, columns=columns, ignore=ignore)


def open_table(
    table: Table,
    *,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    header: bool | None = None,
    separator: str | None = None,
    missing: Iterable[Any] | None = None,
) -> "OpenTable":
    """Read a table's cells, with the options of `read_table`. An open table keeps its own."""
    if isinstance(table, OpenTable):
        return table
    if isinstance(missing, str | int | float):
        missing = [missing]
    markers = None if missing is None else tuple(map(tidy, missing))
    options = Options(decimal, encoding, sheet, header, separator, markers)
    notes = notes_of(table)
    if isinstance(table, pd.DataFrame):
        return OpenTable(Grid.of_frame(table), options, notes, is_frame=True)
    if not isinstance(table, str | PathLike):
        raise InputError(f"Expected a file's path or a DataFrame, not a {type(table).__name__}.")
    with _errors_naming(table):
        grid = read_file(Path(table), options, notes)
        return OpenTable(grid, options, notes, path=table)


def notes_of(table: Any) -> list[str]:
    """What was interpreted in reading a table."""
    return list(getattr(table, "attrs", {}).get("notes", ()))


@dataclass(frozen=True, eq=False)
class OpenTable:
    """A table whose columns have names but no types yet, for a caller that must choose some."""

    grid: Grid
    options: Options
    notes: list[str]
    path: str | PathLike[str] | None = None
    is_frame: bool = False  # the user's own DataFrame

    def __post_init__(self) -> None:
        if not len(self.grid.rows):
            raise InputError("The table has a header but no rows; add some.")
        check_limit("features", len(self.grid.names))
        check_limit("table cells", len(self.grid.names) * len(self.grid.rows))

    @cached_property
    def _named_columns(self) -> list[tuple[str, Any]]:
        """Without those that have neither a name nor a value."""
        named = []
        for position, column in enumerate(self.grid.columns):
            name = tidy(self.grid.names[position])
            if name or _has_values(column):
                named.append((name or f"unnamed {position + 1}", column))
        return named

    @property
    def names(self) -> list[str]:
        return [name for name, _ in self._named_columns]

    def chosen(self, columns: Columns) -> set[str]:
        """The table's own names for these columns."""
        if callable(columns):
            return set(filter(columns, self.names))
        if isinstance(columns, str):
            columns = [columns]
        spellings = Spellings(self.names)
        with _errors_naming(self.path):
            return {spellings.named(name) for name in columns}

    def typed(
        self,
        categorical: Columns = (),
        columns: Columns | None = None,
        ignore: Columns = (),
        optional: Columns = (),
    ) -> pd.DataFrame:
        """As `read_table`. An `optional` column with a fault is left out, with a note."""
        kept = set(self.names) if columns is None else self.chosen(columns)
        kept -= self.chosen(ignore)
        categorical, optional = self.chosen(categorical), self.chosen(optional)
        notes = list(self.notes)
        with _errors_naming(self.path):
            for name, count in Counter(self.names).items():
                if count > 1 and name in kept - optional:
                    remedy = "rename one, or say so if the first row is data (--no-header)"
                    raise InputError(f"{count} columns are named {name!r}; {remedy}.")
                if count > 1:
                    kept.discard(name)
            cells = {name: column for name, column in self._named_columns if name in kept}
            types = ColumnTypes(self.grid, self.options, self.is_frame, optional, notes)
            frame = pd.DataFrame(types.convert(cells, categorical), index=self.grid.rows)
        frame.attrs["notes"] = notes
        return frame


def _has_values(column: Any) -> bool:
    distinct = pd.Series(column.unique().tolist()).dropna()
    return any(tidy(value) for value in distinct)


@contextmanager
def _errors_naming(path: str | PathLike[str] | None) -> Iterator[None]:
    """Start each message with the file that it is about."""
    try:
        yield
    except InputError as error:
        if path is None:
            raise
        raise InputError(f"{path}: {error}", error.key) from None
