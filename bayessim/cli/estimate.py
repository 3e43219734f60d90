"""`bayessim estimate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import bayessim as bs
from bayessim.cli import table_options as options
from bayessim.cli.output import print_json, working

if TYPE_CHECKING:
    from bayessim.headroom import Headroom

_FIGURE_FORMATS = (".png", ".svg", ".pdf")


def estimate(
    table: Annotated[Path, typer.Argument(help="A table file, such as CSV, xlsx or Parquet.")],
    label: Annotated[str, typer.Option(metavar="COL", help="The column of classes.")],
    predictions: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[CLASS=]COL",
            help="Your model's held-out classes or probabilities; repeat it for each class.",
        ),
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
    group: Annotated[
        str | None, typer.Option(metavar="COL", help="Keep each subject's rows in one fold.")
    ] = None,
    time: Annotated[
        str | None, typer.Option(metavar="COL", help="Test on later rows only, by this column.")
    ] = None,
    prior: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS=P", help="Replace the table's class shares; give all."),
    ] = None,
    cost: options.Cost = None,
    figure: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the learning curve: png, svg or pdf.")
    ] = None,
    seed: int = 0,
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
    """Estimate the Bayes error of a table, and how far your classifier is from it."""
    from bayessim.cli.estimate_screen import screen
    from bayessim.data.reading import open_table

    if figure is not None:
        _check_figure_path(figure)
    opened = open_table(
        table,
        decimal=decimal,
        encoding=encoding,
        sheet=sheet,
        header=header,
        separator=separator,
        missing=missing or None,
    )
    with working(table.stem) as progress:
        found = bs.estimate_bayes_error(
            opened,
            label,
            costs=options.costs(cost),
            priors=options.priors(prior),
            classifier=None if classifier is None else _estimator(classifier),
            predictions=_predictions(predictions or [], opened.names),
            group=group,
            time=time,
            features=feature or None,
            ignore=ignore or (),
            categorical=categorical or (),
            rng=seed,
            progress=progress,
        )
    if json:
        print_json(found.to_dict())
    else:
        print(screen(found))
    if figure is not None:
        _save_figure(found, figure)


def _estimator(name: str) -> Any:
    from bayessim.config.classifiers import estimators

    return estimators({name: {"estimator": name} if "." in name else {}})[name]


def _predictions(entries: list[str], columns: list[str]) -> str | dict[str, str] | None:
    """One column's name, or the column of each class."""
    if not entries:
        return None
    if len(entries) == 1 and (entries[0] in columns or "=" not in entries[0]):
        return entries[0]
    by_class = []
    for entry in entries:
        # Class names such as <=50K hold an =, and so may the columns that are named after them.
        known = [column for column in columns if entry.endswith(f"={column}")]
        column = max(known, key=len, default=entry.rpartition("=")[2])
        name = entry.removesuffix(column).removesuffix("=")
        if not name:
            raise bs.InputError(f"--predictions is {entry!r}; write each of several as CLASS=COL.")
        by_class.append((name, column))
    return options.once_each(by_class, "--predictions")


def _check_figure_path(path: Path) -> None:
    if path.suffix.lower() not in _FIGURE_FORMATS:
        raise bs.InputError(f"--figure is {str(path)!r}; end it in {', '.join(_FIGURE_FORMATS)}.")
    if not path.parent.is_dir():
        raise bs.InputError(f"--figure is in {str(path.parent)!r}, which is not a folder.")


def _save_figure(found: "Headroom", path: Path) -> None:
    from matplotlib.figure import Figure

    from bayessim.plots.style import SIZE

    figure = Figure(figsize=SIZE, layout="constrained")
    bs.plots.headroom(found, ax=figure.add_subplot())
    figure.savefig(path, dpi=200)
