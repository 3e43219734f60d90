"""`bayessim classify`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayessim.cli import table_options as options
from bayessim.cli.output import print_json, say, working

if TYPE_CHECKING:
    from bayessim.worked import Working


def classify(
    source: Annotated[Path, typer.Argument(help="A config, or a CSV, TSV, xlsx or Parquet table.")],
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="NAME=VALUE")] = None,
    query: Annotated[
        list[str] | None,
        typer.Option("--query", "-q", metavar="NAME=VALUE ...", help="The features of one case."),
    ] = None,
    cases: Annotated[
        Path | None, typer.Option(help="A table of cases, in place of --query.")
    ] = None,
    label: Annotated[str | None, typer.Option(metavar="COL", help="The table's classes.")] = None,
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
) -> None:
    """Work Bayes' theorem through for a case, from a config or by naive Bayes on a table."""
    import bayessim as bs
    from bayessim.classification import is_config

    case = options.pairs([*(query or ()), *(more or ())], "--query")
    if bool(case) == bool(cases):
        raise bs.InputError("Give either --query NAME=VALUE ... or --cases FILE.")
    table: Any = source
    if label is not None and not is_config(source):
        how = {"ignore": ignore or (), "decimal": decimal, "encoding": encoding, "sheet": sheet}
        table = bs.read_table(source, categorical=[label, *(categorical or ())], **how)
    priors, costs = options.numbers(prior, "--prior", "CLASS=P") or None, options.costs(cost)
    with working(source.stem):
        found = bs.classify(
            table, cases or case, label=label, alpha=alpha, priors=priors, costs=costs
        )
    if json:
        print_json([each.to_dict() for each in found] if cases else found.to_dict())
    elif cases:
        _print_cases(found)
    else:
        print(found)


def _print_cases(found: list["Working"]) -> None:
    from bayessim.core.text import printable, table

    header = ["case", *(f"P({name})" for name in found[0].costs.classes), "decision"]
    rows = [
        [number, *(f"{p:.6g}" for p in each.posterior.values()), each.decision]
        for number, each in enumerate(found, 1)
    ]
    print("\n".join(table(header, rows, len(rows))))
    for note in dict.fromkeys(note for each in found for note in each.notes):
        say(printable(f"Note: {note}"))
