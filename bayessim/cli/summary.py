"""`bayessim summary`."""

from typing import Any

import typer

from bayessim.cli import options
from bayessim.cli.output import print_json, say


def summary(
    folder: options.Results,
    json: options.Json = False,
) -> None:
    """Print saved results, with no recomputation."""
    from bayessim.study.results.netcdf import load_results

    tree = load_results(folder)
    show(tree, json)
    finish(tree)


def show(tree: Any, json: bool) -> None:
    from bayessim.report.rows import tidy_rows
    from bayessim.report.terminal import fit_lines, screen
    from bayessim.study.results.layout import cells

    print_json(tidy_rows(tree)) if json else print(screen(tree), flush=True)
    if json and "fit" in tree.children:
        say("\n".join(fit_lines([(values, groups, []) for values, groups in cells(tree)])))


def finish(tree: Any) -> None:
    """End with status 1 when the methods disagree."""
    from bayessim.report.verdict import verdict

    if not (judged := verdict(tree)).agrees:
        say(judged.sentence)
        raise typer.Exit(1)
