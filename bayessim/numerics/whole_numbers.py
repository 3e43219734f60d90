"""Passes over tables of counts (columns, n), each of which NumPy would make two or three."""

import numpy as np

from bayessim.numerics.arrays import Bools, Floats, Ints
from bayessim.numerics.jit import simd_kernel

_LARGEST = 2.0**62


@simd_kernel
def as_integers(values: Floats) -> tuple[Ints, Bools]:
    """The values as integers, and the cases (n,) in which all of them are whole."""
    integers = np.empty(values.shape, dtype=np.int64)
    misfits = np.zeros(values.shape[1], dtype=np.int64)
    for column in range(len(values)):
        row, out = values[column], integers[column]
        for i in range(len(row)):
            out[i] = np.int64(row[i] if abs(row[i]) < _LARGEST else 0.0)
            misfits[i] += out[i] != row[i]
    return integers, misfits == 0


@simd_kernel
def sum_of_lookups(table: Floats, counts: Ints) -> Floats:
    """Σ_j table[j, counts[j]] for each case (n,). Every count must lie within the table."""
    sums = np.zeros(counts.shape[1])
    for column in range(len(counts)):
        entries, row = table[column], counts[column]
        for i in range(len(row)):
            sums[i] += entries[np.uint64(row[i])]
    return sums
