"""The user's table, with each column put to its use: label, feature, subject, time or none."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bayessim.core import InputError
from bayessim.data.dataset import Dataset
from bayessim.data.dates import as_days
from bayessim.data.groups import label_bound_columns, named_like_a_subject, subject_columns
from bayessim.data.identifiers import has_fractions, identifiers, named_like_an_identifier
from bayessim.data.reading import OpenTable, notes_of, open_table, read_table
from bayessim.data.reading.spelling import as_levels, matching, named
from bayessim.numerics.arrays import Floats


@dataclass(frozen=True, kw_only=True)
class Roles:
    """What the user said of the columns. The first three each name a column, or hold its values."""

    label: Any
    group: Any = None
    time: Any = None
    predictions: Sequence[str] = ()
    features: Sequence[Any] | None = None
    categorical: Sequence[Any] = ()
    ignore: Sequence[Any] = ()
    dates_as_days: bool = True  # otherwise they are text, like any other


@dataclass(frozen=True, eq=False)
class LabelledTable:
    """A dataset, with the columns that stand beside its features."""

    data: Dataset
    times: Floats | None  # for every row of the file
    predictions: pd.DataFrame  # the columns that hold them, for every row of the file
    readings: dict[str, str]  # how each column was read, in words


def read_labelled(X: Any, roles: Roles) -> LabelledTable:
    """Read the table, and settle the use of each column that `roles` leaves open."""
    table = _opened(X)
    frame = _typed(table, roles)
    label = _column(frame, roles.label, "the label")
    group = None if roles.group is None else _column(frame, roles.group, "the group")
    time = None if roles.time is None else _time_column(frame, roles.time)
    predictions = [named(name, frame) for name in roles.predictions]
    uses = [("the label", label), ("the group", group), ("the time", time)]
    readings = _distinct_uses(uses + [("the predictions", name) for name in predictions])

    as_given = {label, group, *predictions, *(matching(name, frame) for name in roles.categorical)}
    dates = []
    if roles.dates_as_days:
        dates = _convert_dates(frame, [name for name in frame if name not in as_given])
    # A column that orders the rows is also known of a new case, so it may be a feature too.
    keep_time = isinstance(roles.time, str) and time not in table.chosen(roles.ignore)
    candidates = [name for name in frame if name not in readings or (keep_time and name == time)]
    data = _dataset(frame, candidates, label, dates, roles)

    if group is not None:
        data = _in_groups(data, frame[group])
    else:
        unused = table.chosen(named_like_an_identifier) - set(frame)
        data = _with_unused_groups(data, table, unused)
    times = None
    if time is not None:
        times = _times(frame[time])
        data = data.keeping(np.isfinite(times[data.positions]), f"no {time!r}")
    data = data.varying()

    for name in candidates:
        reading = _reading(name, data)
        readings[name] = f"the time; {reading}" if name == time else reading
    return LabelledTable(data, times, frame[predictions], {name: readings[name] for name in frame})


def one_for_each_row(values: Any, rows: int, what: str) -> pd.Series:
    column = np.asarray(values, dtype=object)
    if column.shape not in ((rows,), (rows, 1)):
        message = f"X has {rows} rows, but {what}s have shape {column.shape}"
        raise InputError(f"{message}; give one for each row.")
    return pd.Series(column.ravel(), name=what)


def _names(*columns: Any) -> list[str]:
    return [column for column in columns if isinstance(column, str)]


def _opened(X: Any) -> OpenTable:
    if not isinstance(X, str | PathLike | pd.DataFrame | OpenTable):
        try:
            X = pd.DataFrame(X.toarray() if sparse.issparse(X) else X)
        except (TypeError, ValueError) as error:
            raise InputError(f"X must be a table of rows and columns: {error}") from None
    return open_table(X)


def _typed(table: OpenTable, roles: Roles) -> pd.DataFrame:
    """The columns that have a use."""
    levels = [*_names(roles.label, roles.group), *roles.predictions]
    needed = table.chosen([*levels, *_names(roles.time), *(roles.features or ())])
    frame = table.typed(
        categorical=[*levels, *roles.categorical],
        columns=None if roles.features is None else needed,
        ignore=table.chosen(roles.ignore) - needed,
        optional=table.chosen(named_like_an_identifier) - needed,
    )
    # A subject's rows belong together even where its column is not wanted as a feature.
    unused = table.chosen(named_like_a_subject) - set(frame)
    if unused and roles.group is None:
        subjects = table.typed(categorical=unused, columns=unused, optional=unused)
        for name in subject_columns(subjects):
            frame[name] = subjects[name].array
    return frame


def _column(frame: pd.DataFrame, given: Any, what: str) -> str:
    """The name of a column that was named, or that is now added from the values given."""
    if isinstance(given, str):
        return named(given, frame)
    values = one_for_each_row(given, len(frame), what)
    short_name = what.removeprefix("the ")
    name = what if short_name in frame else short_name
    frame[name] = as_levels(values, [])
    return name


def _time_column(frame: pd.DataFrame, given: Any) -> str:
    if isinstance(given, str):
        return named(given, frame)
    name = "the time"
    one_for_each_row(given, len(frame), name)  # only to check the shape: it loses the type
    frame[name] = read_table(pd.DataFrame({name: np.ravel(given)}))[name].array
    return name


def _distinct_uses(uses: Sequence[tuple[str, str | None]]) -> dict[str, str]:
    use_of: dict[str, str] = {}
    for use, name in uses:
        if name in use_of:
            raise InputError(f"{name!r} is both {use_of[name]} and {use}; name another column.")
        if name is not None:
            use_of[name] = use
    return use_of


def _convert_dates(frame: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """Replace each column of dates by days, and return their names."""
    dates, notes = [], notes_of(frame)
    for name in names:
        days = as_days(frame[name], notes)
        if days is not None:
            frame[name] = days
            dates.append(name)
    frame.attrs["notes"] = notes
    return dates


def _times(column: pd.Series) -> Floats:
    if column.dtype.kind != "f":
        raise InputError(
            f"{column.name!r} holds neither numbers nor dates, so it cannot order rows."
        )
    return column.to_numpy()


def _in_groups(data: Dataset, column: pd.Series) -> Dataset:
    groups = column.iloc[data.positions]
    if groups.nunique() < 2:
        raise InputError(f"{column.name!r} holds one group; testing on new groups needs two.")
    return replace(data, subjects=groups.to_frame())


def _with_unused_groups(data: Dataset, table: OpenTable, unused: set[str]) -> Dataset:
    """Ignoring a column such as `lesion_id` must not let its rows cross folds.

    It takes such a name. Other ignored columns that fix the label are, as a rule, finer labels.
    """
    if not unused:
        return data
    columns = table.typed(columns=unused, optional=unused).iloc[data.positions]
    # Beside the features, so that rows which merely share a value are not taken for copies.
    beside_features = data.features.assign(**{name: columns[name].array for name in columns})
    bound = label_bound_columns(beside_features, data.labels)
    groups = {name: columns[name].array for name in columns if name in bound}
    return replace(data, subjects=data.subjects.assign(**groups))


def _dataset(
    frame: pd.DataFrame, candidates: list[str], label: str, dates: list[str], roles: Roles
) -> Dataset:
    features, left_out, subjects = _sort_candidates(frame, candidates, label, dates, roles)
    data = Dataset.from_frame(frame[[label, *features, *left_out]], label, left_out)
    return replace(data, subjects=frame[subjects].iloc[data.positions], dates=tuple(dates))


def _sort_candidates(
    frame: pd.DataFrame, candidates: list[str], label: str, dates: list[str], roles: Roles
) -> tuple[list[str], dict[str, str], list[str]]:
    """The features, the reason for each column left out, and the columns that join rows."""
    if roles.features is not None:
        wanted = {named(name, frame) for name in roles.features}
        unused = [name for name in candidates if name not in wanted]
        features = [name for name in candidates if name in wanted]
        return features, {}, list(subject_columns(frame[unused]))
    undated = frame[[name for name in candidates if name not in dates]]
    named_subjects = subject_columns(undated)
    labels = frame[label].array.codes
    left_out = identifiers(undated, labels) | named_subjects
    rest = [name for name in candidates if name not in left_out]
    bound = {}
    if roles.group is None and len(rest) > 1:
        bound = label_bound_columns(frame[rest], labels)
    # A measurement that is made once for each subject joins rows, but is still a feature.
    left_out |= {
        name: reason
        for name, reason in bound.items()
        if name not in dates and not has_fractions(frame[name])
    }
    features = [name for name in rest if name not in left_out]
    # Where two columns cross, only the first groups the rows, so the surest come first.
    subjects = list(dict.fromkeys([*named_subjects, *bound, *left_out]))
    return features, left_out, subjects


def _reading(name: str, data: Dataset) -> str:
    if name not in data.features:
        repeats = name in data.subjects and data.subjects[name].dropna().duplicated().any()
        return "groups" if repeats else "left out"
    column = data.features[name]
    if name in data.dates:
        kind = "dates"
    elif column.dtype.kind == "f":
        kind = "numbers"
    else:
        kind = f"{column.nunique():,} levels"
    gaps = column.isna().sum()
    return f"{kind}, {gaps:,} missing" if gaps else kind
