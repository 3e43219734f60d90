"""`bayessim init`."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

_STARTER_NAME = "study.yaml"


def init(
    path: Annotated[
        Path | None,
        typer.Argument(help="The file, or its folder.", show_default="study.yaml, or NAME.yaml"),
    ] = None,
    example: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="A shipped experiment; an unknown name lists them."),
    ] = None,
) -> None:
    """Write a starter config, or a shipped experiment with the files that it needs."""
    from bayessim.cli.examples import example_files

    if example is None:
        name, config = _STARTER_NAME, files("bayessim.cli").joinpath("starter.yaml").read_bytes()
        companions: dict[str, bytes] = {}
    else:
        name = f"{example}.yaml"
        config, companions = example_files(example)
    path = path or Path()
    if path.is_dir():
        path /= name
    beside = {path.with_name(file): content for file, content in companions.items()}
    written = _write_new({path: config} | beside, config=path)
    print(f"Wrote {', '.join(map(str, written))}. Edit it, then: bayessim run {path}")


def _write_new(contents: dict[Path, bytes], config: Path) -> list[Path]:
    """Writes all or none. A companion of the config may already be there, if it is the same."""
    from bayessim.core import InputError

    written: list[Path] = []
    for path, content in contents.items():
        try:
            if path != config and path.is_file() and path.read_bytes() == content:
                continue
            with path.open("xb") as file:
                written.append(path)
                file.write(content)
        except OSError as error:
            for each in written:
                each.unlink()
            remedy = "give another name, as in `bayessim init other.yaml`"
            if path != config:
                remedy = "move it away, or give another folder"
            raise InputError(f"Cannot write {path}: {error.strerror}; {remedy}.") from None
    return written
