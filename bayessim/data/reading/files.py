"""The cells of a CSV, TSV, xlsx or Parquet file, indexed by the row numbers that its owner sees."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from bayessim.core import InputError
from bayessim.core.errors import suggest
from bayessim.core.limits import check_limit
from bayessim.data.reading.grid import Record, under_header

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp949", "cp1252"]
_DIALECT_LINES, _DIALECT_CHARACTERS = 60, 200_000


def read_cells(
    path: Path, encoding: str | None, sheet: str | None, notes: list[str]
) -> pd.DataFrame:
    """Text cells, or Parquet's typed ones. The content decides the format, not the name."""
    try:
        check_limit("bytes in a table file", path.stat().st_size)
        with path.open("rb") as file:
            start = file.peek(4)[:4]
            if start == b"PAR1":
                return _parquet(path)
            if start == b"PK\x03\x04":
                return _workbook(file, sheet, notes)
            if start == b"\xd0\xcf\x11\xe0":
                raise InputError("This is an old or locked Excel file; save it as xlsx or CSV.")
            data = file.read()
        return under_header(_records(_decoded(data, encoding, notes)))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a damaged file makes the libraries raise errors of many types
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"The table cannot be read: {cause}.") from None


def _decoded(data: bytes, encoding: str | None, notes: list[str]) -> str:
    from charset_normalizer import from_bytes

    # Tables are not prose, so no amount of punctuation should rule an encoding out.
    best = from_bytes(
        data, cp_isolation=[encoding] if encoding else _ENCODINGS, threshold=100
    ).best()
    if best is None:
        tried = encoding or "UTF-8, UTF-16, CP949 or Windows-1252"
        raise InputError(f"The file is not text in {tried}; name its encoding (--encoding).")
    if not encoding and best.encoding.startswith("cp"):
        notes.append(f"Read as {best.encoding}; if names look wrong, give --encoding.")
    return str(best).removeprefix("\ufeff").replace("\0", "")


def _records(text: str) -> Iterator[Record]:
    from clevercsv import Detector

    lines = text[:_DIALECT_CHARACTERS].splitlines()[:_DIALECT_LINES]
    dialect = Detector().detect("\n".join(lines), delimiters=list(",;\t|"))
    delimiter = getattr(dialect, "delimiter", "") or ","
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Row {line} cannot be read ({error}); close its quotes.") from None


def _workbook(file: io.BufferedReader, sheet: str | None, notes: list[str]) -> pd.DataFrame:
    from openpyxl import load_workbook

    unpacked = sum(part.file_size for part in zipfile.ZipFile(file).infolist())
    check_limit("bytes in a table file", unpacked)
    with warnings.catch_warnings(
        action="ignore"
    ):  # about styles and other things that are not cells
        book = load_workbook(file, read_only=True, data_only=True)
        pages = {page.title: page for page in book.worksheets}
        filled = [name for name, page in pages.items() if _holds_a_table(page)]
        if sheet is None:
            sheet = next(iter(filled or pages), "")
            if len(filled) > 1:
                notes.append(f"Read the sheet {sheet!r}; --sheet picks another of {filled}.")
        if sheet not in pages:
            raise InputError(f"There is no sheet {sheet!r}. {suggest(sheet, pages)}")
        rows = (["" if cell is None else str(cell) for cell in row] for row in pages[sheet].values)
        return under_header(enumerate(rows, 1), ragged=True)


def _holds_a_table(page: Any) -> bool:
    """Unlike a cover page or an empty sheet."""
    page.reset_dimensions()  # writers often state them wrongly
    wide = (row for row in page.values if sum(cell is not None for cell in row) > 1)
    return len(list(islice(wide, 3))) == 3


def _parquet(path: Path) -> pd.DataFrame:
    from pyarrow.parquet import read_metadata

    metadata = read_metadata(path)
    check_limit("table cells", metadata.num_rows * metadata.num_columns)
    frame = pd.read_parquet(path)
    frame = frame.reset_index(drop=not any(frame.index.names))
    return frame.set_axis(frame.index + 1)
