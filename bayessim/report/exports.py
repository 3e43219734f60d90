"""A table as CSV, Markdown, LaTeX or HTML. In each, a user's name stays plain text."""

import csv
import io
import re
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Self

from bayessim.core.text import printable, table
from bayessim.report.rows import csv_cell
from bayessim.report.text import Grid

if TYPE_CHECKING:
    import pandas as pd

_MARKDOWN = re.compile(r"[\\`*_\[\]<>|$&~]")
_LATEX = str.maketrans(
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {c: f"{{{c}}}" for c in "[]*"}  # at the start of a row, these would be read as options of \\
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
)


@dataclass(frozen=True, repr=False)
class Table:
    title: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]

    @classmethod
    def of(cls, title: str, grid: Grid) -> Self:
        """Without the columns that are empty throughout."""
        texts = [[printable(str(cell)) for cell in row] for row in (grid[0], *grid[1])]
        columns = [column for column in zip(*texts, strict=True) if any(column[1:])]
        header, *rows = list(zip(*columns, strict=True)) or [()]
        return cls(printable(title), header, tuple(rows))

    def to_csv(self) -> str:
        text = io.StringIO()
        rows = (map(csv_cell, row) for row in (self.header, *self.rows))
        csv.writer(text, lineterminator="\n").writerows(rows)
        return text.getvalue()

    def to_markdown(self) -> str:
        def literal(text: str) -> str:
            return _MARKDOWN.sub(r"\\\g<0>", text)

        rows = (self.header, ["---"] * len(self.header), *self.rows)
        lines = (f"| {' | '.join(map(literal, row))} |" for row in rows)
        return "\n".join([f"**{literal(self.title)}**", "", *lines, ""])

    def to_latex(self) -> str:
        """A `table` environment that needs the booktabs package."""
        header, *rows = (
            " & ".join(cell.translate(_LATEX) for cell in row) + r" \\"
            for row in (self.header, *self.rows)
        )
        opening = [r"\begin{table}", r"\centering", rf"\caption{{{self.title.translate(_LATEX)}}}"]
        body = [rf"\begin{{tabular}}{{{'l' * len(self.header)}}}", r"\toprule", header, r"\midrule"]
        return "\n".join(
            [*opening, *body, *rows, r"\bottomrule", r"\end{tabular}", "\\end{table}\n"]
        )

    def to_html(self, most: int | None = None) -> str:
        def line(row: tuple[str, ...], tag: str) -> str:
            return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in row)}</tr>"

        body = "\n".join(line(row, "td") for row in self.rows[:most])
        return f"<table><thead>{line(self.header, 'th')}</thead><tbody>{body}</tbody></table>"

    def _repr_html_(self) -> str:
        return f"<p>{escape(self.title)}</p>{self.to_html()}"

    def __repr__(self) -> str:
        return "\n".join([self.title, *table(self.header, self.rows, len(self.rows))])


def frame_csv(frame: "pd.DataFrame") -> bytes:
    """Numbers in full, and text that no spreadsheet will run."""
    import pyarrow as pa
    from pyarrow.csv import write_csv

    columns = [
        column
        if column.dtype.kind in "iuf"
        else column.map({text: csv_cell(text) for text in column.unique()})
        for _, column in frame.items()
    ]
    content = io.BytesIO()
    write_csv(pa.table(columns, names=list(map(csv_cell, frame.columns))), content)
    return content.getvalue()
