"""The results in plain sentences."""

import math
from collections import Counter

import xarray as xr

from bayessim.core.estimate import supported_digits
from bayessim.report.rows import Cells, Row
from bayessim.report.terminal import is_zero_one
from bayessim.report.text import with_error
from bayessim.report.verdict import verdict
from bayessim.study.execution.tasks import Groups
from bayessim.study.sweep import cell_name

_LONGEST_RULE = 160


def answer(tree: xr.DataTree, found: Cells) -> list[str]:
    """The best possible error and cost, whether simulation agrees, and the closest classifier."""
    values, groups, rows = found[0]
    first = [*_best_possible(groups, rows), _closest(rows)]
    sentences = [sentence for sentence in first if sentence]
    if values:
        sentences[0] = f"At {cell_name(values)}: {sentences[0]}"
    rest = [_over_the_sweep(found), _closest_most_often(found), verdict(tree).sentence]
    checks = [
        (fit["passed"].item(), f"At {cell_name(at)}: " * bool(at) + fit["message"].item())
        for at, each, _ in found
        if (fit := each.get("fit"))
    ]
    # A model that fails its check comes before any number that rests on it.
    failed = [message for passed, message in checks if not passed][:3]
    passed = [] if failed else [message for _, message in checks[:1]]
    return [*failed, *sentences, *filter(None, rest), *passed]


def oracle_row(rows: list[Row], quantity: str) -> Row | None:
    """By the most accurate method."""
    own = {r["method"]: r for r in rows if (r["rule"], r["quantity"]) == ("bayes", quantity)}
    return own.get("analytic") or own.get("simulate") or own.get("count")


def ranking(rows: list[Row]) -> list[Row]:
    """Classifiers at the largest training size that any could fit, best first."""
    fitted = [row for row in rows if "n_replications" in row and not math.isnan(row["value"])]
    quantity = "regret" if any(row["quantity"] == "regret" for row in fitted) else "ecm"
    largest = max((row["n_train"] for row in fitted), default=0)
    scores = [row for row in fitted if (row["quantity"], row["n_train"]) == (quantity, largest)]
    return sorted(scores, key=lambda row: row["value"])


def _percent(row: Row) -> str:
    if row["value"] < 1e-5:
        return with_error(row, most=4).split(" ±")[0]
    return f"{supported_digits(100 * row['value'], 100 * row['error'], most=4)}%"


def _best_possible(groups: Groups, rows: list[Row]) -> list[str]:
    problem = groups["problem"]
    error, cost, tpm, rejects = (
        oracle_row(rows, name) for name in ("bayes_error", "ecm", "tpm", "reject_rate")
    )
    if not (error and cost and tpm):
        return [f"The best possible error is not known. {problem['note'].item()}"]
    floor = f"The best possible error rate is {_percent(error)}."
    costs = f"That is the Bayes error, {with_error(error)} ({error['method']}). "
    if "fit" in groups:
        low, high = groups["posterior"]["bayes_error"].quantile([0.025, 0.975]).values
        floor = (
            f"If the model fitted to the data is right, the best possible error rate is between "
            f"{100 * low:.3g}% and {100 * high:.3g}% (a 95% credible interval)."
        )
        costs = f"At the fitted values the Bayes error is {with_error(error)} ({error['method']}). "
    if is_zero_one(problem):
        costs += "Every error costs 1, so it is also the least expected cost."
    else:
        costs += (
            f"With the stated costs, the least expected cost is {with_error(cost)} a case. The "
            f"rule that reaches it names a wrong class in {_percent(tpm)} of cases"
        )
        extras = " or ".join(problem["action"].values[problem.sizes["true"] :])
        costs += f" and chooses {extras} in {_percent(rejects)}." if rejects else "."
    rule = problem["boundary"].item()
    return [floor, costs + f" The rule is: {rule}." * (0 < len(rule) <= _LONGEST_RULE)]


def _closest(rows: list[Row]) -> str:
    if not (ranked := ranking(rows)):
        return "Every fit of every classifier failed." * any("n_replications" in r for r in rows)
    best = ranked[0]
    sentence = f"With {best['n_train']:,} training cases, {best['rule']} "
    if best["quantity"] == "regret":
        sentence += f"comes closest: its mean cost is {with_error(best)} above the least."
    else:
        sentence += f"has the least expected cost, {with_error(best)}."
    if best["failed"]:
        total = best["n_replications"]
        sentence += f" That leaves out the {best['failed']:,} of its {total:,} fits that failed."
    level = [
        row["against"]
        for row in rows
        if (row["quantity"], row["rule"]) == ("ecm_difference", best["rule"])
        and row["n_train"] == best["n_train"]
        and not -row["value"] > 2 * row["error"] + 1e-12
    ]
    return sentence + f" It cannot be told apart from {', '.join(level)}." * bool(level)


def _over_the_sweep(found: Cells) -> str:
    errors = [
        (row, values) for values, _, rows in found if (row := oracle_row(rows, "bayes_error"))
    ]
    errors.sort(key=lambda pair: pair[0]["value"])
    if len(errors) < 2 or errors[0][0]["value"] == errors[-1][0]["value"]:
        return ""
    low, high = (
        f"{_percent(row)} ({cell_name(values)})" for row, values in (errors[0], errors[-1])
    )
    return f"Over the {len(found):,} cells of the sweep, the Bayes error runs from {low} to {high}."


def _closest_most_often(found: Cells) -> str:
    winners = Counter(ranked[0]["rule"] for *_, rows in found if len(ranked := ranking(rows)) > 1)
    if winners.total() < 2:
        return ""
    counts = ", ".join(f"{name} in {count:,}" for name, count in winners.most_common(4))
    return f"Of {winners.total():,} cells, the least mean cost goes to {counts}."
