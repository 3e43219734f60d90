"""Results as tidy rows: one number a row, with its method and error."""

import math
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import xarray as xr

from bayessim.core.confidence import QUANTILES, critical_value
from bayessim.report.spreadsheets import lines_csv
from bayessim.study.execution.tasks import Groups
from bayessim.study.results.layout import cell_count, cells, oracle_kind, records
from bayessim.study.results.standings import Standing, standings

type Row = dict[str, Any]

_LEADING_FIELDS = ("quantity", "rule", "method", "value", "error")
_ESTIMATE = ("value", "error", "lower", "upper", "bound")
_QUANTILE_FIELDS = ("median", "median_error", "q05", "q25", "q75", "q95")
_RISKS = ("ecm", "tpm", "regret")
_LOG10_OF_UNDERFLOW = -300


def tidy_rows(tree: xr.DataTree) -> list[Row]:
    """The rows of `table.csv` and `--json`: one number a row, with its method and error.

    Parameters
    ----------
    tree : xarray.DataTree
        What `run` or `load_results` gives.

    Returns
    -------
    list of dict
        A row has only the fields that apply to it. An infinite value, as kNN's log loss is, has
        no place in JSON: its row is left out, or has the value NaN if its median is finite.

    Examples
    --------
    >>> import bayessim as bs
    >>> study = bs.Study(bs.load_problem("configs/mammogram.yaml"), simulation={"draws": 4000})
    >>> first = bs.tidy_rows(bs.run(study))[0]
    >>> first["quantity"], first["rule"], first["method"], round(first["value"], 6)
    ('ecm', 'bayes', 'analytic', 0.014)
    """
    rows, count = [], cell_count(tree)
    for values, groups in cells(tree):
        for row in cell_rows(groups, standings(groups, count)):
            if not math.isinf(row["value"]):
                rows.append(row | values)
            elif math.isfinite(row.get("median", math.nan)):
                rows.append(row | {"value": math.nan, "error": math.nan} | values)
    return rows


def csv_text(rows: list[Row]) -> str:
    fields = list(dict.fromkeys(chain(_LEADING_FIELDS, *rows)))
    return lines_csv(chain([fields], ([row.get(field) for field in fields] for row in rows)))


def cell_rows(groups: Groups, by_size: list[Standing]) -> Iterator[Row]:
    yield from _oracle_rows(groups)
    yield from _posterior_rows(groups)
    yield from _stated_rule_rows(groups)
    yield from _classifier_rows(groups)
    yield from _difference_rows(groups)
    yield from _among_best_rows(by_size)
    yield from _sample_size_rows(groups)


def _oracle_rows(groups: Groups) -> Iterator[Row]:
    for record in _known(groups.get("oracle"), *_ESTIMATE, "log10"):
        yield _row(record, "bayes", record["by"])
    for record in _known(groups.get("bounds"), "value", "error", "log10"):
        yield _row(record, "bayes", "analytic")
    for record in _known(groups.get("oracle_measures"), *_ESTIMATE, "method", "treat_all"):
        yield _row(record, "bayes", record["method"]) | _finite_fields(record, ["treat_all"])


def _posterior_rows(groups: Groups) -> Iterator[Row]:
    """For a population fitted to data: posterior means, with the deviation as the error."""
    if "fit" not in groups or "posterior" not in groups:
        return
    for name, draws in groups["posterior"].items():
        lower, upper = draws.quantile(QUANTILES).values.tolist()
        record = {"quantity": f"posterior_{name}", "lower": lower, "upper": upper}
        record |= {"value": draws.mean().item(), "error": draws.std().item()}
        yield _row(record, "bayes", "posterior") | {"fit_passed": int(groups["fit"]["passed"])}


def _stated_rule_rows(groups: Groups) -> Iterator[Row]:
    for record in _known(groups.get("rules"), *_ESTIMATE, "method"):
        yield _row(record, record["rule"], record["method"])


def _classifier_rows(groups: Groups) -> Iterator[Row]:
    counts = ("failed", "unscored", "replications")
    fields = ("value", "error", "sd", "method", *counts, *_QUANTILE_FIELDS)
    is_learned = oracle_kind(groups) == "learned"
    for record in records(groups.get("performance"), *fields):
        if math.isnan(record["value"]) and not _shows_a_failure(record):
            continue
        if is_learned and record["quantity"] in ("regret", "approximation"):
            record["bound"] = "at least"
        yield _row(record, record["classifier"], record["method"]) | {
            "n_train": int(record["n_train"]),
            "failed": int(record["unscored"]),
            "n_replications": int(record["replications"]),
            "replication_sd": record["sd"],
            **_finite_fields(record, _QUANTILE_FIELDS),
        }


def _shows_a_failure(record: Row) -> bool:
    """For a mean with no value: is it a risk whose fits all failed, or a measure that none has?"""
    if record["unscored"] != record["replications"]:
        return False  # padding, for a quantity that only others have
    return record["quantity"] in _RISKS or record["failed"] < record["replications"]


def _difference_rows(groups: Groups) -> Iterator[Row]:
    for group in ("differences", "measure_differences"):
        for record in _known(groups.get(group), "value", "error", "method", "failed", "median"):
            record["quantity"] = f"{record.get('quantity', 'ecm')}_difference"
            yield _row(record, record["classifier"], record["method"]) | {
                "n_train": int(record["n_train"]),
                "failed": int(record["failed"]),
                "against": record["against"],
                **_finite_fields(record, ["median"]),
            }


def _among_best_rows(by_size: list[Standing]) -> Iterator[Row]:
    for standing in by_size:
        for name, failed in standing.failed.items():
            record = {"quantity": "among_best", "value": float(name in standing.best), "error": 0.0}
            yield _row(record, name, "paired") | {"n_train": standing.n_train, "failed": failed}


def _sample_size_rows(groups: Groups) -> Iterator[Row]:
    """The value is NaN where no size will do."""
    for record in sample_sizes(groups):
        error = (record["upper"] - record["lower"]) / (2 * critical_value())
        record |= {"quantity": "sample_size", "error": error}
        details = {"failed": int(record["failed"]), "goal": record["goal"]}
        yield _row(record, record["classifier"], "simulate") | details


def sample_sizes(groups: Groups) -> Iterator[Row]:
    """The searches of this cell, each with its `goal` in words."""
    fields = ("value", "lower", "upper", "failed", "reason", "goal", "margin", "probability")
    for record in records(groups.get("sample_size"), *fields):
        if math.isnan(record["failed"]):
            continue
        if "goal" not in record:  # format 1
            margin, probability = record["margin"], record["probability"]
            record["goal"] = f"regret at most {margin:g} with probability {probability:g}"
        yield record


def _known(group: xr.Dataset | None, *names: str) -> Iterator[Row]:
    return (record for record in records(group, *names) if not math.isnan(record["value"]))


def _finite_fields(record: Row, names: Sequence[str]) -> Row:
    return {name: record[name] for name in names if math.isfinite(record.get(name, math.nan))}


def _row(record: Row, rule: str, method: str) -> Row:
    row = {
        "quantity": record["quantity"],
        "rule": rule,
        "method": method,
        "value": record["value"],
        "error": record["error"],
    }
    if "lower" in record:
        row |= {"interval_low": record["lower"], "interval_high": record["upper"]}
    if -math.inf < record.get("log10", 0) < _LOG10_OF_UNDERFLOW:
        row["log10_value"] = record["log10"]
    if record.get("bound"):
        row["bound"] = record["bound"]
    return row
