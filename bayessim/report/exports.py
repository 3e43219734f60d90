"""A table as text, CSV, Markdown, LaTeX or HTML. In each, a user's name stays plain text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, Self

from bayessim.core import text
from bayessim.report.spreadsheets import lines_csv

_MARKDOWN_SPECIALS = re.compile(r"[\\`*_\[\]<>|$&~]")
_LATEX_ESCAPES = str.maketrans(
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {c: f"{{{c}}}" for c in "[]*"}  # at the start of a row, these would be read as options of \\
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
)


@dataclass(frozen=True, repr=False)
class Table:
    """Text for a reader: a title, a header and rows. A notebook displays it.

    Examples
    --------
    >>> table = Table.of("Priors", ["class", "prior"], [["sick", 0.1]])
    >>> table.to_csv()
    'class,prior\\nsick,0.1\\n'
    """

    title: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]

    @classmethod
    def of(cls, title: str, header: Iterable[Any], rows: Iterable[Iterable[Any]]) -> Self:
        """A table of any values, as printable text."""
        return cls(text.printable(title), _printable(header), tuple(map(_printable, rows)))

    def without_empty_columns(self) -> "Table":
        kept = [at for at in range(len(self.header)) if any(row[at] for row in self.rows)]
        header, *rows = (tuple(row[at] for at in kept) for row in (self.header, *self.rows))
        return Table(self.title, header, tuple(rows))

    def to_lines(self, most: int = text.MOST_ROWS) -> list[str]:
        """The header and up to `most` rows, lined up for a terminal."""
        return text.table(self.header, self.rows, most)

    def to_csv(self) -> str:
        """The header and the rows."""
        return lines_csv([self.header, *self.rows])

    def to_markdown(self) -> str:
        """The title in bold, and a pipe table."""
        rows = (self.header, ["---"] * len(self.header), *self.rows)
        lines = [f"| {' | '.join(map(_markdown, row))} |" for row in rows]
        return "\n".join([f"**{_markdown(self.title)}**", "", *lines, ""])

    def to_latex(self) -> str:
        """A `table` environment that needs the booktabs package."""
        alignments = "l" * len(self.header)
        lines = [
            r"\begin{table}",
            r"\centering",
            rf"\caption{{{self.title.translate(_LATEX_ESCAPES)}}}",
            rf"\begin{{tabular}}{{{alignments}}}",
            r"\toprule",
            _latex_row(self.header),
            r"\midrule",
            *map(_latex_row, self.rows),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def to_html(self, most: int | None = None) -> str:
        """A `table` element with every row, or the first `most`."""
        head = _html_row(self.header, "th")
        body = "\n".join(_html_row(row, "td") for row in self.rows[:most])
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>"

    def _repr_html_(self) -> str:
        return f"<p>{escape(self.title)}</p>{self.to_html()}"

    def __repr__(self) -> str:
        return "\n".join([self.title, *self.to_lines(len(self.rows))])


def _printable(values: Iterable[Any]) -> tuple[str, ...]:
    texts = map(str, values)
    return tuple(each if each.isprintable() else text.printable(each) for each in texts)


def _markdown(words: str) -> str:
    return _MARKDOWN_SPECIALS.sub(r"\\\g<0>", words)


def _latex_row(row: Sequence[str]) -> str:
    return " & ".join(cell.translate(_LATEX_ESCAPES) for cell in row) + r" \\"


def _html_row(row: Sequence[str], tag: str) -> str:
    cells = "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
    return f"<tr>{cells}</tr>"
