"""The tables of a report."""

import math
from collections import defaultdict
from typing import Any

import numpy as np
import xarray as xr

from bayessim.analysis import Finding
from bayessim.analysis.finding import with_error as briefly
from bayessim.analysis.questions import GROUPS
from bayessim.report.exports import Table
from bayessim.report.rows import Cells, records
from bayessim.report.terminal import arviz_summary, oracle_table
from bayessim.report.terminal_classifiers import by_trial, classifier_table, sample_size_table
from bayessim.report.text import Grid, with_error
from bayessim.study.results.layout import best_method
from bayessim.study.sweep import cell_name

_SOURCES_OF_REGRET = {
    "approximation": "regret with unlimited data",
    "estimation": "added by the sample",
    "excess_log_loss": "excess log loss",
    "excess_brier": "excess Brier score",
}
FINDINGS = {
    "roc": "ROC curve",
    "neyman_pearson": "Neyman-Pearson rule",
    "minimax": "Minimax rule",
    "prevalence": "Wrong prevalence",
    "cost_ratio": "Wrong costs",
    "reject": "Rejecting hard cases",
    "features": "Value of each feature",
}


def tables(found: Cells) -> dict[str, Table]:
    """By name, those that these results have."""
    values, groups, _ = found[0]
    where = f", at {cell_name(values)}" if values else ""
    grids = {
        "oracle": ("The Bayes rule by each method", oracle_table(found)),
        "problem": (f"Priors, and the cost of each action{where}", _problem(groups["problem"])),
        "classifiers": ("Classifiers: mean over training sets ± s.e.", classifier_table(found)),
        "regret": ("Where regret comes from, and calibration", _sources_of_regret(found)),
        "differences": (f"Paired differences in ECM{where}", _differences(found)),
        "sample_size": ("Training cases needed", sample_size_table(found)),
        "bounds": (f"Classical bounds and distances (analytic){where}", _bounds(found)),
        "failures": ("Failed fits", _failures(found)),
    }
    if "confusion" in groups:
        method = best_method(groups["confusion"]["value"])
        title = f"P(action | true class) of the Bayes rule ({method}){where}"
        grids["confusion"] = title, _confusion(groups["confusion"].sel(by=method))
    if "posterior" in groups:
        grids["arviz"] = arviz_summary(values, groups)
    for name in (name for name in GROUPS if name in groups):
        frame = Finding(groups[name]).readable()
        grids[name] = FINDINGS[name] + where, (list(frame), frame.to_numpy().tolist())
    return {name: Table.of(title, grid) for name, (title, grid) in grids.items() if grid[1]}


def _problem(problem: xr.Dataset) -> Grid:
    numbers = np.column_stack([problem["prior"].values, problem["cost"].values])
    rows = [
        [name, *("" if math.isnan(number) else f"{number:.6g}" for number in row)]
        for name, row in zip(problem["true"].values, numbers, strict=True)
        if row[0] >= 0
    ]
    return ["true class", "prior", *problem["action"].values], rows


def _confusion(confusion: xr.Dataset) -> Grid:
    confusion = confusion.dropna("true", how="all").dropna("action", how="all")
    parts = (confusion[name].values for name in ("true", "value", "error"))
    rows = [[name, *map(briefly, *cells)] for name, *cells in zip(*parts, strict=True)]
    return ["true class", *confusion["action"].values], rows


def _sources_of_regret(found: Cells) -> Grid:
    rows = [
        [*values.values(), *trial, *(_finite(scores.get(name)) for name in _SOURCES_OF_REGRET)]
        for values, _, tidy in found
        for trial, scores in by_trial(tidy).items()
        if scores.keys() & _SOURCES_OF_REGRET.keys()
    ]
    return [*found[0][0], "classifier", "n", *_SOURCES_OF_REGRET.values()], rows


def _finite(row: dict[str, Any] | None) -> str:
    return "infinite" if row and row["value"] == math.inf else with_error(row)


def _differences(found: Cells) -> Grid:
    pairs = [row for row in found[0][2] if row["quantity"] == "ecm_difference"]
    once = [row for row in pairs if (row["value"], row["rule"]) > (0, row["against"])]
    rows = [
        [row["n_train"], row["rule"], row["against"], with_error(row), row["method"]]
        for row in sorted(once, key=lambda row: -row["n_train"])
    ]
    return ["n", "classifier", "costs more than", "by", "method"], rows


def _bounds(found: Cells) -> Grid:
    _, groups, tidy = found[0]
    names = groups["bounds"]["quantity"].values.tolist() if "bounds" in groups else []
    rows = [
        [r["quantity"].replace("_", " "), with_error(r)] for r in tidy if r["quantity"] in names
    ]
    return ["quantity", "value"], rows


def _failures(found: Cells) -> Grid:
    alike = defaultdict(list)
    for values, groups, _ in found:
        fields = ("cause", "classifier", "n_train", "replication", "seed")
        for at in records(groups.get("failures"), *fields):
            if at["cause"]:
                alike[*values.values(), at["classifier"], int(at["n_train"]), at["cause"]].append(
                    at
                )
    rows = [
        [*kind, len(fits), int(fits[0]["replication"]), fits[0]["seed"]]
        for kind, fits in alike.items()
    ]
    return [*found[0][0], "classifier", "n", "cause", "fits", "first replication", "its seed"], rows
