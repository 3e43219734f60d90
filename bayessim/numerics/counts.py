"""Quantiles of counts whose parameters differ from case to case, by Panjer's recursion.

The Poisson, binomial and negative binomial all have p(k) / p(k - 1) = a + b / k, so their masses
follow from the mode outwards with no special function.
"""

import math

import numpy as np

from bayessim.numerics.arrays import Floats
from bayessim.numerics.jit import kernel

_NEGLIGIBLE = 1e-9  # of the tail that is sought
_LARGEST_VARIANCE = 400
_MOST_STEPS = 500


@kernel
def count_quantiles(scores: Floats, a: Floats, b: Floats, out: Floats) -> None:
    """Fill `out` with the quantiles at normal scores; NaN where the masses spread too far."""
    masses = np.empty(2 * _MOST_STEPS + 1)  # relative to the mode's, which is in the middle
    for i in range(len(scores)):
        out[i] = math.nan
        # The variance is (a + b) / (1 - a)².
        if not (a[i] < 1 and 0 <= a[i] + b[i] < _LARGEST_VARIANCE * (1 - a[i]) ** 2):
            continue
        tail = math.erfc(abs(scores[i]) / math.sqrt(2)) / 2
        mode = max(math.floor(b[i] / (1 - a[i])), 0)
        first_count = mode - _MOST_STEPS
        low = high = _MOST_STEPS
        masses[low] = total = 1.0
        while low > 0 and first_count + low > 0 and masses[low] > _NEGLIGIBLE * tail:
            count = first_count + low
            masses[low - 1] = masses[low] * (count / (a[i] * count + b[i]))
            low -= 1
            total += masses[low]
        while high < 2 * _MOST_STEPS and masses[high] > _NEGLIGIBLE * tail:
            high += 1
            masses[high] = masses[high - 1] * max(a[i] + b[i] / (first_count + high), 0.0)
            total += masses[high]
        if low == 0 or high == 2 * _MOST_STEPS:
            continue
        # Each tail is summed from its own end, to keep its digits.
        position = low if scores[i] < 0 else high
        step = 1 if scores[i] < 0 else -1
        remaining = total * tail - masses[position]
        while remaining >= 0:
            position += step
            remaining -= masses[position]
        out[i] = first_count + position
