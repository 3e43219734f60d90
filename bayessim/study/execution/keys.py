"""Keys that depend on content alone: never on position, process or worker."""

import hashlib
import uuid
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from bayessim.core import Population, Problem
from bayessim.study.execution.code_digest import code_digest
from bayessim.study.execution.user_code import is_definition

_LIBRARIES = ("pymc", "pytensor", "numpy", "scipy", "numba", "scikit-learn", "nutpie", "arviz")


def content_key(*inputs: Any) -> str:
    """A hash of a task's inputs and of the code that will work on them."""
    return _digest((code_version(), inputs))


@cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in ("bayessim", *_LIBRARIES)}


@cache
def code_version() -> str:
    """Covers the source too, since a checkout changes while its version number does not."""
    sources = sorted(Path(__file__).parents[2].rglob("*.py"))
    return _digest((versions(), b"".join(path.read_bytes() for path in sources)))


def _digest(value: Any) -> str:
    return hashlib.sha256(repr(_plain(value)).encode()).hexdigest()[:32]


def _plain(value: Any) -> Any:
    """Nested builtins whose repr is the same in every process, and differs if `value` does."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, str | int | float | range):
        return value
    if isinstance(value, bytes):
        return hashlib.sha256(value).hexdigest()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return [(_plain(name), _plain(item)) for name, item in value.items()]
    if isinstance(value, np.ndarray) and value.dtype != object:
        return value.dtype.str, value.shape, _plain(value.tobytes())
    if isinstance(value, np.random.SeedSequence):
        return _plain((value.entropy, value.spawn_key))
    if isinstance(value, Population):
        return value.fingerprint, _plain(value.levels)
    if isinstance(value, Problem):
        return _plain((value.population, value.costs))
    return _plain_object(value)


def _plain_object(value: Any) -> Any:
    if is_definition(value):
        return _code_key(value)
    if is_dataclass(value):
        return _plain((type(value), [getattr(value, field.name) for field in fields(value)]))
    if hasattr(value, "get_params"):
        return _plain((type(value), value.get_params(deep=False), sorted(vars(value).items())))
    return _code_key(value)


def _code_key(value: Any) -> str:
    """What cannot be pickled cannot be compared, so it gets a key that never recurs."""
    try:
        return code_digest(value)
    except Exception:
        return uuid.uuid4().hex
