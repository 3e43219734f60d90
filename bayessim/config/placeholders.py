"""`$name`, which stands for a whole value and takes each value of a sweep axis in turn."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from bayessim.core.checks import Key


def placeholders(value: Any, key: Key = ()) -> Iterator[tuple[str, Key]]:
    """Each name used, and where."""
    if _is_placeholder(value):
        yield value[1:], key
    elif isinstance(value, dict | list):
        entries = value.items() if isinstance(value, dict) else enumerate(value)
        for at, item in entries:
            if isinstance(item, str | dict | list):  # long lists of numbers need no calls
                yield from placeholders(item, (*key, at))


def axes_used(section: Any, sweep: Mapping[str, Any]) -> list[str]:
    """The names in a section, and then the other axes that their swept values name."""
    used = list(dict.fromkeys(name for name, _ in placeholders(section)))
    unread = list(used)
    while unread:
        for name, key in placeholders(sweep.get(unread.pop())):
            is_inside_a_value = len(key) > 1  # a swept text stays as it is written
            if is_inside_a_value and name in sweep and name not in used:
                used.append(name)
                unread.append(name)
    return used


def varying[T](
    section: Any, build: Callable[[Any], T], sweep: Mapping[str, Any]
) -> Callable[..., T]:
    """`build(section)` as a function whose keywords are the names that the section uses."""
    return with_keywords(lambda values: build(_filled(section, values)), axes_used(section, sweep))


def with_keywords[T](build: Callable[[dict[str, Any]], T], names: list[str]) -> Callable[..., T]:
    """`build(values)` as a function with a keyword for each name, which is how a study takes it."""

    def at(**values: Any) -> T:
        return build(values)

    # Positional-only parameters may be named like Python keywords, as an axis `lambda` is.
    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in names]
    at.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return at


def _filled(value: Any, values: Mapping[str, Any]) -> Any:
    if isinstance(value, dict):
        return {name: _filled(item, values) for name, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, values) for item in value]
    if _is_placeholder(value) and value[1:] in values:
        others = dict(values)
        chosen = others.pop(value[1:])
        return _filled(chosen, others) if isinstance(chosen, dict | list) else chosen
    if isinstance(value, str) and value.startswith("$$"):
        return value[1:]
    return value


def _is_placeholder(value: Any) -> bool:
    return isinstance(value, str) and value.startswith("$") and value[1:].isidentifier()
