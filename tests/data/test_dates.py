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
    notes = []
    days = as_days(pd.Series([*MOMENTS.strftime(form), None], dtype="category"), notes)
    assert not notes
    assert np.array_equal(days, np.r_[19681 + np.arange(90), np.nan], equal_nan=True)


@pytest.mark.parametrize(
    "levels", [["May", "June"], ["2019", "2020"], ["10-19", "20-29"], ["1.2.3", "1.2.4"], ["A1"]]
)
def test_other_levels_are_not_dates(levels):
    assert as_days(pd.Series(levels, dtype="category"), []) is None


def test_dates_that_could_be_read_two_ways_get_a_note():
    notes = []
    days = as_days(pd.Series(["01/02/1970", "01/03/1970"], dtype="category"), notes)
    assert days.tolist() == [1, 2] and "read as %m/%d/%Y" in notes[0]
