"""The measures in a report's opening: a small table of means at the largest training size."""

import math
from collections import defaultdict
from collections.abc import Sequence

from bayessim.core.estimate import supported_digits
from bayessim.report.cells import CellResults
from bayessim.report.exports import Table
from bayessim.report.measure_tables import Quantities, untrained_rows
from bayessim.report.rows import Row
from bayessim.report.statement import Statement
from bayessim.report.text import bounded, is_exact, with_error
from bayessim.study.results.names import ESTIMATOR_STATISTICS

_MOST_ROWS = 18
_PARTIAL_MARK = " *"

# By the labels that lead a line of the table, and then by column: a tidy row from each cell.
type Entries = dict[tuple[str, ...], dict[str, list[Row]]]


def measures(cells: Sequence[CellResults]) -> Statement | None:
    entries: Entries = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        for quantity in Quantities.of(cell).measures:
            fitted = {name: _row(own, quantity) for name, own in _at_largest_size(cell).items()}
            for name, row in (untrained_rows(cell, quantity) | fitted).items():
                if row:
                    entries[(cell.title_of(quantity),)][name].append(row)
    return _statement("Measures", ["measure"], entries, cells)


def error_estimators(cells: Sequence[CellResults]) -> Statement | None:
    entries: Entries = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        estimators = Quantities.of(cell).estimators
        for name, scores in _at_largest_size(cell).items():
            for estimator in estimators:
                for statistic, column in ESTIMATOR_STATISTICS.items():
                    row = _row(scores, f"{estimator}_{statistic}")
                    if row:
                        entries[name, cell.title_of(estimator)][column].append(row)
    heading = "Error estimators, against each fit's true value"
    return _statement(heading, ["classifier", "estimator"], entries, cells)


def _at_largest_size(cell: CellResults) -> dict[str, dict[str, Row]]:
    return {
        name: scores
        for (name, size), scores in cell.scores.items()
        if size == cell.standings[-1].n_train
    }


def _row(scores: dict[str, Row], quantity: str) -> Row | None:
    """Where every fit failed, the ECM's row stands in: it has no value, and counts the failures."""
    all_failed = math.isnan(scores["ecm"]["value"])
    return scores["ecm"] if all_failed else scores.get(quantity)


def _statement(
    heading: str, labels: list[str], entries: Entries, cells: Sequence[CellResults]
) -> Statement | None:
    if not entries:
        return None
    columns = list(dict.fromkeys(column for by_column in entries.values() for column in by_column))
    lines = [
        [*leading, *(_entry(by_column[column]) for column in columns)]
        for leading, by_column in entries.items()
    ]
    table = Table.of(heading, [*labels, *columns], lines[:_MOST_ROWS])

    sentences = []
    sizes = {cell.standings[-1].n_train for cell in cells if cell.standings}
    if len(sizes) == 1:
        sentences.append(f"Means with {min(sizes):,} training cases.")
    elif sizes:
        sentences.append("Means at each cell's largest training size.")
    if len(cells) > 1:
        sentences.append("A range runs over the cells.")
    if ESTIMATOR_STATISTICS["coverage"] in columns:
        sentences.append("Coverage is how often the usual 95% interval holds that value.")
    if any(entry.endswith(_PARTIAL_MARK) for line in table.rows for entry in line):
        sentences.append("A mean marked * leaves out fits that failed or have no value.")
    if len(lines) > _MOST_ROWS:
        sentences.append(f"These are the first {_MOST_ROWS} of {len(lines):,} rows.")
    return Statement(" ".join(sentences), heading=heading, table=table)


def _entry(rows: list[Row]) -> str:
    """One cell's value with its error, or the least and greatest values of several cells."""
    known = [row for row in rows if not math.isnan(row["value"])]
    if not known:
        return "undefined" if rows else ""
    if len(rows) == 1 and not is_exact(rows[0]):
        words = with_error(rows[0])
    else:
        known.sort(key=lambda row: row["value"])
        words = " to ".join(dict.fromkeys([_rounded(known[0]), _rounded(known[-1])]))
    return words + _PARTIAL_MARK if any(row.get("failed") for row in rows) else words


def _rounded(row: Row) -> str:
    if math.isinf(row["value"]):
        return "infinite"
    return bounded(row, supported_digits(row["value"], row["error"], most=4))
