import numpy as np
import pandas as pd
import pytest

from bayessim.data.dates import as_days

MOMENTS = pd.date_range("2023-11-20", periods=90)


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%b %d, %Y"],
)
def test_dates_become_days(form):
    days = as_days(pd.Series([*MOMENTS.strftime(form), None], dtype="category"))
    assert np.array_equal(days, np.r_[19681 + np.arange(90), np.nan], equal_nan=True)


@pytest.mark.parametrize(
    "levels", [["May", "June"], ["2019", "2020"], ["10-19", "20-29"], ["1.2.3", "1.2.4"], ["A1"]]
)
def test_other_levels_are_not_dates(levels):
    assert as_days(pd.Series(levels, dtype="category")) is None
