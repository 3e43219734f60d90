"""The tables of one cell's classifiers and stated rules."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from bayessim.core.text import listing
from bayessim.report.cells import CellResults
from bayessim.report.exports import Table
from bayessim.report.rows import Row, sample_sizes
from bayessim.report.text import with_error
from bayessim.study.results.layout import records
from bayessim.study.results.standings import Standing

_RISKS = {
    "ecm": "ECM",
    "tpm": "TPM",
    "regret": "regret",
    "apparent_error": "apparent TPM",
    "cv_error": "cross-validated TPM",
}
_SOURCES_OF_REGRET = {
    "approximation": "regret with unlimited data",
    "estimation": "added by the sample",
    "excess_log_loss": "excess log loss",
    "excess_brier": "excess Brier score",
}
_FLAGS = {
    "separated": (
        "a plane split the training classes perfectly, so the likelihood has no maximum and the "
        "fit's probabilities are too sure. These fits count in the means."
    ),
    "unconverged": "the fit stopped at its limit of iterations. These fits count in the means.",
}
_DIAGNOSTICS = ("k", "pooling", "shrinkage", "divergences", "r_hat", "reject_rate")
IN_EVERY_STUDY = {*_RISKS, *_SOURCES_OF_REGRET, *_FLAGS, *_DIAGNOSTICS}


def winners(cell: CellResults) -> Table:
    sizes = [f"n = {standing.n_train:,}" for standing in cell.standings]
    rows = [[_best(standing) for standing in cell.standings]]
    is_contest = any(standing.is_contest for standing in cell.standings)
    return Table.of("The best classifiers at each training size", sizes, rows if is_contest else [])


def _best(standing: Standing) -> str:
    words = listing(standing.best) or "none"
    if len(standing.best) == len(standing.classifiers):
        words = "all tie"
    elif len(standing.best) > 1:
        words += " tie"
    failures = [
        f"{name} failed {count:,} of {standing.replications:,}"
        for name, count in standing.failed.items()
        if count
    ]
    return f"{words} ({', '.join(failures)})" if failures else words


def classifiers(cell: CellResults) -> Table:
    standings = {standing.n_train: standing for standing in cell.standings}
    rows = []
    for (name, size), scores in cell.scores.items():
        replications = scores["ecm"]["n_replications"]
        fitted = replications - scores["ecm"]["failed"]
        flags = ", ".join(f"{count:,} {flag}" for flag, count in _flag_counts(scores).items())
        risks = [with_error(scores.get(quantity)) for quantity in _RISKS]
        rank = _rank(standings[size], name)
        rows.append([name, size, rank, *risks, f"{fitted:,} of {replications:,}", flags])
    header = ["classifier", "n", "rank", *_RISKS.values(), "fitted", "flags"]
    return Table.of("Classifiers: mean over training sets ± s.e.", header, rows)


def _rank(standing: Standing, name: str) -> str:
    if not standing.is_contest or name not in standing.best:
        return ""
    return "best" if len(standing.best) == 1 else "tie"


def _flag_counts(scores: Mapping[str, Row]) -> dict[str, int]:
    fitted = scores["ecm"]["n_replications"] - scores["ecm"]["failed"]
    counts = {flag: round(scores[flag]["value"] * fitted) for flag in _FLAGS if flag in scores}
    return {flag: count for flag, count in counts.items() if count}


def flag_meanings(cells: Sequence[CellResults]) -> list[str]:
    """A sentence for each flag that the classifiers' table shows."""
    all_scores = [scores for cell in cells for scores in cell.scores.values()]
    shown = {flag for scores in all_scores for flag in _flag_counts(scores)}
    return [f"“{flag}”: {meaning}" for flag, meaning in _FLAGS.items() if flag in shown]


def sources_of_regret(cell: CellResults) -> Table:
    rows = [
        [name, size, *(with_error(scores.get(source)) for source in _SOURCES_OF_REGRET)]
        for (name, size), scores in cell.scores.items()
        if scores.keys() & _SOURCES_OF_REGRET.keys()
    ]
    header = ["classifier", "n", *_SOURCES_OF_REGRET.values()]
    return Table.of("Where regret comes from, and calibration", header, rows)


def differences(cell: CellResults) -> Table:
    rows = [
        [row["n_train"], row["rule"], row["against"], with_error(row), row["method"]]
        for row in each_pair_once(r for r in cell.rows if r["quantity"] == "ecm_difference")
    ]
    header = ["n", "classifier", "costs more than", "by", "method"]
    return Table.of("Paired differences in ECM", header, rows)


def each_pair_once(rows: Iterable[Row]) -> list[Row]:
    """With the higher of each pair first, and the largest size at the top."""
    higher = [r for r in rows if r["value"] > 0 or (r["value"] == 0 and r["rule"] > r["against"])]
    return sorted(higher, key=lambda row: (row["quantity"], -row["n_train"]))


def stated_rules(cell: CellResults) -> Table:
    """Their risks. Their other measures stand beside the classifiers'."""
    risks = ("ecm", "tpm", "regret", "reject_rate")
    rows = [
        [name, *(with_error(scores.get(risk)) for risk in risks), scores["ecm"]["method"]]
        for name, scores in cell.stated_scores.items()
    ]
    return Table.of("Stated rules", ["rule", *map(cell.title_of, risks), "method"], rows)


def sample_size(cell: CellResults) -> Table:
    rows = [[s["classifier"], s["goal"], size_needed(s)] for s in sample_sizes(cell.groups)]
    return Table.of("Training cases needed", ["classifier", "goal", "needs n (95%)"], rows)


def size_needed(search: Row) -> str:
    if math.isnan(search["value"]):
        return f"none: {search['reason']}"
    upper = f"to {search['upper']:,.0f}" if math.isfinite(search["upper"]) else "or more"
    return f"{search['value']:,.0f} ({search['lower']:,.0f} {upper})"


def failures(cell: CellResults) -> Table:
    alike: dict[tuple[str, int, str], list[Row]] = defaultdict(list)
    fields = ("cause", "classifier", "n_train", "replication", "seed")
    for fit in records(cell.groups.get("failures"), *fields):
        if fit["cause"]:
            alike[fit["classifier"], int(fit["n_train"]), fit["cause"]].append(fit)
    rows = [
        [*kind, len(fits), int(fits[0]["replication"]), fits[0]["seed"]]
        for kind, fits in alike.items()
    ]
    header = ["classifier", "n", "cause", "fits", "first replication", "its seed"]
    return Table.of("Failed fits", header, rows)
