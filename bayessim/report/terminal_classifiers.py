"""The classifiers' part of the screen."""

import math
from collections import Counter, defaultdict

from bayessim.report.rows import Cells, Row, records
from bayessim.report.text import labelled, table, with_error

_COLUMNS = {
    "ecm": "ECM",
    "tpm": "TPM",
    "regret": "regret",
    "apparent_error": "apparent TPM",
    "cv_error": "cross-validated TPM",
}
_FLAGS = ("separated", "unconverged")
_MOST_CAUSES = 3


def classifier_lines(found: Cells) -> list[str]:
    lines = [
        [*values.values(), *line, *_scores(scores)]
        for values, _, rows in found
        for line, scores in _by_trial(rows).items()
    ]
    if not lines:
        return []
    header = [*found[0][0], "classifier", "n", *_COLUMNS.values(), "fitted", ""]
    title = "Classifiers (mean over training sets ± s.e.; regret is ECM above the Bayes rule's)"
    return [title, *table(header, lines), *_failures(found), *_sample_sizes(found)]


def _by_trial(rows: list[Row]) -> dict[tuple[str, int], dict[str, Row]]:
    trials: dict[tuple[str, int], dict[str, Row]] = defaultdict(dict)
    for row in rows:
        if "n_replications" in row:
            trials[row["rule"], row["n_train"]][row["quantity"]] = row
    return trials


def _scores(rows: dict[str, Row]) -> list[str]:
    total = rows["ecm"]["n_replications"]
    fitted = total - rows["ecm"]["failed"]
    flagged = {flag: round(rows[flag]["value"] * fitted) for flag in _FLAGS if flag in rows}
    flags = ", ".join(f"{count:,} {flag}" for flag, count in flagged.items() if count)
    return [*(with_error(rows.get(name)) for name in _COLUMNS), f"{fitted:,} of {total:,}", flags]


def _failures(found: Cells) -> list[str]:
    failures = (at for _, g, _ in found for at in records(g.get("failures"), "cause", "classifier"))
    causes = Counter((at["classifier"], at["cause"]) for at in failures if at["cause"])
    told = [f"{name}, {n:,} fits: {cause}" for (name, cause), n in causes.most_common(_MOST_CAUSES)]
    told += ["Other causes are in the group `failures`."] * (len(causes) > _MOST_CAUSES)
    return [line for words in told for line in labelled("Failed", words, 2)]


def _sample_sizes(found: Cells) -> list[str]:
    fields = ("value", "lower", "upper", "margin", "probability", "largest")
    lines = [
        [*values.values(), at["classifier"], f"{at['margin']:g}", f"{at['probability']:g}", _n(at)]
        for values, groups, _ in found
        for at in records(groups.get("sample_size"), *fields)
        if not math.isnan(at["margin"])
    ]
    header = [*found[0][0], "classifier", "regret within", "with probability", "needs n (95%)"]
    return ["", *table(header, lines)] if lines else []


def _n(at: Row) -> str:
    if math.isnan(at["value"]):
        return f"more than {at['largest']:,.0f}"
    upper = f"{at['upper']:,.0f}" if math.isfinite(at["upper"]) else f"over {at['largest']:,.0f}"
    return f"{at['value']:,.0f} ({at['lower']:,.0f} to {upper})"
