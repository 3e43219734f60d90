"""Checks on the values that an analysis is asked about."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bayessim.core import InputError
from bayessim.core.checks import number, positive_number
from bayessim.core.limits import check_limit
from bayessim.numerics.arrays import Floats


def probability(value: Any, name: str) -> float:
    if not 0 < number(value, name, ("analysis", name)) < 1:
        message = f"{name} is {value!r}; it must be above 0 and below 1."
        raise InputError(message, ("analysis", name))
    return float(value)


def positive_ratio(value: Any, name: str) -> float:
    return positive_number(value, name, ("analysis", name))


def grid(values: Any, name: str, check: Callable[[Any, str], float]) -> Floats:
    """One value or several, sorted and without repeats."""
    listed = list(values) if isinstance(values, list | tuple) else np.ravel(values).tolist()
    if not listed:
        raise InputError(f"{name} is empty; give at least one value.", ("analysis", name))
    check_limit("curve points", len(listed), ("analysis", name))
    return np.unique([check(value, name) for value in listed])
