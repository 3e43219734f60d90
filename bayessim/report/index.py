"""A page that links the reports of several runs, with the main numbers of each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import xarray as xr

from bayessim.report import ranking
from bayessim.report.best_possible import error_rate, inexact_oracles, least_cost
from bayessim.report.cells import CellResults, cells_of
from bayessim.report.rendering import render
from bayessim.report.text import with_error
from bayessim.report.verdict import verdict
from bayessim.study.results.folder import REPORT_FILE


@dataclass(frozen=True)
class _Entry:
    folder: str
    description: str
    alarms: list[str]
    facts: dict[str, str]
    notes: list[str]


def index_page(trees: Mapping[str, xr.DataTree]) -> str:
    """`trees` holds the results in each folder beside the page."""
    entries = [_entry(folder, tree) for folder, tree in trees.items()]
    return render("index.html", name="Experiments", entries=entries, file=REPORT_FILE)


def _entry(folder: str, tree: xr.DataTree) -> _Entry:
    cells, judged = cells_of(tree), verdict(tree)
    failing = [cell for cell in cells if cell.fails_its_check]
    alarms = [failing[0].check_message] if failing else []
    notes = inexact_oracles(cells)
    if not judged.agrees:
        alarms.append(judged.sentence)
    elif not failing:  # agreement about a wrong model is no comfort
        notes.append(judged.sentence)
    failed = ranking.failed_fits(cells)
    if failed:
        alarms.append(failed.text)
    facts = _oracle_facts(cells)
    winners = ranking.winners(cells)
    if winners:
        facts["Classifiers"] = str(winners)
        if len(cells) > 1 and winners.items:  # which are too long for an index
            facts["Classifiers"] = f"{winners.text} {ranking.tally(cells)}"
    return _Entry(folder, tree.attrs["description"], alarms, facts, notes)


def _oracle_facts(cells: Sequence[CellResults]) -> dict[str, str]:
    rows = {cell: cell.oracle_row("bayes_error") for cell in cells}
    errors = {cell: row for cell, row in rows.items() if row}
    if not errors:
        return {}
    easiest = min(errors, key=lambda cell: errors[cell]["value"])
    hardest = max(errors, key=lambda cell: errors[cell]["value"])
    facts = {"Cells": f"{len(cells):,}"} if len(cells) > 1 else {}
    if errors[easiest]["value"] < errors[hardest]["value"]:
        facts["Bayes error"] = f"from {error_rate(easiest)} to {error_rate(hardest)}"
    elif easiest.is_fitted:
        facts["Bayes error"] = f"{error_rate(easiest)}, if the fitted model is right"
    else:
        facts["Bayes error"] = f"{with_error(errors[easiest])} ({errors[easiest]['method']})"
    if len(cells) == 1 and not easiest.is_zero_one:
        facts["Least cost"] = least_cost(easiest)
    return facts
