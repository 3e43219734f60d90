"""An argmin in which near ties go to the first. As one kernel, it leaves other threads free."""

import numpy as np

from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.jit import kernel

_COLUMNS_IN_CACHE = 512


@kernel
def first_least(values: Floats, tie: float, is_relative: bool) -> Ints:
    """For each column of (A, n), the first row within `tie` of its least; 0 if one is NaN."""
    firsts = np.zeros(values.shape[1], dtype=np.intp)
    for start in range(0, len(firsts), _COLUMNS_IN_CACHE):
        stop = start + _COLUMNS_IN_CACHE
        limits, found = values[0, start:stop].copy(), firsts[start:stop]
        for action in range(1, len(values)):
            row = values[action, start:stop]
            for i in range(len(row)):
                limits[i] = row[i] if row[i] < limits[i] or row[i] != row[i] else limits[i]
        for i in range(len(limits)):
            limits[i] += tie * abs(limits[i]) if is_relative else tie
        for action in range(len(values) - 1):
            row = values[action, start:stop]
            for i in range(len(row)):
                found[i] += (found[i] == action) & (row[i] > limits[i])
    return firsts
