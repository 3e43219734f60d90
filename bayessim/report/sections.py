"""The body of a report: which figures and tables stand under each heading."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import xarray as xr

from bayessim.report import figures, ranking
from bayessim.report.best_possible import error_rate
from bayessim.report.cells import CellResults
from bayessim.report.classifier_tables import flag_meanings
from bayessim.report.exports import Table
from bayessim.report.figures import Figure
from bayessim.report.tables import FINDINGS, TABLES, findings_of, stacked, summary_of

_GLOSSARY = "ECM is the expected cost, and TPM the chance of naming a wrong class."
_COLUMN_MEANINGS = (
    "Regret is the expected cost (ECM) above the oracle's, and “fitted” counts the training sets "
    "on which the fit succeeded."
)
# A figure takes about 15 kB, and as long to draw as a quick cell takes to run.
_MOST_CELLS_DRAWN, _MOST_CELL_FIGURES = 500, 100
_MOST_ROWS_REPEATED = 2000  # of a table whose rows also stand in their cells
_OPEN_IN_EVERY_CELL = {"classifiers", "measures", "estimators", "rules"}
_OPEN_TABLES = {*_OPEN_IN_EVERY_CELL, "posterior", "winners", "sample_size"}
_CELL_TABLES = (
    *("posterior", "oracle", "classifiers", "measures", "estimators", "rules", "sample_size"),
    *("failures", "differences", "decision_curve", "measure_differences", "regret"),
    *("confusion", "problem", "bounds"),
    *FINDINGS,
)


@dataclass(frozen=True)
class ShownTable:
    name: str
    table: Table
    is_open: bool
    links: list[str] = field(default_factory=list)  # the anchor that each row leads to, if any


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    figures: list[Figure] = field(default_factory=list)
    tables: list[ShownTable] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    lead: list[str] = field(default_factory=list)  # sentences before the figures
    parts: list["Section"] = field(default_factory=list)  # each folded under its title

    @property
    def is_empty(self) -> bool:
        return not (self.figures or self.tables or self.lead or self.parts)


def sections(tree: xr.DataTree, cells: Sequence[CellResults]) -> list[Section]:
    found = _of_one_cell(cells[0]) if len(cells) == 1 else _of_a_sweep(tree, cells)
    return [section for section in found if not section.is_empty]


def _of_one_cell(cell: CellResults) -> list[Section]:
    draws, findings = list(figures.of_draws(cell)), list(figures.of_findings(cell))
    opened = _OPEN_TABLES | {"features", "arviz", "failures"}
    if not cell.is_fitted:
        opened.add("oracle")

    def tables(*names: str) -> list[ShownTable]:
        return _cell_tables(cell, names, opened)

    comparisons = ("winners", "classifiers", "sample_size", "failures", "differences", "regret")
    return [
        Section(
            "fit",
            "The fitted model",
            [*draws, *figures.of_table(cell)] if cell.is_fitted else [],
            tables("posterior"),
        ),
        Section(
            "best",
            "The best possible rule",
            list(figures.of_problem(cell)),
            tables("oracle", "confusion", "problem", "bounds"),
            [_GLOSSARY],
        ),
        Section(
            "comparison",
            "Classifiers",
            list(figures.of_classifiers(cell)),
            tables(*comparisons),
            _classifier_notes([cell]) if cell.standings else [],
        ),
        Section(
            "measures",
            "Measures",
            list(figures.of_measures(cell)),
            tables("measures", "estimators", "decision_curve", "measure_differences"),
        ),
        Section("stated", "Stated rules", tables=tables("rules")),
        Section(
            "what-if", "What if", findings, tables(*FINDINGS), lead=_uncaptioned(cell, findings)
        ),
        Section("draws", "ArviZ summary", [] if cell.is_fitted else draws, tables("arviz")),
    ]


def _of_a_sweep(tree: xr.DataTree, cells: Sequence[CellResults]) -> list[Section]:
    def tables(*names: str) -> list[ShownTable]:
        found = {name: stacked(name, cells) for name in names}
        return [
            ShownTable(name, table, name in ("oracle", "posterior"))
            for name, table in found.items()
            if 0 < len(table.rows) <= _MOST_ROWS_REPEATED
        ]

    winners = []
    if ranking.has_contest(cells):
        links = [_anchor(index) for index, cell in enumerate(cells) if TABLES["winners"](cell).rows]
        winners.append(ShownTable("winners", stacked("winners", cells), True, links))
    return [
        Section(
            "where",
            "Which classifier wins where",
            list(figures.of_winners(tree, cells)),
            [*winners, *tables("classifiers", "measures", "estimators", "sample_size", "failures")],
            _classifier_notes(cells),
        ),
        Section(
            "sweep",
            "The sweep",
            list(figures.of_sweep(tree, cells)),
            tables("posterior", "oracle", "rules"),
            [_GLOSSARY],
        ),
        _every_cell(cells),
    ]


def _every_cell(cells: Sequence[CellResults]) -> Section:
    first = cells[0]
    pictures = [*figures.of_table(first), *figures.of_problem(first), *figures.of_draws(first)]
    wanted = [_most_useful_first(cell) for cell in cells]
    drawn = [wanted[0] + pictures, *_shared_out(wanted[1:])]
    lead = ["Open a cell for its figures and tables. The first also has pictures of its problem."]
    if any(len(has) < len(wants) for has, wants in zip(drawn, wanted, strict=True)):
        lead.append(
            "Every cell has all its tables, but not every figure. To draw any other, pass its "
            "values as at={axis: value} to a function of bayessim.plots."
        )
    parts = [_cell_section(index, cell, drawn[index]) for index, cell in enumerate(cells)]
    return Section("cells", "Every cell", lead=[" ".join(lead)], parts=parts)


def _most_useful_first(cell: CellResults) -> list[Figure]:
    """Learning curves or else regret, the analyses and measures asked for, and then the rest."""
    comparisons = list(figures.of_classifiers(cell))
    asked_for = [*figures.of_findings(cell), *figures.of_measures(cell)]
    return [*comparisons[:1], *asked_for, *comparisons[1:]]


def _shared_out(wanted: list[list[Figure]]) -> list[list[Figure]]:
    """Each cell gets its first figure; then each its second, and so on, while they all fit."""
    most = max(map(len, wanted), default=0)
    while most > 1 and sum(len(own[:most]) for own in wanted) > _MOST_CELL_FIGURES:
        most -= 1
    return [own[:most] if index < _MOST_CELLS_DRAWN else [] for index, own in enumerate(wanted)]


def _cell_section(index: int, cell: CellResults, drawn: list[Figure]) -> Section:
    lead = []
    if cell.is_fitted:
        lead.append(cell.groups["fit"]["message"].item())
    if cell.oracle_row("bayes_error"):
        lead.append(f"The best possible error rate is {error_rate(cell)}.")
    if cell.description["Log odds"]:
        lead.append(f"The true log odds are {cell.description['Log odds']}.")
    winners = ranking.winners([cell])
    if winners:
        lead.append(str(winners))
    lead += _uncaptioned(cell, drawn)
    names = (*_CELL_TABLES, "arviz") if index == 0 else _CELL_TABLES
    tables = _cell_tables(cell, names, _OPEN_IN_EVERY_CELL)
    return Section(_anchor(index), cell.name, drawn, tables, lead=lead)


def _uncaptioned(cell: CellResults, drawn: list[Figure]) -> list[str]:
    """The answers of the analyses that have no figure to carry them."""
    captioned = {figure.title for figure in drawn}
    return [
        f"{title}: {summary_of(cell, name)}"
        for name, title in findings_of(cell).items()
        if title not in captioned
    ]


def _cell_tables(cell: CellResults, names: Iterable[str], opened: set[str]) -> list[ShownTable]:
    found = {name: TABLES[name](cell) for name in names}
    return [
        ShownTable(name, table.without_empty_columns(), name in opened)
        for name, table in found.items()
        if table.rows
    ]


def _classifier_notes(cells: Sequence[CellResults]) -> list[str]:
    return [_COLUMN_MEANINGS, *flag_meanings(cells)]


def _anchor(index: int) -> str:
    return f"cell-{index + 1}"
