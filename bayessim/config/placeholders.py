"""`$name`, which stands for a whole value and takes each value of a sweep axis in turn."""

import inspect
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from bayessim.core.checks import Key


def placeholders(value: Any, key: Key = ()) -> Iterator[tuple[str, Key]]:
    """Each name used, and where."""
    if isinstance(value, dict | list):
        for at, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(item, str | dict | list):
                yield from placeholders(item, (*key, at))
    elif name := _name(value):
        yield name, key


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
    if name := _name(value):
        return values[name]
    return value[1:] if isinstance(value, str) and value.startswith("$$") else value


def _name(value: Any) -> str:
    return (
        value[1:]
        if isinstance(value, str) and value[:1] == "$" and value[1:].isidentifier()
        else ""
    )
