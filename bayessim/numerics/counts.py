"""Quantiles of counts whose parameters differ from case to case, by Panjer's recursion.

The Poisson, binomial and negative binomial all have p(k) / p(k - 1) = a + b / k, so their masses
follow from p(0) with no special function.
"""

import math

import numpy as np

from bayessim.numerics.arrays import Floats
from bayessim.numerics.jit import kernel, simd_kernel
from bayessim.numerics.normals import normal_cdf

_LARGEST_USUAL_COUNT = 500  # the mean plus three deviations
_LARGEST_RATIO = 0.99  # of one mass to the one before, far out
_LEAST_LOG_MASS_OF_ZERO = -650
_FAR_SCORE = 4.5  # above this, a sum of masses from zero loses the tail's digits
_NEGLIGIBLE = 1e-9  # of the tail that is sought
_CASES_TOGETHER = 64


def count_quantiles(scores: Floats, a: Floats, b: Floats) -> Floats:
    """The quantiles at normal scores; NaN where the parameters alone make the search too long."""
    with np.errstate(all="ignore"):
        mean = (a + b) / (1 - a)
        log_zero = -mean if not a.any() else np.where(a == 0, -b, (a + b) * np.log1p(-a) / a)
        is_near = mean + 3 * np.sqrt(mean / (1 - a)) < _LARGEST_USUAL_COUNT
    is_near &= (a < _LARGEST_RATIO) & (log_zero > _LEAST_LOG_MASS_OF_ZERO)
    mass_of_zero = np.exp(np.where(is_near, log_zero, 0.0))
    counts = _from_below(normal_cdf(np.minimum(scores, _FAR_SCORE)), a, b, mass_of_zero)
    for i in np.flatnonzero((scores > _FAR_SCORE) & is_near).tolist():
        counts[i] = _from_above(scores[i], a[i], b[i], mass_of_zero[i])
    counts[~is_near] = np.nan
    return counts


@simd_kernel
def _from_below(levels: Floats, a: Floats, b: Floats, mass_of_zero: Floats) -> Floats:
    """The least counts whose cumulative masses reach the levels. Cases step up together."""
    counts = np.zeros(len(levels))
    for start in range(0, len(levels), _CASES_TOGETHER):
        cases = slice(start, start + _CASES_TOGETHER)
        own_counts, own_a, own_b = counts[cases], a[cases], b[cases]
        masses = mass_of_zero[cases].copy()
        missing = levels[cases] - masses
        count = 0
        still_short = 1
        while still_short:
            count += 1
            still_short = 0
            for i in range(len(masses)):
                is_short = missing[i] > 0
                own_counts[i] += is_short
                masses[i] *= own_a[i] + own_b[i] / count if is_short else 0.0
                missing[i] -= masses[i]
                still_short += (missing[i] > 0) & (masses[i] > 0)
    return counts


@kernel
def _from_above(score: float, a: float, b: float, mass_of_zero: float) -> float:
    """One quantile in the far upper tail, which is summed from its own end."""
    tail = max(math.erfc(score / math.sqrt(2)) / 2, 1e-290)
    masses = [mass_of_zero]
    while masses[-1] > _NEGLIGIBLE * tail or len(masses) <= b / (1 - a):
        masses.append(masses[-1] * max(a + b / len(masses), 0.0))
    beyond = masses[-1]
    while beyond <= tail:
        masses.pop()
        beyond += masses[-1]
    return len(masses) - 1.0
