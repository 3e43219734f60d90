"""The values of one measure for a stack of rules, with the error of scoring them.

Rules that are scored on the same points err together. So the error from the points is kept as
signed terms, whose norm is the standard error. Adding, averaging or subtracting the terms along
with the values then gives the error of a mean over fits, or of a paired difference.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from bayessim.core import Estimate
from bayessim.core.confidence import critical_value
from bayessim.numerics.arrays import Bools, Floats, Ints

_POINT_TERMS = 16
ERROR_TERMS = _POINT_TERMS + 1  # the last is the error of the oracle's own risk
_MOST_EXACT_FIRST = ("analytic", "count", "simulate")


@dataclass(frozen=True, eq=False)
class Measured:
    """One measure of m rules; NaN where it is undefined or the fit failed."""

    values: Floats  # (m,)
    method: str  # the least exact that any of the rules needed
    error_bound: Floats  # (m,) error that neither averages out nor cancels
    error_terms: NDArray[np.floating] | None = None  # (m, ERROR_TERMS); None without points
    # If not 0, consecutive rules took this many sets of points in turn, and have no terms.
    turns: int = 0
    # How to average the values. A share is the mean of values that are each 0 or 1.
    average: Literal["mean", "root mean square", "share"] = "mean"

    @classmethod
    def counted(cls, values: Floats) -> Self:
        """Facts about each fit or its training set, which have no error of scoring."""
        return cls(np.asarray(values, dtype=float), "count", np.zeros(len(values)))

    @classmethod
    def missing(cls, count: int) -> Self:
        return cls(np.full(count, np.nan), "analytic", np.zeros(count))

    @classmethod
    def from_replicates(cls, pooled: Floats, replicates: Floats, oracle_error: float = 0.0) -> Self:
        """From values (m,) on all the points, and (m, R) on each independent replicate of them.

        The terms are the replicates' deviations from their mean, scaled to its standard error.
        """
        count = replicates.shape[1]
        # A replicate may hold too few points to define a ratio; the others then give its spread.
        defined = np.isfinite(replicates) & np.isfinite(pooled)[:, None]
        usable = defined.sum(axis=1)
        mean = np.where(defined, replicates, 0).sum(axis=1) / np.maximum(usable, 1)
        deviations = np.where(defined, replicates - mean[:, None], 0)
        deviations /= np.sqrt(np.maximum(usable * (usable - 1), 1))[:, None]
        # Independent terms may be added together, which gives every run's arrays one shape.
        padded = np.pad(deviations, ((0, 0), (0, -count % _POINT_TERMS)))
        terms = np.full((len(pooled), ERROR_TERMS), oracle_error, dtype=np.float32)
        terms[:, :_POINT_TERMS] = padded.reshape(len(pooled), -1, _POINT_TERMS).sum(axis=1)
        # A nonlinear measure has a bias in 1 / points, which is R times as large in a replicate.
        bias = np.where(usable > 1, np.abs(mean - pooled) / max(count - 1, 1), np.inf)
        if count == 1:  # the points are every value that a case can take
            bias[:] = 0.0
        return cls(pooled, "simulate", np.where(np.isfinite(pooled), bias, 0.0), terms)

    @classmethod
    def gathered(cls, count: int, parts: Sequence[tuple[Ints, Self]]) -> Self:
        """`count` rules, from parts that each hold those at some positions. The rest are NaN."""
        if not parts:
            return cls.missing(count)
        values, bound = np.full(count, np.nan), np.zeros(count)
        on_points = any(part.error_terms is not None for _, part in parts)
        terms = np.zeros((count, ERROR_TERMS), dtype=np.float32) if on_points else None
        for positions, part in parts:
            values[positions], bound[positions] = part.values, part.error_bound
            if terms is not None and part.error_terms is not None:
                terms[positions] = part.error_terms
        method = _least_exact([part.method for _, part in parts])
        turns = max(part.turns for _, part in parts)
        return cls(values, method, bound, terms, turns, parts[0][1].average)

    def with_unseen(self, one_point: Floats | float) -> Self:
        """A value that is the same in every replicate may still change between the points.

        Its bound then gains `one_point`, the most that one more point could change it by.
        """
        if self.error_terms is None:
            return self
        no_spread = ~self.error_terms[:, :_POINT_TERMS].any(axis=1)
        return replace(self, error_bound=self.error_bound + np.where(no_spread, one_point, 0.0))

    @property
    def errors(self) -> Floats:
        """(m,): a bound for an analytic value, and otherwise a standard error."""
        if self.error_terms is None:
            return self.error_bound
        return np.linalg.norm(self.error_terms.astype(float), axis=1) + self.error_bound

    def error_of_mean(self, among: Bools | slice = slice(None)) -> float:
        """The error of scoring that remains in a mean over these rules, however many they are."""
        bound = float(self.error_bound[among].mean())
        if self.error_terms is None:
            return bound
        return math.hypot(*self.error_terms[among].mean(axis=0, dtype=float), bound)

    def __sub__(self, other: Self) -> Self:
        with np.errstate(invalid="ignore"):  # two infinite log losses have no difference
            values = self.values - other.values
        if other.error_terms is None:
            terms = self.error_terms
        elif self.error_terms is None:
            terms = -other.error_terms
        else:
            terms = self.error_terms - other.error_terms
        method = _least_exact([self.method, other.method])
        bound = self.error_bound + other.error_bound
        return type(self)(values, method, bound, terms, max(self.turns, other.turns))

    def mapped(self, values: Floats, slopes: Floats) -> Self:
        """A function of the values with these derivatives, which carry the errors along."""
        slopes = np.nan_to_num(slopes)
        terms = self.error_terms
        if terms is not None:
            terms = terms * slopes[:, None].astype(np.float32)
        bound = self.error_bound * np.abs(slopes)
        return replace(self, values=values, error_bound=bound, error_terms=terms)

    def estimate(self) -> Estimate:
        """The first rule's value."""
        value, error = float(self.values[0]), float(self.errors[0])
        if math.isnan(value):
            error = math.nan
        # Sobol replicates have heavier tails than normal ones, so they count for half as many.
        scale = 1.0 if self.method == "analytic" else critical_value(freedom=_POINT_TERMS / 2)
        return Estimate(value, error, (value - scale * error, value + scale * error), self.method)


def _least_exact(methods: Sequence[str]) -> str:
    return max(methods, key=_MOST_EXACT_FIRST.index)
