"""The cases to classify, matched to a model's features."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from bayessim.core import InputError
from bayessim.core.errors import suggest
from bayessim.data.reading import Table, read_table
from bayessim.data.reading.grid import TEXT
from bayessim.data.reading.spelling import matching, named

type Cases = Mapping[Any, Any] | pd.Series | Table


def is_one(cases: Cases) -> bool:
    return isinstance(cases, Mapping | pd.Series)


def case_table(
    cases: Cases, features: Collection[str], coded: Collection[str], notes: list[str]
) -> pd.DataFrame:
    """One column for each feature given, under its own name; those in `coded` are categorical."""
    if isinstance(cases, Mapping | pd.Series):
        names = [named(name, features, "feature") for name, _ in cases.items()]
        cells = [["" if value is None else str(value) for _, value in cases.items()]]
        cases = pd.DataFrame(cells, index=[1], columns=names).astype(TEXT)
    frame = read_table(cases, categorical=lambda name: matching(name, features) in coded)
    found = {name: feature for name in frame if (feature := matching(name, features))}
    spare, absent = frame.columns.difference(list(found)), set(features) - set(found.values())
    for name in spare:
        if not found or get_close_matches(name, absent, cutoff=0.8):
            raise InputError(f"There is no feature {name!r}. {suggest(name, features)}")
    if len(spare):
        notes.append(f"Not features, so ignored: {', '.join(map(repr, spare[:12]))}.")
    frame.attrs = {}
    frame = frame[list(found)].rename(columns=found)
    frame = frame[[name for name in features if name not in absent]]
    for name, column in frame.items():
        if name not in coded and column.dtype.kind != "f":
            frame[name] = _numbers(column)
    return frame


def _numbers(column: pd.Series) -> Any:
    values = pd.to_numeric(column.astype(object), errors="coerce").astype(float)
    for row, value in column[column.notna() & ~np.isfinite(values)].head(1).items():
        where = f"Row {row} has" if len(column) > 1 else "The case has"
        raise InputError(f"{where} {value!r} for {column.name!r}; give a number, or leave it out.")
    return values


def shown(value: Any) -> str:
    return value if isinstance(value, str) else f"{value:.12g}"
