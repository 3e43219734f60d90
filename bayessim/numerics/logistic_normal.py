"""The logistic-normal integral E[expit(m + s Z)], for a standard normal Z.

The integrand is log-concave and analytic in a strip, so the trapezoid rule about its peak
converges geometrically (Crouch and Spiegelman's method). The smaller of the integral and its
complement is the one that is summed, which keeps the relative error near 1e-13 in either tail.
"""

import math

from bayessim.numerics.arrays import Floats
from bayessim.numerics.jit import inner_kernel, kernel

_LONGEST_STEP = 0.7  # in z
_STEP_IN_LOG_ODDS = 0.5
_NEGLIGIBLE = 1e-17


@kernel
def log_chances(means: Floats, deviations: Floats, out: Floats) -> None:
    """Fill out (2, n) with log E[expit(-U)] and log E[expit(U)], for U ~ N(mean, deviation²)."""
    for i in range(len(means)):
        smaller = _log_integral(-abs(means[i]), deviations[i])
        larger = math.log1p(-math.exp(smaller))
        out[0, i], out[1, i] = (larger, smaller) if means[i] < 0 else (smaller, larger)


@inner_kernel
def _log_integral(mean: float, deviation: float) -> float:
    """For a mean that is not positive."""
    if deviation == 0:
        return mean - math.log1p(math.exp(mean))
    peak = min(deviation, -mean / deviation)
    log_odds = mean + deviation * peak
    odds = math.exp(log_odds)
    step = min(_LONGEST_STEP, _STEP_IN_LOG_ODDS / deviation)
    # Terms are over exp(log_odds) φ(peak). Their exponentials advance by products alone.
    odds_ratio = math.exp(-deviation * step)
    narrowing = math.exp(-step * step)
    total = 1 / (1 + odds)
    for upwards in (True, False):
        slope = peak if upwards else deviation - peak
        ratio = math.exp(-slope * step - step * step / 2)
        weight = decay = term = 1.0
        while term > _NEGLIGIBLE * total:
            weight *= ratio
            ratio *= narrowing
            decay *= odds_ratio
            term = weight / (odds + decay if upwards else 1 + odds * decay)
            total += term
    return log_odds - peak * peak / 2 + math.log(total * step / math.sqrt(2 * math.pi))
