"""A number that carries its method and error."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from decimal import ROUND_HALF_EVEN, ROUND_UP, Context, Decimal
from typing import Literal

from bayessim.core.display import html_table

type Bound = Literal["", "at most", "at least"]

_MOST_DIGITS = 10
_SMALLEST_FLOAT_LOG10 = -307


@dataclass(frozen=True)
class Estimate:
    """A value, its error and its 95% interval.

    Attributes
    ----------
    value : float
    error : float
        One standard error for a simulation, and a bound for an analytic value.
    interval : tuple of float
        Holds the truth with probability 95%, or for certain if the value is analytic.
    method : str
        Such as `"analytic"`, `"count"`, `"simulate"` or `"learned"`.
    log10 : float
        Stays right where `value` underflows to zero.
    bound : str
        `"at most"` or `"at least"` where a learned oracle gives only one side of the truth, and
        otherwise empty. The other end of `interval` is then only what is proven.

    Examples
    --------
    >>> print(Estimate(0.138712, 0.00034, (0.13805, 0.13938), "count"))
    0.13871 ± 0.00034 (count)
    """

    value: float
    error: float
    interval: tuple[float, float]
    method: str
    log10: float = field(default=math.nan, compare=False)
    bound: Bound = ""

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

    @classmethod
    def unknown(cls) -> "Estimate":
        """Stands for a value that was not found."""
        return cls(math.nan, math.nan, (math.nan, math.nan), "none")

    def __float__(self) -> float:
        return self.value

    def __str__(self) -> str:
        return f"{self._figure()} ({self.method})"

    __repr__ = __str__

    def _figure(self) -> str:
        shown = with_error(self.value, self.error, self.log10, is_bound=self.method == "analytic")
        return f"{self.bound} {shown}".lstrip()

    def _repr_html_(self) -> str:
        return html_table(table_columns([self]))


def table_columns(estimates: Sequence[Estimate]) -> dict[str, Sequence[object]]:
    """Estimates as columns of text, a row for each."""
    intervals = [
        " to ".join(_interval_end(end, estimate) for end in estimate.interval)
        for estimate in estimates
    ]
    return {
        "value": [estimate._figure() for estimate in estimates],
        "95% interval": intervals,
        "method": [estimate.method for estimate in estimates],
    }


def _interval_end(end: float, estimate: Estimate) -> str:
    return supported_digits(end, estimate.error, estimate.log10)


def difference(ecm: Estimate, best: Estimate) -> Estimate:
    """How far `ecm` exceeds the least possible, `best`, when the two were found independently."""
    if best.method == "analytic":
        error = ecm.error + best.error
    else:
        error = math.hypot(ecm.error, best.error)
    low = max(ecm.interval[0] - best.interval[1], 0.0)
    high = max(ecm.interval[1] - best.interval[0], error)
    log10 = math.nan
    if _underflows(ecm.log10) and ecm.log10 > best.log10:
        log10 = ecm.log10 + math.log10(-math.expm1((best.log10 - ecm.log10) * math.log(10)))
    bound: Bound = ""
    if ecm.bound != best.bound:  # one of them is only an upper bound
        bound = ecm.bound or "at least"
    value = max(ecm.value - best.value, 0.0)
    return Estimate(value, error, (low, high), weakest_method([best, ecm]), log10, bound)


def midpoint(first: Estimate, second: Estimate) -> Estimate:
    """A value that lies between two others. Half the gap between them is part of its error."""
    error = (first.error + second.error + abs(first.value - second.value)) / 2
    ends = [*first.interval, *second.interval]
    return Estimate((first.value + second.value) / 2, error, (min(ends), max(ends)), first.method)


def as_least(estimate: Estimate, floor: float) -> Estimate:
    """As the least possible value, of which a learned oracle's proves only the upper side."""
    if estimate.method != "learned":
        return estimate
    return replace(estimate, interval=(floor, estimate.interval[1]), bound="at most")


def as_greatest(estimate: Estimate, ceiling: float) -> Estimate:
    """As the greatest possible value, of which a learned oracle's proves only the lower side."""
    if estimate.method != "learned":
        return estimate
    return replace(estimate, interval=(estimate.interval[0], ceiling), bound="at least")


def weakest_method(sources: Sequence[Estimate]) -> str:
    """The method of a value that is worked out from others: analytic only if they all are."""
    methods = [source.method for source in sources if source.method != "analytic"]
    if "learned" in methods:
        return "learned"
    return methods[0] if methods else "analytic"


def with_error(
    value: float,
    error: float,
    log10: float = math.nan,
    most: int = _MOST_DIGITS,
    is_bound: bool = True,
) -> str:
    """`value ± error`, true as printed: the error is never finer than the value's last digit.

    An error that `is_bound` also takes in the rounding of the value, and is itself rounded up.

    >>> with_error(0.13874852997, 9.9e-16, most=7)
    '0.1387485 ± 5.0e-08'
    """
    if not (0 < error < math.inf and math.isfinite(value)) or _underflows(log10):
        digits = supported_digits(value, error, log10, most)
        return f"{digits} ± inf" if error == math.inf else digits
    digits = _padded_digits(value, error, most)
    printed = Decimal(digits)
    margin = Decimal(repr(float(error)))
    if is_bound:
        margin += abs(printed - Decimal(value))
    half_a_digit = Decimal(5).scaleb(int(printed.as_tuple().exponent) - 1)
    rounding = Context(prec=2, rounding=ROUND_UP if is_bound else ROUND_HALF_EVEN)
    return f"{digits} ± {_significant(float(rounding.plus(max(margin, half_a_digit))), 2)}"


def supported_digits(
    value: float, error: float, log10: float = math.nan, most: int = _MOST_DIGITS
) -> str:
    """`value` down to the second digit of `error`, with at most `most` significant digits.

    This is for a value that stands alone. Beside its error, use `with_error`.
    """
    if _underflows(log10):
        exponent = math.floor(log10)
        return f"{10 ** (log10 - exponent):.6g}e{exponent}"
    if value == 0 or not math.isfinite(value):
        return f"{value:g}"
    if _is_rounding_noise(value, error):
        return "0"
    if not 0 < error < math.inf or _digit_count(value, error) >= most:
        return f"{value:.{most}g}"
    return _padded_digits(value, error, most)


def _underflows(log10: float) -> bool:
    return -math.inf < log10 < _SMALLEST_FLOAT_LOG10


def _is_rounding_noise(value: float, error: float) -> bool:
    """Whether the value lies wholly below the last digit that its error supports."""
    return 0 < error < math.inf and abs(value) < 10.0 ** _last_place(error) / 2


def _last_place(error: float) -> int:
    """The power of ten of the error's second digit, once it is rounded to two."""
    return Decimal(f"{error:.1e}").adjusted() - 1


def _digit_count(value: float, error: float) -> int:
    return math.floor(math.log10(abs(value))) - _last_place(error) + 1


def _padded_digits(value: float, error: float, most: int) -> str:
    """With its trailing zeros, so that the last digit shows how far the value was rounded."""
    decimals = -_last_place(error)
    if value == 0 or _is_rounding_noise(value, error):
        return f"{0:.{min(max(decimals, 0), most)}f}"
    digits = _digit_count(value, error)
    if digits >= most:
        return _significant(value, most)
    if 1e-4 <= abs(value) < 1e9:
        return f"{value:.{max(decimals, 0)}f}"
    return f"{value:.{max(digits, 1) - 1}e}"


def _significant(value: float, digits: int) -> str:
    return f"{value:#.{digits}g}".removesuffix(".")
