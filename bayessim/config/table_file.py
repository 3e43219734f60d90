"""The keys that say how a table's file is to be read, wherever a config names one."""

from collections.abc import Mapping
from typing import Any

from bayessim.core.checks import Key
from bayessim.core.sections import text

_TEXT_KEYS = ("decimal", "encoding", "sheet")
READING_KEYS = (*_TEXT_KEYS, "header", "separator", "missing")


def reading_options(section: Mapping[str, Any], key: Key) -> dict[str, Any]:
    """Keywords for `read_table`, which checks their values."""
    given = {name: section[name] for name in READING_KEYS if section.get(name) is not None}
    for name in _TEXT_KEYS:
        if name in given:
            given[name] = text(given[name], (*key, name))
    return given
