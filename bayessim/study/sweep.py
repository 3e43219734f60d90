"""The axes of a sweep, their names, and the parts of a study that vary along them."""

import inspect
import json
import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from bayessim.core import InputError
from bayessim.core.errors import suggest
from bayessim.core.limits import check_limit

# An axis becomes a field of the tidy rows and a dim of the draws, beside these.
_TAKEN = {"quantity", "rule", "method", "value", "error", "n_train", "failed", "against"}
_TAKEN |= {"interval_low", "interval_high", "log10_value", "replication_sd", "n_replications"}
_TAKEN |= {"chain", "draw", "by", "classifier", "ecm", "tpm", "bayes_error"}
_LONGEST_NAME = 70
_KINDS = ("dist", "estimator")  # keys of a config that say what the rest are arguments of


def checked(sweep: Any) -> dict[str, list[Any]]:
    if not isinstance(sweep, Mapping):
        raise InputError(f"sweep is {sweep!r}; write it as {{shift: [2, 3, 4]}}.", ("sweep",))
    check_limit("sweep axes", len(sweep), ("sweep",))
    axes = {name: _checked_values(name, values) for name, values in sweep.items()}
    check_limit("sweep cells", math.prod(map(len, axes.values())), ("sweep",))
    for name, values in axes.items():
        ((commonest, count),) = Counter(labels(values)).most_common(1)
        if count > 1:
            message = f"The values of {name!r} repeat {commonest}; remove it."
            raise InputError(message, ("sweep", name))
    return axes


def _checked_values(name: Any, values: Any) -> list[Any]:
    key = ("sweep", str(name))
    if not isinstance(name, str) or not name.isidentifier():
        raise InputError(f"Name the axis {name!r} with letters, digits and _ alone.", key)
    if name in _TAKEN:
        raise InputError(f"{name!r} is a field of the results; give the axis another name.", key)
    if isinstance(values, str | Mapping) or not isinstance(values, Collection) or not len(values):
        raise InputError(f"The values of {name!r} are {values!r}; list them: [2, 3, 4].", key)
    check_limit("sweep cells", len(values), key)
    return [value.item() if isinstance(value, np.generic) else value for value in values]


def axes_taken(part: Any, axes: Iterable[str]) -> list[str]:
    """The axes that a part of a study takes as keywords; none unless it is a function."""
    if not callable(part):
        return []
    parameters = inspect.signature(part).parameters
    for name, parameter in parameters.items():
        is_starred = parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        if parameter.default is parameter.empty and not is_starred and name not in axes:
            raise InputError(f"A function of the study takes {name!r}; add it to the sweep.")
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return [axis for axis in axes if takes_all or axis in parameters]


def varying_axes(axes: Mapping[str, Sequence[Any]]) -> list[str]:
    """Those with more than one value, the longest first."""
    return sorted((axis for axis in axes if len(axes[axis]) > 1), key=lambda a: -len(axes[a]))


def labels(values: list[Any]) -> list[Any]:
    """The coordinates of an axis: its numbers, or else text for every value, as JSON if need be."""
    if all(map(_is_number, values)):
        return np.array(values).tolist()
    return [value if isinstance(value, str) else _as_json(value) for value in values]


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 2**63


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=_plain)


def _plain(value: Any) -> Any:
    """What stands in JSON for a value that it has no form for."""
    from pymc.printing import str_for_dist
    from pytensor.tensor import TensorVariable

    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, TensorVariable):
        with suppress(AttributeError, ValueError):  # a tensor that is no distribution
            return str_for_dist(value)
    return repr(value)


def value_name(label: Any) -> str:
    """A label as a reader would write it. A distribution becomes `StudentT(nu=3, mu=1)`."""
    if not isinstance(label, str):
        return str(label) if isinstance(label, int) else f"{label:.12g}"
    if label.startswith(("{", "[", '"')):
        with suppress(ValueError):
            return _written(json.loads(label))
    return label


def _written(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value))}]"
    if not isinstance(value, dict):
        return str(value)
    kind = next((key for key in _KINDS if isinstance(value.get(key), str)), None)
    if kind is None:
        return "{" + ", ".join(f"{key}: {_written(item)}" for key, item in value.items()) + "}"
    arguments = (f"{key}={_written(item)}" for key, item in value.items() if key != kind)
    return f"{value[kind]}({', '.join(arguments)})"


def cell_name(values: Mapping[str, Any]) -> str:
    parts = []
    for axis, value in values.items():
        (label,) = labels([value])
        name = " ".join(value_name(label).split())
        if len(name) > _LONGEST_NAME:
            name = f"{name[: _LONGEST_NAME // 2]} … {name[-_LONGEST_NAME // 2 :]}"
        parts.append(f"{axis} = {name}")
    return ", ".join(parts)


def position_of(axes: Mapping[str, Sequence[Any]], at: Mapping[str, Any]) -> dict[str, int]:
    """The index along each axis; an axis that `at` leaves out is at its first value.

    A value may be given as in the sweep, by its label, or by its `value_name`.
    """
    position = dict.fromkeys(axes, 0)
    for axis, value in at.items():
        if axis not in axes:
            raise InputError(f"{axis!r} is not an axis of the sweep; its axes are {list(axes)}.")
        own_labels, names = list(axes[axis]), [value_name(label) for label in axes[axis]]
        (label,) = labels([value])
        if label in own_labels:
            position[axis] = own_labels.index(label)
        elif value_name(label) in names:
            position[axis] = names.index(value_name(label))
        else:
            raise InputError(f"The sweep has no {axis} = {value!r}. {suggest(value, names)}")
    return position
