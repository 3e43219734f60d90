"""From the tails of a one-dimensional variable to the masses of its intervals."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import log_ndtr

from bayessim.numerics.arrays import EPS, Bools, Floats, log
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
        larger = np.log1p(-np.exp(smaller))
        error = smaller + log(relative_error)
        error[smaller == -np.inf] = -np.inf
        below, above = np.where(is_above, larger, smaller), np.where(is_above, smaller, larger)
        return cls(below, above, error, error)

    @classmethod
    def normal(cls, z: Floats, z_error: Floats | float) -> Self:
        """Of a standard normal at `z`, which is known to within `z_error`."""
        size = np.abs(z)
        relative_error = (1 + size) * (z_error + 4 * EPS * (1 + size))
        return cls.from_smaller(z > 0, log_ndtr(-size), relative_error)

    def __getitem__(self, index: Any) -> "Tails":
        return Tails(*(values[index] for values in vars(self).values()))

    def up_to(self, end: "Tails") -> tuple[Floats, Floats]:
        """The log mass from these points to `end`, and its error, from the smaller tails."""
        from_below = end.below < self.above
        larger = np.where(from_below, end.below, self.above)
        mass = log_difference(larger, np.where(from_below, self.below, end.above))
        ends = np.where(
            from_below, [self.below_error, end.below_error], [self.above_error, end.above_error]
        )
        rounding = larger + log(2 * EPS * (1 - np.maximum(larger, -1e300)))
        return mass, np.logaddexp(np.logaddexp(*ends), rounding)
