"""The error and interval of a simulated total."""

import math

from scipy.special import ndtri, stdtrit

from bayessim.core import Estimate


def estimate(
    method: str,
    value: float,
    deviation: float,
    step: float,
    level: float = 0.95,
    replicates: int | None = None,
    bias: float = 0.0,
) -> Estimate:
    """`deviation` is the measured standard error, from `replicates` if it is their spread.

    `step` is the most that one more draw could add. A rare kind of draw may have been seen
    seldom or never, so the variance at a distance d from the value is taken as
    deviation² + step × d, as in Wilson's interval. `bias` bounds any systematic error.
    """
    tail = (1 + level) / 2
    # Sobol replicates have heavier tails than normal ones, so their spread counts for half as many.
    score = float(ndtri(tail) if replicates is None else stdtrit(replicates / 2, tail))
    half = score * math.hypot(deviation, score * step / 2) + score**2 * step / 2 + bias
    value = max(float(value), 0.0)
    error = math.hypot(deviation, step) + bias
    return Estimate(value, error, (max(value - half, 0.0), value + half), method)
