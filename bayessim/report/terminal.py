"""The results of a run on one screen."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from bayessim.core import estimate
from bayessim.core.text import labelled, printable, table
from bayessim.report.rows import NAMES, Cells, Row, cell_rows, records
from bayessim.report.terminal_classifiers import classifier_lines
from bayessim.report.text import Grid, with_error
from bayessim.report.verdict import verdict
from bayessim.study.execution.tasks import Groups
from bayessim.study.results.layout import cells
from bayessim.study.sweep import cell_name

_METHODS = {"analytic": "analytic", "count": "counted", "simulate": "simulated"}
_FINDINGS = {"roc": "ROC", "neyman_pearson": "False alarms"}
_MOST_THRESHOLDS = 3
_BOUNDS = {
    "bhattacharyya": "Bhattacharyya",
    "chernoff": "Chernoff",
    "mahalanobis": "Mahalanobis",
    "nearest_neighbour": "1-NN limit",
}


def screen(tree: xr.DataTree) -> str:
    found = [(values, groups, list(cell_rows(groups))) for values, groups in cells(tree)]
    title = ": ".join(filter(None, [tree.attrs["name"], tree.attrs["description"]]))
    blocks = [
        [*labelled("Study", title), *_problem(found)],
        table(*oracle_table(found)),
        [*_methods(found), *labelled("Verdict", verdict(tree).sentence)],
        classifier_lines(found),
        _findings(found),
        _arviz(*found[0][:2]),
        fit_lines(found),
    ]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def comparison(trees: Mapping[str, xr.DataTree]) -> str:
    """Analytic against simulated values for several runs, each at its first cell."""
    lines = []
    for name, tree in trees.items():
        values, groups = next(cells(tree))
        label = f"{name} ({cell_name(values)})" if values else name
        judged = "agree" if verdict(tree).agrees else "DISAGREE"
        if "fit" in groups and not groups["fit"]["passed"]:
            judged += ", but the fit FAILS its check"
        estimates = _estimates(groups, list(cell_rows(groups)), brief=True)
        for i, line in enumerate(estimates or [["No Bayes rule", *[""] * len(_METHODS)]]):
            lines.append(["" if i else label, *line, "" if i else judged])
    return "\n".join(table(["experiment", "", *_METHODS.values(), "verdict"], lines, len(lines)))


def _problem(found: Cells) -> list[str]:
    """What every cell of the sweep has in common."""
    each = [described(g["problem"]) | {"References": _references(rows)} for _, g, rows in found]
    shared = {
        label: words for label, words in each[0].items() if all(d[label] == words for d in each)
    }
    return [line for label, words in shared.items() for line in labelled(label, words, 3)]


def described(problem: xr.Dataset) -> dict[str, str]:
    """The `problem` group in words, by heading."""
    classes, actions = problem["true"].values, problem["action"].values
    priors, costs = problem["prior"].values, problem["cost"].values
    dear = (f"{actions[a]} if {classes[k]} {costs[k, a]:g}" for k, a in np.argwhere(costs > 0)[:40])
    features, width = problem["features"].item(), int(problem["n_features"])
    return {
        "Priors": ", ".join(f"{c} {p:.4g}" for c, p in zip(classes, priors, strict=True) if p >= 0),
        "Features": features + f" ({width:,} columns)" * (width != features.count(", ") + 1),
        "Costs": "zero-one" if is_zero_one(problem) else ", ".join(dear),
        "Bayes rule": problem["boundary"].item(),
    }


def _references(rows: list[Row]) -> str:
    bounds = [row for row in rows if row["quantity"] in _BOUNDS and row["value"]]
    return ", ".join(f"{_BOUNDS[row['quantity']]} {row['value']:.4g}" for row in bounds)


def is_zero_one(problem: xr.Dataset) -> bool:
    return np.array_equal(problem["cost"].values, 1 - np.eye(problem.sizes["true"]))


def oracle_table(found: Cells) -> Grid:
    axes = list(found[0][0])
    swept_thresholds = len({_thresholds(groups) for _, groups, _ in found}) > 1
    lines = [
        [*("" if i else value for value in values.values()), *line]
        + ["" if i else _thresholds(groups)] * swept_thresholds
        for values, groups, rows in found
        for i, line in enumerate(_estimates(groups, rows, brief=bool(axes)))
    ]
    header = [*axes, "", "analytic ± bound", "counted ± s.e.", "simulated ± s.e."]
    return header + ["thresholds"] * swept_thresholds, lines


def _thresholds(groups: Groups) -> str:
    found = [at["value"] for at in records(groups.get("thresholds"), "value")]
    shown = [f"{value:.7g}" for value in found if not np.isnan(value)]
    return ", ".join(shown[:_MOST_THRESHOLDS] + ["..."] * (len(shown) > _MOST_THRESHOLDS))


def _estimates(groups: Groups, rows: list[Row], brief: bool) -> list[list[str]]:
    """A line a quantity. Under zero-one costs all three are equal, so `brief` keeps one."""
    at = {(row["quantity"], row["method"]): row for row in rows if row["rule"] == "bayes"}
    quantities = ["bayes_error"] if brief and is_zero_one(groups["problem"]) else NAMES
    lines = [[NAMES[q], *(with_error(at.get((q, m))) for m in _METHODS)] for q in quantities]
    return [line for line in lines if any(line[1:])]


def _methods(found: Cells) -> list[str]:
    notes = dict.fromkeys(groups["problem"]["note"].item() for _, groups, _ in found)
    lines = [line for note in list(notes)[:3] for line in labelled("Note", note)]
    if "oracle" not in found[0][1]:
        return lines
    if len(found) == 1:
        details = "; ".join(found[0][1]["oracle"]["detail"].values)
        return [*labelled("Methods", details), *lines]
    capped = sum(bool((groups["oracle"]["capped"] == 1).any()) for _, groups, _ in found)
    short = f"In {capped} of the cells a simulation stopped at its cap, short of the tolerance."
    return lines + labelled("Note", short) * bool(capped)


def _findings(found: Cells) -> list[str]:
    values, groups, _ = found[0]
    summaries = {
        name: group["summary"].item() for name, group in groups.items() if "summary" in group
    }
    lines = [
        line
        for name, words in summaries.items()
        for line in labelled(_FINDINGS.get(name, name.replace("_", " ").capitalize()), words, 8)
    ]
    return [printable(f"At {cell_name(values)}:")] * bool(values and lines) + lines


def fit_lines(found: Cells) -> list[str]:
    """For a population fitted to data: what was done to the table, and each cell's check."""
    fits = [(values, groups["fit"]) for values, groups, _ in found if "fit" in groups]
    notes = dict.fromkeys(fit["notes"].item() for _, fit in fits)
    checks = [f"At {cell_name(at)}: " * bool(at) + fit["message"].item() for at, fit in fits]
    said = [*(("Data", note) for note in notes), *(("Fit", check) for check in checks)]
    return [line for label, words in said for line in labelled(label, words, 12)]


def _arviz(values: dict[str, Any], groups: Groups) -> list[str]:
    if "posterior" not in groups:
        return []
    title, grid = arviz_summary(values, groups)
    return [printable(title), *table(*grid)]


def arviz_summary(values: dict[str, Any], groups: Groups) -> tuple[str, Grid]:
    from arviz_stats import summary

    draws = groups["posterior"].dropna("draw", how="all")
    with warnings.catch_warnings(action="ignore"):  # constant draws have no R-hat
        found = summary(xr.DataTree.from_dict({"posterior": draws}), ci_prob=0.95, round_to="none")
    lines = []
    for name, (mean, sd, low, high, bulk, tail, r_hat, error, _) in found.iterrows():
        ends = (estimate.supported_digits(end, sd) for end in (low, high))
        shown = (f"{sd:.2g}", *ends, f"{bulk:.0f}", f"{tail:.0f}", f"{r_hat:.2f}")
        value, _, margin = estimate.with_error(mean, error, bound=False).partition(" ± ")
        lines.append([name, value, *shown, margin or f"{error:g}"])
    kind = "posterior draws" if "fit" in groups else "batches of counted draws"
    shape = f"{draws.sizes['chain']} chains of {draws.sizes['draw']} {kind}"
    where = f", at {cell_name(values)}" if values else ""
    return f"ArviZ summary ({shape}{where})", (["", *found.columns[:-1]], lines)
