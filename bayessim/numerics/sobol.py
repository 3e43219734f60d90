"""Standard normals from randomised Sobol points."""

import math
import warnings
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtri

from bayessim.numerics.arrays import Floats
from bayessim.numerics.jit import kernel, simd_kernel

_BITS = 52
_TABLE_BITS = 8
# Later coordinates gain nothing from Sobol points, and cost time to set up.
_MOST_SOBOL_DIMENSIONS = 1024
_INDEX_BITS = 32
_CENTRAL = 6.25  # of w = -log(4 u (1 - u)); holds all but 0.1% of the mass
_DEGREE = 18


class SobolNormals:
    """One scrambled Sobol sequence. Each `stream` shifts its digits, and is an independent,
    unbiased copy; sharing the scramble makes many copies as cheap as one.
    """

    def __init__(self, dimension: int, rng: np.random.Generator) -> None:
        self.dimension = dimension
        self._directions = _scrambled(_directions(min(dimension, _MOST_SOBOL_DIMENSIONS)), rng)
        self._table = _span(self._directions[:, :_TABLE_BITS])

    def stream(self, rng: np.random.Generator) -> "Stream":
        shift = rng.integers(2**_BITS, size=len(self._directions), dtype=np.int64)
        return Stream(self, shift, int(rng.integers(2**62)))


@dataclass(frozen=True, eq=False)
class Stream:
    sequence: SobolNormals
    shift: np.ndarray
    seed: int

    def normals(self, start: int, count: int, out: Floats | None = None) -> Floats:
        """Points start, start + 1, ... as columns, shape (dimension, count)."""
        sequence, covered = self.sequence, len(self.shift)
        out = np.empty((sequence.dimension, count)) if out is None else out
        _fill(sequence._table, sequence._directions, self.shift, start, _polynomial(), out)
        if covered < sequence.dimension:
            rng = np.random.default_rng([self.seed, start])
            out[covered:] = rng.standard_normal(out[covered:].shape)
        return out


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


@simd_kernel
def _fill(
    table: np.ndarray,
    directions: np.ndarray,
    shift: np.ndarray,
    start: int,
    polynomial: tuple[float, ...],
    out: Floats,
) -> None:
    size = table.shape[1]
    uniforms, products, block = np.empty(size), np.empty(size), np.empty(size)
    bits = products.view(np.int64)
    mantissas = np.empty(size)
    mantissa_bits = mantissas.view(np.int64)
    for j in range(len(shift)):
        for page in range(start // size, (start + out.shape[1] - 1) // size + 1):
            offset = shift[j]
            for bit in range(_INDEX_BITS - _TABLE_BITS):
                offset ^= directions[j, _TABLE_BITS + bit] * ((page >> bit) & 1)
            for i in range(size):
                u = ((table[j, i] ^ offset) + 0.5) * 2.0**-_BITS
                uniforms[i] = u
                products[i] = 4 * u * (1 - u)
            # A log that vectorises: the exponent from the bits, and a series for the mantissa.
            for i in range(size):
                exponent = (bits[i] - 0x3FE6A09E667F3BCD) >> 52
                mantissa_bits[i] = bits[i] - (exponent << 52)
                block[i] = exponent
            for i in range(size):
                s = (mantissas[i] - 1) / (mantissas[i] + 1)
                q = s * s
                series = 1 / 11 + q * (1 / 13 + q * (1 / 15 + q / 17))
                series = 1 + q * (1 / 3 + q * (1 / 5 + q * (1 / 7 + q * (1 / 9 + q * series))))
                products[i] = -(block[i] * math.log(2) + 2 * s * series)
            for i in range(size):
                centred, total = products[i] * (2 / _CENTRAL) - 1, 0.0
                for power in range(_DEGREE + 1):
                    total = total * centred + polynomial[power]
                block[i] = total * (2 * uniforms[i] - 1)
            first = page * size - start
            for i in range(size):
                if products[i] > _CENTRAL:
                    block[i] = _tail_quantile(uniforms[i])
            low, high = max(-first, 0), min(out.shape[1] - first, size)
            target, source = out[j, first + low : first + high], block[low:high]
            for i in range(high - low):
                target[i] = source[i]


@kernel
def _tail_quantile(u: float) -> float:
    tail = min(u, 1 - u)
    square = -2 * math.log(tail)
    z = math.sqrt(square - math.log(2 * math.pi * square))
    for _ in range(4):  # Newton's method on the log of the tail mass
        mass = 0.5 * math.erfc(z / math.sqrt(2))
        z += math.log(mass / tail) * mass * math.sqrt(2 * math.pi) * math.exp(0.5 * z * z)
    return z if u > 0.5 else -z
