"""Standard normals from randomised Sobol points."""

import math
import warnings
from functools import cache

import numpy as np
from scipy.special import ndtri

from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.jit import kernel, simd_kernel

_BITS = 52
_TABLE_BITS = 8
# Later coordinates gain nothing from Sobol points, and cost time to set up.
_MOST_SOBOL_DIMENSIONS = 1024
_INDEX_BITS = 32
_CENTRAL = 6.25  # of w = -log(4 u (1 - u)); holds all but 0.1% of the mass
_DEGREE = 18
_BITS_OF_ROOT_HALF = 0x3FE6A09E667F3BCD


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
        return rng.integers(2**_BITS, size=(copies, self.dimension), dtype=np.int64)

    def normals(self, shifts: Ints, start: int, count: int) -> Floats:
        """Points start, start + 1, ... of each copy in turn, as columns.

        Shape (dimension, copies × count). Narrower `shifts` give the leading coordinates.
        """
        covered = min(shifts.shape[1], _MOST_SOBOL_DIMENSIONS)
        out = np.empty((shifts.shape[1], len(shifts) * count))
        leading = np.ascontiguousarray(shifts[:, :covered])
        _fill(self._table, self._directions, leading, start, _polynomial(), out)
        for copy, shift in enumerate(shifts if covered < len(out) else ()):
            rng = np.random.default_rng([int(shift[covered]), start])
            out[covered:, copy * count : (copy + 1) * count] = rng.standard_normal(
                (len(out) - covered, count)
            )
        return out


def sobol_normals(dimension: int, count: int, rng: np.random.Generator) -> Floats:
    """One randomised point set, shape (dimension, count)."""
    sequence = SobolNormals(dimension, rng)
    return sequence.normals(sequence.shifts(1, rng), 0, count)


@cache
def _directions(dimension: int) -> np.ndarray:
    """Sobol's direction numbers (dimension, index bits), as fractions of 2**_BITS."""
    from scipy.stats import qmc

    if dimension == 0:
        return np.zeros((0, _INDEX_BITS), dtype=np.int64)
    with warnings.catch_warnings(action="ignore"):
        # SciPy has no public name for them; a test holds them against its points.
        numbers = qmc.Sobol(dimension, scramble=False, bits=_INDEX_BITS)._sv
    return numbers.astype(np.int64) << (_BITS - _INDEX_BITS)


def _scrambled(directions: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Matoušek's scramble: each binary digit also flips a random set of the later ones."""
    places = _BITS - 1 - np.arange(_INDEX_BITS)
    leading = np.int64(1) << places
    columns = leading | rng.integers(2**_BITS, size=(len(directions), _INDEX_BITS)) & (leading - 1)
    digits = (directions[:, :, None] >> places) & 1
    return np.bitwise_xor.reduce(digits * columns[:, None, :], axis=2)


def _span(directions: np.ndarray) -> np.ndarray:
    points = np.zeros((len(directions), 1), dtype=np.int64)
    for direction in directions.T:
        points = np.hstack([points, points ^ direction[:, None]])
    return points


@cache
def _polynomial() -> tuple[float, ...]:
    """Φ⁻¹(u) / (2u - 1) is nearly linear in w, so a short polynomial gives it to 1e-12."""

    def ratio(centred: Floats) -> Floats:
        x = np.sqrt(-np.expm1(-(centred + 1) * _CENTRAL / 2))
        return ndtri((1 + x) / 2) / x

    series = np.polynomial.Chebyshev.interpolate(ratio, _DEGREE)
    return tuple(np.polynomial.chebyshev.cheb2poly(series.coef)[::-1].tolist())


@kernel
def _fill(
    table: Ints,
    directions: Ints,
    shifts: Ints,
    start: int,
    polynomial: tuple[float, ...],
    out: Floats,
) -> None:
    size, count = table.shape[1], out.shape[1] // len(shifts)
    scratch = np.empty((3, size))
    for j in range(shifts.shape[1]):
        for page in range(start // size, (start + count - 1) // size + 1):
            offset = 0
            for bit in range(_INDEX_BITS - _TABLE_BITS):
                offset ^= directions[j, _TABLE_BITS + bit] * ((page >> bit) & 1)
            first = page * size - start
            low, high = max(-first, 0), min(count - first, size)
            for copy in range(len(shifts)):
                at = copy * count + first
                digits, target = table[j, low:high], out[j, at + low : at + high]
                _quantiles(digits, offset ^ shifts[copy, j], polynomial, scratch, target)


@simd_kernel
def _quantiles(
    digits: Ints, shift: int, polynomial: tuple[float, ...], scratch: Floats, out: Floats
) -> None:
    """Φ⁻¹ of the shifted points, in short loops that each vectorise."""
    uniforms, logs, mantissas = scratch[0], scratch[1], scratch[2]
    bits = mantissas.view(np.int64)
    for i in range(len(out)):
        uniforms[i] = u = ((digits[i] ^ shift) + 0.5) * 2.0**-_BITS
        mantissas[i] = 4 * u * (1 - u)
    # math.log does not vectorise: take the exponent from the bits, and a series for the rest.
    for i in range(len(out)):
        exponent = (bits[i] - _BITS_OF_ROOT_HALF) >> 52
        bits[i] -= exponent << 52
        logs[i] = exponent * math.log(2)
    for i in range(len(out)):
        s = (mantissas[i] - 1) / (mantissas[i] + 1)
        q = s * s
        series = 1 / 9 + q * (1 / 11 + q * (1 / 13 + q / 15))
        logs[i] += 2 * s * (1 + q * (1 / 3 + q * (1 / 5 + q * (1 / 7 + q * series))))
    tails = 0
    for i in range(len(out)):
        centred, total = logs[i] * (-2 / _CENTRAL) - 1, 0.0
        for power in range(_DEGREE + 1):
            total = total * centred + polynomial[power]
        out[i] = total * (2 * uniforms[i] - 1)
        tails += logs[i] < -_CENTRAL
    for i in range(len(out) if tails else 0):
        if logs[i] < -_CENTRAL:
            out[i] = _tail_quantile(uniforms[i])


@kernel
def _tail_quantile(u: float) -> float:
    tail = min(u, 1 - u)
    square = -2 * math.log(tail)
    z = math.sqrt(square - math.log(2 * math.pi * square))
    for _ in range(4):  # Newton's method on the log of the tail mass
        mass = 0.5 * math.erfc(z / math.sqrt(2))
        z += math.log(mass / tail) * mass * math.sqrt(2 * math.pi) * math.exp(0.5 * z * z)
    return z if u > 0.5 else -z
