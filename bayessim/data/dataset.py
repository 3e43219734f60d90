"""A table split into its label and its features."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayessim.core import InputError
from bayessim.core.limits import LIMITS
from bayessim.core.text import listing
from bayessim.data.reading import notes_of
from bayessim.numerics.arrays import Bools, Floats, Ints

# A label with more classes than this needs a few rows for each, or it is a measurement.
_FEW_CLASSES = 20
_ROWS_PER_CLASS = 3


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled rows. Each feature is a float column, NaN where missing, or a categorical one."""

    features: pd.DataFrame
    labels: Ints  # (n,) positions in `classes`
    classes: tuple[str, ...]
    positions: Ints  # (n,) where each row stood in the table
    subjects: pd.DataFrame  # rows that share a value in one of these columns belong together
    notes: tuple[str, ...]
    dates: tuple[str, ...] = ()  # the float features that count days since 1970

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, label: str, left_out: Mapping[str, str]) -> Self:
        """From a result of `read_table`, without the rows that have no label.

        `left_out` gives the reason for each column that identifies rows and is not a feature.
        """
        target = frame[label].array.remove_unused_categories()
        _check_classes(target.categories, len(target), label)
        notes = notes_of(frame)
        notes += [f"Left out {name!r}: {reason}." for name, reason in left_out.items()]
        features, subjects = frame.drop(columns=[label, *left_out]), frame[list(left_out)]
        features.attrs, subjects.attrs = {}, {}  # pandas would copy them at every step
        if features.columns.empty:
            raise InputError(" ".join([*notes, f"No column is left to predict {label!r} from."]))
        whole = cls(
            features=features,
            labels=target.codes.astype(np.intp),
            classes=tuple(target.categories),
            positions=np.arange(len(frame)),
            subjects=subjects,
            notes=tuple(notes),
        )
        return whole.keeping(whole.labels >= 0, f"no {label!r}")

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def counts(self) -> Ints:
        """The number of rows in each class."""
        return np.bincount(self.labels, minlength=len(self.classes))

    @property
    def numeric(self) -> list[str]:
        """The names of the float features."""
        return [name for name, dtype in self.features.dtypes.items() if dtype.kind == "f"]

    @property
    def measurements(self) -> Floats:
        """The float features that have no gaps, as an array (n, any)."""
        return self.features[self.numeric].dropna(axis=1).to_numpy(float)

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """The levels of each categorical feature."""
        dtypes = self.features.dtypes.items()
        return {name: tuple(dtype.categories) for name, dtype in dtypes if dtype.kind != "f"}

    def take(self, rows: Bools | Ints) -> Self:
        return replace(
            self,
            features=self.features.iloc[rows],
            labels=self.labels[rows],
            positions=self.positions[rows],
            subjects=self.subjects.iloc[rows],
        )

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def keeping(self, rows: Bools, lack: str) -> Self:
        """These rows, with a note that the others were left out for having `lack`."""
        if rows.all():
            return self
        note = f"Left out {(~rows).sum():,} of {len(rows):,} rows, which have {lack}."
        return self.take(rows).noting(note)

    def giveaways(self) -> list[str]:
        """A note for each feature that is the label under other names."""
        candidates = self.features.loc[:, self.features.nunique() == len(self.classes)]
        matches = (candidates.groupby(self.labels).nunique() == 1).all()
        remedy = "ignore it unless it is known before the class is"
        return [
            f"{name!r} matches the label in every row; {remedy}." for name in matches.index[matches]
        ]

    def varying(self) -> Self:
        """Without the columns that hold one value or none."""
        counts = self.features.nunique(dropna=False)
        constant = list(counts.index[counts < 2])
        if not constant:
            return self
        if len(constant) == len(counts):
            raise InputError("No feature varies from row to row; add one that does.")
        remaining = replace(self, features=self.features.drop(columns=constant))
        return remaining.noting(f"Left out {listing(map(repr, constant))}: the same in every row.")


def listed(names: Iterable[Any]) -> list[Any]:
    """Column names as a list, where a lone string is one name."""
    return [names] if isinstance(names, str) else list(names)


def _check_classes(classes: pd.Index, rows: int, label: str) -> None:
    if len(classes) < 2:
        raise InputError(f"{label!r} holds only {list(classes)}; at least two classes are needed.")
    if len(classes) > min(LIMITS["classes"], max(rows // _ROWS_PER_CLASS, _FEW_CLASSES)):
        raise InputError(
            f"{label!r} has {len(classes):,} different values in {rows:,} rows; "
            "name a column of classes, or bin this one."
        )
