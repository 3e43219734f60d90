"""Rows as a table for users: a column by name, with levels spelt out."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bayessim.core.population import Population
from bayessim.numerics.arrays import Floats


def as_frame(population: Population, rows: Floats) -> pd.DataFrame:
    """A new table of rows (n, d). Counts are whole numbers, and a gap is NaN."""
    frame = pd.DataFrame(rows, columns=list(population.columns), copy=True)
    for name, values, discrete in zip(population.columns, rows.T, population.discrete, strict=True):
        if name in population.levels:
            frame[name] = level_names(values, population.levels[name])
        elif discrete and (values == values.round()).all():
            frame[name] = values.astype(np.int64)
    return frame


def level_names(codes: Floats, levels: Sequence[str]) -> np.ndarray:
    """A gap stays NaN."""
    return np.array([*levels, np.nan], dtype=object)[np.nan_to_num(codes, nan=-1).astype(np.intp)]
