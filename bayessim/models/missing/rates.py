"""The chances of a gap as users state them, turned into one array."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from bayessim.core import InputError
from bayessim.core.checks import Key, number
from bayessim.core.errors import suggest
from bayessim.models.layout import Layout
from bayessim.numerics.arrays import Floats


def updated_rates(rates: Floats, stated: Any, layout: Layout) -> Floats:
    """A copy of the rates (K, d), with the stated ones in place."""
    if isinstance(stated, pd.Series):  # such as table.isna().mean()
        stated = stated.to_dict()
    if not isinstance(stated, Mapping):
        raise InputError(f"The missing rates are {stated!r}; give them by feature: {{'age': 0.3}}.")
    rates = rates.copy()
    for name, columns in layout.assigned(stated):
        rates[:, columns] = [[rate] for rate in _by_class(name, stated[name], layout.classes)]
    return rates


def _by_class(feature: str, given: Any, classes: Sequence[str]) -> list[float]:
    if not isinstance(given, Mapping):
        return [_rate(given, f"The missing rate of {feature!r}", (feature,))] * len(classes)
    named = {str(name): rate for name, rate in given.items()}
    unknown = [name for name in named if name not in classes]
    if unknown:
        message = f"There is no class {unknown[0]!r}. {suggest(unknown[0], classes)}"
        raise InputError(message, (feature, unknown[0]))
    absent = [name for name in classes if name not in named]
    if absent:
        message = f"{feature!r} has no missing rate in class {absent[0]!r}; give 0 for never."
        raise InputError(message, (feature,))
    return [
        _rate(named[name], f"The missing rate of {feature!r} in {name!r}", (feature, name))
        for name in classes
    ]


def _rate(value: Any, what: str, key: Key) -> float:
    if not 0 <= number(value, what, key) <= 1:
        raise InputError(f"{what} is {value!r}; it must be from 0 to 1.", key)
    return float(value)
