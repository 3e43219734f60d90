"""Cases as users hold them, turned into one float array."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayessim.core.errors import InputError, suggest
from bayessim.numerics.arrays import Bools, Floats, Ints


def as_rows(
    X: Any,
    columns: Sequence[str],
    features: Mapping[str, Ints],
    levels: Mapping[str, Sequence[str]],
    may_be_missing: Bools | bool = False,
) -> Floats:
    """Shape (n, d). Named columns are matched by name, all others by position."""
    width = len(columns)
    named = isinstance(X, Mapping) or any(isinstance(c, str) for c in getattr(X, "columns", ()))
    try:
        rows = _by_name(X, columns, features, levels) if named else np.asarray(X, dtype=float)
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(f"The features must be numbers in rows of one length: {error}") from None
    if rows.ndim < 2:
        rows = rows.reshape((-1, 1) if width == 1 else (1, -1))
    if rows.ndim > 2 or rows.shape[1] != width:
        raise InputError(f"The features have shape {np.shape(X)}; expected (rows, {width}).")
    unusable = ~np.isfinite(rows)
    if unusable.any():
        unusable &= ~(np.isnan(rows) & may_be_missing)
    if unusable.any():
        row, column = np.argwhere(unusable)[0]
        where = f"Row {row} has {rows[row, column]} for {columns[column]!r}"
        remedy = "leave the feature out with select(), or allow gaps in it with with_missing()"
        raise InputError(f"{where}; give a finite number, {remedy}.")
    return rows


def _by_name(
    X: Any,
    columns: Sequence[str],
    features: Mapping[str, Ints],
    levels: Mapping[str, Sequence[str]],
) -> Floats:
    found: dict[int, Floats] = {}
    for feature, positions in features.items():
        if feature in X and len(positions) > 1:
            vectors = np.asarray(list(X[feature]), dtype=float).reshape(-1, len(positions))
            found.update(zip(positions, vectors.T, strict=True))
            continue
        for position in positions:
            name = feature if feature in X else columns[position]
            if name not in X:
                raise InputError(f"The feature {name!r} is missing; found {list(X)[:12]}.")
            found[position] = _codes(_values(X[name]), name, levels.get(columns[position], ()))
    return np.column_stack([found[position] for position in range(len(columns))])


def _values(column: Any) -> Any:
    """NumPy would turn a NaN among names into the name "nan"."""
    values = np.ravel(column)
    return np.ravel(np.array(column, dtype=object)) if values.dtype.kind == "U" else values


def _codes(values: Any, name: str, levels: Sequence[str]) -> Floats:
    if values.dtype == object:
        import pandas as pd  # slow to load

        gaps = pd.isna(values)
        if gaps.any():
            codes = np.full(len(values), np.nan)
            codes[~gaps] = _codes(np.array(values[~gaps].tolist()), name, levels)
            return codes
    if not levels or values.dtype.kind in "iuf":
        return values.astype(float)
    seen, inverse = np.unique(values.astype(str), return_inverse=True)
    unknown = sorted(set(seen.tolist()) - set(levels))
    if unknown:
        raise InputError(f"{name!r} has no level {unknown[0]!r}. {suggest(unknown[0], levels)}")
    return np.array([levels.index(level) for level in seen], dtype=float)[inverse]
