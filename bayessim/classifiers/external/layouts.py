"""The table that an estimator is fitted to: an array, unless a part of it asks for columns."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.utils import _safe_indexing

from bayessim.classifiers.external.parts import parts_of
from bayessim.core.frames import level_names

type Levels = Mapping[str, tuple[str, ...]]

_TEXT_DTYPES = ("category", "object", "str")


@dataclass(frozen=True, eq=False)
class FrameLayout:
    """How float rows become a DataFrame."""

    columns: tuple[str, ...]  # of the rows
    shown: tuple[str, ...] | None = None  # those that the estimator gets, if not all
    spelt_out: Levels = field(default_factory=dict)  # the columns shown by name, and not by code
    text_dtype: str = "object"

    def frame(self, rows: Any) -> pd.DataFrame:
        frame = pd.DataFrame(rows, columns=list(self.columns), copy=True)
        for name, levels in self.spelt_out.items():
            is_category = self.text_dtype == "category"
            dtype = pd.CategoricalDtype(levels) if is_category else self.text_dtype
            frame[name] = pd.Series(level_names(frame[name].to_numpy(), levels), frame.index, dtype)
        return frame if self.shown is None else frame[list(self.shown)]


def layout_for(estimator: Any, columns: tuple[str, ...], levels: Levels) -> FrameLayout | None:
    """None for an array. Levels are codes, unless it picks columns by type or lists their names."""
    parts = list(parts_of(estimator))
    if not any(map(_picks_columns, parts)):
        return None
    if not levels:
        return FrameLayout(columns)
    splitters = [part for part in parts if isinstance(part, ColumnTransformer)]
    coded = FrameLayout(columns)
    by_dtype = [FrameLayout(columns, spelt_out=levels, text_dtype=each) for each in _TEXT_DTYPES]
    for spelt in by_dtype:
        if any(_selected(each, spelt) - _selected(each, coded) for each in splitters):
            return spelt  # a selector looks for this kind of text
    for each in splitters:
        looks_for_numbers = _selected(each, coded) - _selected(each, by_dtype[0])
        if looks_for_numbers and each.remainder != "passthrough":
            return by_dtype[0]  # it leaves the text to the remainder
    named = {name for each in splitters for name in _columns_with_levels_listed(each, columns)}
    return FrameLayout(columns, spelt_out={name: levels[name] for name in levels if name in named})


def _picks_columns(part: Any) -> bool:
    marked = getattr(part, "categorical_features", None)
    names_them = isinstance(marked, list | tuple) and any(isinstance(c, str) for c in marked)
    return names_them or hasattr(part, "transformers")


def _selected(splitter: Any, layout: FrameLayout) -> set[tuple[str, str]]:
    """Each step of a `ColumnTransformer` that has a selector, with each column that it takes."""
    frame = layout.frame(np.zeros((1, len(layout.columns))))
    selected = set()
    for step, _, picked in splitter.transformers:
        if isinstance(picked, make_column_selector):
            selected |= {(step, column) for column in picked(frame)}
    return selected


def _columns_with_levels_listed(splitter: Any, columns: tuple[str, ...]) -> list[str]:
    names, found = pd.DataFrame([columns], columns=list(columns)), []
    for _, step, picked in splitter.transformers:
        if any(map(_lists_words, parts_of(step))):
            with suppress(Exception):  # a faulty choice of columns is for the fit to report
                picked = picked(names) if callable(picked) else picked
                found += np.ravel(_safe_indexing(names, picked, axis=1)).tolist()
    return found


def _lists_words(encoder: Any) -> bool:
    """Whether its `categories` or `drop` name any levels."""
    lists = [getattr(encoder, setting, None) for setting in ("categories", "drop")]
    entries = [entry for each in lists if isinstance(each, list | tuple) for entry in each]
    return any(isinstance(word, str) for entry in entries for word in np.ravel(entry))
