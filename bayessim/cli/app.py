"""The commands, and the exit status of each kind of ending."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

import bayessim
from bayessim.cli.output import BAD_INPUT, FAILED, say

# Each is the function of that name in the module of that name.
COMMANDS = (
    "init",
    "check",
    "run",
    "summary",
    "report",
    "export",
    "sample",
    "classify",
    "estimate",
    "experiments",
    "replay",
)

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
for _name in COMMANDS:
    app.command()(getattr(import_module(f"bayessim.cli.{_name}"), _name))


def _show_version(wanted: bool) -> None:
    if wanted:
        print(bayessim.__version__)
        raise typer.Exit


@app.callback(help=bayessim.__doc__)
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Options that come before any command."""


def _collect_seldom() -> None:
    """Going over the many lasting objects that the libraries load is a quarter of a short run."""
    gc.set_threshold(50_000, 20, 20)
    atexit.register(gc.freeze)


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit with 0 on success, 1 on disagreement or failure, 2 on bad input, 130 on Ctrl-C."""
    if arguments is None:  # this process is ours
        _collect_seldom()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(arguments, prog_name="bayessim")
    except Exception as error:
        if os.environ.get("BAYESSIM_TRACEBACK"):
            raise
        if isinstance(error, bayessim.InputError):
            say(f"Error: {error}")
            sys.exit(BAD_INPUT)
        hint = "" if isinstance(error, OSError) else "\nBAYESSIM_TRACEBACK=1 shows where."
        say(f"Failed: {type(error).__name__}: {error}{hint}")
        sys.exit(FAILED)
