"""Means over held-out rows, with errors that count cases and not rows (cluster-robust errors)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayessim.core import Estimate
from bayessim.data.folds import effective_rows
from bayessim.montecarlo.intervals import estimate
from bayessim.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class HeldOutRows:
    """The held-out rows over which losses are averaged."""

    outcomes: Floats  # (m, K) their labels, one-hot
    case: Ints  # (m,)

    def mean(self, losses: Floats, span: float, floor: float = 0.0) -> Estimate:
        """The mean of losses that differ by at most `span`. It cannot be below `floor`."""
        return self.around(losses.mean(), losses, span, floor)

    def around(
        self, value: float, paid: Floats, span: float, floor: float = 0.0, method: str = "held out"
    ) -> Estimate:
        """`value`, with the error that the mean of `paid` has."""
        found = estimate(
            method,
            value - floor,
            self._standard_error(paid),
            step=span / self._independent_rows,
            replicates=self._cases,
        )
        return _shifted(found, floor)

    def _standard_error(self, values: Floats) -> float:
        totals = np.bincount(self.case, values - values.mean())
        by_case = np.sqrt((totals**2).sum() * self._cases / max(self._cases - 1, 1)) / len(values)
        # A few cases may happen to agree, but they never tell more than independent rows do.
        return float(max(by_case, values.std() / np.sqrt(len(values))))

    @cached_property
    def _cases(self) -> int:
        return len(np.unique(self.case))

    @cached_property
    def _independent_rows(self) -> float:
        """As many as would fix the class shares equally well: the cases, if each has one class."""
        commonest = self.outcomes[:, self.outcomes.sum(axis=0).argmax()]
        if commonest.all():
            return effective_rows(self.case)
        rows = commonest.var() / self._standard_error(commonest) ** 2
        return max(rows, effective_rows(self.case))


def _shifted(found: Estimate, by: float) -> Estimate:
    low, high = found.interval
    return Estimate(found.value + by, found.error, (low + by, high + by), found.method)


def complement(found: Estimate) -> Estimate:
    """One minus the estimate."""
    low, high = found.interval
    return Estimate(1 - found.value, found.error, (1 - high, 1 - low), found.method)


def reaching_down_to(found: Estimate, loss: float) -> Estimate:
    """The estimate, with its interval widened if need be to hold a lower loss."""
    low, high = found.interval
    return replace(found, interval=(min(low, loss), high))


def at_most(found: Estimate, ceiling: float) -> Estimate:
    """The estimate, with its interval cut off at a value that the truth cannot exceed."""
    low, high = found.interval
    return replace(found, interval=(low, max(min(high, ceiling), found.value)))
