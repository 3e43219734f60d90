"""`bayessim classify`."""

from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayessim.cli import table_options as options
from bayessim.cli.output import print_json, print_json_list, say, working

if TYPE_CHECKING:
    from bayessim.worked import WorkedCases

_CASES_AT_ONCE = 1000


def classify(
    source: Annotated[Path, typer.Argument(help="A config, or a table such as a CSV file.")],
    # --query takes one value, so the pairs after its first arrive as arguments.
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="NAME=VALUE")] = None,
    query: Annotated[
        list[str] | None,
        typer.Option("--query", "-q", metavar="NAME=VALUE ...", help="The features of one case."),
    ] = None,
    cases: Annotated[
        Path | None, typer.Option(help="A table of cases, in place of --query.")
    ] = None,
    label: Annotated[str | None, typer.Option(metavar="COL", help="The table's classes.")] = None,
    weight: Annotated[
        str | None, typer.Option(metavar="COL", help="The number of cases in each row.")
    ] = None,
    alpha: Annotated[float, typer.Option(help="Laplace correction, added to each count.")] = 1.0,
    prior: Annotated[
        list[str] | None, typer.Option(metavar="CLASS=P", help="Replace the priors; give all.")
    ] = None,
    cost: options.Cost = None,
    json: options.Json = False,
    categorical: options.Categorical = None,
    ignore: options.Ignore = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
    header: options.Header = None,
    separator: options.Separator = None,
    missing: options.Missing = None,
) -> None:
    """Work Bayes' theorem through for a case, from a config or by naive Bayes on a table."""
    from bayessim import InputError
    from bayessim.classification import is_config, work_through
    from bayessim.data.reading import open_table
    from bayessim.worked import Working

    case = options.query([*(query or ()), *(more or ())])
    if bool(case) == bool(cases):
        raise InputError("Give either --query NAME=VALUE ... or --cases FILE.")
    missing = missing or None
    table: Any = source
    if label is not None and not is_config(source):
        table = open_table(
            source,
            decimal=decimal,
            encoding=encoding,
            sheet=sheet,
            header=header,
            separator=separator,
            missing=missing,
        )
    with working(source.stem):
        worked = work_through(
            table,
            case if cases is None else open_table(cases, decimal=decimal, missing=missing),
            label=label,
            weight=weight,
            alpha=alpha,
            categorical=categorical or (),
            ignore=ignore or (),
            priors=options.priors(prior),
            costs=options.costs(cost),
        )
    if json and cases:
        starts = range(0, len(worked), _CASES_AT_ONCE)
        batches = (worked.records(slice(start, start + _CASES_AT_ONCE)) for start in starts)
        print_json_list(chain.from_iterable(batches))
    elif json:
        print_json(worked.records()[0])
    elif cases:
        _print_cases(worked)
    else:
        print(Working(worked))


def _print_cases(worked: "WorkedCases") -> None:
    """As `core.text.table` would, but a column at a time: there may be millions of rows."""
    from rich.cells import cell_len, set_cell_size

    from bayessim.core.text import printable

    columns = {"case": [str(number) for number in range(1, len(worked) + 1)]}
    for name, chances in zip(worked.costs.classes, worked.posterior.T.tolist(), strict=True):
        columns[printable(f"P({name})")] = [f"{chance:.6g}" for chance in chances]
    padded = []
    for title, cells in columns.items():
        width = max(cell_len(title), *map(len, cells))
        padded.append([set_cell_size(title, width), *(cell.ljust(width) for cell in cells)])
    actions = [printable(action) for action in worked.costs.actions]
    padded.append(["decision", *(actions[action] for action in worked.decisions.tolist())])

    print("\n".join(map("  ".join, zip(*padded, strict=True))))
    for note in worked.notes_for(slice(None)):
        say(printable(f"Note: {note}"))
