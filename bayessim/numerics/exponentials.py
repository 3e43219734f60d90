"""Exponentials and logs of many values, in loops that vectorise.

Without AVX-512, NumPy calls the C library for each value, which takes five times as long. It also
slows down on results that underflow, as most terms of a sum over nodes or components do.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from bayessim.numerics.arrays import Floats
from bayessim.numerics.jit import simd_kernel
from bayessim.numerics.series import series_at

_LOG_OF_TWO = math.log(2)
_LARGEST_EXPONENT = 700.0  # of an ordinary result, in either direction
_UNDERFLOWING_EXPONENT = -746.0
_LEAST_ORDINARY = float(np.finfo(float).tiny)
_EXPONENT_BIAS, _MANTISSA_BITS = 1023, 52  # of a double
_MANTISSA_MASK = 2**_MANTISSA_BITS - 1
BITS_OF_ONE, _BITS_OF_ROOT_HALF = 0x3FF0000000000000, 0x3FE6A09E667F3BCD
# Series of exp(r) in r, and of artanh(s) / s in s², highest power first. Both end below rounding.
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_ARTANH_SERIES = tuple(1 / (2 * power + 1) for power in range(9, -1, -1))


def quick_exp(values: Any) -> Any:
    """As `np.exp`, to within rounding and without warnings."""
    return _of_each(values, _fill_exps, np.exp)


def quick_log(values: Any) -> Any:
    """As `np.log`, to within rounding and without warnings."""
    return _of_each(values, _fill_logs, np.log)


def quick_log1p(values: Any) -> Any:
    """As `np.log1p`, to within rounding and without warnings."""
    return _of_each(values, _fill_logs_of_one_plus, np.log1p)


def _of_each(values: Any, fill: Callable[[Floats, Floats], None], by_numpy: np.ufunc) -> Any:
    """`fill` leaves NaN for a value that its series does not cover, and NumPy takes those."""
    if np.ndim(values) == 0 or values.dtype != np.float64:
        with np.errstate(all="ignore"):
            return by_numpy(values)
    if values.flags.f_contiguous and not values.flags.c_contiguous:
        return _of_each(values.T, fill, by_numpy).T
    out = np.empty(values.shape)
    fill(values.ravel(), out.ravel())
    if _count_nans(out.ravel()):
        with np.errstate(all="ignore"):
            by_numpy(values, out=out, where=np.isnan(out))
    return out


@simd_kernel
def _count_nans(values: Floats) -> int:
    count = 0
    for i in range(len(values)):
        count += math.isnan(values[i])
    return count


@simd_kernel
def _fill_exps(values: Floats, out: Floats) -> None:
    for i in range(len(values)):
        x = values[i]
        power = _exp_or_zero(x)
        is_covered = (abs(x) < _LARGEST_EXPONENT) | (x < _UNDERFLOWING_EXPONENT)
        out[i] = power if is_covered else math.nan


@simd_kernel
def _fill_logs(values: Floats, out: Floats) -> None:
    for i in range(len(values)):
        x = values[i]
        log = log_within_range(x)
        otherwise = -math.inf if x == 0 else math.nan
        out[i] = log if (x > _LEAST_ORDINARY) & (x < math.inf) else otherwise


@simd_kernel
def _fill_logs_of_one_plus(values: Floats, out: Floats) -> None:
    for i in range(len(values)):
        x = values[i]
        exponent, mantissa = _split(1 + x)
        excess = x if exponent == 0 else mantissa - 1  # 1 + x has lost the digits of a small x
        log = exponent * _LOG_OF_TWO + _log_near_one(excess)
        out[i] = log if (x > -1) & (x < math.inf) else math.nan


@simd_kernel
def exponentiate(logs: Floats, least_peak: float) -> Floats:
    """Overwrite logs (states, n) with exp(logs - peaks), and return the peaks (n,).

    A column's peak is its largest log, or `least_peak` if that is larger.
    """
    peaks = np.full(logs.shape[1], least_peak)
    for state in range(len(logs)):
        row = logs[state]
        for i in range(len(row)):
            peaks[i] = max(peaks[i], row[i])
    for state in range(len(logs)):
        row = logs[state]
        for i in range(len(row)):
            row[i] = _exp_or_zero(row[i] - peaks[i])
    return peaks


@simd_kernel
def normalise_pair(scores: Floats) -> Floats:
    """Overwrite two classes' scores (2, n) with their log chances, and return the chances."""
    first, second = scores[0], scores[1]
    odds, log_totals = np.empty(len(first)), np.empty(len(first))
    for i in range(len(odds)):
        odds[i] = _exp_or_zero(-abs(second[i] - first[i]))  # of the less likely class
    _fill_logs_of_one_plus(odds, log_totals)
    chances = np.empty(scores.shape)
    for i in range(len(odds)):
        gap = second[i] - first[i]
        first[i] = (0.0 if gap < 0 else -gap) - log_totals[i]
        second[i] = (0.0 if gap > 0 else gap) - log_totals[i]
        larger = math.nan if math.isnan(gap) else 1 / (1 + odds[i])
        chances[0, i] = larger if gap < 0 else odds[i] * larger
        chances[1, i] = odds[i] * larger if gap < 0 else larger
    return chances


@simd_kernel
def _exp_or_zero(x: float) -> float:
    """For x up to 700. Below -700 the result is 0."""
    power = exp_within_range(x if x > -_LARGEST_EXPONENT else -_LARGEST_EXPONENT)
    return 0.0 if x < -_LARGEST_EXPONENT else power


@simd_kernel
def exp_within_range(x: float) -> float:
    """For |x| up to 700. A loop that calls `math.exp` would not vectorise."""
    # exp(x) = 2^k exp(r), where k is whole and r is small.
    k = np.rint(x / _LOG_OF_TWO)
    r = x - k * _LOG_OF_TWO
    bits = (np.int32(k) + _EXPONENT_BIAS) << _MANTISSA_BITS
    return series_at(r, _EXP_SERIES) * np.int64(bits).view(np.float64)


@simd_kernel
def log_within_range(x: float) -> float:
    """For a finite x above 1e-307. A loop that calls `math.log` would not vectorise."""
    exponent, mantissa = _split(x)
    return exponent * _LOG_OF_TWO + _log_near_one(mantissa - 1)


@simd_kernel
def _split(x: float) -> tuple[np.int32, float]:
    """The whole k and the m between √½ and √2 for which x = 2^k m."""
    bits = np.float64(x).view(np.int64) + (BITS_OF_ONE - _BITS_OF_ROOT_HALF)
    exponent = np.int32((bits >> _MANTISSA_BITS) - _EXPONENT_BIAS)  # AVX2 converts no wider integer
    mantissa = np.int64((bits & _MANTISSA_MASK) + _BITS_OF_ROOT_HALF).view(np.float64)
    return exponent, mantissa


@simd_kernel
def _log_near_one(excess: float) -> float:
    """log(1 + excess) = 2 artanh(s), where s = excess / (2 + excess)."""
    s = excess / (2 + excess)
    return 2 * s * series_at(s * s, _ARTANH_SERIES)
