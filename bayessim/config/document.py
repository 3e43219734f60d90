"""A YAML or JSON file as plain values, and the line on which each key stands."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from bayessim.core.checks import Key
from bayessim.core.errors import InputError
from bayessim.core.limits import LIMITS, check_limit

_STANDARD = "tag:yaml.org,2002:"
_TYPED = {_STANDARD + kind for kind in ("int", "float", "bool", "null")}
_NOT_TEXT = re.compile(r"[\x00\ud800-\udfff]")  # results could not be saved with these
_LARGEST_PARSED_AGAIN = 2**17  # bytes; finding a line in a larger file would delay the message


def read(path: Path) -> Any:
    """Mappings, lists, numbers and text. Keys are text as typed, so a class may be named `no`."""
    try:
        with path.open("rb") as file:
            raw = file.read(LIMITS["config bytes"] + 1)
    except OSError as error:
        raise InputError(f"{error.strerror}; `bayessim init` writes a config to start.") from None
    check_limit("config bytes", max(len(raw), path.stat().st_size))
    try:
        root = _from_json(raw) if path.suffix.lower() == ".json" else _from_yaml(raw)
        _size_and_depth(root, {})
        return root
    except (RecursionError, MaxDepthExceededError):
        limit = LIMITS["levels of nesting"]
        raise InputError(f"The nesting is past the limit of {limit} levels.") from None
    except (ReaderError, UnicodeError):
        raise InputError("This is not UTF-8 text; save the file with that encoding.") from None
    except InputError:
        raise
    except (YAMLError, ValueError, AssertionError, LookupError) as error:
        raise InputError(_syntax_fault(error)) from None


@contextmanager
def locating(path: Path) -> Iterator[None]:
    """Put the file, line and key before the message of any fault in the input."""
    try:
        yield
    except InputError as error:
        line = _line(path, error.key)
        place = f"{path}, line {line}" if line else str(path)
        key = ".".join(map(str, error.key))
        raise InputError(": ".join(filter(None, [place, key, str(error)])), error.key) from None


def _from_json(raw: bytes) -> Any:
    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for name, value in pairs:
            if name in entries:
                raise InputError(f"The key {name!r} appears twice; remove or rename one.")
            entries[name] = value
        return entries

    return json.loads(raw, object_pairs_hook=mapping)


def _parser() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = LIMITS["levels of nesting"] + 1
    yaml.composer.warn_double_anchors = False
    return yaml


def _from_yaml(raw: bytes) -> Any:
    yaml = _parser()
    built: dict[Node, Any] = {}  # an alias shares its anchor's value, so nothing expands here

    def value(node: Node) -> Any:
        if node not in built:
            built[node] = build(node)
        return built[node]

    def build(node: Node) -> Any:
        if not str(node.tag).startswith(_STANDARD) or "python" in str(node.tag):
            raise InputError(f"{_where(node)} has the tag {node.tag}; a config takes no tags.")
        if isinstance(node, SequenceNode):
            return [value(item) for item in node.value]
        if isinstance(node, MappingNode):
            return _mapping([(name, value(item)) for name, item in node.value])
        return yaml.constructor.construct_object(node) if node.tag in _TYPED else node.value

    root = yaml.compose(raw)
    return None if root is None else value(root)


def _mapping(pairs: list[tuple[Node, Any]]) -> dict[str, Any]:
    inherited: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for name, value in pairs:
        if not isinstance(name, ScalarNode):
            raise InputError(f"{_where(name)} has a list or mapping for a key; use a name.")
        if name.tag == _STANDARD + "merge":
            for parent in value if isinstance(value, list) else [value]:
                if not isinstance(parent, dict):
                    raise InputError(f"{_where(name)}: << takes a mapping, such as *anchor.")
                inherited = parent | inherited
        elif name.value in own:
            raise InputError(f"{_where(name)} has a duplicate key {name.value!r}; remove one.")
        else:
            own[name.value] = value
    return inherited | own


def _size_and_depth(value: Any, measured: dict[int, tuple[int, int]]) -> tuple[int, int]:
    """The values and levels that there are with aliases written out; refused past the limits.

    `measured` remembers each list and mapping, so that an alias is not walked again.
    """
    if isinstance(value, str):
        _check_text(value)
        return 1 + len(value) // 8, 0  # eight characters take the room of a number
    if isinstance(value, int) and value.bit_length() > 1000:
        raise InputError("A whole number has over 300 digits; check it.")
    if not isinstance(value, dict | list) or not value:
        return 1, 0
    if id(value) not in measured:
        if isinstance(value, dict):
            for name in value:
                _check_text(name)
        items = value.values() if isinstance(value, dict) else value
        sizes, depths = zip(*(_size_and_depth(item, measured) for item in items), strict=True)
        check_limit("config values, with aliases expanded,", sum(sizes))
        check_limit("levels of nesting", 1 + max(depths))
        measured[id(value)] = sum(sizes), 1 + max(depths)
    return measured[id(value)]


def _check_text(text: str) -> None:
    if _NOT_TEXT.search(text):
        raise InputError(f"{text!r:.60} holds a code that is not a character; remove it.")


def _where(node: Node) -> str:
    return f"Line {node.start_mark.line + 1}"


def _syntax_fault(error: Any) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"The JSON is wrong: {error}. It takes no comments and no trailing commas."
    if not getattr(error, "problem_mark", None):
        return f"The YAML is wrong: {error}."
    cause = ", ".join(filter(None, [error.context, error.problem]))
    line, column = error.problem_mark.line + 1, error.problem_mark.column + 1
    remedy = (
        "Check the brackets, the indentation (spaces, no tabs) and the space after each colon; "
        "pasted text may hold no-break spaces or a code fence"
    )
    return f"The YAML is wrong at line {line}, column {column}: {cause}. {remedy}."


def _line(path: Path, key: Key) -> int | None:
    """The line of the longest start of `key` that the file has."""
    line = node = None
    with suppress(OSError, YAMLError):
        if key and path.stat().st_size < _LARGEST_PARSED_AGAIN:
            node = _parser().compose(path)
    for part in key:
        entry = _entry(node, part)
        if entry is None:
            break
        heading, node = entry
        line = heading.start_mark.line + 1
    return line


def _entry(node: Node | None, part: str | int) -> tuple[Node, Node] | None:
    """The node at which an entry of a mapping or list starts, and the node of its value."""
    if isinstance(node, MappingNode):
        return next((pair for pair in node.value if pair[0].value == str(part)), None)
    if isinstance(node, SequenceNode) and isinstance(part, int) and part < len(node.value):
        return node.value[part], node.value[part]
    return None
