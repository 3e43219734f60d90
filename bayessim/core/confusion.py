"""The table P(action | true class), which every method yields."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayessim.core.estimate import Estimate
from bayessim.numerics.arrays import EPS, Floats, log, log_sum

_ROUNDING = 2 * EPS


class Confusion(Protocol):
    """A confusion table that knows the error of any weighted sum of its cells."""

    @property
    def values(self) -> Floats:
        """P(action | true class), shape (K, A)."""

    @property
    def errors(self) -> Floats:
        """The error of each cell, shape (K, A)."""

    def total(self, weights: Floats, level: float = 0.95) -> Estimate:
        """Σ_k Σ_a p_k P(a | k) weights[k, a] for weights ≥ 0, with an interval at `level`."""


@dataclass(frozen=True, eq=False)
class ExactConfusion:
    """An analytic table, held in logs so that no tail underflows."""

    priors: Floats  # (K,)
    log_values: Floats  # (K, A)
    log_errors: Floats  # (K, A) the log of a bound on each cell's absolute error

    @property
    def values(self) -> Floats:
        return np.exp(self.log_values)

    @property
    def errors(self) -> Floats:
        return np.exp(self.log_errors)

    def total(self, weights: Floats, level: float = 0.95) -> Estimate:
        log_weights = log(self.priors[:, None] * weights).ravel()
        cells = np.array([self.log_values.ravel(), self.log_errors.ravel()])
        log_value, log_error = log_sum(cells + log_weights, axis=1).tolist()
        value = math.exp(log_value)
        # exp turns the rounding of a log into a relative error that grows with the log.
        error = math.exp(log_error) + (value and value * _ROUNDING * (2 + abs(log_value)))
        interval = (max(value - error, 0.0), value + error)
        return Estimate(value, error, interval, "analytic", log_value / math.log(10))
