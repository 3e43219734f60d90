"""The tables of one cell's problem and its Bayes rule."""

import math
import warnings

import xarray as xr

from bayessim.core import estimate
from bayessim.core.confidence import LEVEL
from bayessim.report.cells import CellResults
from bayessim.report.exports import Table
from bayessim.report.text import with_error
from bayessim.study.results.layout import best_confusion, records
from bayessim.study.results.names import ORACLE_QUANTITIES

_METHOD_COLUMNS = {
    "analytic": "analytic ± bound",
    "count": "counted ± s.e.",
    "simulate": "simulated ± s.e.",
    "learned": "learned ± s.e.",
}
ORACLE_HEADER = ("", *_METHOD_COLUMNS.values(), "thresholds")
_MOST_THRESHOLDS = 3


def oracle(cell: CellResults, brief: bool = False) -> Table:
    """Under zero-one costs the three risks are equal, so a sweep or a `brief` table shows one."""
    in_sweep = bool(cell.values)
    one_will_do = (brief or in_sweep) and cell.is_zero_one
    rows: list[list[str]] = []
    for quantity in ["bayes_error"] if one_will_do else ORACLE_QUANTITIES:
        values = [with_error(cell.oracle_rows.get((quantity, m))) for m in _METHOD_COLUMNS]
        if any(values):
            rows.append([cell.title_of(quantity), *values, ""])
    if rows and in_sweep and not brief:  # a single cell's rule is given in words instead
        rows[0][-1] = _thresholds(cell)
    title = "The Bayes rule by each method"
    if cell.is_fitted:
        title = "The Bayes rule at the point fit (± leaves out how uncertain the fit is)"
    return Table.of(title, ORACLE_HEADER, rows)


def _thresholds(cell: CellResults) -> str:
    values = [record["value"] for record in records(cell.groups.get("thresholds"), "value")]
    texts = [f"{value:.7g}" for value in values if not math.isnan(value)]
    if len(texts) > _MOST_THRESHOLDS:
        texts = [*texts[:_MOST_THRESHOLDS], "..."]
    return ", ".join(texts)


def posterior(cell: CellResults) -> Table:
    rows = []
    for quantity in ["bayes_error"] if cell.is_zero_one else ORACLE_QUANTITIES:
        row = cell.posterior_row(quantity)
        if row:
            low, high, mean = (
                estimate.supported_digits(row[field], row["error"])
                for field in ("interval_low", "interval_high", "value")
            )
            rows.append([cell.title_of(quantity), f"{low} to {high}", mean])
    header = ["", "95% credible interval", "posterior mean"]
    return Table.of("The Bayes rule, given the table", header, rows)


def problem(cell: CellResults) -> Table:
    classes, priors, costs = (cell.problem[name].values for name in ("true", "prior", "cost"))
    rows = [
        [name, *(f"{number:.6g}" for number in (prior, *cost))]
        for name, prior, cost in zip(classes, priors, costs, strict=True)
    ]
    header = ["true class", "prior", *cell.problem["action"].values]
    return Table.of("Priors, and the cost of each action", header, rows)


def confusion(cell: CellResults) -> Table:
    title = "P(action | true class) of the Bayes rule"
    if "confusion" not in cell.groups or not cell.oracle_row("ecm"):
        return Table.of(title, [], [])
    table = best_confusion(cell.groups["confusion"])
    method = table["by"].item()
    classes, values, errors = (table[name].values for name in ("true", "value", "error"))
    rows = []
    for name, chances, margins in zip(classes, values, errors, strict=True):
        rows.append([name, *map(_chance, chances, margins), method])
    return Table.of(title, ["true class", *table["action"].values, "method"], rows)


def _chance(value: float, error: float) -> str:
    """To six digits, and without an error that is below the last of them."""
    if error > 1e-6 * value:
        return estimate.with_error(value, error, most=6)
    return estimate.supported_digits(value, error, most=6)


def bounds(cell: CellResults) -> Table:
    names = [record["quantity"] for record in records(cell.groups.get("bounds"), "value")]
    rows = [
        [name.replace("_", " "), with_error(cell.oracle_rows[name, "analytic"])]
        for name in names
        if (name, "analytic") in cell.oracle_rows
    ]
    return Table.of("Classical bounds and distances (analytic)", ["quantity", "value"], rows)


def arviz_summary(cell: CellResults) -> Table:
    from arviz_stats import summary

    if "posterior" not in cell.groups or cell.groups["posterior"]["ecm"].isnull().all():
        return Table.of("ArviZ summary", [], [])
    draws = cell.groups["posterior"].dropna("draw", how="all")
    with warnings.catch_warnings(action="ignore"):  # constant draws have no R-hat
        found = summary(xr.DataTree.from_dict({"posterior": draws}), ci_prob=LEVEL, round_to="none")
    found = found.drop(columns="mcse_sd")
    rows = []
    for name, (mean, sd, low, high, ess_bulk, ess_tail, r_hat, mcse) in found.iterrows():
        mean_text, _, mcse_text = estimate.with_error(mean, mcse, is_bound=False).partition(" ± ")
        interval = [estimate.supported_digits(end, sd) for end in (low, high)]
        diagnostics = [f"{ess_bulk:.0f}", f"{ess_tail:.0f}", f"{r_hat:.2f}"]
        rows.append(
            [name, mean_text, f"{sd:.2g}", *interval, *diagnostics, mcse_text or f"{mcse:g}"]
        )
    kind = "posterior draws" if cell.is_fitted else "batches of counted draws"
    shape = f"{draws.sizes['chain']} chains of {draws.sizes['draw']} {kind}"
    return Table.of(f"ArviZ summary ({shape})", ["", *found.columns], rows)
