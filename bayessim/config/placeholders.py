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


def varying[T](section: Any, build: Callable[[Any], T]) -> Callable[..., T]:
    """`build(section)` as a function whose keywords are the names that the section uses."""

    def at(**values: Any) -> T:
        return build(_filled(section, values))

    used = dict.fromkeys(name for name, _ in placeholders(section))
    # Positional-only parameters may be named like Python keywords, as an axis `lambda` is.
    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_ONLY) for name in used]
    at.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return at


def _filled(value: Any, values: Mapping[str, Any]) -> Any:
    if isinstance(value, dict):
        return {name: _filled(item, values) for name, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, values) for item in value]
    if _is_placeholder(value):
        return values[value[1:]]
    if isinstance(value, str) and value.startswith("$$"):
        return value[1:]
    return value


def _is_placeholder(value: Any) -> bool:
    return isinstance(value, str) and value.startswith("$") and value[1:].isidentifier()
