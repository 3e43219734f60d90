"""Rows as a table for users: a column by name, with levels spelt out."""

import numpy as np
import pandas as pd

from bayessim.core.population import Population
from bayessim.numerics.arrays import Floats


def as_frame(population: Population, rows: Floats) -> pd.DataFrame:
    """A new table of rows (n, d). Counts are whole numbers, and a gap is NaN."""
    frame = pd.DataFrame(rows, columns=list(population.columns), copy=True)
    for name, values, discrete in zip(population.columns, rows.T, population.discrete, strict=True):
        if name in population.levels:
            codes = np.nan_to_num(values, nan=-1).astype(np.intp)
            frame[name] = np.array([*population.levels[name], np.nan], dtype=object)[codes]
        elif discrete and (values == values.round()).all():
            frame[name] = values.astype(np.int64)
    return frame
