"""The classifiers' part of the screen."""

import math
from collections import Counter, defaultdict

from bayessim.core.text import labelled, table
from bayessim.report.rows import Cells, Row, records
from bayessim.report.text import Grid, with_error

_COLUMNS = {
    "ecm": "ECM",
    "tpm": "TPM",
    "regret": "regret",
    "apparent_error": "apparent TPM",
    "cv_error": "cross-validated TPM",
}
_FLAGS = ("separated", "unconverged")
_MOST_CAUSES = 3
_MOST_ROWS = 100  # six classifiers at three sizes in five cells still show in full


def classifier_lines(found: Cells) -> list[str]:
    scores, sizes = table(*classifier_table(found), _MOST_ROWS), table(*sample_size_table(found))
    title = "Classifiers (mean over training sets ± s.e.; regret is ECM above the Bayes rule's)"
    return [title, *scores, *_failures(found), *[""] * bool(sizes), *sizes] if scores else []


def classifier_table(found: Cells) -> Grid:
    lines = [
        [*values.values(), *line, *_scores(scores)]
        for values, _, rows in found
        for line, scores in by_trial(rows).items()
    ]
    return [*found[0][0], "classifier", "n", *_COLUMNS.values(), "fitted", ""], lines


def by_trial(rows: list[Row]) -> dict[tuple[str, int], dict[str, Row]]:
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


def sample_size_table(found: Cells) -> Grid:
    fields = ("value", "lower", "upper", "margin", "probability", "reason")
    lines = [
        [*values.values(), at["classifier"], f"{at['margin']:g}", f"{at['probability']:g}", _n(at)]
        for values, groups, _ in found
        for at in records(groups.get("sample_size"), *fields)
        if not math.isnan(at["margin"])
    ]
    header = [*found[0][0], "classifier", "regret within", "with probability", "needs n (95%)"]
    return header, lines


def _n(at: Row) -> str:
    if math.isnan(at["value"]):
        return f"none: {at['reason']}"
    upper = f"to {at['upper']:,.0f}" if math.isfinite(at["upper"]) else "or more"
    return f"{at['value']:,.0f} ({at['lower']:,.0f} {upper})"
