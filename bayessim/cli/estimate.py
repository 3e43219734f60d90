"""`bayessim estimate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayessim.cli import table_options as options
from bayessim.cli.output import print_json, working

if TYPE_CHECKING:
    from bayessim.headroom import Headroom

_NAMES = {
    "error": "Bayes error",
    "held_out_error": "held-out error of the stack",
    "classifier_error": "your error",
    "gap": "your gap",
    "ecm": "least expected cost (ECM)",
    "held_out_ecm": "held-out cost of the stack",
    "classifier_ecm": "your cost",
    "gap_ecm": "your gap in cost",
}
_REFERENCES = (
    "Cover-Hart {:.4f} to {:.4f}; spanning tree {:.4f} to {:.4f} (on {:,} rows). "
    "With many features both run high."
)
_CAUTION = (
    "A lower end is evidence, not proof: structure that no learner found would put the Bayes "
    "error below it. New features can always lower it."
)


def estimate(
    table: Annotated[Path, typer.Argument(help="A CSV, TSV, xlsx or Parquet file.")],
    label: Annotated[str, typer.Option(metavar="COL", help="The column of classes.")],
    predictions: Annotated[
        str | None, typer.Option(metavar="COL", help="Your model's held-out predicted classes.")
    ] = None,
    classifier: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="lda, knn, ... or a scikit-learn class to cross-validate."
        ),
    ] = None,
    feature: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="Use these columns.", show_default="all but identifiers"),
    ] = None,
    cost: options.Cost = None,
    seed: int = 0,
    json: options.Json = False,
    categorical: options.Categorical = None,
    ignore: options.Ignore = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    sheet: options.Sheet = None,
) -> None:
    """Estimate the Bayes error of a table, and how far your classifier is from it."""
    import bayessim as bs

    answers = [label, *filter(None, [predictions])]
    frame = bs.read_table(
        table,
        categorical=[*answers, *(categorical or ())],
        columns=feature and [*answers, *feature],
        ignore=ignore or (),
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
    )
    theirs = {"predictions": predictions, "classifier": classifier and _estimator(classifier)}
    with working(table.stem) as progress:
        found = bs.estimate_bayes_error(
            frame,
            label,
            costs=options.costs(cost),
            features=feature,
            rng=seed,
            progress=progress,
            **theirs,
        )
    if json:
        print_json(found.to_dict())
    else:
        print(_screen(found))


def _estimator(name: str) -> Any:
    from bayessim.config.classifiers import estimators

    return estimators({name: {"estimator": name} if "." in name else {}})[name]


def _screen(found: "Headroom") -> str:
    from bayessim.core.estimate import supported_digits
    from bayessim.core.text import labelled, table

    rows = []
    for name, each in {"error": found, **found.others}.items():
        figures = (each.value, each.error, *each.interval)
        rows.append([_NAMES[name], *(supported_digits(value, each.error) for value in figures)])
    bounds = found.references
    references = _REFERENCES.format(*bounds.cover_hart, *bounds.spanning_tree, bounds.rows)
    blocks = [
        [
            *labelled("Table", f"{found.rows:,} rows; classes {', '.join(found.classes)}", 2),
            *labelled("Features", ", ".join(found.features), 3),
        ],
        table(["", "estimate", "s.e.", "95% from", "to"], rows),
        [
            *labelled("Method", "A cross-fitted stack of classifiers, extrapolated to more rows."),
            *labelled("References", references),
            *labelled("Caution", _CAUTION),
            *(line for note in found.notes for line in labelled("Note", note)),
        ],
    ]
    return "\n\n".join(map("\n".join, blocks))
