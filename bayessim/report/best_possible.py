"""The least error and cost that a rule can have, in words."""

from collections.abc import Sequence

from bayessim.core.text import listing
from bayessim.report.cells import CellResults, condition_for
from bayessim.report.rows import Row
from bayessim.report.text import METHOD_WORDS, percent, with_error

_LONGEST_RULE = 160
_INEXACT_WORDINGS = {
    "bounded": (
        "The oracle is bounded, not exact{where}: the model's latent variables could only be "
        "sampled. Each least risk is the middle of two bounds, and its ± includes half of the gap "
        "between them, as does each regret's."
    ),
    "learned": (
        "The oracle is learned, not exact{where}: it is a classifier fitted to the model's draws. "
        "The true Bayes error may be lower than its error, and every regret higher."
    ),
}


def best_possible(cells: Sequence[CellResults]) -> list[str]:
    """The headline first, then what it rests on."""
    known = [cell for cell in cells if cell.oracle_row("bayes_error")]
    if not known:
        return [f"The best possible error is not known. {cells[0].note}"]
    if len({(_value(cell, "bayes_error"), _value(cell, "ecm")) for cell in known}) > 1:
        sentences = _over_the_sweep(known, cells)
    elif known[0].posterior_row("bayes_error"):
        sentences = _of_a_fitted_model(known[0])
    else:
        sentences = _of_one_problem(known[0])
    return [sentence for sentence in sentences if sentence]


def inexact_oracles(cells: Sequence[CellResults]) -> list[str]:
    sentences = []
    for kind, wording in _INEXACT_WORDINGS.items():
        some = [cell for cell in cells if cell.oracle_kind == kind and "oracle" in cell.groups]
        if not some:
            continue
        place = ""
        if len(some) < len(cells):
            condition = condition_for(some, cells)
            place = f", where {condition}" if condition else f", in {len(some):,} cells"
        sentences.append(wording.format(where=place))
    return sentences


def error_rate(cell: CellResults) -> str:
    """The Bayes error as a percentage, or as the 95% interval where that is all that is known."""
    row = cell.posterior_row("bayes_error") or _row(cell, "bayes_error")
    low, high = 100 * row["interval_low"], 100 * row["interval_high"]
    if row.get("bound") == "at most":
        return f"at most {high:.3g}%"
    if row["method"] == "posterior":
        return f"between {low:.3g}% and {high:.3g}%"
    if cell.oracle_kind == "bounded":
        return f"between {low:.4g}% and {high:.4g}%"
    return percent(row)


def least_cost(cell: CellResults) -> str:
    posterior = cell.posterior_row("ecm")
    if posterior is None:
        return with_error(cell.oracle_row("ecm"))
    return f"between {posterior['interval_low']:.3g} and {posterior['interval_high']:.3g}"


def _row(cell: CellResults, quantity: str) -> Row:
    row = cell.oracle_row(quantity)
    assert row is not None, "a cell with a Bayes error has all three risks"
    return row


def _value(cell: CellResults, quantity: str) -> float:
    return _row(cell, quantity)["value"]


def _of_one_problem(cell: CellResults) -> list[str]:
    error = _row(cell, "bayes_error")
    details = [f"That is the Bayes error, {with_error(error)} ({METHOD_WORDS[error['method']]})."]
    if cell.oracle_kind != "exact":
        details.append("The percentage comes from its 95% interval.")
    if cell.is_zero_one:
        details.append("Every error costs 1, so it is also the least expected cost.")
    else:
        details += [_no_referrals_caveat([cell]), _with_costs(cell)]
    rule = cell.problem["boundary"].item()
    if 0 < len(rule) <= _LONGEST_RULE:
        details.append(f"The rule is: {rule}.")
    return [f"The best possible error rate is {error_rate(cell)}.", " ".join(filter(None, details))]


def _of_a_fitted_model(cell: CellResults) -> list[str]:
    headline = (
        f"If the model fitted to the data is right, the best possible error rate is "
        f"{error_rate(cell)} (a 95% credible interval)."
    )
    details = [_no_referrals_caveat([cell])]
    if not cell.is_zero_one:
        details.append(f"With the stated costs, the least expected cost is {least_cost(cell)}.")
    details.append(
        f"The other numbers here take the point fit as the truth. Its Bayes error is "
        f"{100 * _value(cell, 'bayes_error'):.3g}%, and their errors leave out how uncertain it is."
    )
    return [headline, " ".join(filter(None, details))]


def _with_costs(cell: CellResults) -> str:
    rule = "The learned rule" if cell.oracle_kind == "learned" else "The rule that reaches it"
    sentence = (
        f"With the stated costs, the least expected cost is {least_cost(cell)} a case. "
        f"{rule} names a wrong class in {percent(_row(cell, 'tpm'))} of cases"
    )
    rejects = cell.oracle_row("reject_rate")
    if rejects is None:
        return f"{sentence}."
    return f"{sentence} and chooses {_quoted(cell.extra_actions)} in {percent(rejects)}."


def _no_referrals_caveat(cells: Sequence[CellResults]) -> str:
    actions = list(dict.fromkeys(action for cell in cells for action in cell.extra_actions))
    if not actions:
        return ""
    return f"The Bayes error assumes that every case is given a class, never {_quoted(actions)}."


def _quoted(actions: list[str]) -> str:
    return listing((f"“{action}”" for action in actions), last="or")


def _over_the_sweep(known: list[CellResults], cells: Sequence[CellResults]) -> list[str]:
    def extent(quantity: str) -> str:
        words = error_rate if quantity == "bayes_error" else least_cost
        values = [_value(cell, quantity) for cell in known]
        if min(values) == max(values):
            return f"is {words(known[0])}"
        ends = []
        for end in (min(values), max(values)):
            there = [cell for cell, value in zip(known, values, strict=True) if value == end]
            ends.append(f"{words(there[0])} ({condition_for(there, cells) or there[0].name})")
        return f"runs from {ends[0]} to {ends[1]}"

    headline = f"the {len(cells):,} cells, the best possible error rate {extent('bayes_error')}."
    if known[0].is_fitted:
        headline = f"If the model fitted to the data is right, then over {headline}"
    else:
        headline = f"Over {headline}"
    details = [_no_referrals_caveat(known)]
    if not all(cell.is_zero_one for cell in known):
        details.append(f"With the stated costs, the least expected cost {extent('ecm')}.")
    return [headline, " ".join(filter(None, details))]
