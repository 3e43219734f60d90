"""The table P(action | true class), which every method yields."""

import math
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from bayessim.core.confidence import LEVEL
from bayessim.core.estimate import Estimate, as_least
from bayessim.numerics.arrays import EPS, Floats, log, log_sum

_ROUNDING = 2 * EPS
_FEW_CELLS = 4  # adding them in pairs is ten times as quick, and rounds no more


class Confusion(Protocol):
    """A confusion table that knows the error of any weighted sum of its cells."""

    @property
    def values(self) -> Floats:
        """P(action | true class), shape (K, A)."""

    @property
    def errors(self) -> Floats:
        """The error of each cell, shape (K, A)."""

    def total(self, weights: Floats, level: float = LEVEL) -> Estimate:
        """`Σ_k Σ_a p_k P(a | k) weights[k, a]`, with an interval at `level`."""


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

    def total(self, weights: Floats, level: float = LEVEL) -> Estimate:
        if weights.min() >= 0:
            return self._total_of_costs(weights)
        costs = self._total_of_costs(np.maximum(weights, 0))
        gains = self._total_of_costs(np.maximum(-weights, 0))
        value = costs.value - gains.value
        error = costs.error + gains.error
        return Estimate(value, error, (value - error, value + error), "analytic")

    def _total_of_costs(self, weights: Floats) -> Estimate:
        log_weights = log(self.priors[:, None] * weights).ravel()
        cells = np.array([self.log_values.ravel(), self.log_errors.ravel()])
        add_up = np.logaddexp.reduce if weights.size <= _FEW_CELLS else log_sum
        log_value, log_error = add_up(cells + log_weights, axis=1).tolist()
        value = math.exp(log_value)
        error = math.exp(log_error)
        if value > 0:  # exp turns the rounding of a log into a relative error that grows with it
            error += value * _ROUNDING * (2 + abs(log_value))
        interval = (max(value - error, 0.0), value + error)
        return Estimate(value, error, interval, "analytic", log_value / math.log(10))


@dataclass(frozen=True, eq=False)
class LearnedConfusion:
    """The table of a learned oracle, whose risk under `loss` bounds the Bayes risk from above.

    Its other totals describe the learned rule, and bound nothing.
    """

    measured: Any  # the rule's table on fresh draws
    loss: Floats  # (K, A)
    priors: Floats  # (K,)

    @property
    def values(self) -> Floats:
        return self.measured.values

    @property
    def errors(self) -> Floats:
        return self.measured.errors

    def by_batch(self, weights: Floats) -> Floats:
        """`total(weights).value` of each independent batch, if the table was counted."""
        return self.measured.by_batch(weights)

    def total(self, weights: Floats, level: float = LEVEL) -> Estimate:
        measured = replace(self.measured.total(weights, level), method="learned")
        if not _have_one_best_rule(weights, self.loss):
            return measured
        return as_least(measured, floor=float(self.priors @ weights.min(axis=1)))


def _have_one_best_rule(first: Floats, second: Floats) -> bool:
    """Whether two losses differ only in scale, and by a constant for each class."""

    def standardised(loss: Floats) -> Floats:
        excess = loss - loss.min(axis=1, keepdims=True)
        return excess / (excess.max() or 1)

    return np.allclose(standardised(first), standardised(second), rtol=1e-9, atol=0)
