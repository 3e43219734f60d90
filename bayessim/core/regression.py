"""A binary outcome that follows a logistic or probit regression on normal predictors."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from scipy.special import log_expit, log_ndtr, ndtri_exp

from bayessim.numerics.arrays import Floats, Ints

_REACH = 12.0  # standard deviations


@dataclass(frozen=True, eq=False)
class NormalRegression:
    """x ~ N(mean, covariance), and P(second class | x) = E link(index + noise Z).

    The index, or linear predictor, is intercept + coefficients·x. The standard normal Z stands for
    predictors that are not observed.
    """

    mean: Floats  # (d,)
    covariance: Floats  # (d, d), or the variances (d,)
    intercept: float
    coefficients: Floats  # (d,)
    link: Literal["logit", "probit"] = "logit"
    noise: float = 0.0

    @property
    def is_logistic(self) -> bool:
        """True when the index is the log odds."""
        return self.link == "logit" and not self.noise

    @cached_property
    def index_mean(self) -> float:
        return float(self.intercept + self.coefficients @ self.mean)

    @cached_property
    def index_covariances(self) -> Floats:
        """Of the index with each predictor, (d,)."""
        if self.covariance.ndim == 1:
            return self.covariance * self.coefficients
        return self.covariance @ self.coefficients

    @cached_property
    def index_deviation(self) -> float:
        return math.sqrt(max(float(self.coefficients @ self.index_covariances), 0.0))

    @cached_property
    def log_priors(self) -> Floats:
        return self.log_chances(np.array(self.index_mean), self.index_deviation**2)

    def log_chances(self, index: Floats, variance: Floats | float = 0.0) -> Floats:
        """Each class's log probability (2, ...), where the index is normal with this variance."""
        total_variance = np.maximum(variance, 0) + self.noise**2
        if self.link == "probit":
            standard = index / np.sqrt(1 + total_variance)
            return log_ndtr(np.array([-standard, standard]))
        if not total_variance.any():
            return log_expit(np.array([-index, index]))
        from bayessim.numerics.logistic_normal import log_chances  # loads Numba

        deviations = np.broadcast_to(np.sqrt(total_variance), index.shape)
        out = np.empty((2, index.size))
        log_chances(index.flatten(), deviations.flatten(), out)
        return out.reshape(2, *index.shape)

    def index_at(self, log_odds: float) -> float:
        """The index at which the true log odds take this value."""
        if self.is_logistic or not math.isfinite(log_odds):
            return log_odds
        if self.link == "probit":
            size = -ndtri_exp(log_expit(-abs(log_odds))) * math.hypot(1, self.noise)
            return math.copysign(size, log_odds)
        from scipy.optimize import brentq  # slow to load

        def excess(index: float) -> float:
            no_event, event = self.log_chances(np.array(index))
            return event - no_event - log_odds

        reach = abs(log_odds) + self.noise**2 + 1
        return brentq(excess, -reach, reach, xtol=1e-14)

    def marginal(self, columns: Ints) -> Self:
        """The regression on these predictors alone; what the others explained becomes noise."""
        covariances = self.index_covariances[columns]
        if self.covariance.ndim == 1:
            covariance = self.covariance[columns]
            coefficients = self.coefficients[columns]
        else:
            covariance = self.covariance[np.ix_(columns, columns)]
            coefficients = np.linalg.solve(covariance, covariances)
        lost = 0.0
        if np.delete(self.coefficients, columns).any():
            lost = max(self.index_deviation**2 - float(coefficients @ covariances), 0.0)
        return replace(
            self,
            mean=self.mean[columns],
            covariance=covariance,
            intercept=float(self.index_mean - coefficients @ self.mean[columns]),
            coefficients=coefficients,
            noise=math.sqrt(self.noise**2 + lost),
        )


def normal_nodes(step: float) -> tuple[Floats, Floats]:
    """The nodes and weights of the trapezoid rule for a standard normal."""
    count = math.ceil(_REACH / step)
    nodes = step * np.arange(-count, count + 1, dtype=np.float64)
    return nodes, step * np.exp(-(nodes**2) / 2) / math.sqrt(2 * math.pi)
