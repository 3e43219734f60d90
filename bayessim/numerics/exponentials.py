"""Exponentials of tables of logs, in loops that vectorise.

Every sum over nodes or components spends most of its time here. NumPy would take three passes, and
slows down on results that underflow, as most of these do.
"""

import math

import numpy as np

from bayessim.numerics.arrays import Floats
from bayessim.numerics.jit import simd_kernel

_LOG_OF_TWO = math.log(2)
_LEAST_EXPONENT = -700.0  # results below this are zero
_EXPONENT_BIAS, _MANTISSA_BITS = 1023, 52  # of a double
_DEGREE = 12  # of the Taylor series, whose remainder is then below rounding
_TAYLOR = np.array([1 / math.factorial(power) for power in range(_DEGREE + 1)])


@simd_kernel
def exponentiate(logs: Floats, least_peak: float) -> Floats:
    """Overwrite logs (states, n) with exp(logs - peaks), and return the peaks (n,).

    A column's peak is its largest log, or `least_peak` if that is larger.
    """
    peaks = np.full(logs.shape[1], least_peak)
    for state in range(len(logs)):
        row = logs[state]
        for i in range(len(row)):
            peaks[i] = row[i] if row[i] > peaks[i] else peaks[i]
    for state in range(len(logs)):
        row = logs[state]
        for i in range(len(row)):
            x = row[i] - peaks[i]
            power = exp_within_range(x if x > _LEAST_EXPONENT else _LEAST_EXPONENT)
            row[i] = 0.0 if x < _LEAST_EXPONENT else power
    return peaks


@simd_kernel
def exp_within_range(x: float) -> float:
    """For |x| up to 700. A loop that calls `math.exp` would not vectorise."""
    # exp(x) = 2^k exp(r), where k is whole and r is small.
    k = np.rint(x / _LOG_OF_TWO)
    r = x - k * _LOG_OF_TWO
    series = 0.0
    for power in range(_DEGREE, -1, -1):
        series = series * r + _TAYLOR[power]
    bits = (np.int32(k) + _EXPONENT_BIAS) << _MANTISSA_BITS
    return series * np.int64(bits).view(np.float64)
