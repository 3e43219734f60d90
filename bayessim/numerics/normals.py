"""The normal CDF and its inverse, in loops that vectorise, and so normals from binary digits.

The inverse is a polynomial in w = -log(4 u (1 - u)), as in Giles's approximation of the inverse
error function, with Newton's method for the few values in the far tails.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.special import erfcx, ndtr, ndtri

from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.jit import kernel, simd_kernel

BITS = 52
BLOCK = 256
_CENTRAL = 6.25  # of w = -log(4 u (1 - u)); holds all but 0.1% of the mass
_DEGREE = 17  # three passes of six coefficients
_BITS_OF_ROOT_HALF = 0x3FE6A09E667F3BCD
_FEWEST_FOR_KERNEL = 2**14
_SPLITMIX_STEP = np.uint64(0x9E3779B97F4A7C15)
_SPLITMIX_FIRST, _SPLITMIX_SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_FEWEST_FOR_CDF_KERNEL = 512
_CDF_DEGREE = 19
_CDF_SCALE = 5.0  # the score that lies midway along the CDF polynomial's range


def standard_normals(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Independent draws; many at once come several times as fast as from NumPy's ziggurat."""
    if math.prod(shape) < _FEWEST_FOR_KERNEL:
        return rng.standard_normal(shape)
    out = np.empty(math.prod(shape))
    _fill_at_random(rng.integers(2**64, dtype=np.uint64), polynomial(), out)
    return out.reshape(shape)


def normal_cdf(scores: Floats) -> Floats:
    """Φ, with a relative error of about 1e-13; many at once take a fifth of SciPy's time."""
    if scores.size < _FEWEST_FOR_CDF_KERNEL:
        return ndtr(scores)
    flat = scores.ravel()
    levels = np.exp(-0.5 * flat * flat)
    _times_mills_ratio(flat, _mills_polynomial(), levels)
    return levels.reshape(scores.shape)


@cache
def _mills_polynomial() -> Floats:
    """Φ(-z) exp(z² / 2) / t is smooth in t = scale / (scale + z), for all z ≥ 0."""

    def ratio(centred: Floats) -> Floats:
        t = (centred + 1) / 2
        return erfcx(_CDF_SCALE * (1 / t - 1) / math.sqrt(2)) / (2 * t)

    return _interpolating_polynomial(ratio, _CDF_DEGREE)


@simd_kernel
def _times_mills_ratio(scores: Floats, coefficients: Floats, levels: Floats) -> None:
    """Turn `levels` from exp(-z² / 2) into Φ(z)."""
    for i in range(len(scores)):
        t = _CDF_SCALE / (_CDF_SCALE + abs(scores[i]))
        series = 0.0
        for power in range(_CDF_DEGREE + 1):
            series = series * (2 * t - 1) + coefficients[power]
        tail = levels[i] * t * series
        levels[i] = tail if scores[i] < 0 else 1 - tail


@cache
def polynomial() -> Floats:
    """Φ⁻¹(u) / (2u - 1) is nearly linear in w, so a short polynomial gives it to 1e-12."""

    def ratio(centred: Floats) -> Floats:
        x = np.sqrt(-np.expm1(-(centred + 1) * _CENTRAL / 2))
        return ndtri((1 + x) / 2) / x

    return _interpolating_polynomial(ratio, _DEGREE)


def _interpolating_polynomial(function: Callable[[Floats], Floats], degree: int) -> Floats:
    """Its coefficients on [-1, 1], highest power first."""
    series = np.polynomial.Chebyshev.interpolate(function, degree)
    return np.polynomial.chebyshev.cheb2poly(series.coef)[::-1].astype(float)


@simd_kernel
def _fill_at_random(seed: np.uint64, coefficients: Floats, out: Floats) -> None:
    """The digits come from SplitMix64 (Steele, Lea and Flood), whose steps vectorise."""
    digits, scratch = np.empty(BLOCK, dtype=np.int64), np.empty((3, BLOCK))
    for at in range(0, len(out), BLOCK):
        for i in range(BLOCK):
            state = seed + np.uint64(at + i + 1) * _SPLITMIX_STEP
            state = (state ^ (state >> np.uint64(30))) * _SPLITMIX_FIRST
            state = (state ^ (state >> np.uint64(27))) * _SPLITMIX_SECOND
            digits[i] = (state ^ (state >> np.uint64(31))) >> np.uint64(64 - BITS)
        quantiles(digits, np.int64(0), coefficients, scratch, out[at : at + BLOCK])


@simd_kernel
def quantiles(digits: Ints, shift: int, coefficients: Floats, scratch: Floats, out: Floats) -> None:
    """Φ⁻¹((digits XOR shift) / 2**BITS) for up to BLOCK values, in loops that each vectorise."""
    uniforms, logs, mantissas = scratch[0], scratch[1], scratch[2]
    bits = mantissas.view(np.int64)
    for i in range(len(out)):
        u = ((digits[i] ^ shift) + 0.5) * 2.0**-BITS
        uniforms[i] = u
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
        tails += logs[i] < -_CENTRAL
        out[i] = 0
    for at in range(0, len(coefficients), 6):  # Horner's rule, six coefficients a pass
        a, b, c, d, e, f = coefficients[at : at + 6]
        for i in range(len(out)):
            w = logs[i] * (-2 / _CENTRAL) - 1
            out[i] = (((((out[i] * w + a) * w + b) * w + c) * w + d) * w + e) * w + f
    for i in range(len(out)):
        out[i] *= 2 * uniforms[i] - 1
    if tails:
        for i in range(len(out)):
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
