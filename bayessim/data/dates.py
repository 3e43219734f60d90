"""Columns of dates, which the table reader leaves as levels, turned into numbers of days."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from bayessim.numerics.arrays import Floats

_YEAR_AND_MONTH = re.compile(r"(?=.*%[Yy])(?=.*%[mbB])")
# pandas guesses no format with a year of two digits.
_SHORT_FORMATS = ("%m/%d/%y", "%d/%m/%y", "%d.%m.%y", "%d-%b-%y", "%m/%d/%y %H:%M", "%b %Y")
_EPOCH = pd.Timestamp(0, tz="UTC").as_unit("s")
_DAY = pd.Timedelta(days=1).as_unit("s")
# A few cells such as "unknown" do not stop a column from being dates. They become gaps.
_LEAST_SHARE = 0.95


def as_days(column: pd.Series) -> Floats | None:
    """Days since 1970, NaN at a gap, or None unless the column's levels are dates."""
    if not isinstance(column.dtype, pd.CategoricalDtype) or column.cat.categories.empty:
        return None
    texts, codes = column.cat.categories.astype(str), column.cat.codes.to_numpy()
    best, best_share = None, 0.0
    for form in _formats(texts[len(texts) // 2]):
        moments = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
        days = ((moments - _EPOCH) / _DAY).to_numpy(float)
        share = np.isfinite(days[codes[codes >= 0]]).mean()
        if share > best_share:
            best, best_share = days, share
    if best is None or best_share < _LEAST_SHARE:
        return None
    return np.where(codes >= 0, best[codes], np.nan)


def calendar_parts(days: Floats) -> list[Floats]:
    """The parts of a date that recur: time of day, weekday, day of the month and of the year."""
    moments = pd.to_datetime(np.floor(days), unit="D")
    span = np.nanmax(days) - np.nanmin(days)
    by_period = {1: days % 1, 7: moments.day_of_week, 31: moments.day, 366: moments.day_of_year}
    parts = [np.asarray(part, float) for period, part in by_period.items() if span > period]
    return [part for part in parts if np.nanmax(part) > np.nanmin(part)]


def _formats(example: str) -> list[str]:
    """The formats that could have written `example`, with the month first and the day first."""
    if not re.search(r"\d", example) or re.fullmatch(r"[-+]?[\d.]?\d*[.,]?\d*", example):
        return []
    if re.match(r"\d{4}-\d\d(-|$)", example):
        return ["ISO8601"]
    with warnings.catch_warnings(action="ignore"):  # it warns when the day must come first
        guesses = [guess_datetime_format(example, dayfirst=first) for first in (False, True)]
    forms = [form for form in dict.fromkeys(guesses) if form and _YEAR_AND_MONTH.match(form)]
    return forms or list(_SHORT_FORMATS)
