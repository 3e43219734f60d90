"""CSV in which numbers are in full, and text is never run by a spreadsheet as a formula."""

import csv
import io
import math
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_SIGNED_NUMBER = re.compile(r"[+-][0-9.]+")  # such as the classes -1 and +1


def csv_cell(value: Any) -> Any:
    """A leading apostrophe keeps a formula as text. NaN is an empty cell."""
    if isinstance(value, str):
        is_formula = value.startswith(_FORMULA_STARTS) and not _SIGNED_NUMBER.fullmatch(value)
        return f"'{value}" if is_formula else value
    return "" if isinstance(value, float) and math.isnan(value) else value


def lines_csv(lines: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(csv_cell, line) for line in lines)
    return text.getvalue()


def frame_csv(frame: "pd.DataFrame", header: bool = True) -> bytes:
    """As `lines_csv`, at the speed that millions of rows need."""
    import pyarrow as pa
    from pyarrow.csv import WriteOptions, write_csv

    table = pa.table(
        [_safe_column(column) for _, column in frame.items()],
        names=[csv_cell(name) for name in frame.columns],
    )
    content = io.BytesIO()
    write_csv(table, content, WriteOptions(include_header=header))
    return content.getvalue()


def _safe_column(column: "pd.Series") -> "pd.Series":
    if column.dtype.kind in "iuf":
        return column
    return column.map({text: csv_cell(text) for text in column.unique()})
