"""Solving a logistic risk model for a prevalence and an AUC.

Both depend on the predictors only through the distribution of the index, coefficients·x. The AUC of
the true risks is ½ plus the index's mean mid-rank among events, less that among the others. Brent's
method finds the scale of the coefficients, and at each scale the intercept.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, ndtr

from bayessim.core import InputError
from bayessim.core.regression import normal_nodes
from bayessim.numerics.arrays import Floats

# Deviations of the log odds that are tried in turn, to bracket the one that gives an AUC.
_TRIAL_DEVIATIONS = 2.0 ** np.arange(-1, 8)
_STEP_IN_LOG_ODDS = 0.5  # of the trapezoid rule
_LARGEST_DEVIATION = 1e4
_TOLERANCE = 1e-13


@dataclass(frozen=True, eq=False)
class WeightedIndex:
    """Values of the index in increasing order, with the mass and the mid-rank of each."""

    values: Floats
    weights: Floats
    ranks: Floats

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> Self:
        distinct, position = np.unique(values, return_inverse=True)
        masses = np.bincount(position, weights) / weights.sum()
        return cls(distinct, masses, masses.cumsum() - masses / 2)

    @cached_property
    def deviation(self) -> float:
        shifted = self.values - self.values[0]
        return float(np.sqrt(self.weights @ (shifted - self.weights @ shifted) ** 2))

    def scaled(self, scale: float) -> Self:
        return replace(self, values=scale * self.values)

    def prevalence(self, intercept: float) -> float:
        return float(self.weights @ expit(intercept + self.values))

    def auc(self, intercept: float) -> float:
        log_odds = intercept + self.values
        events, others = self.weights * expit(log_odds), self.weights * expit(-log_odds)
        return float(0.5 + events @ self.ranks / events.sum() - others @ self.ranks / others.sum())

    def intercept_for(self, prevalence: float) -> float:
        def excess(intercept: float) -> float:
            return self.prevalence(intercept) - prevalence

        lowest = logit(prevalence) - self.values[-1] - 1
        highest = logit(prevalence) - self.values[0] + 1
        return brentq(excess, lowest, highest, xtol=_TOLERANCE, maxiter=500)


@dataclass(frozen=True)
class NormalIndex:
    mean: float
    deviation: float

    def scaled(self, scale: float) -> WeightedIndex:
        """As quadrature nodes, which must be closer where the log odds vary more."""
        deviation = scale * self.deviation
        if not deviation <= _LARGEST_DEVIATION:
            message = f"The log odds have a standard deviation of {deviation:.3g}; check the units."
            raise InputError(message, ("coefficients",))
        nodes, weights = normal_nodes(_STEP_IN_LOG_ODDS / (1 + deviation))
        return WeightedIndex(scale * self.mean + deviation * nodes, weights, ndtr(nodes))


type Index = WeightedIndex | NormalIndex


def solve(
    index: Index, intercept: float | None, prevalence: float | None, auc: float | None
) -> tuple[float, float]:
    """The intercept, and the factor on the coefficients. One of the first two targets is given."""

    def intercept_of(scaled: WeightedIndex) -> float:
        if intercept is not None:
            return float(intercept)
        assert prevalence is not None
        return scaled.intercept_for(prevalence)

    def auc_at(scale: float) -> float:
        if scale == 0:
            return 0.5
        scaled = index.scaled(scale)
        return scaled.auc(intercept_of(scaled))

    scale = 1.0 if auc is None else _scale_for(auc, auc_at, index.deviation)
    return intercept_of(index.scaled(scale)), scale


def _scale_for(auc: float, auc_at: Callable[[float], float], deviation: float) -> float:
    if auc == 0.5:
        return 0.0
    if not deviation > 0:
        message = "The linear predictor does not vary, so its AUC is 0.5; check the coefficients."
        raise InputError(message, ("auc",))
    smaller, best = 0.0, 0.5
    for larger in _TRIAL_DEVIATIONS / deviation:
        with np.errstate(invalid="ignore"):  # a fixed intercept can leave one class empty
            reached = auc_at(larger)
        if reached >= auc:
            return brentq(lambda s: auc_at(s) - auc, smaller, larger, xtol=_TOLERANCE * larger)
        smaller, best = larger, max(best, reached)
    message = f"An AUC of {auc:g} is out of reach; these predictors give at most about {best:.4f}."
    raise InputError(message, ("auc",))
