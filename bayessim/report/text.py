"""Numbers and lists as words."""

import math
from collections.abc import Mapping
from typing import Any

from bayessim.core import estimate

_ANALYTIC_DIGITS, _SIMULATED_DIGITS = 7, 10
_TOO_SMALL_FOR_PERCENT = 1e-5
METHOD_WORDS = {
    "analytic": "analytic",
    "count": "counted",
    "simulate": "simulated",
    "learned": "learned",
}


def with_error(row: Mapping[str, Any] | None, most: int | None = None) -> str:
    """A tidy row's value, to the digits that its error supports and no more than `most`."""
    if row is None or math.isnan(row["value"]):
        return ""
    if math.isinf(row["value"]):
        return "infinite"
    if math.isnan(row["error"]):  # one replication has no spread
        return bounded(row, f"{row['value']:.3g} ± ?")
    most = most or (_ANALYTIC_DIGITS if row["method"] == "analytic" else _SIMULATED_DIGITS)
    log10 = row.get("log10_value", math.nan)
    digits = estimate.with_error(row["value"], row["error"], log10, most, is_exact(row))
    return bounded(row, digits)


def is_exact(row: Mapping[str, Any]) -> bool:
    """Whether its error is a bound. A mean of analytic scores still has a standard error."""
    return row["method"] == "analytic" and "n_train" not in row


def percent(row: Mapping[str, Any]) -> str:
    if row["value"] < _TOO_SMALL_FOR_PERCENT:
        return with_error(row, most=4).partition(" ±")[0]
    digits = estimate.supported_digits(100 * row["value"], 100 * row["error"], most=4)
    return bounded(row, f"{digits}%")


def bounded(row: Mapping[str, Any], text: str) -> str:
    """After "at least" or "at most", if the row is only a bound."""
    return f"{row['bound']} {text}" if row.get("bound") else text


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]} …"
