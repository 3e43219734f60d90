"""The cases to classify, matched to a model's features."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from bayessim.core import InputError
from bayessim.core.errors import suggest
from bayessim.core.text import listing
from bayessim.data.reading import OpenTable, Table, open_table
from bayessim.data.reading.grid import Grid
from bayessim.data.reading.options import Options
from bayessim.data.reading.spelling import NUMERIC_GAPS, TEXT_GAPS, Spellings
from bayessim.numerics.arrays import Floats

type Cases = Mapping[Any, Any] | pd.Series | Table

_BOOLEAN_DIGITS = {"false": "0", "true": "1"}
_MISSPELLING_SIMILARITY = 0.8


def is_one_case(cases: Any) -> bool:
    return isinstance(cases, Mapping | pd.Series)


def open_cases(cases: Cases, features: Collection[str]) -> OpenTable:
    """One case becomes a table of one row, and may name nothing but features."""
    if not isinstance(cases, Mapping | pd.Series):
        return open_table(cases)
    spellings = Spellings(features)
    names = [spellings.named(name, "feature") for name, _ in cases.items()]
    cells = ["" if value is None else str(value) for _, value in cases.items()]
    row = pd.DataFrame([cells], index=[1], columns=names, dtype=object)
    return OpenTable(Grid.of_frame(row), Options(), notes=[])


def case_table(
    cases: OpenTable,
    features: Collection[str],
    levels: Mapping[str, Collection[str]],
    notes: list[str],
) -> pd.DataFrame:
    """A column for each feature that is given, in the features' order and under their names.

    Those with `levels` are categorical, and the others floats.
    """
    feature_of = _features_by_column(cases.names, features, notes)
    categorical = [name for name, feature in feature_of.items() if feature in levels]
    frame = cases.typed(categorical=categorical, columns=list(feature_of))
    frame.attrs = {}
    columns = {}
    for name, feature in feature_of.items():
        if feature in columns:
            raise InputError(f"Two columns of the cases give {feature!r}; keep one.")
        column = frame[name].rename(feature)
        if feature in levels:
            # A word such as NA is a gap, unless the model has it as a level.
            gaps = column.cat.categories.intersection(TEXT_GAPS).difference(list(levels[feature]))
            columns[feature] = column.cat.remove_categories(gaps).cat.remove_unused_categories()
        else:
            columns[feature] = column if column.dtype.kind == "f" else _numbers(column)
    in_order = {name: columns[name] for name in features if name in columns}
    return pd.DataFrame(in_order, index=frame.index)


def _features_by_column(
    names: list[str], features: Collection[str], notes: list[str]
) -> dict[str, str]:
    """Spare columns are ignored, unless one may be a misspelling of an absent feature."""
    spellings = Spellings(features)
    feature_of, spare = {}, []
    for name in names:
        feature = spellings.matching(name)
        if feature is None:
            spare.append(name)
        else:
            feature_of[name] = feature
    absent = set(features) - set(feature_of.values())
    for name in spare:
        if not feature_of or get_close_matches(name, absent, cutoff=_MISSPELLING_SIMILARITY):
            raise InputError(f"There is no feature {name!r}. {suggest(name, features)}")
    if spare:
        notes.append(f"Not features, so ignored: {listing(map(repr, spare))}.")
    return feature_of


def _numbers(column: pd.Series) -> Floats:
    """The values of a categorical column whose feature is numeric."""
    texts = column.cat.categories
    spelled = [_BOOLEAN_DIGITS.get(text.lower(), text) for text in texts]
    values = pd.to_numeric(np.array(spelled, dtype=object), errors="coerce").astype(float)
    words = texts[~np.isfinite(values) & ~texts.isin(NUMERIC_GAPS)]
    faulty = column.isin(words).to_numpy()
    if faulty.any():
        first = faulty.argmax()
        where = f"Row {column.index[first]} has" if len(column) > 1 else "The case has"
        remedy = "give a number, or leave it out"
        raise InputError(f"{where} {column.iloc[first]!r} for {column.name!r}; {remedy}.")
    return np.append(values, np.nan)[column.cat.codes]  # a gap has the code -1
