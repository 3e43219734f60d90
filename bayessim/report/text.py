"""Numbers and lists as words."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from bayessim.core import estimate

_ANALYTIC_DIGITS, _SIMULATED_DIGITS = 7, 10
_TOO_SMALL_FOR_PERCENT = 1e-5


def with_error(row: Mapping[str, Any] | None, most: int | None = None) -> str:
    """A tidy row's value, to the digits that its error supports and no more than `most`."""
    if row is None or math.isnan(row["value"]):
        return ""
    if math.isinf(row["value"]):
        return "infinite"
    if math.isnan(row["error"]):  # one replication has no spread
        return _bounded(row, f"{row['value']:.3g} ± ?")
    is_analytic = row["method"] == "analytic"
    most = most or (_ANALYTIC_DIGITS if is_analytic else _SIMULATED_DIGITS)
    log10 = row.get("log10_value", math.nan)
    return _bounded(row, estimate.with_error(row["value"], row["error"], log10, most, is_analytic))


def percent(row: Mapping[str, Any]) -> str:
    if row["value"] < _TOO_SMALL_FOR_PERCENT:
        return with_error(row, most=4).partition(" ±")[0]
    digits = estimate.supported_digits(100 * row["value"], 100 * row["error"], most=4)
    return _bounded(row, f"{digits}%")


def _bounded(row: Mapping[str, Any], text: str) -> str:
    return f"{row['bound']} {text}" if row.get("bound") else text


def listed(values: Iterable[object], most: int = 8, last: str = "and") -> str:
    """As "a, b and c", or past `most` as "a, b and 7 more"."""
    texts = [str(value) for value in values]
    if len(texts) > most:
        texts = [*texts[: most - 1], f"{len(texts) - most + 1:,} more"]
    if len(texts) < 2:
        return "".join(texts)
    return f"{', '.join(texts[:-1])} {last} {texts[-1]}"


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]} …"
