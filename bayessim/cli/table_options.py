"""Options that the commands on tables share."""

from collections.abc import Sequence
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


def pairs(entries: Sequence[str] | None, option: str, form: str = "NAME=VALUE") -> dict[str, str]:
    found = {}
    for entry in entries or ():
        name, equals, value = map(str.strip, entry.partition("="))
        if not (name and equals):
            raise bayessim.InputError(f"{option} is {entry!r}; write it as {form}.")
        if name in found:
            raise bayessim.InputError(f"{option} gives {name!r} twice; keep one.")
        found[name] = value
    return found


def numbers(entries: Sequence[str] | None, option: str, form: str) -> dict[str, float]:
    """Split at the last =, since class names such as <=50K hold one."""
    found = {}
    for entry in entries or ():
        name, _, value = entry.rpartition("=")
        try:
            found[name.strip()] = float(value)
        except ValueError:
            raise bayessim.InputError(f"{option} is {entry!r}; write it as {form}.") from None
    return found


def costs(entries: Sequence[str] | None) -> dict[str, dict[str, float]] | None:
    table: dict[str, dict[str, float]] = {}
    for cell, cost in numbers(entries, "--cost", "TRUE:ACTION=COST").items():
        true, colon, action = map(str.strip, cell.partition(":"))
        if not colon:
            raise bayessim.InputError(f"--cost names {cell!r}; write it as TRUE:ACTION=COST.")
        table.setdefault(true, {})[action] = cost
    return table or None
