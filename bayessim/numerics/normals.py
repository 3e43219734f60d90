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
_FEWEST_FOR_CDF_KERNEL = 512
_CDF_DEGREE = 19
_CDF_SCALE = 5.0  # the score that lies midway along the CDF polynomial's range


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
def quantiles(digits: Ints, shift: int, coefficients: Floats, scratch: Floats, out: Floats) -> None:
    """Φ⁻¹((digits XOR shift) / 2**BITS) for up to BLOCK values, in loops that each vectorise."""
    uniforms, logs, products = scratch[0], scratch[1], scratch[2]
    for i in range(len(out)):
        u = ((digits[i] ^ shift) + 0.5) * 2.0**-BITS
        uniforms[i] = u
        products[i] = 4 * u * (1 - u)
    fill_logs(products[: len(out)], logs)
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


@simd_kernel
def fill_logs(values: Floats, logs: Floats) -> None:
    """The logs of positive values, which are overwritten.

    `math.log` does not vectorise, so the exponent comes from the bits and the rest from a series.
    """
    bits = values.view(np.int64)
    for i in range(len(values)):
        exponent = (bits[i] - _BITS_OF_ROOT_HALF) >> 52
        bits[i] -= exponent << 52
        logs[i] = exponent * math.log(2)
    for i in range(len(values)):
        s = (values[i] - 1) / (values[i] + 1)
        q = s * s
        series = 1 / 9 + q * (1 / 11 + q * (1 / 13 + q / 15))
        logs[i] += 2 * s * (1 + q * (1 / 3 + q * (1 / 5 + q * (1 / 7 + q * series))))


@kernel
def _tail_quantile(u: float) -> float:
    tail = min(u, 1 - u)
    square = -2 * math.log(tail)
    z = math.sqrt(square - math.log(2 * math.pi * square))
    for _ in range(4):  # Newton's method on the log of the tail mass
        mass = 0.5 * math.erfc(z / math.sqrt(2))
        z += math.log(mass / tail) * mass * math.sqrt(2 * math.pi) * math.exp(0.5 * z * z)
    return z if u > 0.5 else -z
