"""`bayessim export`."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from bayessim.cli import options


class Format(StrEnum):
    csv = "csv"
    markdown = "markdown"
    latex = "latex"


def export(
    results: options.Results,
    form: Annotated[Format, typer.Option("--format")] = Format.markdown,
    table: Annotated[
        str | None, typer.Option(help="One table, such as oracle.", show_default="all")
    ] = None,
) -> None:
    """Print the tables of saved results as Markdown, LaTeX or CSV."""
    from bayessim.core.errors import InputError, suggest
    from bayessim.report.exports import Table
    from bayessim.report.page import Report

    tables = Report(results).tables
    if table is not None and table not in list(tables):
        raise InputError(f"There is no table {table!r}. {suggest(table, tables)}")
    if table is None and form == Format.csv:
        raise InputError(f"CSV holds one table; add --table with one of {', '.join(tables)}.")
    chosen = [tables[table]] if table else tables.values()
    writers = {
        Format.csv: Table.to_csv,
        Format.markdown: Table.to_markdown,
        Format.latex: Table.to_latex,
    }
    sys.stdout.buffer.write("\n".join(map(writers[form], chosen)).encode())
