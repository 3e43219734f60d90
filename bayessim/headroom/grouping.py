"""Two Bayes errors where rows may belong together: one for new rows, and one for new groups.

A table cannot show whether its next case will be a new row of a known town or a new patient. So
where the answer depends on that, the stack runs a second time, the other way.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayessim.data.dataset import Dataset
from bayessim.data.reading.spelling import as_levels
from bayessim.headroom.findings import Findings
from bayessim.headroom.near_copies import interpolated_rows, knots

_MANY_LEVELS = 20
_LEAST_IMPORTANCE = 0.05
_LEAST_REPEATS = 0.2  # as a share of the rows


@dataclass(frozen=True, eq=False)
class OtherWay:
    """The dataset for the second figure, and a note with places for {new_rows} and {new_groups}."""

    data: Dataset
    is_for_new_groups: bool
    subject: str  # what the note is about
    note: str


def without_interpolated(
    data: Dataset, rng: np.random.Generator
) -> tuple[Dataset, OtherWay | None]:
    """The real rows of a table that was oversampled, and the whole of it as the other way."""
    numbers = data.features[data.numeric].dropna(axis=1).to_numpy(float)
    measurements = (numbers - numbers.mean(axis=0)) / np.ptp(numbers, axis=0)
    made = interpolated_rows(measurements, data.labels, rng)
    if not made.any():
        return data, None
    subject = f"{made.sum():,} of {len(data):,} rows are near-copies"
    note = (
        "each lies between two others of its class, as after SMOTE. They were left out, and the "
        "rest weighted to keep the class shares: {new_groups} for new cases. With them, the "
        "figure rests on recalling their neighbours: {new_rows} for new rows of the same kind."
    )
    return data.take(~made), OtherWay(data, False, subject, note)


def other_way(findings: Findings, rng: np.random.Generator) -> OtherWay | None:
    """For a table whose groups the user did not name."""
    return _known_subjects(findings) or _new_levels(findings) or _new_knots(findings, rng)


def notes_on_dates(findings: Findings) -> list[str]:
    """For folds at random, where a date lets a learner see what came both before and after."""
    return [
        f"{name!r} matters, and rows were tested beside earlier and later ones. For the error on "
        "future rows, give it to --time."
        for name, importance in findings.importance.items()
        if name in findings.data.dates and importance.value >= _LEAST_IMPORTANCE
    ]


def _known_subjects(findings: Findings) -> OtherWay | None:
    data = findings.data
    names = [
        name
        for name, column in data.subjects.items()
        if column.dropna().duplicated().sum() >= _LEAST_REPEATS * len(data)
    ]
    if not names:
        return None
    as_features = {
        name: as_levels(data.subjects[name], []) for name in names if name not in data.features
    }
    ungrouped = replace(
        data, features=data.features.assign(**as_features), subjects=data.subjects[[]]
    )
    note = (
        "the Bayes error is {new_groups} for new groups, as reported, and {new_rows} for new rows "
        "of the groups in the table. Name the features (--feature) to use it as one."
    )
    return OtherWay(ungrouped, False, f"{names[0]!r} was taken to group the rows", note)


def _new_levels(findings: Findings) -> OtherWay | None:
    data = findings.data
    for name, importance in findings.importance.items():
        many_levels = name in data.levels and data.features[name].nunique() >= _MANY_LEVELS
        if many_levels and importance.value >= _LEAST_IMPORTANCE:
            note = (
                "the Bayes error is {new_rows} for new rows of its known levels, as reported, and "
                "{new_groups} for new groups. If new cases bring new levels, give it to --group."
            )
            subject = f"Accuracy rests on {name!r}, which may be a feature or a group"
            return OtherWay(_grouped_by(data, data.features[name]), True, subject, note)
    return None


def _new_knots(findings: Findings, rng: np.random.Generator) -> OtherWay | None:
    data = findings.data
    points = findings.encoding.points
    codes = knots(points, data.labels, findings.folds.case, rng) if points.size else None
    if codes is None:
        return None
    note = (
        "many rows lie in tight knots that share a label. The Bayes error is {new_rows} for new "
        "rows of those knots, as reported, and {new_groups} for new groups. If the knots are "
        "repeats of one subject, the second is right; name their column with --group."
    )
    column = pd.Series(codes, data.features.index, name="knot")
    return OtherWay(_grouped_by(data, column), True, "Accuracy rests on near-copies", note)


def _grouped_by(data: Dataset, column: pd.Series) -> Dataset:
    return replace(data, subjects=column.to_frame())
