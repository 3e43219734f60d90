"""Rows of several classes, put into one table in a given order."""

from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.jit import kernel


@kernel
def place_rows(rows: Floats, positions: Ints, table: Floats) -> None:
    """`table[positions] = rows`, for which NumPy is slow when `rows` lie in memory by column."""
    for i, position in enumerate(positions):
        for j in range(rows.shape[1]):
            table[position, j] = rows[i, j]
