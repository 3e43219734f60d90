"""Text whose cells are parted by a separator or by whitespace.

Python's reader parses the first rows, to find the header. Arrow's then reads a regular body at
speed. Any other body goes through Python's, which can say in which row a fault lies.
"""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator

import pandas as pd
import pyarrow as pa
from pyarrow import csv as arrow_csv

from bayessim.core import InputError
from bayessim.core.limits import check_limit
from bayessim.data.reading.grid import Grid
from bayessim.data.reading.header import Header, Record, find_header
from bayessim.data.reading.options import Options
from bayessim.data.reading.spelling import GAPS_UNLESS_QUOTED, QUOTED

_WHITESPACE, _SEPARATORS = " ", ",;\t|"
_WIDE_ROW = 20  # separators
_SAMPLE_LINES, _SAMPLE_CHARACTERS = 30, 8000
_LONGEST_SAMPLE = 2_000_000
_BLOCK_BYTES = 2**23
_QUOTED_NAMES = re.compile(r'("[^"]*" +)+"[^"]*" *')  # the header of R's write.table
_BEFORE_QUOTED_MARKER = re.compile(f'"(?=(?:{"|".join(GAPS_UNLESS_QUOTED)})")')
_SPACED_NUMBERS = re.compile(r"\d +[-+\d.]+ +[-+\d.]")


def read_delimited(text: str, options: Options, notes: list[str]) -> Grid:
    separator = options.separator or _separator(text)
    if options.missing is None and '"' in text:
        # Parsing drops the quotes, so a mark must tell the level "NA" from the gap NA.
        text = _BEFORE_QUOTED_MARKER.sub('"' + QUOTED, text)
    data = text.encode()
    header, body = find_header(_records(data, separator), options.header, notes, separator)
    grid = _regular_body(data, separator, header) or Grid.of_records(header, body)
    return grid.without_filler(header, notes)


def _separator(text: str) -> str:
    """The likeliest one, unless the columns are parted by spaces."""
    lines = _sample(text)
    found = _likeliest_separator(lines)
    if lines and _QUOTED_NAMES.fullmatch(lines[0]):
        return _WHITESPACE
    if found == "\t" and all(_SPACED_NUMBERS.search(line) for line in lines):
        return _WHITESPACE  # columns lined up with spaces, and the odd tab
    if found and 2 * sum(found in line for line in lines) >= len(lines):
        return found
    return _WHITESPACE if _is_spaced(lines) else found or ","


def _likeliest_separator(lines: list[str]) -> str:
    """CleverCSV's choice, or "". It is slow on wide rows, so a plain case is settled first."""
    sample = "\n".join(lines)
    marks = [mark for mark in _SEPARATORS if mark in sample]
    if len(marks) == 1 and '"' not in sample:
        counts = {line.count(marks[0]) for line in lines}
        if len(counts) == 1 and min(counts) >= _WIDE_ROW:
            return marks[0]

    from clevercsv import Detector

    return getattr(Detector().detect(sample, delimiters=list(_SEPARATORS)), "delimiter", "")


def _sample(text: str) -> list[str]:
    """The first whole lines that hold something: enough to tell the separator, and few."""
    lines: list[str] = []
    characters = 0
    for line in re.finditer(r"[^\r\n]+", text[:_LONGEST_SAMPLE]):
        if len(lines) == _SAMPLE_LINES or (len(lines) > 1 and characters > _SAMPLE_CHARACTERS):
            break
        if line[0].strip():
            lines.append(line[0])
            characters += len(line[0])
    return lines


def _is_spaced(lines: list[str]) -> bool:
    """True for columns parted by spaces, and false for one column of phrases."""
    rows = [cells for _, cells in _records("\n".join(lines).encode(), _WHITESPACE)]
    if not rows:
        return False
    width, count = Counter(map(len, rows)).most_common(1)[0]
    has_numbers = any(re.fullmatch(r"[-+\d.]+", cell) for cell in rows[-1])
    if width < 2 or (width == 2 and not has_numbers):
        return False
    most_rows_agree = count >= 0.75 * (len(rows) - 1)  # the header may be shorter
    is_one_name_over_pairs = len(rows[0]) <= 1 and width == 2
    return most_rows_agree and not is_one_name_over_pairs


def _records(data: bytes, separator: str) -> Iterator[Record]:
    lines: Iterator[str] = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")
    if separator == _WHITESPACE:
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line_number = 1
    try:
        for cells in reader:
            yield line_number, cells
            line_number = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"Row {line_number} cannot be read ({error}); close its quotes.") from None


def _regular_body(data: bytes, separator: str, header: Header) -> Grid | None:
    """The rows below the header, if each is one line with the right number of cells."""
    if separator == _WHITESPACE or header.first_row is None:
        return None
    quote_after_space = f'"(?<=[{re.escape(separator)}\n ] ")'.encode()
    if b' "' in data and re.search(quote_after_space, data):
        return None  # Arrow would not see that it opens a cell
    stream = io.BytesIO(data)
    above = b"".join(stream.readline() for _ in range(header.first_row - 1))
    if above.count(b"\r") != above.count(b"\r\n"):
        return None  # a lone carriage return ends a row, but `readline` has not stopped at it
    lines = data.count(b"\n", len(above))
    if not data.endswith(b"\n"):
        lines += 1
    check_limit("table cells", lines * len(header.names))

    first_column = 1 if header.has_row_names else 0
    positions = [str(position) for position in range(first_column + len(header.names))]
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(pa.py_buffer(data).slice(len(above))),
            arrow_csv.ReadOptions(
                column_names=positions, use_threads=False, block_size=_BLOCK_BYTES
            ),
            arrow_csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False
            ),
            arrow_csv.ConvertOptions(
                column_types=dict.fromkeys(positions, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != lines:  # some cell spans lines, so the rows' numbers are not known
        return None
    rows = pd.RangeIndex(header.first_row, header.first_row + lines)
    return Grid(header.names, table.columns[first_column:], rows)
