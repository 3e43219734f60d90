"""Columns that say which subject a row belongs to. A learner would use one to recall the label."""

import re

import numpy as np
import pandas as pd

from bayessim.data.identifiers import first_occurrences, has_fractions
from bayessim.numerics.arrays import Ints

_SUBJECT_NAME = re.compile(
    r"""
    (?: patient | subject | subj | participant | volunteer | respondent | individual | person
      | donor | user | customer | client | student | speaker | writer | author | animal | mouse
      | rat | 환자 | 피험자 | 대상자 | 참가자 | 고객 )
    (?: [\W_]* (?: id | no | nr | num | number | code | name | key | 번호 | 명 ) \.? )? [\W_]*
    # Alone, these may be counts or ordinary features.
    | (?: pat | pt | sub | child | family | household | hh | member | employee | player | group )
      [\W_]* (?: id | code )
    | id | pid | sid | uid | usubjid | mrn
    """,
    re.VERBOSE | re.IGNORECASE,
)
# With a few words in them these hold a kind: new or returning, cat or dog, treated or not.
_MAY_BE_A_KIND = re.compile(r"customer|client|student|animal|고객|group.*", re.IGNORECASE)
_FLAGS = {"0", "1", "0.0", "1.0", "yes", "no", "y", "n", "true", "false"}
_MANY_LEVELS = 10
_COMMON_VALUES = 3
_LOG_CHANCE = np.log(1e-4)  # below which agreement within levels is no accident


def named_like_a_subject(name: str) -> bool:
    return _SUBJECT_NAME.fullmatch(name) is not None


def subject_columns(frame: pd.DataFrame) -> dict[str, str]:
    """The columns that are named like a subject, and could hold subjects, with that reason."""
    return {
        name: "it names a subject"
        for name, column in frame.items()
        if named_like_a_subject(name) and _could_be_subjects(name, column)
    }


def label_bound_columns(frame: pd.DataFrame, labels: Ints) -> dict[str, str]:
    """The many-valued columns within whose levels the label never varies, with that reason."""
    # Copies of a row agree on the label whatever the column.
    rows = first_occurrences(frame) & (labels >= 0)
    return {
        name: "the label never varies within its values, so they may be subjects"
        for name, column in frame[rows].items()
        if _binds_the_label(column, labels[rows])
    }


def _could_be_subjects(name: str, column: pd.Series) -> bool:
    values = {str(value).casefold() for value in column.dropna().unique()}
    are_words = not any(re.search(r"\d", value) for value in values)
    fewest = _MANY_LEVELS if are_words and _MAY_BE_A_KIND.fullmatch(name) else 2
    return len(values) >= fewest and not values <= _FLAGS and not has_fractions(column)


def _binds_the_label(column: pd.Series, labels: Ints) -> bool:
    codes = pd.factorize(column, sort=True)[0]
    codes, labels = codes[codes >= 0], labels[codes >= 0]
    sizes = np.bincount(codes)
    if len(sizes) < _MANY_LEVELS:
        return False
    # A few common values, such as zero or a detection limit, are no sign of subjects.
    sizes = np.minimum(sizes, np.sort(sizes)[-_COMMON_VALUES - 1])
    if sizes.mean() < 1.2:
        return False
    level_labels = np.empty(len(sizes), labels.dtype)
    level_labels[codes] = labels
    if (level_labels[codes] != labels).any() or len(sizes) < 3 * len(np.unique(labels)):
        return False
    shares = np.bincount(labels) / len(labels)
    log_chance = np.log((shares ** sizes[:, None]).sum(axis=1) + 1e-300).sum()
    if log_chance > _LOG_CHANCE:
        return False
    if column.dtype.kind != "f":
        return True
    # A threshold on a measurement also fixes the label at each value. Codes differ from that by
    # changing label from one value to the next, or by standing in blocks down the file.
    changes = (np.diff(level_labels) != 0).mean()
    in_blocks = np.count_nonzero(np.diff(codes)) == len(sizes) - 1 and not has_fractions(column)
    return in_blocks or changes > (1 - (shares**2).sum()) / 2
