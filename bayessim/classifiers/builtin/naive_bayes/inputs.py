"""Tables, queries, labels and weights in the forms that users hold them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from bayessim.classifiers.builtin.base import as_input_error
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
        cells = {name: value if np.ndim(value) else [value] for name, value in X.items()}
        with as_input_error():
            frame = pd.DataFrame(cells) if cells else pd.DataFrame(index=[0])
    else:
        frame = as_frame(X)
        if not isinstance(X, pd.DataFrame) or _is_numbered(frame.columns) != _is_numbered(columns):
            return _by_position(frame, columns)

    # Spare columns are harmless, unless one may be a misspelling of an absent feature.
    spare = frame.columns.difference(columns)
    if len(spare) and not columns.isin(frame.columns).all():
        raise InputError(f"There is no feature {spare[0]!r}. {suggest(spare[0], columns)}")
    return frame


def _is_numbered(columns: pd.Index) -> bool:
    """True for the integer names that pandas gives to an array's columns."""
    return columns.dtype.kind == "i"


def _by_position(frame: pd.DataFrame, columns: pd.Index) -> pd.DataFrame:
    if frame.shape[1] != len(columns):
        raise InputError(
            f"X has {frame.shape[1]} features, but NaiveBayes is expecting {len(columns)} "
            "features as input; fill the gaps with NaN."
        )
    return frame.set_axis(columns, axis=1)


def coded_labels(y: Any, rows: int) -> tuple[Ints, Any]:
    """Class positions (n,) and the sorted classes."""
    with as_input_error():
        labels = y if isinstance(y, pd.Series) else column_or_1d(y, warn=True)
        codes, classes = pd.factorize(labels)
        known = np.count_nonzero(codes >= 0)
        if len(codes) != rows or known != rows:
            message = f"X has {rows} rows and y {known} labels (NaN is none); give one a row."
            raise InputError(message)
        classes = np.asarray(classes)
        if pd.api.types.infer_dtype(classes) != "string":
            classes = np.array(classes.tolist())  # numbers held as objects get their own type
        # Each class twice, or scikit-learn would suspect a regression from so many distinct values.
        check_classification_targets(np.tile(classes, 2))
    if len(classes) < 2:
        raise FitFailed(f"y holds one class or none, {classes.tolist()}; two or more are needed.")
    classes, positions = np.unique(classes, return_inverse=True)
    return positions[codes], classes


def as_weights(sample_weight: Any, rows: int) -> Floats:
    with as_input_error():
        weights = np.array(sample_weight, dtype=float)
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has shape {weights.shape}; give one for each of {rows}.")
    unsound = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if len(unsound):
        row = unsound[0]
        raise InputError(f"Row {row} has the weight {weights[row]:g}; give a count of 0 or more.")
    if not weights.any():
        raise InputError("Every weight is zero; give some rows a positive count.")
    return weights


def has_levels(column: pd.Series) -> bool:
    """True for text, booleans and pandas' categoricals."""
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


def as_numbers(frame: pd.DataFrame, columns: pd.Index) -> Floats:
    """Shape (n, columns), NaN where a value or a whole column is missing."""
    chosen = frame.reindex(columns=columns)
    plain = all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in set(chosen.dtypes))
    try:
        if not plain:  # None and pandas' NA do not convert to floats
            chosen = chosen.fillna(np.nan).astype(float)
        rows = chosen.to_numpy(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"A numeric feature holds something else: {error}.") from None
    if np.isinf(rows).any():
        row, column = np.argwhere(np.isinf(rows))[0]
        raise InputError(f"Row {row} has an infinite {columns[column]!r}; give a number, or NaN.")
    return read_only(rows)


def read_only(rows: Floats) -> Floats:
    """pandas hands out read-only arrays; making all so lets one compiled kernel serve them all."""
    view = rows.view()
    view.flags.writeable = False
    return view
