"""Solving a logistic risk model for a prevalence and an AUC.

Both depend on the predictors only through the distribution of u = coefficients·x. With risks p and
prevalence π, the AUC of the true risks is (E[p F] - π²/2) / (π (1 - π)), where F is the mid-rank
of u. Brent's method finds the scale of the coefficients, and at each scale the intercept.
"""

from dataclasses import dataclass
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
_NORMAL_STEP = 0.5 / _TRIAL_DEVIATIONS[-1]
_TOLERANCE = 1e-13


@dataclass(frozen=True, eq=False)
class IndexDistribution:
    """Weighted values of u in increasing order, and the mid-rank of each."""

    values: Floats
    weights: Floats
    ranks: Floats

    @classmethod
    def normal(cls, mean: float, deviation: float) -> Self:
        nodes, weights = normal_nodes(_NORMAL_STEP / max(deviation / _TRIAL_DEVIATIONS[-1], 1))
        return cls(mean + deviation * nodes, weights, ndtr(nodes))

    @classmethod
    def weighted(cls, values: Floats, weights: Floats) -> Self:
        distinct, position = np.unique(values, return_inverse=True)
        masses = np.bincount(position, weights) / weights.sum()
        return cls(distinct, masses, masses.cumsum() - masses / 2)

    @cached_property
    def deviation(self) -> float:
        shifted = self.values - self.values[0]
        return float(np.sqrt(self.weights @ (shifted - self.weights @ shifted) ** 2))

    def prevalence(self, intercept: float, scale: float) -> float:
        return float(self.weights @ expit(intercept + scale * self.values))

    def auc(self, intercept: float, scale: float) -> float:
        log_odds = intercept + scale * self.values
        events, others = self.weights * expit(log_odds), self.weights * expit(-log_odds)
        # The formula above, as a difference of mean ranks: nothing cancels for a rare class.
        return float(0.5 + events @ self.ranks / events.sum() - others @ self.ranks / others.sum())

    def intercept_for(self, prevalence: float, scale: float) -> float:
        def excess(intercept: float) -> float:
            return self.prevalence(intercept, scale) - prevalence

        lowest = logit(prevalence) - scale * self.values[-1] - 1
        highest = logit(prevalence) - scale * self.values[0] + 1
        return brentq(excess, lowest, highest, xtol=_TOLERANCE, maxiter=500)


def solve(
    index: IndexDistribution, intercept: float | None, prevalence: float | None, auc: float | None
) -> tuple[float, float]:
    """The intercept, and the factor on the coefficients. One of the first two targets is given."""

    def intercept_at(scale: float) -> float:
        if intercept is not None:
            return intercept
        assert prevalence is not None
        return index.intercept_for(prevalence, scale)

    def auc_at(scale: float) -> float:
        return index.auc(intercept_at(scale), scale) if scale else 0.5

    if auc is None:
        return intercept_at(1.0), 1.0
    if auc == 0.5:
        return intercept_at(0.0), 0.0
    if not index.deviation > 0:
        message = "The linear predictor does not vary, so its AUC is 0.5; check the coefficients."
        raise InputError(message, ("auc",))
    smaller, best = 0.0, 0.5
    for larger in _TRIAL_DEVIATIONS / index.deviation:
        with np.errstate(invalid="ignore"):  # a fixed intercept can leave one class empty
            reached = auc_at(larger)
        if reached >= auc:
            scale = brentq(lambda s: auc_at(s) - auc, smaller, larger, xtol=_TOLERANCE * larger)
            return intercept_at(scale), scale
        smaller, best = larger, max(best, reached)
    message = f"An AUC of {auc:g} is out of reach; these predictors give at most about {best:.4f}."
    raise InputError(message, ("auc",))
