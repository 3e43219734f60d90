"""Standard normals from randomised Sobol points.

The sequence gets Matoušek's linear scramble once, and each copy of it a random digital shift. A
point is the XOR of a table entry, for the low bits of its index, with one number for the high bits.
"""

import warnings
from functools import cache

import numpy as np
from scipy.special import ndtr

from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.jit import kernel
from bayessim.numerics.normals import BITS, BLOCK, polynomial, quantiles
from bayessim.numerics.variates import standard_normals

_TABLE_BITS = BLOCK.bit_length() - 1
# Later coordinates gain nothing from Sobol points, and cost time to set up.
_MOST_SOBOL_DIMENSIONS = 1024
_INDEX_BITS = 32


class SobolNormals:
    """One scrambled Sobol sequence. Each row of `shifts` flips its digits into an independent,
    unbiased copy; sharing the scramble makes many copies as cheap as one.
    """

    def __init__(self, dimension: int, rng: np.random.Generator) -> None:
        self.dimension = dimension
        self._directions = _scrambled(_directions(min(dimension, _MOST_SOBOL_DIMENSIONS)), rng)
        self._table = _span(self._directions[:, :_TABLE_BITS])

    def shifts(self, copies: int, rng: np.random.Generator) -> Ints:
        """Shape (copies, dimension)."""
        return rng.integers(2**BITS, size=(copies, self.dimension), dtype=np.int64)

    def normals(self, shifts: Ints, start: int, count: int) -> Floats:
        """Points start, start + 1, ... of each copy in turn, as columns.

        Shape (dimension, copies × count). Narrower `shifts` give the leading coordinates.
        """
        covered = min(shifts.shape[1], _MOST_SOBOL_DIMENSIONS)
        out = np.empty((shifts.shape[1], len(shifts) * count))
        leading = np.ascontiguousarray(shifts[:, :covered])
        _fill(self._table, self._directions, leading, start, polynomial(), out)
        uncovered = len(out) - covered
        if uncovered:
            for copy, shift in enumerate(shifts):
                rng = np.random.default_rng([int(shift[covered]), start])
                columns = slice(copy * count, (copy + 1) * count)
                out[covered:, columns] = standard_normals((uncovered, count), rng)
        return out


def digits_of(normals: Floats) -> Ints:
    """The shift that puts a sequence's first point at these normals."""
    return np.minimum(ndtr(normals) * 2.0**BITS, 2**BITS - 1).astype(np.int64)


def sobol_normals(dimension: int, count: int, rng: np.random.Generator) -> Floats:
    """One randomised point set, shape (dimension, count)."""
    sequence = SobolNormals(dimension, rng)
    return sequence.normals(sequence.shifts(1, rng), 0, count)


@cache
def _directions(dimension: int) -> np.ndarray:
    """Sobol's direction numbers (dimension, index bits), as fractions of 2**BITS."""
    from scipy.stats import qmc

    if dimension == 0:
        return np.zeros((0, _INDEX_BITS), dtype=np.int64)
    with warnings.catch_warnings(action="ignore"):
        # SciPy has no public name for them; a test holds them against its points.
        numbers = qmc.Sobol(dimension, scramble=False, bits=_INDEX_BITS)._sv
    return numbers.astype(np.int64) << (BITS - _INDEX_BITS)


def _scrambled(directions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Matoušek's scramble: each binary digit also flips a random set of the later ones."""
    places = BITS - 1 - np.arange(_INDEX_BITS)
    leading = np.int64(1) << places
    later = rng.integers(2**BITS, size=(len(directions), _INDEX_BITS)) & (leading - 1)
    columns = leading | later
    digits = (directions[:, :, None] >> places) & 1
    return np.bitwise_xor.reduce(digits * columns[:, None, :], axis=2)


def _span(directions: np.ndarray) -> np.ndarray:
    """The XOR of every subset of the direction numbers, in the order of the sequence."""
    points = np.zeros((len(directions), 1), dtype=np.int64)
    for direction in directions.T:
        points = np.hstack([points, points ^ direction[:, None]])
    return points


@kernel
def _fill(
    table: Ints,
    directions: Ints,
    shifts: Ints,
    start: int,
    coefficients: Floats,
    out: Floats,
) -> None:
    size = table.shape[1]
    count = out.shape[1] // len(shifts)
    scratch = np.empty((2, size))
    for j in range(shifts.shape[1]):
        for page in range(start // size, (start + count - 1) // size + 1):
            offset = 0
            for bit in range(_INDEX_BITS - _TABLE_BITS):
                if (page >> bit) & 1:
                    offset ^= directions[j, _TABLE_BITS + bit]
            first = page * size - start
            low, high = max(-first, 0), min(count - first, size)
            for copy in range(len(shifts)):
                at = copy * count + first
                digits = table[j, low:high]
                target = out[j, at + low : at + high]
                quantiles(digits, offset ^ shifts[copy, j], coefficients, scratch, target)
