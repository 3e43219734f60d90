"""Two Bayes errors where rows may belong together: one for new rows, and one for new groups.

A table cannot show whether its next case will be a new row of a known town or a new patient. So
for each such doubt that the answer depends on, the stack runs a second time, the other way.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayessim.core import Estimate
from bayessim.data.dataset import Dataset
from bayessim.data.reading.spelling import as_levels
from bayessim.headroom.findings import Findings
from bayessim.headroom.near_copies import interpolated_rows, tight_clusters

_MANY_LEVELS = 20
_LEAST_IMPORTANCE = 0.05
_LEAST_REPEATS = 0.2  # as a share of the rows


@dataclass(frozen=True, eq=False)
class SecondRun:
    """The dataset for the second figure, and a note with places for {new_rows} and {new_groups}."""

    data: Dataset
    name: str  # of its figure, where an earlier doubt has taken "new_rows" and "new_groups"
    heading: str  # apart from the note, since a column's name may hold braces
    note: str
    is_for_new_groups: bool

    def both_figures(self, reported: Estimate, own: Estimate) -> dict[str, Estimate]:
        """The two Bayes errors, each named for what it assumes."""
        if self.is_for_new_groups:
            return {"new_rows": reported, "new_groups": own}
        return {"new_rows": own, "new_groups": reported}


def without_interpolated(
    data: Dataset, rng: np.random.Generator
) -> tuple[Dataset, SecondRun | None]:
    """The real rows of a table that was oversampled, and a second run on the whole of it."""
    made = interpolated_rows(data.measurements, data.labels, rng)
    if not made.any():
        return data, None
    heading = f"{made.sum():,} of {len(data):,} rows are near-copies"
    note = (
        "each lies between two others of its class, as after SMOTE. They were left out, and the "
        "rest weighted to keep the class shares: {new_groups} for new cases. With them, the "
        "figure rests on recalling their neighbours: {new_rows} for new rows of the same kind."
    )
    whole = SecondRun(data, "with_near_copies", heading, note, is_for_new_groups=False)
    return data.take(~made), whole


def second_runs(
    findings: Findings, groups_are_named: bool, rng: np.random.Generator
) -> list[SecondRun]:
    """The runs that are called for. Named groups settle the columns' roles, but not near-copies."""
    if groups_are_named:
        runs = [_new_clusters(findings, rng)]
    else:
        # Clusters beside a column of many levels are, as a rule, those same levels.
        runs = [_known_subjects(findings), _new_levels(findings) or _new_clusters(findings, rng)]
    return [run for run in runs if run is not None]


def notes_on_dates(findings: Findings) -> list[str]:
    """For folds at random, where a date lets a learner see what came both before and after."""
    return [
        f"{name!r} matters, and rows were tested beside earlier and later ones. For the error on "
        "future rows, give it to --time."
        for name, importance in findings.importance.items()
        if name in findings.data.dates and importance.value >= _LEAST_IMPORTANCE
    ]


def _known_subjects(findings: Findings) -> SecondRun | None:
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
        "of the groups in the table. To use it as a feature, name it and the rest with --feature."
    )
    heading = f"{names[0]!r} was taken to group the rows"
    return SecondRun(ungrouped, "known_subjects", heading, note, is_for_new_groups=False)


def _new_levels(findings: Findings) -> SecondRun | None:
    data = findings.data
    for name, importance in findings.importance.items():
        many_levels = name in data.levels and data.features[name].nunique() >= _MANY_LEVELS
        if many_levels and importance.value >= _LEAST_IMPORTANCE:
            note = (
                "the Bayes error is {new_rows} for new rows of its known levels, as reported, and "
                "{new_groups} for new groups. If new cases bring new levels, give it to --group."
            )
            heading = f"Accuracy rests on {name!r}, which may be a feature or a group"
            grouped = _grouped_by(data, data.features[name])
            return SecondRun(grouped, "new_levels", heading, note, is_for_new_groups=True)
    return None


def _new_clusters(findings: Findings, rng: np.random.Generator) -> SecondRun | None:
    data = findings.data
    points = findings.encoding.points
    codes = tight_clusters(points, data.labels, findings.folds.case, rng) if points.size else None
    if codes is None:
        return None
    note = (
        "many rows lie in tight clusters that share a label. The Bayes error is {new_rows} for "
        "new rows of those clusters, as reported, and {new_groups} for new groups. If each cluster "
        "repeats one subject, the second is right; name their column with --group."
    )
    grouped = _grouped_by(data, pd.Series(codes, data.features.index, name="cluster"))
    heading = "Accuracy rests on near-copies"
    return SecondRun(grouped, "new_clusters", heading, note, is_for_new_groups=True)


def _grouped_by(data: Dataset, column: pd.Series) -> Dataset:
    """The column comes first, so that it groups the rows even if the subjects cross it."""
    return replace(data, subjects=pd.concat([column, data.subjects], axis=1))
