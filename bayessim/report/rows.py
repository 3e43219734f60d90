"""Results as tidy rows: one number a row, with its method and error."""

import csv
import io
import math
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any

import xarray as xr

from bayessim.study.execution.tasks import Groups
from bayessim.study.results.layout import cells

type Row = dict[str, Any]
type Cells = list[tuple[dict[str, Any], Groups, list[Row]]]  # sweep values, groups and rows

LEADING_FIELDS = ("quantity", "rule", "method", "value", "error")
NAMES = {"ecm": "ECM", "tpm": "TPM", "bayes_error": "Bayes error", "reject_rate": "Reject rate"}
_ALWAYS_SHOWN = ("ecm", "tpm", "regret")
_WIDTH_OF_95 = 3.92  # in standard errors


def tidy_rows(tree: xr.DataTree) -> list[Row]:
    """The rows of `table.csv` and `--json`. A row has only the fields that apply to it.

    An infinite value, as kNN's log loss is, has no place in JSON and stays in the tree alone.
    """
    rows = (row | values for values, groups in cells(tree) for row in cell_rows(groups))
    return [row for row in rows if not math.isinf(row["value"])]


def csv_text(rows: list[Row]) -> str:
    """Text that a spreadsheet would run as a formula is kept as text by a leading apostrophe."""
    text = io.StringIO()
    fields = list(dict.fromkeys(chain(LEADING_FIELDS, *rows)))
    writer = csv.DictWriter(text, fields, lineterminator="\n")
    writer.writeheader()
    writer.writerows({field: csv_cell(value) for field, value in row.items()} for row in rows)
    return text.getvalue()


def csv_cell(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r")):
        return value if re.fullmatch(r"[+-][0-9.]+", value) else f"'{value}"  # classes -1 and +1
    return "" if isinstance(value, float) and math.isnan(value) else value


def cell_rows(groups: Groups) -> Iterator[Row]:
    for at in records(groups.get("oracle"), "value", "error", "lower", "upper", "log10"):
        if not math.isnan(at["value"]):
            ends = {"interval_low": at["lower"], "interval_high": at["upper"]}
            yield _row(at, "bayes", at["by"]) | ends | _underflow(at)
    for at in records(groups.get("bounds"), "value", "error", "log10"):
        if not math.isnan(at["value"]):
            yield _row(at, "bayes", "analytic") | _underflow(at)
    yield from _fit_rows(groups)
    yield from _classifier_rows(groups)
    yield from _difference_rows(groups)
    yield from _sample_size_rows(groups)


def _fit_rows(groups: Groups) -> Iterator[Row]:
    """For a population fitted to data: posterior means, with the deviation as the error."""
    for name, draws in groups["posterior"].items() if "fit" in groups else ():
        at = {"quantity": f"posterior_{name}", "value": draws.mean().item()}
        low, high = draws.quantile([0.025, 0.975]).values.tolist()
        ends = {"interval_low": low, "interval_high": high}
        passed = {"fit_passed": int(groups["fit"]["passed"])}
        yield _row(at | {"error": draws.std().item()}, "bayes", "posterior") | ends | passed


def _classifier_rows(groups: Groups) -> Iterator[Row]:
    fields = ("value", "error", "sd", "method", "unscored", "replications")
    for at in records(groups.get("performance"), *fields):
        # A classifier whose every fit failed keeps its rows, so that the failures are seen.
        wiped_out = at["unscored"] == at["replications"] and at["quantity"] in _ALWAYS_SHOWN
        if wiped_out or not math.isnan(at["value"]):
            counts = {"n_train": int(at["n_train"]), "failed": int(at["unscored"])}
            spread = {"n_replications": int(at["replications"]), "replication_sd": at["sd"]}
            yield _row(at, at["classifier"], at["method"]) | counts | spread


def _difference_rows(groups: Groups) -> Iterator[Row]:
    for at in records(groups.get("differences"), "value", "error", "method", "failed"):
        if not math.isnan(at["value"]):
            row = _row(at | {"quantity": "ecm_difference"}, at["classifier"], at["method"])
            counts = {"n_train": int(at["n_train"]), "failed": int(at["failed"])}
            yield row | counts | {"against": at["against"]}


def _sample_size_rows(groups: Groups) -> Iterator[Row]:
    """The value is NaN where no size will do."""
    for at in records(groups.get("sample_size"), "value", "lower", "upper", "margin", "failed"):
        if not math.isnan(at["margin"]):
            at |= {"quantity": "sample_size", "error": (at["upper"] - at["lower"]) / _WIDTH_OF_95}
            ends = {"interval_low": at["lower"], "interval_high": at["upper"]}
            yield _row(at, at["classifier"], "simulate") | ends | {"failed": int(at["failed"])}


def records(group: xr.Dataset | None, *names: str) -> Iterator[Row]:
    """One mapping for each entry of the first variable: its labels, and these variables there."""
    if group is None or names[0] not in group:
        return
    first = group.variables[names[0]]
    columns = {
        str(name): group.variables[name].set_dims(first.sizes).transpose(*first.dims).values.ravel()
        for name in (*first.dims, *names)
        if name in group.variables
    }
    for values in zip(*(column.tolist() for column in columns.values()), strict=True):
        yield dict(zip(columns, values, strict=True))


def _row(at: Row, rule: str, method: str) -> Row:
    leading = (at["quantity"], rule, method, at["value"], at["error"])
    return dict(zip(LEADING_FIELDS, leading, strict=True))


def _underflow(at: Row) -> Row:
    return {"log10_value": at["log10"]} if -math.inf < at["log10"] < -300 else {}
