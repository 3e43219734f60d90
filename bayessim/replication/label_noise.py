"""The chance that a training case of each class is recorded as each other class."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayessim.core import InputError
from bayessim.core.checks import SUM_TOLERANCE, number
from bayessim.core.errors import suggest
from bayessim.numerics.arrays import Floats

# One rate for every class, or {true class: {recorded class: chance}}.
type LabelNoise = float | Mapping[Any, Mapping[Any, float]]


def mislabelling(noise: LabelNoise, classes: Sequence[str]) -> Floats:
    """P(recorded class | true class), shape (K, K)."""
    count = len(classes)
    if not isinstance(noise, Mapping):
        return np.where(np.eye(count, dtype=bool), 1 - noise, noise / (count - 1))
    chances = np.eye(count)
    for true, row in noise.items():
        chances[_position(true, classes)] = _recorded(true, row, classes)
    return chances


def _recorded(true: Any, row: Any, classes: Sequence[str]) -> Floats:
    key, own = ("training", "label_noise", str(true)), _position(true, classes)
    if not isinstance(row, Mapping):
        raise InputError(f"label_noise of {true!r} is {row!r}; give {{class: chance}}.", key)
    chances = np.zeros(len(classes))
    for recorded, chance in row.items():
        what = f"The chance that {true!r} is recorded as {recorded!r}"
        chances[_position(recorded, classes)] = checked_chance(chance, what)
    if classes[own] not in map(str, row):
        chances[own] = max(1 - chances.sum(), 0)
    if abs(chances.sum() - 1) > SUM_TOLERANCE:
        remedy = "give the chances of wrong labels alone, summing to 1 at most"
        raise InputError(f"label_noise of {true!r} sums to {chances.sum():g}; {remedy}.", key)
    return chances / chances.sum()


def _position(name: Any, classes: Sequence[str]) -> int:
    if str(name) not in classes:
        message = f"label_noise names the unknown class {name!r}. {suggest(name, classes)}"
        raise InputError(message, ("training", "label_noise"))
    return classes.index(str(name))


def checked_chance(value: Any, what: str) -> float:
    key = ("training", "label_noise")
    if not 0 <= number(value, what, key) <= 1:
        raise InputError(f"{what} is {value!r}; give a probability from 0 to 1.", key)
    return float(value)
