"""Tables, queries and labels in the forms that users hold them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from bayessim.classifiers.base import as_input_error
from bayessim.classifiers.fits import FitFailed
from bayessim.core import InputError
from bayessim.core.errors import suggest
from bayessim.numerics.arrays import Floats, Ints

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


def as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        if not X.shape[1] or not X.columns.is_unique:
            raise InputError(f"X has the columns {list(X)[:12]}; give some, each its own name.")
        return X
    # NumPy would turn the numbers in a mixed list into text.
    cells = np.array(X, dtype=object) if isinstance(X, list) else X
    with as_input_error():
        return pd.DataFrame(check_array(cells, dtype=None, ensure_all_finite=False), copy=False)


def as_query(X: Any, columns: pd.Index) -> pd.DataFrame:
    """Named columns go by name and may be left out; others go by position."""
    if isinstance(X, Mapping | pd.Series):
        cells = {name: v if np.ndim(v) else [v] for name, v in X.items()}
        with as_input_error():
            frame = pd.DataFrame(cells) if cells else pd.DataFrame(index=[0])
    else:
        frame = as_frame(X)
        if frame is not X or (columns.dtype.kind == "i") != (frame.columns.dtype.kind == "i"):
            return _by_position(frame, columns)
    # Spare columns are harmless, unless one may be a misspelling of an absent feature.
    if not columns.isin(frame.columns).all():
        for name in frame.columns.difference(columns)[:1]:
            raise InputError(f"There is no feature {name!r}. {suggest(name, columns)}")
    return frame


def _by_position(frame: pd.DataFrame, columns: pd.Index) -> pd.DataFrame:
    if frame.shape[1] != len(columns):
        raise InputError(
            f"X has {frame.shape[1]} features, but NaiveBayes is expecting {len(columns)} "
            "features as input; fill the gaps with NaN."
        )
    return frame.set_axis(columns, axis=1)


def coded_labels(y: Any, rows: int) -> tuple[Ints, Any]:
    """Class indices (n,) and the sorted classes."""
    with as_input_error():
        labels = y if isinstance(y, pd.Series) else column_or_1d(y, warn=True)
        codes, found = pd.factorize(labels)
        if len(codes) != rows or (codes < 0).any():
            known = (codes >= 0).sum()
            raise InputError(
                f"X has {rows} rows and y {known} labels (NaN is none); give one a row."
            )
        found = np.asarray(found)
        found = np.array(found.tolist()) if pd.api.types.infer_dtype(found) != "string" else found
        check_classification_targets(np.tile(found, 2))
    if len(found) < 2:
        raise FitFailed(f"y holds one class or none, {found.tolist()}; two or more are needed.")
    classes, places = np.unique(found, return_inverse=True)
    return places[codes], classes


def is_levels(column: pd.Series) -> bool:
    if column.dtype == object:
        return pd.api.types.infer_dtype(column) not in _NUMBERS
    return column.dtype.kind not in "iuf"


def factorised(column: pd.Series) -> tuple[Ints, pd.Index]:
    """Codes (n,), -1 where missing, and the levels."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, column.array.categories.astype(object)
    try:
        codes, levels = pd.factorize(column)
    except TypeError as error:
        raise InputError(f"{column.name!r} must hold numbers or levels: {error}.") from None
    return codes, levels.astype(object)


def floats(frame: pd.DataFrame, columns: pd.Index) -> Floats:
    """Shape (n, columns), NaN where a value or a whole column is missing."""
    chosen = frame.reindex(columns=columns)
    try:
        plain = all(isinstance(t, np.dtype) and t.kind in "iuf" for t in set(chosen.dtypes))
        rows = chosen.to_numpy(float) if plain else chosen.fillna(np.nan).astype(float).to_numpy()
    except (TypeError, ValueError) as error:
        raise InputError(f"A numeric feature holds something else: {error}.") from None
    if np.isinf(rows).any():
        row, at = np.argwhere(np.isinf(rows))[0]
        raise InputError(f"Row {row} has an infinite {columns[at]!r}; give a number, or NaN.")
    rows = rows.view()
    rows.flags.writeable = False  # one compiled kernel then serves arrays and DataFrames alike
    return rows
