"""Every table of a report by name, for one cell or stacked over all the cells of a sweep."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import xarray as xr

from bayessim.core.text import listing
from bayessim.report import classifier_tables, measure_tables, oracle_tables
from bayessim.report.cells import CellResults
from bayessim.report.exports import Table
from bayessim.study.sweep import value_name

FINDINGS = {
    "roc": "ROC curve",
    "neyman_pearson": "Neyman-Pearson rule",
    "minimax": "Minimax rule",
    "prevalence": "Wrong prevalence",
    "cost_ratio": "Wrong costs",
    "reject": "Declining hard cases",
    "features": "Value of each feature",
}


def findings_of(cell: CellResults) -> dict[str, str]:
    """The title of each analysis that was made in this cell."""
    titles = {
        name: title
        for name, title in FINDINGS.items()
        if name in cell.groups and cell.groups[name]["summary"].item()
    }
    if "reject" in titles and cell.extra_actions:
        titles["reject"] = f"Choosing “{listing(cell.extra_actions, last='or')}” for hard cases"
    return titles


def summary_of(cell: CellResults, name: str) -> str:
    """The answer of an analysis, in the user's own word for a reject action."""
    summary = cell.groups[name]["summary"].item()
    return summary.replace("reject rate", cell.title_of("reject_rate"))


def _finding(name: str, cell: CellResults) -> Table:
    titles = findings_of(cell)
    if name not in titles:
        return Table.of(FINDINGS[name], [], [])
    data = cell.groups[name]
    if "row" in data.dims:  # a sweep pads it to the length of its longest
        data = data.dropna(
            "row", how="all", subset=[n for n in data if _is_numeric_column(data[n])]
        )
    from bayessim.analysis import Finding  # loads Numba

    frame = Finding(data).readable()
    frame = frame.rename(columns={"reject_rate": cell.title_of("reject_rate")})
    return Table.of(titles[name], frame.columns, frame.to_numpy().tolist())


def _is_numeric_column(variable: xr.DataArray) -> bool:
    return variable.ndim > 0 and variable.dtype.kind == "f"


# A cell that lacks what a table needs gives one with no rows.
TABLES: dict[str, Callable[[CellResults], Table]] = {
    "posterior": oracle_tables.posterior,
    "oracle": oracle_tables.oracle,
    "problem": oracle_tables.problem,
    "winners": classifier_tables.winners,
    "classifiers": classifier_tables.classifiers,
    "measures": measure_tables.measures,
    "estimators": measure_tables.error_estimators,
    "decision_curve": measure_tables.decision_curve,
    "rules": classifier_tables.stated_rules,
    "regret": classifier_tables.sources_of_regret,
    "differences": classifier_tables.differences,
    "measure_differences": measure_tables.differences,
    "sample_size": classifier_tables.sample_size,
    "bounds": oracle_tables.bounds,
    "failures": classifier_tables.failures,
    "confusion": oracle_tables.confusion,
    "arviz": oracle_tables.arviz_summary,
    **{name: partial(_finding, name) for name in FINDINGS},
}


class TablesByName(Mapping[str, Table]):
    """The tables that these cells have. Each is made when asked for, since a sweep may be large."""

    def __init__(self, cells: Sequence[CellResults]) -> None:
        self._cells = cells
        self._names = [
            name for name, table in TABLES.items() if any(table(cell).rows for cell in cells)
        ]

    def __getitem__(self, name: str) -> Table:
        if name not in self._names:
            raise KeyError(name)
        return stacked(name, self._cells)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __repr__(self) -> str:
        return f"Tables: {', '.join(self._names)}"


def stacked(name: str, cells: Sequence[CellResults]) -> Table:
    """One table of all the cells, each row led by its values on the sweep's axes."""
    parts = [(cell, TABLES[name](cell)) for cell in cells]
    parts = [(cell, table) for cell, table in parts if table.rows]
    if not parts:
        return Table(name, (), ())
    columns = list(dict.fromkeys(key for _, table in parts for key in _column_keys(table)))
    rows = []
    for cell, table in parts:
        values, keys = [value_name(value) for value in cell.values.values()], _column_keys(table)
        for row in table.rows:
            by_column = dict(zip(keys, row, strict=True))
            rows.append([*values, *(by_column.get(column, "") for column in columns)])
    header = [*cells[0].values, *(heading for heading, _ in columns)]
    return Table.of(parts[0][1].title, header, rows).without_empty_columns()


def _column_keys(table: Table) -> list[tuple[str, int]]:
    """Each heading with its count so far, since a class may be named like another column."""
    seen: Counter[str] = Counter()
    keys = []
    for heading in table.header:
        keys.append((heading, seen[heading]))
        seen[heading] += 1
    return keys
