"""Checks on the plain values that users pass."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from bayessim.core.errors import InputError, suggest
from bayessim.numerics.arrays import Floats

type Key = tuple[str | int, ...]
type Priors = Mapping[Any, float] | Sequence[float] | Floats

# Thirds typed as 0.333333 pass; 0.33 three times does not.
SUM_TOLERANCE = 1e-5
_MOST_SHOWN = 12


def number(value: Any, what: str, key: Key = ()) -> float:
    if isinstance(value, str):
        raise InputError(f"{what} is {value!r}, which is text; give a finite number.", key)
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise InputError(f"{what} is {value!r}; it must be a finite number.", key)
    return float(value)


def positive_number(value: Any, what: str, key: Key = ()) -> float:
    if number(value, what, key) <= 0:
        raise InputError(f"{what} is {value!r}; it must be above 0.", key)
    return float(value)


def whole_number(value: Any, what: str, least: int = 1, key: Key = ()) -> int:
    """An integer of at least `least`; 1e6 counts as one."""
    number(value, what, key)
    if value != int(value) or value < least:
        raise InputError(f"{what} is {value!r}; it must be a whole number, {least} or more.", key)
    return int(value)


def distinct_names(names: Iterable[Any], what: str) -> tuple[str, ...]:
    """Names as text, so that the class 1 and the class "1" are the same."""
    seen: dict[str, None] = {}
    for name in map(str, names):
        if name in seen:
            raise InputError(f"Two {what} are named {name!r}; rename one.")
        seen[name] = None
    return tuple(seen)


def class_priors(priors: Priors | None, classes: Sequence[str]) -> Floats:
    """Priors in class order, from a mapping by name or a sequence; equal when None."""
    if priors is None:
        return np.full(len(classes), 1 / len(classes))
    if hasattr(priors, "items"):
        named = {str(name): prior for name, prior in priors.items()}
    elif np.array(priors, dtype=object).shape == (len(classes),):
        named = dict(zip(classes, priors, strict=True))
    else:
        raise InputError(f"priors is {priors!r}; give one for each of {list(classes)}.")
    unknown = [name for name in named if name not in classes]
    if unknown:
        remedy = suggest(unknown[0], classes)
        raise InputError(f"priors names the unknown class {unknown[0]!r}. {remedy}")
    for name in classes:
        key = ("classes", name, "prior")
        if name not in named:
            raise InputError(f"Class {name!r} has no prior; give one for every class or none.", key)
        if number(named[name], f"The prior of {name!r}", key) <= 0:
            message = f"The prior of {name!r} is {named[name]}; make it positive or drop the class."
            raise InputError(message, key)
    values = np.array([named[name] for name in classes], dtype=float)
    if abs(values.sum() - 1) > SUM_TOLERANCE:
        terms = " + ".join(f"{value:g}" for value in values[:_MOST_SHOWN])
        if len(values) > _MOST_SHOWN:
            terms += " + ..."
        message = f"The priors sum to {values.sum():.10g} ({terms}); make them sum to 1."
        raise InputError(message, ("classes", "prior"))
    return values / values.sum()


def generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        message = f"rng is {seed!r}; give a whole number from 0 up, or a NumPy Generator."
        raise InputError(message) from None
