"""Quantiles of counts whose parameters differ from case to case."""

import math

import numpy as np

from bayessim.numerics.arrays import Floats
from bayessim.numerics.jit import kernel

_NEGLIGIBLE = 1e-9  # of the tail that is sought
_LARGEST_VARIANCE = 400
_MOST_STEPS = 500


@kernel
def count_quantiles(scores: Floats, a: Floats, b: Floats, out: Floats) -> None:
    """At normal scores, for masses with p(k) / p(k - 1) = a + b / k; NaN where they spread too far.

    That covers the Poisson, binomial and negative binomial. Each tail is summed from its own end.
    """
    masses = np.empty(2 * _MOST_STEPS + 1)
    for i in range(len(scores)):
        out[i] = math.nan
        if not (a[i] < 1 and 0 <= a[i] + b[i] < _LARGEST_VARIANCE * (1 - a[i]) ** 2):
            continue
        tail = math.erfc(abs(scores[i]) / math.sqrt(2)) / 2
        mode = max(math.floor(b[i] / (1 - a[i])), 0)
        low = high = _MOST_STEPS
        first, total, masses[low] = mode - _MOST_STEPS, 1.0, 1.0
        while low > 0 and first + low > 0 and masses[low] > _NEGLIGIBLE * tail:
            masses[low - 1] = masses[low] * ((first + low) / (a[i] * (first + low) + b[i]))
            low, total = low - 1, total + masses[low - 1]
        while high < 2 * _MOST_STEPS and masses[high] > _NEGLIGIBLE * tail:
            masses[high + 1] = masses[high] * max(a[i] + b[i] / (first + high + 1), 0.0)
            high, total = high + 1, total + masses[high + 1]
        if low == 0 or high == 2 * _MOST_STEPS:
            continue
        at, step = (low, 1) if scores[i] < 0 else (high, -1)
        left = total * tail - masses[at]
        while left >= 0:
            at += step
            left -= masses[at]
        out[i] = first + at
