"""`bayessim replay`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bayessim.cli import options
from bayessim.cli.output import print_json, say, working

if TYPE_CHECKING:
    from bayessim.replication.replications import Replay


def replay(
    config: options.Config,
    classifier: Annotated[str, typer.Option(help="Its name in the config.")],
    n_train: Annotated[int, typer.Option(help="The training size.")],
    replication: Annotated[int, typer.Option(help="Counted from 0.")],
    at: Annotated[
        list[str] | None, typer.Option(metavar="AXIS=VALUE", help="The cell of a sweep.")
    ] = None,
    save: Annotated[Path | None, typer.Option(help="A new CSV file for the training set.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print the scores as JSON.")] = False,
) -> None:
    """Draw, fit and score one replication alone, with the numbers that a run gives it."""
    from bayessim.config import load_study
    from bayessim.core.text import table

    with working(config.stem):
        study = load_study(config)
        values = dict(_axis_value(each, study.axes) for each in at or ())
        found = study.replay(classifier, n_train, replication, **values)
    scores = {**found.scores, "failure": found.failure}
    if json:
        print_json(scores)
    else:
        rows = [(quantity, value) for quantity, value in scores.items() if value != ""]
        print("\n".join(table(["quantity", "value"], rows)))
    if save:
        _save(save, study.cell_at(values).problem.population.columns, found)


def _axis_value(given: str, axes: dict[str, list[Any]]) -> tuple[str, Any]:
    axis, _, value = given.partition("=")
    if axis in axes and not isinstance(axes[axis][0], str):
        with suppress(ValueError):
            return axis, float(value)
    return axis, value


def _save(path: Path, columns: tuple[str, ...], found: "Replay") -> None:
    import pandas as pd

    from bayessim.core import InputError
    from bayessim.report.spreadsheets import frame_csv

    frame = pd.DataFrame(found.X, columns=columns)
    frame.insert(0, "class", found.y, allow_duplicates=True)
    try:
        with path.open("xb") as file:
            file.write(frame_csv(frame))
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error}; give a new name.") from None
    say(f"Wrote {path}")
