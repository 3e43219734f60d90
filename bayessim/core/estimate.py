"""A number that carries its method and error."""

import math
from dataclasses import dataclass, field

_MOST_DIGITS = 10
_SMALLEST_FLOAT_LOG10 = -307


@dataclass(frozen=True)
class Estimate:
    """A value, its error and its 95% interval.

    `error` is one standard error for a simulation and a bound for an analytic value.
    `log10` stays right where `value` underflows to zero.

    >>> print(Estimate(0.138712, 0.00034, (0.13805, 0.13938), "count"))
    0.13871 ± 0.00034 (count)
    """

    value: float
    error: float
    interval: tuple[float, float]
    method: str
    log10: float = field(default=math.nan, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "value", float(self.value))
        object.__setattr__(self, "error", float(self.error))
        object.__setattr__(self, "interval", (float(self.interval[0]), float(self.interval[1])))
        if math.isnan(self.log10) and self.value >= 0:
            object.__setattr__(self, "log10", math.log10(self.value) if self.value else -math.inf)

    @classmethod
    def exact(cls, value: float, method: str = "analytic") -> "Estimate":
        """A value that holds by definition, such as the oracle's regret."""
        return cls(value, 0.0, (value, value), method)

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        value = supported_digits(self.value, self.error, self.log10)
        underflowed = self.error == 0 and -math.inf < self.log10 < _SMALLEST_FLOAT_LOG10
        error = "" if underflowed else f" ± {self.error:.2g}"
        return f"{value}{error} ({self.method})"

    __repr__ = __str__


def supported_digits(
    value: float, error: float, log10: float = math.nan, most: int = _MOST_DIGITS
) -> str:
    """`value` down to the second digit of `error`, with at most `most` significant digits."""
    if -math.inf < log10 < _SMALLEST_FLOAT_LOG10:
        exponent = math.floor(log10)
        return f"{10 ** (log10 - exponent):.6g}e{exponent}"
    if value == 0 or not math.isfinite(value):
        return f"{value:g}"
    if not 0 < error < math.inf:
        return f"{value:.{most}g}"
    digits = math.floor(math.log10(abs(value))) - math.floor(math.log10(error)) + 2
    if digits >= most:
        return f"{value:.{most}g}"
    if 1e-4 <= abs(value) < 1e9:
        return f"{value:.{max(1 - math.floor(math.log10(error)), 0)}f}"
    return f"{value:.{max(digits, 1) - 1}e}"
