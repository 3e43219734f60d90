"""The tables of the measures that a study asked for: of rules, and of error estimators."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from bayessim.report.cells import CellResults
from bayessim.report.classifier_tables import IN_EVERY_STUDY, each_pair_once
from bayessim.report.exports import Table
from bayessim.report.rows import Row
from bayessim.report.text import with_error
from bayessim.study.results.curves import net_benefit_thresholds
from bayessim.study.results.layout import records
from bayessim.study.results.names import ESTIMATOR_STATISTICS, error_estimators_in

_MOST_THRESHOLDS_LISTED = 3  # more net benefits than this are a curve, with a table of its own


@dataclass(frozen=True)
class Quantities:
    """A cell's quantities beyond those that every study has, by the table that they go in."""

    measures: list[str]
    on_the_curve: list[str]
    estimators: list[str]  # each also has a bias, an RMSE and perhaps a coverage

    @classmethod
    def of(cls, cell: CellResults) -> Self:
        of_fits = [quantity for scores in cell.scores.values() for quantity in scores]
        of_oracle = [r["quantity"] for r in records(cell.groups.get("oracle_measures"), "value")]
        quantities = list(dict.fromkeys([*of_fits, *of_oracle]))
        on_the_curve = list(net_benefit_thresholds(cell.groups))
        if len(on_the_curve) <= _MOST_THRESHOLDS_LISTED:
            on_the_curve = []
        estimators = error_estimators_in(quantities)
        judged = [f"{name}_{each}" for name in estimators for each in ESTIMATOR_STATISTICS]
        elsewhere = {*IN_EVERY_STUDY, *on_the_curve, *estimators, *judged}
        return cls([each for each in quantities if each not in elsewhere], on_the_curve, estimators)


def measures(cell: CellResults) -> Table:
    return _of_every_rule("Measures", cell, Quantities.of(cell).measures)


def decision_curve(cell: CellResults) -> Table:
    return _of_every_rule("Net benefit at each threshold", cell, Quantities.of(cell).on_the_curve)


def _of_every_rule(title: str, cell: CellResults, quantities: Iterable[str]) -> Table:
    rows = []
    for quantity in quantities:
        measure = cell.title_of(quantity)
        for name, row in untrained_rows(cell, quantity).items():
            rows.append([measure, name, "", with_error(row), "", "", ""])
        for (name, size), scores in cell.scores.items():
            if quantity in scores:
                row = scores[quantity]
                mean = with_error(row) or "undefined"
                rows.append([measure, name, str(size), mean, *_spread(row), _fits_used(row)])
    header = ["measure", "rule", "n", "mean ± s.e.", "median", "middle 90% of fits", "fits used"]
    return Table.of(title, header, rows)


def untrained_rows(cell: CellResults, quantity: str) -> dict[str, Row]:
    """The oracle's row and each stated rule's, where they have this quantity."""
    rows = {name: own[quantity] for name, own in cell.stated_scores.items() if quantity in own}
    oracle = cell.oracle_row(quantity)
    return {"oracle": oracle, **rows} if oracle else rows


def _spread(row: Row) -> list[str]:
    median = f"{row['median']:.4g}" if "median" in row else ""
    has_range = "q05" in row and "q95" in row
    return [median, f"{row['q05']:.3g} to {row['q95']:.3g}" if has_range else ""]


def _fits_used(row: Row) -> str:
    """Empty if the mean is over them all. A fit that succeeds may still have no value."""
    if not row["failed"]:
        return ""
    return f"{row['n_replications'] - row['failed']:,} of {row['n_replications']:,}"


def error_estimators(cell: CellResults) -> Table:
    estimators, rows = Quantities.of(cell).estimators, []
    for (name, size), scores in cell.scores.items():
        for estimator in (each for each in estimators if each in scores):
            mean = with_error(scores[estimator]) or "undefined"
            judged = [with_error(scores.get(f"{estimator}_{s}")) for s in ESTIMATOR_STATISTICS]
            title = cell.title_of(estimator)
            rows.append([name, size, title, mean, *judged, _fits_used(scores[estimator])])
    header = ["classifier", "n", "estimator", "mean", *ESTIMATOR_STATISTICS.values(), "fits used"]
    return Table.of("Error estimators, against each fit's true value (± s.e.)", header, rows)


def differences(cell: CellResults) -> Table:
    paired = (r for r in cell.rows if "against" in r and r["quantity"] != "ecm_difference")
    rows = []
    for row in each_pair_once(paired):
        title = cell.title_of(row["quantity"].removesuffix("_difference"))
        rows.append([title, row["n_train"], row["rule"], row["against"], with_error(row)])
    header = ["measure", "n", "classifier", "is higher than", "by"]
    return Table.of("Paired differences in the measures", header, rows)
