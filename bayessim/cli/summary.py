"""`bayessim summary`."""

from typing import TYPE_CHECKING

import typer

from bayessim.cli import options
from bayessim.cli.output import FAILED, print_json, say

if TYPE_CHECKING:
    from xarray import DataTree


def summary(results: options.Results, json: options.Json = False) -> None:
    """Print saved results, with no recomputation."""
    from bayessim.study.results.netcdf import read_tree

    tree = read_tree(results)
    print_results(tree, json)
    fail_on_disagreement(tree)


def print_results(tree: "DataTree", as_json: bool) -> None:
    from bayessim.report.cells import cells_of
    from bayessim.report.rows import tidy_rows
    from bayessim.report.terminal import fit_lines, screen

    if not as_json:
        print(screen(tree), flush=True)
        return
    print_json(tidy_rows(tree))
    if "fit" in tree.children:
        say("\n".join(fit_lines(cells_of(tree))))


def fail_on_disagreement(tree: "DataTree") -> None:
    from bayessim.report.verdict import verdict

    judged = verdict(tree)
    if not judged.agrees:
        say(judged.sentence)
        raise typer.Exit(FAILED)
