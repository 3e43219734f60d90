"""The header among a file's first rows: below any title, or not there at all.

The candidate is the first row that fills every column in use. Each of its cells is compared with
the column below: words over numbers suggest a header, and numbers or recurring levels a case.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import chain, pairwise

from bayessim.core import InputError
from bayessim.core.limits import check_limit
from bayessim.data.reading.spelling import NUMERIC_GAPS

type Record = tuple[int, list[str]]  # a row's number in its file, and its cells
type Rows = Sequence[list[str]]

# The head of a file is its first few rows, by which the header is judged.
_FEWEST_HEAD_ROWS, _MOST_HEAD_ROWS, _HEAD_CELLS = 10, 60, 20_000
_MOST_COLUMNS_JUDGED = 100
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Header:
    names: list[str]
    first_row: int | None  # the number of the first row of data, if there is one
    is_in_file: bool = True  # if not, the names are V1, V2 and so on
    has_row_names: bool = False  # each row starts with one more cell, as R writes it


def find_header(
    records: Iterable[Record], has_header: bool | None, notes: list[str], separator: str | None
) -> tuple[Header, Iterator[Record]]:
    """The header, and the rows below it that are not empty.

    A sheet has no `separator`, and its rows may stop at their last filled cell.
    """
    ragged = separator is None
    filled = (record for record in records if "".join(record[1]).strip())
    head = _head(filled)
    if not head:
        raise InputError("The file is empty; it needs a header row and rows of data.")
    row_numbers = [number for number, _ in head]
    rows = [cells for _, cells in head]
    check_limit("features", max(map(len, rows)))

    if has_header is not False and not ragged:
        # The header of a table with row names is the last row that is shorter than the rest.
        shorter = [at for at, row in enumerate(rows) if len(row) < len(rows[-1])]
        if shorter and _has_row_names(rows[shorter[-1] :], commas_separate=separator == ","):
            start = shorter[-1]
            header = Header(rows[start], row_numbers[start + 1], has_row_names=True)
            return header, chain(head[start + 1 :], filled)

    start = _first_full_row(rows)
    if has_header is None:
        has_header = not _is_data(rows[start], rows[start + 1 :], row_numbers[start])
        if not has_header:
            notes.append("The first row looks like data, so the columns are named V1, V2, ...")
    if has_header:
        below = head[start + 1 :]
        first_row = row_numbers[start + 1] if below else None
        return Header(rows[start], first_row), chain(below, filled)

    while start and not _is_title(rows[start - 1], rows[start]):
        start -= 1  # a first case may have gaps
    most_cells = max(map(len, rows)) if ragged else len(rows[start])
    width = 1 + max(max(_filled_positions(row[:most_cells]), default=0) for row in rows)
    names = [f"V{position + 1}" for position in range(width)]
    return Header(names, row_numbers[start], is_in_file=False), chain(head[start:], filled)


def _head(records: Iterator[Record]) -> list[Record]:
    head, cells = [], 0
    for record in records:
        head.append(record)
        cells += len(record[1])
        if len(head) == _MOST_HEAD_ROWS or (len(head) >= _FEWEST_HEAD_ROWS and cells > _HEAD_CELLS):
            break
    return head


def _filled_positions(row: list[str]) -> set[int]:
    return {position for position, cell in enumerate(row) if cell.strip()}


def _normalised(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).replace("−", "-").strip()


def _is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(_normalised(cell)) is not None


def _has_row_names(rows: Rows, commas_separate: bool) -> bool:
    """True if every row is one cell longer than the header, and starts with a name of its own."""
    header, *body = rows
    if not body or any(len(row) != len(header) + 1 for row in body):
        return False
    named = len(_filled_positions(header))
    if _filled_positions(header) != set(range(named)) or any(map(_is_number, header)):
        return False
    if not any(row[named].strip() for row in body):  # the rows only end in a separator
        return False
    names = [row[0].strip() for row in body]
    if names == [str(number) for number in range(1, len(body) + 1)]:
        return True
    if named == 1 or len(set(names)) < len(names):
        return False
    if all(name.isdecimal() for name in names):
        # A decimal comma between commas also adds a cell, and leaves digits alone on both sides.
        return not (commas_separate and all(row[1].isdecimal() for row in body))
    # Below a title, the next row would be a header and not a case.
    starts_with_a_case = any(map(_is_number, body[0])) or _resembles(body[0], body[1:])
    return starts_with_a_case and not any(map(_is_number, names))


def _first_full_row(rows: Rows) -> int:
    """The first row that fills every column in use; an index column may go without a name."""
    filled = [_filled_positions(row) for row in rows]
    body = filled[len(rows) // 2 :]  # the later half lies below any title
    counts = Counter(chain.from_iterable(body))
    used = sorted(position for position, count in counts.items() if 2 * count >= len(body))
    may_have_index = len(used) > 1 and len(set(chain.from_iterable(filled))) > 2
    needed = set(used[1:] if may_have_index else used)
    first = next((at for at, positions in enumerate(filled) if needed <= positions), 0)

    # A header that leaves a column unnamed is passed over by that rule, and data taken for it.
    above_is_wide = first > 0 and len(used) > 2 and 3 * len(filled[first - 1]) >= 2 * len(used)
    if above_is_wide and _resembles(rows[first], rows[first + 1 :]):
        return first - 1
    return first


def _resembles(row: list[str], below: Rows) -> bool:
    """True if it shares a cell with a row below, or half its cells start as numbers do."""
    for other in below:
        if any(cell and cell == twin for cell, twin in zip(row, other, strict=False)):
            return True
    return 2 * sum(cell.strip(" +-")[:1].isdigit() for cell in row) >= len(row)


def _is_title(row: list[str], data: list[str]) -> bool:
    cells = [cell for cell in row if cell.strip()]
    return len(row) != len(data) or (len(cells) == 1 and not _is_number(cells[0]))


class _CellKind(Enum):
    """What a cell of the first row is, beside the cells below it."""

    NUMBER = "a number over numbers"
    NAME = "a word over numbers"
    LEVEL = "a word that recurs below"
    STRANGER = "a word that does not recur, over others that do"
    TEXT = "a word over words that seldom recur"
    UNKNOWN = "a gap, or over gaps"


def _cell_kind(cell: str, column: list[str]) -> _CellKind:
    column = [value for value in column if value not in NUMERIC_GAPS]
    if not column or cell in NUMERIC_GAPS:
        return _CellKind.UNKNOWN
    over_numbers = 2 * sum(map(_is_number, column)) > len(column)
    if over_numbers and _is_number(cell):
        return _CellKind.NUMBER
    if cell in column:
        return _CellKind.LEVEL
    if over_numbers:
        return _CellKind.NAME
    return _CellKind.STRANGER if 2 * len(set(column)) <= len(column) else _CellKind.TEXT


def _is_data(row: list[str], below: Rows, row_number: int) -> bool:
    """Whether a first row is a case like those below it. It is refused if that cannot be told."""
    below = [other for other in below if other != row]  # joined files repeat their header
    cells: dict[_CellKind, list[str]] = {kind: [] for kind in _CellKind}
    for position, cell in enumerate(row[:_MOST_COLUMNS_JUDGED]):
        column = [other[position].strip() for other in below if position < len(other)]
        cells[_cell_kind(cell.strip(), column)].append(cell)
    numbers = cells[_CellKind.NUMBER]
    like_levels = len(cells[_CellKind.LEVEL])
    like_names = len(cells[_CellKind.NAME]) + len(cells[_CellKind.STRANGER])

    if not numbers:
        if cells[_CellKind.NAME]:
            return False
        return like_levels > like_names + len(cells[_CellKind.TEXT])
    if like_levels > like_names:
        return True
    if _could_be_names(numbers):
        if like_names or _are_consecutive(numbers):
            return False
    elif not like_names:
        return True
    elif like_names >= len(numbers) + like_levels:
        return False
    raise InputError(
        f"Row {row_number}, which starts {row[0][:30]!r}, could be the header or a case; "
        "say which (--header or --no-header)."
    )


def _could_be_names(numbers: list[str]) -> bool:
    """Columns named by position, year or wavelength are in order."""
    without_thousands = [re.sub(r"[.,](?=.*[.,])", "", _normalised(cell)) for cell in numbers]
    values = [float(cell.replace(",", ".")) for cell in without_thousands]
    steps = [later - earlier for earlier, later in pairwise(values)]
    return all(step > 0 for step in steps) or (len(steps) > 3 and all(step < 0 for step in steps))


def _are_consecutive(numbers: list[str]) -> bool:
    if len(numbers) < 2 or not all(cell.strip().isdecimal() for cell in numbers):
        return False
    return all(int(later) == int(earlier) + 1 for earlier, later in pairwise(numbers))
