"""The axes of a sweep, and the parts of a study that vary along them."""

import inspect
import json
import math
from collections.abc import Iterable, Mapping
from textwrap import shorten
from typing import Any

import numpy as np

from bayessim.core import InputError
from bayessim.core.limits import check_limit

# An axis becomes a field of the tidy rows and a dim of the draws, beside these.
_TAKEN = {"quantity", "rule", "method", "value", "error", "n_train", "failed", "against"}
_TAKEN |= {"interval_low", "interval_high", "log10_value", "replication_sd", "n_replications"}
_TAKEN |= {"chain", "draw", "by", "classifier", "ecm", "tpm", "bayes_error"}


def checked(sweep: Any) -> dict[str, list[Any]]:
    if not isinstance(sweep, Mapping):
        raise InputError(f"sweep is {sweep!r}; write it as {{shift: [2, 3, 4]}}.", ("sweep",))
    check_limit("sweep axes", len(sweep), ("sweep",))
    axes = {name: _values(name, values) for name, values in sweep.items()}
    check_limit("sweep cells", math.prod(map(len, axes.values())), ("sweep",))
    for name, values in axes.items():
        if len(set(shown := labels(values))) < len(values):
            twice = max(shown[:1000], key=shown.count)
            raise InputError(f"The values of {name!r} repeat {twice}; remove it.", ("sweep", name))
    return axes


def labels(values: list[Any]) -> list[Any]:
    """The coordinates of an axis: its numbers, or else text for every value."""
    if all(_is_number(value) for value in values):
        return np.array(values).tolist()
    return [value if isinstance(value, str) else _as_text(value) for value in values]


def cell_name(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{axis} = {shorten(str(value), 60)}" for axis, value in values.items())


def axes_taken(part: Any, axes: Iterable[str]) -> list[str]:
    """The axes that a part of a study takes as keywords; none unless it is a function."""
    if not callable(part):
        return []
    parameters = inspect.signature(part).parameters
    takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters.values())
    for name, p in parameters.items():
        if (
            p.default is p.empty
            and p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
            and name not in axes
        ):
            raise InputError(f"A function of the study takes {name!r}; add it to the sweep.")
    return [axis for axis in axes if takes_all or axis in parameters]


def _values(name: Any, values: Any) -> list[Any]:
    key = ("sweep", str(name))
    if not isinstance(name, str) or not name.isidentifier():
        raise InputError(f"Name the axis {name!r} with letters, digits and _ alone.", key)
    if name in _TAKEN:
        raise InputError(f"{name!r} is a field of the results; give the axis another name.", key)
    if isinstance(values, str | Mapping) or not hasattr(values, "__len__") or not len(values):
        raise InputError(f"The values of {name!r} are {values!r}; list them: [2, 3, 4].", key)
    check_limit("sweep cells", len(values), key)
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 2**63


def _as_text(value: Any) -> str:
    def plain(item: Any) -> Any:
        return item.tolist() if hasattr(item, "tolist") else repr(item)

    return json.dumps(value, ensure_ascii=False, default=plain)
