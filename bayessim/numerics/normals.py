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
from bayessim.numerics.exponentials import BITS_OF_ONE, log_within_range, quick_exp
from bayessim.numerics.jit import fused_kernel, kernel, simd_kernel

BITS = 52
BLOCK = 256
_CENTRAL = 6.25  # of w = -log(4 u (1 - u)); holds all but 0.1% of the mass
_DEGREE = 17  # three passes of six coefficients
_FEWEST_FOR_CDF_KERNEL = 512
_CDF_DEGREE = 19
_CDF_SCALE = 5.0  # the score that lies midway along the CDF polynomial's range


def normal_cdf(scores: Floats) -> Floats:
    """Φ, with a relative error of about 1e-13; many at once take a fifth of SciPy's time."""
    if scores.size < _FEWEST_FOR_CDF_KERNEL:
        return ndtr(scores)
    flat = scores.ravel()
    levels = quick_exp(-0.5 * flat * flat)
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
    uniforms, logs = scratch[0], scratch[1]
    for i in range(len(out)):
        uniforms[i] = uniform_from(digits[i] ^ shift)
    for i in range(len(out)):
        logs[i] = log_within_range(4 * uniforms[i] * (1 - uniforms[i]))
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


@fused_kernel
def uniform_from(digits: int) -> float:
    """(digits + ½) / 2**BITS. They become a mantissa, since AVX2 cannot convert long integers."""
    from_one_to_two = np.int64(digits | BITS_OF_ONE).view(np.float64)
    return float(from_one_to_two - (1 - 2.0 ** -(BITS + 1)))


@kernel
def _tail_quantile(u: float) -> float:
    tail = min(u, 1 - u)
    square = -2 * math.log(tail)
    z = math.sqrt(square - math.log(2 * math.pi * square))
    for _ in range(4):  # Newton's method on the log of the tail mass
        mass = 0.5 * math.erfc(z / math.sqrt(2))
        z += math.log(mass / tail) * mass * math.sqrt(2 * math.pi) * math.exp(0.5 * z * z)
    return z if u > 0.5 else -z
