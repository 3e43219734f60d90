"""Plain text that lines up in a terminal."""

import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

from rich.cells import cell_len, set_cell_size

WIDTH = 100
MOST_ROWS = 40


def table(header: Sequence[str], rows: Sequence[Sequence[Any]], most: int = MOST_ROWS) -> list[str]:
    """Left-aligned columns, without those that are empty throughout. No number is ever cut."""
    lines = [[printable(str(cell)) for cell in row] for row in (header, *rows[:most])]
    columns = [column for column in zip(*lines, strict=True) if any(column[1:])]
    widths = [max(map(cell_len, column)) for column in columns]
    shown = []
    for row in zip(*columns, strict=True):
        padded = [set_cell_size(cell, width) for cell, width in zip(row, widths, strict=True)]
        shown.append("  ".join(padded).rstrip())
    if len(rows) > most:
        shown.append(f"... and {len(rows) - most:,} more rows in table.csv")
    return shown


def labelled(label: str, words: str, most_lines: int = 5) -> list[str]:
    """A paragraph that hangs beside its label."""
    margin = f"{label:<12} "
    return textwrap.wrap(
        printable(" ".join(words.split())),
        WIDTH,
        initial_indent=margin,
        subsequent_indent=" " * len(margin),
        max_lines=most_lines,
        break_on_hyphens=False,
    )


def listing(values: Iterable[object], most: int = 8, last: str = "and") -> str:
    """As "a, b and c", or past `most` as "a, b and 7 more"."""
    texts = [str(value) for value in values]
    if len(texts) > most:
        texts = [*texts[: most - 1], f"{len(texts) - most + 1:,} more"]
    if len(texts) < 2:
        return "".join(texts)
    return f"{', '.join(texts[:-1])} {last} {texts[-1]}"


def printable(words: str) -> str:
    """Control characters in a name are shown, not sent to the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in words)
