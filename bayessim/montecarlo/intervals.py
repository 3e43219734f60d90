"""The error and interval of a simulated total, by an extension of Wilson's score interval."""

import math

from bayessim.core import Estimate
from bayessim.core.confidence import LEVEL, critical_value


def estimate(
    method: str,
    value: float,
    deviation: float,
    step: float,
    level: float = LEVEL,
    replicates: int | None = None,
    bias: float = 0.0,
    *,
    signed: bool = False,
) -> Estimate:
    """`deviation` is the measured standard error, from `replicates` if it is their spread.

    `step` is the most that one more draw could add. A rare kind of draw may have been seen
    seldom or never, so the variance at a distance d from the value is taken as
    deviation² + step × d, as in Wilson's interval. `bias` bounds any systematic error.
    A total that is not `signed` cannot be negative.
    """
    # Sobol replicates have heavier tails than normal ones, so their spread counts for half as many.
    score = critical_value(level, None if replicates is None else replicates / 2)
    half_width = score * math.hypot(deviation, score * step / 2) + score**2 * step / 2 + bias
    floor = -math.inf if signed else 0.0
    value = max(float(value), floor)
    error = math.hypot(deviation, step) + bias
    return Estimate(value, error, (max(value - half_width, floor), value + half_width), method)
