"""Rows of text turned into named columns: titles and empty rows go, ragged rows are refused."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain, islice

import pandas as pd
import pyarrow as pa

from bayessim.core import InputError
from bayessim.core.limits import check_limit

type Record = tuple[int, list[str]]  # a row's number in its file, and its cells

TEXT = pd.ArrowDtype(pa.large_string())
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|mean|합계|총계|평균):?")
_HEAD_ROWS = 60
# Small batches die young, before the garbage collector looks at them again and again.
_ROWS_PER_BATCH = 256


def under_header(records: Iterable[Record], ragged: bool = False) -> pd.DataFrame:
    """The cells below the header. With `ragged`, rows may stop at their last filled cell."""
    filled = (record for record in records if "".join(record[1]).strip())
    head = list(islice(filled, _HEAD_ROWS))
    if not head:
        raise InputError("The file is empty; it needs a header row and rows of data.")
    start = _header_position([cells for _, cells in head])
    header = head[start][1]
    check_limit("features", len(header))
    body = _fitted_to(header, chain(head[start + 1 :], filled), ragged)
    numbers: list[int] = []
    chunks = []
    for batch in batched(body, _ROWS_PER_BATCH):
        numbers += [number for number, _ in batch]
        check_limit("table cells", len(numbers) * len(header))
        columns = zip(*(cells for _, cells in batch), strict=True)
        chunks.append([pa.array(column, TEXT.pyarrow_dtype) for column in columns])
    whole = (pd.array(pa.chunked_array(parts), dtype=TEXT) for parts in zip(*chunks, strict=True))
    return pd.DataFrame(dict(enumerate(whole)), numbers, range(len(header))).set_axis(
        header, axis=1
    )


def without_totals(cells: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """A spreadsheet's closing rows of sums or means are not cases."""
    while len(cells) > 1:
        words = (cell.strip() if isinstance(cell, str) else "" for cell in cells.iloc[-1])
        at, word = next(((at, w) for at, w in enumerate(words) if _TOTAL.fullmatch(w)), (0, ""))
        if not word or (cells.iloc[:, at] == cells.iat[-1, at]).sum() > 1:
            break
        notes.append(f"Left out row {cells.index[-1]}, which is marked {word!r}.")
        cells = cells.iloc[:-1]
    return cells


def _header_position(rows: Sequence[list[str]]) -> int:
    """The first row that names every column in use; an index column may go without a name."""
    filled = [{at for at, cell in enumerate(row) if cell.strip()} for row in rows]
    body = filled[len(rows) // 2 :]
    counts = Counter(chain.from_iterable(body))
    used = sorted(at for at, count in counts.items() if 2 * count >= len(body))
    needed = set(used[1:] if len(used) > 2 else used)
    position = next((at for at, cells in enumerate(filled) if needed <= cells), 0)
    # A header that leaves a column unnamed is passed over by the rule above, and data taken for it.
    above = filled[position - 1] if position else set()
    if 3 * len(above) >= 2 * len(used) > 4 and _looks_like_data(
        rows[position], rows[position + 1 :]
    ):
        return position - 1
    return position


def _looks_like_data(row: list[str], below: Sequence[list[str]]) -> bool:
    recurs = any(a == b != "" for other in below for a, b in zip(row, other, strict=False))
    return recurs or 2 * sum(cell.strip(" +-")[:1].isdigit() for cell in row) >= len(row)


def _fitted_to(header: list[str], records: Iterable[Record], ragged: bool) -> Iterator[Record]:
    width = len(header)
    named = max(at for at, name in enumerate(header) if name.strip()) + 1
    for number, cells in records:
        if len(cells) != width:
            if any(map(str.strip, cells[width:])) or (len(cells) < named and not ragged):
                raise InputError(
                    f"Row {number}, which starts {cells[0][:30]!r}, has {len(cells)} cells but the "
                    f"header has {width}; add or quote a separator, or delete the row."
                )
            cells = (cells + [""] * width)[:width]
        if cells != header:  # as where two files were joined
            yield number, cells
