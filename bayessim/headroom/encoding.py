"""Mixed columns with gaps, turned into the arrays that learners take. No label is looked at."""

import numpy as np
import pandas as pd

from bayessim.numerics.arrays import Bools, Floats

_MOST_LEVELS = 64
# In spans of the middle 98%: one wild value would otherwise set the scale of its column.
_REACH = 2


def encoded(features: pd.DataFrame) -> tuple[Floats, int]:
    """Rows (n, d), and how many columns are standardised measurements; indicators follow those."""
    measures, indicators = [], []
    # Some learners are random, so a fixed order keeps the file's own from mattering.
    for _, column in sorted(features.items(), key=lambda item: (len(item[0]), item[0].casefold())):
        if column.dtype.kind != "f" or column.nunique() <= 2:
            indicators += _indicators(column)
            continue
        measures.append(_standardised(column.to_numpy()))
        if column.hasnans:
            indicators.append(column.isna().to_numpy())
    # An indicator spans two deviations, as a balanced one does when standardised.
    centred = [2 * (flags - flags.mean()) for flags in indicators]
    return np.column_stack([*measures, *centred]), len(measures)


def _standardised(values: Floats) -> Floats:
    known = ~np.isnan(values)
    low, middle, high = np.quantile(values[known], [0.01, 0.5, 0.99])
    centred = np.where(known, values, middle) - middle
    if high > low:
        centred = np.clip(centred / (high - low), -_REACH, _REACH)
    centred /= np.abs(centred).max()
    return (centred - centred.mean()) / centred.std()


def _indicators(column: pd.Series) -> list[Bools]:
    codes = pd.factorize(column, use_na_sentinel=False)[0]
    commonest = np.argsort(-np.bincount(codes), kind="stable")[:_MOST_LEVELS]
    return [codes == code for code in commonest[int(len(commonest) == 2) :]]
