"""`bayessim init`."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer


def init(
    path: Annotated[Path, typer.Argument(help="The file to write.")] = Path("study.yaml"),
) -> None:
    """Write a starter config into the current folder."""
    from bayessim.core import InputError

    if path.is_dir():
        path /= "study.yaml"
    try:
        with path.open("xb") as file:
            file.write(files("bayessim.cli").joinpath("starter.yaml").read_bytes())
    except OSError as error:
        remedy = "give another name, as in `bayessim init other.yaml`"
        raise InputError(f"Cannot write {path}: {error.strerror}; {remedy}.") from None
    print(f"Wrote {path}. Edit it, then: bayessim run {path}")
