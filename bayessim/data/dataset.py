"""A table split into its label and its features."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayessim.core import InputError
from bayessim.core.limits import LIMITS
from bayessim.data.identifiers import identifiers
from bayessim.data.reading import Table, notes_of, read_table
from bayessim.data.reading.spelling import named
from bayessim.numerics.arrays import Bools, Ints


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled rows. Each feature is a float column, NaN where missing, or a categorical one."""

    features: pd.DataFrame
    labels: Ints
    classes: tuple[str, ...]
    positions: Ints  # where each row stood in the table
    subjects: pd.DataFrame  # identifiers: rows that share one belong together
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        table: Table,
        label: Any,
        features: Iterable[Any] | None = None,
        categorical: Iterable[Any] = (),
    ) -> Self:
        """Rows without a label go. So do identifiers, unless `features` names them."""
        chosen = None if features is None else [label, *listed(features)]
        frame = read_table(table, categorical=[label, *listed(categorical)], columns=chosen)
        notes, frame.attrs = notes_of(frame), {}
        target = frame.pop(named(label, frame)).array
        _check_classes(target.categories, len(target), label)
        reasons = identifiers(frame) if features is None else {}
        notes += [f"Left out {name!r}: {reason}." for name, reason in reasons.items()]
        if len(reasons) == frame.shape[1]:
            raise InputError(" ".join([*notes, f"No column is left to predict {label!r} from."]))
        whole = cls(
            features=frame.drop(columns=list(reasons)),
            labels=target.codes.astype(np.intp),
            classes=tuple(target.categories),
            positions=np.arange(len(frame)),
            subjects=frame[list(reasons)],
            notes=tuple(notes),
        )
        return whole.keeping(whole.labels >= 0, f"no {label!r}")

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def counts(self) -> Ints:
        return np.bincount(self.labels, minlength=len(self.classes))

    @property
    def numeric(self) -> list[str]:
        return [name for name, dtype in self.features.dtypes.items() if dtype.kind == "f"]

    @property
    def levels(self) -> dict[str, tuple[str, ...]]:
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

    def keeping(self, rows: Bools, lack: str) -> Self:
        """These rows, with a note that the others were left out for having `lack`."""
        if rows.all():
            return self
        note = f"Left out {(~rows).sum():,} of {len(rows):,} rows, which have {lack}."
        return replace(self.take(rows), notes=(*self.notes, note))

    def giveaways(self) -> list[str]:
        """A note for each feature that is the label under other names."""
        by_class = self.features.groupby(self.labels)
        twins = (self.features.nunique() == len(self.classes)) & (by_class.nunique() == 1).all()
        remedy = "leave it out (--ignore) unless it is known before the class is"
        return [
            f"{name!r} matches the label in every row; {remedy}." for name in twins.index[twins]
        ]

    def varying(self) -> Self:
        """Without the columns that hold one value or none."""
        flat = [name for name, count in self.features.nunique(dropna=False).items() if count < 2]
        if len(flat) == self.features.shape[1]:
            raise InputError("No feature varies from row to row; add one that does.")
        notes = [f"Left out {', '.join(map(repr, flat[:12]))}: the same in every row."] * bool(flat)
        return replace(self, features=self.features.drop(columns=flat), notes=(*self.notes, *notes))


def listed(names: Iterable[Any]) -> list[Any]:
    return [names] if isinstance(names, str) else list(names)


def _check_classes(classes: pd.Index, rows: int, label: Any) -> None:
    if len(classes) < 2:
        raise InputError(f"{label!r} holds only {list(classes)}; at least two classes are needed.")
    if len(classes) > min(LIMITS["classes"], max(rows // 3, 20)):
        raise InputError(
            f"{label!r} has {len(classes):,} different values in {rows:,} rows; "
            "name a column of classes, or bin this one."
        )
