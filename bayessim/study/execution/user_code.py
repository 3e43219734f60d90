"""The functions and classes within a value that are neither ours nor scikit-learn's.

They are found by pickling the value, since a pickler visits all that the value holds.
"""

import inspect
import io
import sys
import threading
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import cloudpickle

# Their versions are in every key, which says all that there is to say of their code.
_TRUSTED = {"bayessim", "sklearn", "numpy", "scipy", *sys.stdlib_module_names} - {"__main__"}
_INSTALLED = {"site-packages", "dist-packages"}
CACHED_FUNCTION: Any = type(lru_cache(print))
_REGISTRY = threading.Lock()  # cloudpickle has one list of modules to send whole


def is_foreign(definition: Any) -> bool:
    """Whether this function, class or module is the user's or another library's."""
    return package_of(definition) not in _TRUSTED


def holds_foreign_code(value: Any) -> bool:
    return any(map(is_foreign, definitions_in(value)))


def is_editable(definition: Any) -> bool:
    """Whether it comes from a script, a notebook or a Python file outside installed libraries."""
    if inspect.isfunction(definition):  # a decorator may have given it another's module
        name, file = definition.__globals__.get("__name__"), definition.__code__.co_filename
        return str(name).partition(".")[0] not in _TRUSTED and not _is_installed(file)
    name = _module_name(definition)
    if name == "__main__" or name not in sys.modules:
        return is_foreign(definition)
    file = getattr(sys.modules[name], "__file__", None) or ""
    return is_foreign(definition) and file.endswith(".py") and not _is_installed(file)


def definitions_in(value: Any) -> list[Any]:
    """The functions, classes and modules that a value holds, short of what editable ones use."""
    finder = _Finder()
    with suppress(Exception):  # what cannot be pickled hides only what comes after it
        finder.dump(value)
    return finder.found


def pickled(value: Any) -> bytes:
    """With the user's modules as they now are in memory, which their files may not show."""
    with suppress(Exception), _REGISTRY, ExitStack() as registered:
        buffer = io.BytesIO()
        _ByValue(buffer, registered).dump(value)
        return buffer.getvalue()
    return cloudpickle.dumps(value)  # a module that holds a lock, say, can still be imported


class _Finder(cloudpickle.Pickler):
    """Notes each definition that it meets. Its pickle is thrown away."""

    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.found: list[Any] = []

    def reducer_override(self, value: Any) -> Any:
        if is_definition(value):
            self.found.append(value)
            if is_editable(value):
                return tuple, ()  # an empty stand-in, so that its contents are not visited
        elif hasattr(value, "__dict__") and type(value).__reduce__ is not object.__reduce__:
            # Its own way of pickling may leave out a function that it holds, or refuse to.
            return tuple, (), (type(value), vars(value))
        return super().reducer_override(value)


class _ByValue(cloudpickle.Pickler):
    """Pickles the user's modules whole, where cloudpickle would give only their names."""

    def __init__(self, file: io.BytesIO, registered: ExitStack) -> None:
        super().__init__(file)
        self._registered = registered

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CACHED_FUNCTION) and is_editable(value.__wrapped__):
            return _cached, (value.__wrapped__, value.cache_parameters())  # else sent by name
        if is_definition(value) and is_editable(value):
            name = _module_name(value)
            if name in sys.modules and name not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(sys.modules[name])
                self._registered.callback(cloudpickle.unregister_pickle_by_value, sys.modules[name])
        return super().reducer_override(value)


def _cached(function: Any, parameters: dict[str, Any]) -> Any:
    return lru_cache(**parameters)(function)


def is_definition(value: Any) -> bool:
    return inspect.isfunction(value) or inspect.isclass(value) or inspect.ismodule(value)


def package_of(definition: Any) -> str:
    return _module_name(definition).partition(".")[0]


def _is_installed(file: str) -> bool:
    return not _INSTALLED.isdisjoint(Path(file).parts)


def _module_name(definition: Any) -> str:
    return definition.__name__ if inspect.ismodule(definition) else str(definition.__module__)
