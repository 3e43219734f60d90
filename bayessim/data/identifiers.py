"""Columns that name or count rows. A file sorted by class lets them give the label away."""

import re

import numpy as np
import pandas as pd

from bayessim.numerics.arrays import Bools, Floats, Ints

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
# These need more evidence: a body-mass index, nitric oxide, a later column that has no name.
_MAY_BE_MEASURED = re.compile(r"(?i:.index)$|^NO$|^Unnamed: [1-9]")
_FEWEST_ROWS = 8
_MANY_VALUES = 30
_MOST_RESTARTS = 5  # of a count of the rows, as where a few files were joined


def identifiers(frame: pd.DataFrame, labels: Ints) -> dict[str, str]:
    """Each identifier among the columns, with the reason to think it one."""
    if frame.columns.empty:
        return {}
    # Copies of whole rows would hide that a column has one value a row.
    is_first = first_occurrences(frame)
    distinct = frame[is_first]
    if frame.shape[1] == 1:
        # The distinct rows of a lone column all differ by definition, which shows nothing.
        numeric = frame.dtypes.iloc[0].kind == "f"
        if numeric or len(distinct) < len(frame) / 2:
            return {}
    sorted_by_class = _stand_in_blocks(labels[is_first])
    reasons = {
        name: _reason(name, column.dropna(), len(frame), sorted_by_class)
        for name, column in distinct.items()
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


def _stand_in_blocks(labels: Ints) -> bool:
    """Whether the label changes down the file far less often than it would if shuffled."""
    counts = np.unique(labels, return_counts=True)[1]
    changes_if_shuffled = len(labels) - (counts**2).sum() / max(len(labels), 1)
    return bool(np.count_nonzero(np.diff(labels)) <= max(len(counts), changes_if_shuffled / 10))


def _reason(name: str, column: pd.Series, rows: int, sorted_by_class: bool) -> str | None:
    if len(column) < _FEWEST_ROWS or has_fractions(column):
        return None
    distinct = column.nunique()
    all_differ = distinct == len(column)
    if named_like_an_identifier(name):
        may_be_measured = _MAY_BE_MEASURED.search(name)
        enough = 0.9 * len(column) if may_be_measured else max(_MANY_VALUES, rows / 50)
        if all_differ or distinct >= enough:
            return "by its name"
    if column.dtype.kind == "f":
        return _serial_number_reason(column.to_numpy(), distinct, sorted_by_class)
    seldom_filled = len(column) <= rows / 20
    mostly_differ = distinct > max(len(column) / 2, _MANY_VALUES)
    # One city beside many villages is a feature. As an identifier it would be one huge subject.
    has_a_common_value = column.value_counts().max() > len(column) / 5
    if (all_differ and not seldom_filled) or (mostly_differ and not has_a_common_value):
        return "as most rows have their own value"
    return None


def _serial_number_reason(values: Floats, distinct: int, sorted_by_class: bool) -> str | None:
    steps = np.diff(values)
    usual_step = np.median(steps)
    steps_evenly = usual_step != 0 and (steps == usual_step).mean() > 0.9
    # Numbers that come round again and again are hours, weeks or the doses of a design.
    seldom_restarts = distinct >= max(_MANY_VALUES, len(values) / _MOST_RESTARTS)
    never_restarts = distinct == len(values) > _FEWEST_ROWS
    if steps_evenly and (never_restarts or (usual_step == 1 and seldom_restarts)):
        return "as it counts the rows"
    if distinct < max(_MANY_VALUES, 0.98 * len(values)):
        return None
    # Whole-number measurements this close together would often coincide; serial numbers never do.
    closely_packed = np.median(np.diff(np.unique(values))) < max(distinct / 100, 1.5)
    # A file may be sorted by a measurement, such as income. Its classes then overlap.
    follows_the_classes = sorted_by_class and (steps > 0).mean() > 0.98
    if closely_packed or follows_the_classes:
        return "as each row has its own whole number"
    return None
