"""Results as cells of text."""

import math
from collections.abc import Mapping
from typing import Any

from bayessim.core import estimate

type Grid = tuple[list[str], list[list[Any]]]  # a header and rows

_ANALYTIC_DIGITS = 7


def with_error(row: Mapping[str, Any] | None, most: int | None = None) -> str:
    """A row's value to the digits that its error supports, and that error."""
    if row is None or math.isnan(row["value"]):
        return ""
    if math.isnan(row["error"]):  # one replication has no spread
        return f"{row['value']:.3g}" + " ± ?" * math.isfinite(row["value"])
    is_bound, log10 = row["method"] == "analytic", row.get("log10_value", math.nan)
    most = most or (_ANALYTIC_DIGITS if is_bound else 10)
    return estimate.with_error(row["value"], row["error"], log10, most, is_bound)
