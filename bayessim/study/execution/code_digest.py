"""A hash of a Python object and of the editable code within it, the same in every process.

A pickle will not do: it holds only the name of importable code, and a random tag for a class from
a script. Here such code is described as it is in memory: its bytecode and the globals it names.
"""

import hashlib
import inspect
import io
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

import cloudpickle
from numba.extending import is_jitted

from bayessim.study.execution.user_code import (
    CACHED_FUNCTION,
    is_definition,
    is_editable,
    package_of,
)

# Python adds or changes these without any change in what a class does.
_BOOKKEEPING = {"__annotations__", "__dict__", "__doc__", "__firstlineno__", "__slotnames__"}
_BOOKKEEPING |= {"__weakref__", "_abc_impl"}


def code_digest(value: Any) -> str:
    """Raises whatever pickling does, unless the obstacle is a global or belongs to a class."""
    digest = hashlib.sha256()
    definitions: list[Any] = []
    digest.update(_described(value, definitions))
    for definition in definitions:  # grows as more are met
        digest.update(_described(_own_parts(definition), definitions))
        for name, shared in _shared_parts(definition):
            try:
                digest.update(_described((name, shared), definitions))
            except Exception:  # a lock or an open file, say
                digest.update(name.encode())
    return digest.hexdigest()


def _described(value: Any, definitions: list[Any]) -> bytes:
    """A pickle in which editable code stands as its place in `definitions`, where it is added."""
    buffer = io.BytesIO()
    _Describer(buffer, definitions).dump(value)
    return buffer.getvalue()


class _Describer(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO, definitions: list[Any]) -> None:
        super().__init__(file)
        self._definitions = definitions

    def persistent_id(self, value: Any) -> Any:
        """What to pickle in place of the value, or None for the value itself."""
        if type(value) is str:  # a pickle would show which equal strings are one object
            return value.encode(errors="surrogatepass")
        if type(value) in (set, frozenset):  # their order differs between processes
            return sorted(value, key=repr)
        if isinstance(value, CodeType):  # without its file and lines
            arguments = value.co_argcount, value.co_kwonlyargcount, value.co_varnames
            body = value.co_code.hex(), value.co_exceptiontable.hex(), list(value.co_consts)
            return [*map(repr, arguments), *body, list(value.co_names)]
        if isinstance(value, CACHED_FUNCTION) or is_jitted(value):  # only faster than the original
            return [value.__wrapped__]
        if not is_definition(value):
            return None
        if is_editable(value):
            if value not in self._definitions:
                self._definitions.append(value)
            return self._definitions.index(value)
        return _installed_name(value)


def _installed_name(definition: Any) -> list[str] | None:
    """None for a function that may have been made around others, as a decorator's is."""
    if getattr(definition, "__closure__", None) or definition.__name__ == "<lambda>":
        return None
    release = getattr(sys.modules.get(package_of(definition)), "__version__", "")
    home = getattr(definition, "__module__", "")
    return [str(home), getattr(definition, "__qualname__", definition.__name__), str(release)]


def _own_parts(definition: Any) -> list[Any]:
    """A definition's name, and a class's bases or a function's code, defaults and closure."""
    if inspect.ismodule(definition):
        return [definition.__name__]
    named = [definition.__module__, definition.__qualname__]
    if inspect.isclass(definition):
        return [*named, list(definition.__bases__)]
    defaults = [definition.__defaults__, definition.__kwdefaults__]
    return [*named, definition.__code__, *defaults, list(definition.__closure__ or ())]


def _shared_parts(definition: Any) -> list[tuple[str, Any]]:
    """By name, the attributes of a class or the globals that a function names."""
    if inspect.isclass(definition):
        return [(name, item) for name, item in vars(definition).items() if name not in _BOOKKEEPING]
    return list(_globals_of(definition)) if inspect.isfunction(definition) else []


def _globals_of(function: Any) -> Iterator[tuple[str, Any]]:
    names = sorted(set(_names_in(function.__code__)))
    scopes = [function.__globals__]
    for scope in scopes:  # grows, since `settings.K` names K within the module settings
        for name in names:
            if name not in scope:
                continue
            value = scope[name]
            yield name, value
            is_users_module = inspect.ismodule(value) and is_editable(value)
            if is_users_module and not any(vars(value) is seen for seen in scopes):
                scopes.append(vars(value))


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
