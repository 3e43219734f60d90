"""Mixed columns with gaps, rotated into the arrays that learners take. No label is looked at."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import rankdata

from bayessim.data.dataset import Dataset
from bayessim.data.dates import calendar_parts
from bayessim.data.identifiers import has_fractions
from bayessim.numerics.arrays import Bools, Floats, Ints

# A column with more levels than this is described by each level's class shares, and only
# its common levels get an indicator as well.
_FEW_LEVELS = 12
_COMMON_SHARE = 1 / 64
_ROWS_PER_CODE = 4
# In spans of the middle 98%: one wild value would set the scale of its column, so such values
# are squeezed together, in their order.
_WILD_FROM, _WILD_ROOM = 2, 0.25


class Kind(IntEnum):
    MEASUREMENT = 0  # standardised
    INDICATOR = 1  # centred
    LEVELS = 2  # codes from 0, of a column with many levels
    WHOLE_NUMBERS = 3  # ranks from 0, of numbers that may be codes, as postcodes are


@dataclass(frozen=True, eq=False)
class Encoding:
    """Each feature of a table as one or more columns of floats."""

    values: Floats  # (n, d)
    normal_scores: Floats  # (n, d) the same, with each measurement made normal by its ranks
    kinds: Ints  # (d,) each column's `Kind`
    sources: Ints  # (d,) the position of each column's feature in the table

    @classmethod
    def of(cls, data: Dataset) -> Self:
        # Some learners are random, so a fixed order keeps the file's own from mattering.
        names = sorted(data.features, key=lambda name: (len(name), name.casefold()))
        columns, kinds, sources = [], [], []
        for name in names:
            for kind, column in _columns(data.features[name], name in data.dates):
                columns.append(column)
                kinds.append(kind)
                sources.append(data.features.columns.get_loc(name))
        values = np.array(columns, dtype=float)
        measured = np.equal(kinds, Kind.MEASUREMENT)
        normal_scores = values.copy()
        normal_scores[measured] = ndtri(rankdata(values[measured], axis=1) / (len(data) + 1))
        return cls(values.T.copy(), normal_scores.T.copy(), np.array(kinds), np.array(sources))

    @property
    def coded(self) -> Bools:
        """The columns (d,) that hold codes, on which no arithmetic makes sense."""
        return self.kinds >= Kind.LEVELS

    @property
    def points(self) -> Floats:
        """The rows as points in space: their measurements and indicators."""
        return self.values[:, ~self.coded]

    def take(self, rows: Ints) -> Self:
        return replace(self, values=self.values[rows], normal_scores=self.normal_scores[rows])

    def followed_by(self, other: "Encoding") -> Self:
        return replace(
            self,
            values=np.vstack([self.values, other.values]),
            normal_scores=np.vstack([self.normal_scores, other.normal_scores]),
        )


def _columns(feature: pd.Series, is_date: bool) -> Iterator[tuple[Kind, Floats]]:
    if feature.dtype.kind != "f" or feature.nunique() <= 2:
        yield from _level_columns(feature)
        return
    values = feature.to_numpy()
    yield Kind.MEASUREMENT, _standardised(values)
    if feature.hasnans:
        yield Kind.INDICATOR, _centred(np.isnan(values))
    if is_date:
        for part in calendar_parts(values):
            yield Kind.MEASUREMENT, _standardised(part)
    repeats_often = _FEW_LEVELS < feature.nunique() <= len(feature) / _ROWS_PER_CODE
    if repeats_often and not has_fractions(feature):
        yield Kind.WHOLE_NUMBERS, np.unique(values, return_inverse=True)[1].astype(float)


def _level_columns(feature: pd.Series) -> Iterator[tuple[Kind, Floats]]:
    codes = pd.factorize(feature, use_na_sentinel=False)[0]
    counts = np.bincount(codes)
    shown = np.argsort(-counts, kind="stable")
    if len(counts) == 2:
        shown = shown[1:]
    elif len(counts) > _FEW_LEVELS:
        shown = shown[counts[shown] >= _COMMON_SHARE * len(codes)]
        yield Kind.LEVELS, codes
    for level in shown:
        yield Kind.INDICATOR, _centred(codes == level)


def _standardised(values: Floats) -> Floats:
    known = ~np.isnan(values)
    low, median, high = np.quantile(values[known], [0.01, 0.5, 0.99])
    centred = np.where(known, values, median) - median
    if high > low:
        in_spans = centred / (high - low)
        tame = np.clip(in_spans, -_WILD_FROM, _WILD_FROM)
        centred = tame + _WILD_ROOM * np.arctan(in_spans - tame)
    centred /= np.abs(centred).max()
    return (centred - centred.mean()) / centred.std()


def _centred(flags: Bools) -> Floats:
    """An indicator that spans two deviations, as a balanced one does when standardised."""
    return 2 * (flags - flags.mean())
