"""Numbers, vectors and matrices, written out or as shorthands such as `{identity: 20}`."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import block_diag, norm, toeplitz

from bayessim.core.checks import Key, number, positive_number, whole_number
from bayessim.core.errors import InputError, suggest
from bayessim.core.limits import check_limit
from bayessim.core.sections import check_keys, shown
from bayessim.numerics.arrays import Floats

_LIMIT = "values in a vector or matrix"
_LARGEST_EXACT_INTEGER = 2**53


def array(value: Any, name: str, key: Key) -> np.ndarray:
    """The value as an array, of integers where Python would make it so."""
    found = _part(value, name, key)
    if not found.size:
        raise InputError(f"{name} has a size of 0, which only a part of a join may have.", key)
    return found


def _part(value: Any, name: str, key: Key) -> np.ndarray:
    """As `array`, but a shorthand may be empty."""
    if isinstance(value, dict):
        return _from_shorthand(value, name, key)
    if not isinstance(value, list):
        return np.array(_plain_number(value, name, key))
    if not value:
        raise InputError(f"{name} is an empty list; give it values.", key)
    if not any(isinstance(item, list | dict) for item in value):
        return np.array([_plain_number(item, name, key) for item in value])
    rows = _arrays(value, name, key)
    if len({row.shape for row in rows}) > 1:
        message = f"The rows of {name}, {shown(value)}, differ in length."
        if any(isinstance(item, dict) for item in value):
            message += " To put them end to end, write {join: [...]}."
        raise InputError(message, key)
    return np.array(rows)


def _plain_number(value: Any, name: str, key: Key) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        remedy = "write a plain number such as 0.25, with no quotes and no arithmetic"
        raise InputError(f"{name} has {shown(value)} for a value; {remedy}.", key)
    return value if abs(value) < _LARGEST_EXACT_INTEGER else float(value)


def _arrays(items: list[Any], name: str, key: Key) -> list[np.ndarray]:
    arrays, total = [], 0
    for position, item in enumerate(items):
        arrays.append(_part(item, name, (*key, position) if isinstance(item, dict) else key))
        total += arrays[-1].size
        check_limit(_LIMIT, total, key)
    return arrays


def _from_shorthand(section: dict[str, Any], name: str, key: Key) -> np.ndarray:
    kinds = [kind for kind in SHORTHANDS if kind in section]
    if len(kinds) != 1:
        remedy = suggest(next(iter(section), ""), SHORTHANDS) if not kinds else "Keep one."
        message = f"{name} is {shown(section)}; give numbers or one shorthand. {remedy}"
        raise InputError(message, key)
    return SHORTHANDS[kinds[0]](section, name, key)


def _repeat(section: dict[str, Any], name: str, key: Key) -> np.ndarray:
    check_keys(section, ("repeat", "size", "norm"), key, required=["size"])
    pattern = array(section["repeat"], name, (*key, "repeat"))
    if pattern.ndim > 1:
        raise InputError("repeat takes a number or a list of numbers.", (*key, "repeat"))
    return _with_norm(np.resize(pattern, _size(section, "size", key)), section, key)


def _join(section: dict[str, Any], name: str, key: Key) -> np.ndarray:
    """Vectors end to end, or square matrices as the blocks of a diagonal."""
    check_keys(section, ("join", "size", "norm"), key)
    items = section["join"]
    if not isinstance(items, list) or not items:
        raise InputError("join takes a list, such as [3, {repeat: 0, size: 5}].", (*key, "join"))
    if "size" in section:
        parts = _filled_to_size(items, _size(section, "size", key), name, key)
    else:
        parts = _arrays(items, name, (*key, "join"))
    if all(part.ndim <= 1 for part in parts):
        return _with_norm(np.hstack(parts), section, key)
    if not all(part.shape == (len(np.atleast_1d(part)),) * 2 for part in parts):
        raise InputError("join takes numbers and vectors, or else square matrices alone.", key)
    check_keys(section, ["join"], key)
    check_limit(_LIMIT, sum(map(len, parts)) ** 2, key)
    return block_diag(*parts)


def _filled_to_size(items: list[Any], size: int, name: str, key: Key) -> list[np.ndarray]:
    """The parts of a join, whose last `repeat` fills what the others leave of `size`."""
    last = items[-1]
    if not isinstance(last, dict) or "repeat" not in last or "size" in last:
        message = "A join with a size ends in a repeat without one: {join: [3, {repeat: 0}], ...}."
        raise InputError(message, key)
    parts = _arrays(items[:-1], name, (*key, "join"))
    taken = sum(part.size for part in parts)
    if taken > size:
        raise InputError(f"The size is {size}, but {taken} values are listed.", (*key, "size"))
    if taken < size:
        parts.append(array(last | {"size": size - taken}, name, (*key, "join", len(parts))))
    return parts


def _with_norm(vector: np.ndarray, section: dict[str, Any], key: Key) -> np.ndarray:
    if "norm" not in section or not vector.size:
        return vector
    if not vector.any():
        raise InputError("A vector of zeros cannot be scaled to a norm.", (*key, "norm"))
    length = number(section["norm"], "norm", (*key, "norm"))
    return vector * length / norm(vector, check_finite=False)


def _identity(section: dict[str, Any], name: str, key: Key) -> Floats:
    check_keys(section, ("identity", "sigma"), key)
    return _with_sigma(np.eye(_matrix_size(section, "identity", key)), section, key)


def _exchangeable(section: dict[str, Any], name: str, key: Key) -> Floats:
    check_keys(section, ("exchangeable", "size", "sigma"), key, required=["size"])
    size = _matrix_size(section, "size", key)
    correlation = _correlation(section, "exchangeable", -1 / max(size - 1, 1), key)
    matrix = np.full((size, size), correlation)
    np.fill_diagonal(matrix, 1)
    return _with_sigma(matrix, section, key)


def _ar1(section: dict[str, Any], name: str, key: Key) -> Floats:
    check_keys(section, ("ar1", "size", "sigma"), key, required=["size"])
    lags = np.arange(_matrix_size(section, "size", key))
    return _with_sigma(toeplitz(_correlation(section, "ar1", -1, key) ** lags), section, key)


def _correlation(section: dict[str, Any], field: str, least: float, key: Key) -> float:
    correlation = number(section[field], "The correlation", (*key, field))
    if not least < correlation < 1:
        allowed = f"in this matrix it must be above {least:.4g} and below 1"
        raise InputError(f"The correlation is {correlation:g}; {allowed}.", (*key, field))
    return correlation


def _with_sigma(correlations: Floats, section: dict[str, Any], key: Key) -> Floats:
    if "sigma" not in section:
        return correlations
    key = (*key, "sigma")
    deviations = array(section["sigma"], "sigma", key)
    if deviations.shape not in ((), (len(correlations),)):
        raise InputError(f"sigma must be one number, or {len(correlations)} of them.", key)
    positive_number(deviations.min().item(), "sigma", key)
    return correlations * np.outer(deviations, deviations)


def _size(section: dict[str, Any], field: str, key: Key) -> int:
    size = whole_number(section[field], "The size", least=0, key=(*key, field))
    check_limit(_LIMIT, size, (*key, field))
    return size


def _matrix_size(section: dict[str, Any], field: str, key: Key) -> int:
    size = _size(section, field, key)
    check_limit(_LIMIT, size**2, (*key, field))
    return size


SHORTHANDS: dict[str, Callable[[dict[str, Any], str, Key], np.ndarray]] = {
    "repeat": _repeat,
    "join": _join,
    "identity": _identity,
    "exchangeable": _exchangeable,
    "ar1": _ar1,
}
