"""Checks that a mapping of settings has the right shape and keys."""

import inspect
import reprlib
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

from bayessim.core.checks import Key
from bayessim.core.errors import InputError, suggest


def shown(value: Any) -> str:
    return "empty" if value is None else reprlib.repr(value)


def mapping(value: Any, key: Key, example: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"This is {shown(value)}; write a mapping such as {example}.", key)
    return value


def text(value: Any, key: Key) -> str:
    """A name, which YAML may have read as a number or a truth value."""
    if value is None or isinstance(value, dict | list):
        raise InputError(f"This is {shown(value)}; write a name.", key)
    return str(value).lower() if isinstance(value, bool) else str(value)


def names(value: Any, key: Key) -> list[str]:
    return [text(item, key) for item in (value if isinstance(value, list) else [value])]


def check_keys(
    section: dict[str, Any], known: Collection[str], key: Key, required: Collection[str] = ()
) -> None:
    for name, value in section.items():
        if name not in known:
            remedy = suggest(name, known) if known else "Remove it: this takes no settings."
            if value is None and (":" in name or name.isdigit()):
                remedy = "Put a space after each colon, and write decimals with a point."
            raise InputError(f"The key {name!r} is unknown. {remedy}", (*key, name))
    for name in required:
        if name not in section:
            raise InputError(f"The key {name!r} is missing; add it.", key)


def check_arguments(function: Callable[..., Any], section: dict[str, Any], key: Key) -> None:
    """Check a section's keys against the keywords that a function takes."""
    parameters = inspect.signature(function).parameters.values()
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    known = [p.name for p in named]
    if any(p.kind is p.VAR_KEYWORD for p in parameters):
        known += list(section)
    required = [p.name for p in named if p.default is p.empty]
    check_keys(section, known, key, required)


def construct[T](constructor: Callable[..., T], section: Any, key: Key) -> T:
    """Call a public constructor with a section's keys as its keywords."""
    section = {} if section is None else mapping(section, key, "{name: value}")
    check_arguments(constructor, section, key)
    with under(key):
        return constructor(**section)


@contextmanager
def under(key: Key) -> Iterator[None]:
    """Prefix `key` to the location of an `InputError`, unless it starts in that section already."""
    try:
        yield
    except InputError as error:
        if error.key[:1] != key[:1]:
            error.key = (*key, *error.key)
        raise
