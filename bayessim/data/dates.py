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


def as_days(column: pd.Series, notes: list[str]) -> Floats | None:
    """Days since 1970, NaN at a gap, or None unless the column's levels are dates."""
    if not isinstance(column.dtype, pd.CategoricalDtype) or column.cat.categories.empty:
        return None
    texts, codes = column.cat.categories.astype(str), column.cat.codes.to_numpy()
    filled = codes[codes >= 0]
    readings = {form: _days(texts, form) for form in _formats(texts[len(texts) // 2])}
    counts = {form: np.isfinite(days[filled]).sum() for form, days in readings.items()}
    most = max(counts.values(), default=0)
    if most == 0 or most < _LEAST_SHARE * len(filled):
        return None
    chosen, *as_good = (form for form, count in counts.items() if count == most)
    days = readings[chosen]
    if most < len(filled):
        unread = len(filled) - most
        notes.append(f"In {column.name!r}, {unread:,} cells are not dates, and count as gaps.")
    if any(not np.array_equal(readings[form], days, equal_nan=True) for form in as_good):
        notes.append(
            f"In {column.name!r}, the day and the month could be either way round. They were read "
            f"as {chosen}; if that is wrong, write them as YYYY-MM-DD."
        )
    return np.where(codes >= 0, days[codes], np.nan)


def calendar_parts(days: Floats) -> list[Floats]:
    """The parts of a date that recur: time of day, weekday, day of the month and of the year."""
    moments = pd.to_datetime(np.floor(days), unit="D")
    span = np.nanmax(days) - np.nanmin(days)
    by_period = {1: days % 1, 7: moments.day_of_week, 31: moments.day, 366: moments.day_of_year}
    parts = [np.asarray(part, float) for period, part in by_period.items() if span > period]
    return [part for part in parts if np.nanmax(part) > np.nanmin(part)]


def _days(texts: pd.Index, form: str) -> Floats:
    moments = pd.to_datetime(texts, format=form, errors="coerce", utc=True)
    return ((moments - _EPOCH) / _DAY).to_numpy(float)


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
