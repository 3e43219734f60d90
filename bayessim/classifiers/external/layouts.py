"""The table that an estimator is fitted to: an array, unless a part of it asks for columns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector

from bayessim.classifiers.external.parts import parts_of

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
            named = pd.Categorical.from_codes(frame[name].fillna(-1).astype(int), levels)
            frame[name] = pd.Series(named, frame.index).astype(self.text_dtype)
        return frame if self.shown is None else frame[list(self.shown)]


def layout_for(estimator: Any, columns: tuple[str, ...], levels: Levels) -> FrameLayout | None:
    """None for an array. Levels are codes, unless it looks for text or mentions their names."""
    parts = list(parts_of(estimator))
    if not any(map(_picks_columns, parts)):
        return None
    for dtype in _TEXT_DTYPES if levels else ():
        spelt = FrameLayout(columns, spelt_out=levels, text_dtype=dtype)
        if any(_selects_text(selector, spelt) for selector in _selectors(parts)):
            return spelt
    words = {word for part in parts for word in _levels_mentioned(part)}
    return FrameLayout(columns, spelt_out={c: own for c, own in levels.items() if words & set(own)})


def _picks_columns(part: Any) -> bool:
    marked = getattr(part, "categorical_features", None)
    names_them = isinstance(marked, list | tuple) and any(isinstance(c, str) for c in marked)
    return names_them or hasattr(part, "transformers")


def _selectors(parts: list[Any]) -> list[make_column_selector]:
    picks = [entry[-1] for part in parts for entry in getattr(part, "transformers", ())]
    return [pick for pick in picks if isinstance(pick, make_column_selector)]


def _selects_text(selector: make_column_selector, spelt: FrameLayout) -> bool:
    """Whether it takes a column when its levels are spelt out, that it leaves when they are not."""
    row = np.zeros((1, len(spelt.columns)))
    return bool(
        set(selector(spelt.frame(row))) - set(selector(FrameLayout(spelt.columns).frame(row)))
    )


def _levels_mentioned(encoder: Any) -> list[str]:
    """The words that its `categories` and `drop` list."""
    lists = [getattr(encoder, setting, None) for setting in ("categories", "drop")]
    entries = [entry for each in lists if isinstance(each, list | tuple) for entry in each]
    return [word for entry in entries for word in np.ravel(entry).tolist() if isinstance(word, str)]
