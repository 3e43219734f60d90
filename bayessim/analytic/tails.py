"""From the tails of a one-dimensional variable to the masses of its intervals.

Both tails are kept, in logs, so that a mass far out on either side keeps its relative accuracy.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import log_ndtr

from bayessim.numerics.arrays import EPS, HUGE, Bools, Floats, log
from bayessim.numerics.log_sums import log_difference


@dataclass(frozen=True, eq=False)
class Tails:
    """The log masses below and above some points, and the logs of their absolute errors."""

    below: Floats
    above: Floats
    below_error: Floats
    above_error: Floats

    @classmethod
    def from_smaller(cls, is_above: Bools, smaller: Floats, relative_error: Floats) -> Self:
        """From the log of the smaller tail at each point, and the side on which it lies."""
        larger = np.log1p(-np.exp(smaller))
        error = smaller + log(relative_error)
        error[smaller == -np.inf] = -np.inf
        below = np.where(is_above, larger, smaller)
        above = np.where(is_above, smaller, larger)
        return cls(below, above, error, error)

    @classmethod
    def normal(cls, z: Floats, z_error: Floats | float) -> Self:
        """Of a standard normal at `z`, which is known to within `z_error`."""
        size = np.abs(z)
        # The log of a normal tail changes at a rate below 1 + |z|.
        relative_error = (1 + size) * (z_error + 4 * EPS * (1 + size))
        return cls.from_smaller(z > 0, log_ndtr(-size), relative_error)

    def __getitem__(self, index: Any) -> "Tails":
        return Tails(
            self.below[index], self.above[index], self.below_error[index], self.above_error[index]
        )

    def up_to(self, end: "Tails") -> tuple[Floats, Floats]:
        """The log mass from these points to `end`, and its error, from the smaller tails."""
        from_below = end.below < self.above
        larger = np.where(from_below, end.below, self.above)
        smaller = np.where(from_below, self.below, end.above)
        start_error = np.where(from_below, self.below_error, self.above_error)
        end_error = np.where(from_below, end.below_error, end.above_error)
        rounding = larger + log(2 * EPS * (1 - np.maximum(larger, -HUGE)))
        error = np.logaddexp(np.logaddexp(start_error, end_error), rounding)
        return log_difference(larger, smaller), error
