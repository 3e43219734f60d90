"""Columns that name or count rows. A file sorted by class lets them give the label away."""

import re

import numpy as np
import pandas as pd

from bayessim.numerics.arrays import Floats

_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|idx|index)$|^id[\W_]|^unnamed|^row ?_?(names?|number|num|no)?$"
    r"|^(rid|no\.?|nr\.?|#|serial)$)|[a-z](Id|ID)$|(번호|순번|연번|학번|아이디)$"
)
_FEWEST_ROWS = 8
_MANY = 30


def identifiers(frame: pd.DataFrame) -> dict[str, str]:
    """Each identifier among the columns, with the reason to think it one."""
    # Copies of whole rows would hide that a column has one value a row.
    distinct = frame[~pd.util.hash_pandas_object(frame, index=False).duplicated().to_numpy()]
    reasons = {
        name: _reason(name, column.dropna(), len(frame)) for name, column in distinct.items()
    }
    found = {name: reason for name, reason in reasons.items() if reason}
    # In a table with one feature, the distinct rows are all different by definition.
    if frame.shape[1] == 1 and (
        frame.iloc[:, 0].dtype.kind == "f" or len(distinct) < len(frame) / 2
    ):
        return {}
    return found


def _reason(name: str, column: pd.Series, rows: int) -> str:
    count = column.nunique()
    numeric = column.dtype.kind == "f"
    if len(column) < _FEWEST_ROWS or (numeric and (column % 1).any()):
        return ""
    # A body-mass index is a measurement, so that name alone is not enough.
    least = len(column) * 0.9 if re.search(r"(?i).index$", name) else max(_MANY, rows / 50)
    if _NAME.search(name) and (count >= least or count == len(column)):
        return "an identifier, by its name"
    if numeric:
        return _counter(column.to_numpy(), count)
    if count == len(column) > rows / 20 or count > max(len(column) / 2, _MANY):
        return "an identifier, as most rows have their own value"
    return ""


def _counter(values: Floats, count: int) -> str:
    steps = np.diff(values)
    usual = np.median(steps)
    if usual and (steps == usual).mean() > 0.9 and count > _FEWEST_ROWS:
        return "an identifier, as it counts the rows"
    if count < max(_MANY, 0.98 * len(values)):
        return ""
    # Whole-number measurements this close together would often coincide; serial numbers never do.
    packed = np.median(np.diff(np.unique(values))) < max(count / 100, 1.5)
    if packed or (steps > 0).mean() > 0.98:
        return "an identifier, as each row has its own whole number"
    return ""
