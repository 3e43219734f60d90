"""`bayessim run`."""

import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bayessim.cli import options
from bayessim.cli.output import say, working
from bayessim.cli.summary import fail_on_disagreement, print_results

if TYPE_CHECKING:
    from xarray import DataTree

_CELLS_DRAWN_QUICKLY = 40


def run(
    config: options.Config,
    out: Annotated[
        Path | None, typer.Option(help="The results folder.", show_default="results/NAME")
    ] = None,
    json: options.Json = False,
    workers: options.Workers = None,
    scheduler: options.Scheduler = None,
    report: options.Report = True,
) -> None:
    """Compare analytic with simulated values, and classifiers with the oracle."""
    from bayessim import runner
    from bayessim.study.results.layout import cell_count

    folder, stdout = out or Path("results", config.stem), sys.stdout

    def print_at_once(tree: "DataTree") -> None:
        try:
            with redirect_stdout(stdout):
                print_results(tree, json)
        except BrokenPipeError:  # a reader such as `head` has left; the report is still due
            os.dup2(os.open(os.devnull, os.O_WRONLY), stdout.fileno())
        if report and cell_count(tree) > _CELLS_DRAWN_QUICKLY:
            say(f"Drawing the report of {cell_count(tree):,} cells; --no-report skips this.")

    with working(config.stem) as progress:
        tree = runner.run(
            config,
            folder,
            workers=workers,
            client=scheduler,
            report=report,
            progress=progress,
            on_results=print_at_once,
        )
    files = ", ".join(name for name in runner.FILES if (folder / name).exists())
    print(f"\nResults      {folder}: {files}", file=sys.stderr if json else stdout)
    fail_on_disagreement(tree)
