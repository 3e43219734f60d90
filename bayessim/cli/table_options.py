"""Options that the commands on tables share."""

from collections.abc import Iterable, Sequence
from typing import Annotated

import typer

import bayessim

_PANEL = "Reading the table"


def _reading(text: str, metavar: str) -> typer.models.OptionInfo:
    return typer.Option(help=text, metavar=metavar, rich_help_panel=_PANEL)


Categorical = Annotated[list[str] | None, _reading("Treat this column's numbers as levels.", "COL")]
Ignore = Annotated[list[str] | None, _reading("Leave this column out.", "COL")]
Decimal = Annotated[str | None, _reading("The decimal mark, where 1,234 is ambiguous.", ".|,")]
Encoding = Annotated[str | None, _reading("Unless UTF-8, UTF-16, CP949 or Windows-1252.", "NAME")]
Sheet = Annotated[str | None, _reading("The sheet of a workbook, if not the first.", "NAME")]
Separator = Annotated[str | None, _reading("Between cells; ' ' is any whitespace.", "CHAR")]
Missing = Annotated[list[str] | None, _reading("This marks a gap, such as -999.", "TEXT")]
Header = Annotated[
    bool | None,
    typer.Option(
        "--header/--no-header",
        help="Whether the first row names the columns. If not, they are V1, V2, ...",
        rich_help_panel=_PANEL,
    ),
]
Cost = Annotated[
    list[str] | None,
    typer.Option(metavar="TRUE:ACTION=COST", help="The cost of an action; give every wrong one."),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def once_each[Name, Value](given: Iterable[tuple[Name, Value]], option: str) -> dict[Name, Value]:
    """As `dict`, which would keep the last of two values without a word."""
    found: dict[Name, Value] = {}
    for name, value in given:
        if name in found:
            raise bayessim.InputError(f"{option} gives {name!r} twice; keep one.")
        found[name] = value
    return found


def query(entries: Sequence[str]) -> dict[str, str]:
    given = []
    for entry in entries:
        name, equals, value = map(str.strip, entry.partition("="))
        if not (name and equals):
            raise bayessim.InputError(f"--query is {entry!r}; write it as NAME=VALUE.")
        given.append((name, value))
    return once_each(given, "--query")


def priors(entries: Sequence[str] | None) -> dict[str, float] | None:
    given = (_named_number(entry, "--prior", "CLASS=P") for entry in entries or ())
    return once_each(given, "--prior") or None


def costs(entries: Sequence[str] | None) -> dict[str, dict[str, float]] | None:
    given: dict[str, list[tuple[str, float]]] = {}
    for entry in entries or ():
        cell, cost = _named_number(entry, "--cost", "TRUE:ACTION=COST")
        true, colon, action = map(str.strip, cell.partition(":"))
        if not colon:
            raise bayessim.InputError(f"--cost names {cell!r}; write it as TRUE:ACTION=COST.")
        given.setdefault(true, []).append((action, cost))
    return {true: once_each(row, f"--cost for {true!r}") for true, row in given.items()} or None


def _named_number(entry: str, option: str, form: str) -> tuple[str, float]:
    """Split at the last =, since class names such as <=50K hold one."""
    name, _, value = entry.rpartition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise bayessim.InputError(f"{option} is {entry!r}; write it as {form}.") from None
