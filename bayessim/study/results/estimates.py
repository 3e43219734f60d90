"""Estimates as the variables of a group of the results."""

from collections.abc import Callable, Sequence
from typing import Any

from bayessim.core import Estimate

_FIELDS: dict[str, Callable[[Estimate], Any]] = {
    "value": lambda estimate: estimate.value,
    "error": lambda estimate: estimate.error,
    "lower": lambda estimate: estimate.interval[0],
    "upper": lambda estimate: estimate.interval[1],
    "log10": lambda estimate: estimate.log10,
    "method": lambda estimate: estimate.method,
    "bound": lambda estimate: estimate.bound,
}
_USUAL_FIELDS = ("value", "error", "lower", "upper", "method", "bound")


def estimate_variables(
    estimates: list[Any], dims: Sequence[str], fields: Sequence[str] = _USUAL_FIELDS
) -> dict[str, Any]:
    """A variable for each field. `estimates` is nested lists, with a level for each of `dims`."""
    return {field: (tuple(dims), _values(estimates, field)) for field in fields}


def _values(estimates: Estimate | list[Any], field: str) -> Any:
    if isinstance(estimates, list):
        return [_values(each, field) for each in estimates]
    return _FIELDS[field](estimates)
