"""Keys and seeds that depend on content alone: never on position, process or worker."""

import hashlib
import inspect
import sys
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from bayessim.core import Population, Problem

_LIBRARIES = ("pymc", "pytensor", "numpy", "scipy", "numba", "scikit-learn", "nutpie", "arviz")
# By their versions, or, for a script's own code, by the pickle.
_KEYED_ELSEWHERE = {"bayessim", "sklearn", "__main__", *sys.stdlib_module_names}


def seed_for(root: int, population: Population, purpose: str) -> np.random.SeedSequence:
    """An independent stream for each purpose and each population."""
    return np.random.SeedSequence([root, int(_digest((purpose, population.fingerprint)), 16)])


def content_key(*inputs: Any) -> str:
    """A hash of a task's inputs and of the code that will work on them."""
    return _digest((code_version(), inputs))


@cache
def versions() -> dict[str, str]:
    return {name: version(name) for name in ("bayessim", *_LIBRARIES)}


@cache
def code_version() -> str:
    """Covers the source too, since a checkout changes while its version number does not."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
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
    if inspect.isclass(value) or inspect.isfunction(value):
        return _plain((_pickled(value), _origins(getattr(value, "__mro__", [value]))))
    if is_dataclass(value):
        return _plain((type(value), [getattr(value, field.name) for field in fields(value)]))
    if hasattr(value, "get_params"):
        return _plain((type(value), value.get_params(deep=False), sorted(vars(value).items())))
    return _plain((type(value), _pickled(value)))


def _pickled(value: Any) -> bytes:
    """What cannot be pickled cannot be compared, so it gets a key that never recurs."""
    try:
        return cloudpickle.dumps(value)
    except Exception:
        return np.random.default_rng().bytes(16)


def _origins(definitions: Iterable[Any]) -> list[Any]:
    """A pickle holds only the name of importable code, so an edit shows in its files alone.

    Those are the definitions' own, and whatever they import that is not an installed library.
    """
    own = {each.__module__ for each in definitions}
    found, waiting = {}, list(own)
    while waiting:
        name = waiting.pop()
        package, file = name.partition(".")[0], getattr(sys.modules.get(name), "__file__", None)
        if name in found or not file or package in _KEYED_ELSEWHERE or not Path(file).is_file():
            continue
        installed = bool({"site-packages", "dist-packages"} & set(Path(file).parts))
        if name in own or not installed:
            release = str(getattr(sys.modules.get(package), "__version__", ""))
            found[name] = release, Path(file).read_bytes()
        if not installed:
            waiting += filter(None, map(_module_of, list(vars(sys.modules[name]).values())))
    return sorted(found.items())


def _module_of(value: Any) -> str | None:
    if inspect.ismodule(value):
        return value.__name__
    return value.__module__ if inspect.isclass(value) or inspect.isfunction(value) else None
