"""Columns that name or count rows. A file sorted by class lets them give the label away."""

import re

import numpy as np
import pandas as pd

from bayessim.numerics.arrays import Bools, Floats

_IDENTIFIER_NAME = re.compile(
    r"""
    (?i: (^|[\W_]) (id|uuid|idx|index) $       # id, patient_id, row index
       | ^id[\W_] | ^unnamed
       | ^row\ ?_? (names?|number|num|no)? $
       | ^(rid|no\.?|nr\.?|\#|serial) $ )
    | [a-z](Id|ID) $                           # PassengerId
    | (번호|순번|연번|학번|아이디) $
    """,
    re.VERBOSE,
)
_FEWEST_ROWS = 8
_MANY_VALUES = 30


def identifiers(frame: pd.DataFrame) -> dict[str, str]:
    """Each identifier among the columns, with the reason to think it one."""
    if frame.columns.empty:
        return {}
    # Copies of whole rows would hide that a column has one value a row.
    distinct = frame[first_occurrences(frame)]
    if frame.shape[1] == 1:
        # The distinct rows of a lone column all differ by definition, which shows nothing.
        numeric = frame.dtypes.iloc[0].kind == "f"
        if numeric or len(distinct) < len(frame) / 2:
            return {}
    reasons = {
        name: _reason(name, column.dropna(), len(frame)) for name, column in distinct.items()
    }
    return {name: f"an identifier, {reason}" for name, reason in reasons.items() if reason}


def named_like_an_identifier(name: str) -> bool:
    return _IDENTIFIER_NAME.search(name) is not None


def row_patterns(frame: pd.DataFrame) -> pd.Series:
    """A number for each row, which equal rows share."""
    return pd.util.hash_pandas_object(frame, index=False)


def first_occurrences(frame: pd.DataFrame) -> Bools:
    """Which rows differ from every earlier one."""
    return ~row_patterns(frame).duplicated().to_numpy()


def has_fractions(column: pd.Series) -> bool:
    """Whether the column holds a number that is not whole, as no code or count does."""
    return column.dtype.kind == "f" and bool((column.to_numpy() % 1 > 0).any())


def _reason(name: str, column: pd.Series, rows: int) -> str | None:
    if len(column) < _FEWEST_ROWS or has_fractions(column):
        return None
    distinct = column.nunique()
    all_differ = distinct == len(column)
    if named_like_an_identifier(name):
        # A body-mass index is a measurement, so that name needs more evidence.
        may_be_measured = re.search(r"(?i).index$", name)
        enough = 0.9 * len(column) if may_be_measured else max(_MANY_VALUES, rows / 50)
        if all_differ or distinct >= enough:
            return "by its name"
    if column.dtype.kind == "f":
        return _serial_number_reason(column.to_numpy(), distinct)
    seldom_filled = len(column) <= rows / 20
    if (all_differ and not seldom_filled) or distinct > max(len(column) / 2, _MANY_VALUES):
        return "as most rows have their own value"
    return None


def _serial_number_reason(values: Floats, distinct: int) -> str | None:
    steps = np.diff(values)
    usual_step = np.median(steps)
    if usual_step != 0 and (steps == usual_step).mean() > 0.9 and distinct > _FEWEST_ROWS:
        return "as it counts the rows"
    if distinct < max(_MANY_VALUES, 0.98 * len(values)):
        return None
    # Whole-number measurements this close together would often coincide; serial numbers never do.
    closely_packed = np.median(np.diff(np.unique(values))) < max(distinct / 100, 1.5)
    ascending = (steps > 0).mean() > 0.98
    if closely_packed or ascending:
        return "as each row has its own whole number"
    return None
