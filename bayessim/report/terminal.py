"""The results of a run on one screen."""

from collections.abc import Mapping, Sequence

import xarray as xr

from bayessim.core.text import labelled, printable, table
from bayessim.report import oracle_tables, ranking
from bayessim.report.best_possible import error_rate, inexact_oracles
from bayessim.report.cells import CellResults, cells_of
from bayessim.report.classifier_tables import flag_meanings
from bayessim.report.statement import Statement
from bayessim.report.tables import findings_of, stacked, summary_of
from bayessim.report.text import METHOD_WORDS
from bayessim.report.verdict import verdict
from bayessim.study.results import layout

_FINDING_LABELS = {"roc": "ROC", "neyman_pearson": "False alarms"}
_REFERENCES = {
    "bhattacharyya": "Bhattacharyya",
    "chernoff": "Chernoff",
    "mahalanobis": "Mahalanobis",
    "nearest_neighbour": "1-NN limit",
}
_MOST_NOTES = 3
_MOST_CLASSIFIER_ROWS = 100  # six classifiers at three sizes in five cells still show in full


def screen(tree: xr.DataTree) -> str:
    cells = cells_of(tree)
    title = ": ".join(filter(None, [tree.attrs["name"], tree.attrs["description"]]))
    blocks = [
        [*labelled("Study", title), *_problem(cells)],
        fit_lines(cells),
        _titled("posterior", cells),
        _titled("oracle", cells) if cells[0].is_fitted else stacked("oracle", cells).to_lines(),
        [*_methods(cells), *labelled("Verdict", verdict(tree).sentence)],
        _classifiers(cells),
        _titled("measures", cells, _MOST_CLASSIFIER_ROWS) or _titled("decision_curve", cells),
        _titled("estimators", cells, _MOST_CLASSIFIER_ROWS),
        _titled("rules", cells),
        stacked("sample_size", cells).to_lines(),
        _findings(cells[0]),
        _arviz(cells[0]),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def comparison(trees: Mapping[str, xr.DataTree]) -> str:
    """Analytic against simulated values for several runs, each at its first cell."""
    headings = [heading.partition(" ±")[0] for heading in oracle_tables.ORACLE_HEADER]
    blanks = [""] * (len(headings) - 1)
    lines = []
    for name, tree in trees.items():
        cell = CellResults(*next(layout.cells(tree)))
        label = f"{name} ({cell.name})" if cell.values else name
        judged = "agree" if verdict(tree).agrees else "DISAGREE"
        if cell.fails_its_check:
            judged += ", but the fit FAILS its check"
        elif cell.posterior_row("bayes_error"):
            judged += f"; {error_rate(cell)} given the table"
        rows = oracle_tables.oracle(cell, brief=True).rows
        first, *others = rows or [("No Bayes rule", *blanks)]
        lines.append([label, *first, judged])
        lines += [["", *row, ""] for row in others]
    return "\n".join(table(["experiment", *headings, "verdict"], lines, len(lines)))


def fit_lines(cells: Sequence[CellResults]) -> list[str]:
    """For a population fitted to data: what was done to the table, and each cell's check."""
    fitted = [cell for cell in cells if cell.is_fitted]
    lines = []
    for note in dict.fromkeys(cell.groups["fit"]["notes"].item() for cell in fitted):
        lines += labelled("Data", note, most_lines=12)
    for cell in fitted:
        lines += labelled("Fit", cell.check_message, most_lines=12)
    return lines


def _titled(name: str, cells: Sequence[CellResults], most_rows: int = 40) -> list[str]:
    found = stacked(name, cells)
    return [found.title, *found.to_lines(most_rows)] if found.rows else []


def _problem(cells: Sequence[CellResults]) -> list[str]:
    """What every cell of the sweep has in common."""
    first, *others = (cell.description | {"References": _references(cell)} for cell in cells)
    lines = []
    for label, words in first.items():
        if all(other[label] == words for other in others):
            lines += labelled(label, words, most_lines=3)
    return lines


def _references(cell: CellResults) -> str:
    rows = [row for row in cell.rows if row["quantity"] in _REFERENCES and row["value"]]
    return ", ".join(f"{_REFERENCES[row['quantity']]} {row['value']:.4g}" for row in rows)


def _methods(cells: Sequence[CellResults]) -> list[str]:
    lines = []
    notes = list(dict.fromkeys(cell.note for cell in cells))[:_MOST_NOTES]
    oracles = [cell.groups["oracle"] for cell in cells if "oracle" in cell.groups]
    capped = sum(bool((oracle["capped"] == 1).any()) for oracle in oracles)
    if len(oracles) == 1:
        used = zip(oracles[0]["by"].values, oracles[0]["detail"].values, strict=True)
        details = (f"{METHOD_WORDS[method]}: {detail}" for method, detail in used)
        lines += labelled("Methods", "; ".join(details))
    elif capped:
        notes.append(
            f"In {capped} of the cells a simulation stopped at its cap, short of its goal."
        )
    for sentence in inexact_oracles(cells):
        lines += labelled("Oracle", sentence)
    for note in notes:
        lines += labelled("Note", note)
    return lines


def _classifiers(cells: Sequence[CellResults]) -> list[str]:
    scores = stacked("classifiers", cells)
    if not scores.rows:
        return []
    return [
        "Classifiers (mean over training sets ± s.e.; regret is ECM above the Bayes rule's)",
        *scores.to_lines(_MOST_CLASSIFIER_ROWS),
        *_statement("Best", ranking.winners(cells)),
        *_statement("Failed", ranking.failed_fits(cells)),
        *(line for meaning in flag_meanings(cells) for line in labelled("Flag", meaning)),
    ]


def _statement(label: str, statement: Statement | None) -> list[str]:
    if statement is None:
        return []
    lines = labelled(label, statement.text)
    for item in statement.items:
        lines += labelled("", item, most_lines=8)
    return lines


def _findings(cell: CellResults) -> list[str]:
    lines = []
    for name in findings_of(cell):
        label = _FINDING_LABELS.get(name, name.replace("_", " ").capitalize())
        if name == "reject" and cell.extra_actions:
            label = printable(cell.extra_actions[0])
        lines += labelled(label, summary_of(cell, name), most_lines=8)
    if lines and cell.values:
        lines.insert(0, printable(f"At {cell.name} (the report has every cell):"))
    return lines


def _arviz(cell: CellResults) -> list[str]:
    summary = oracle_tables.arviz_summary(cell)
    if not summary.rows:
        return []
    title = f"{summary.title}, at {printable(cell.name)}" if cell.values else summary.title
    return [title, *summary.to_lines()]
