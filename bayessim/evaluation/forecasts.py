"""Predicted probabilities beside the true ones, at weighted cases.

A case is weighted by its true posterior in place of one drawn label, so there is no test-set noise
from labels. Arrays put the classes first and the cases last; a statistic maps them to the axes in
between, which are the rules and, for its error, the replicates of the points.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
from scipy.special import entr

from bayessim.evaluation.measured import Measured
from bayessim.evaluation.points import SharedPoints
from bayessim.numerics.arrays import Floats, log_sum
from bayessim.numerics.exponentials import normalise_pair, quick_exp, quick_log

# Drawn points, the nodes of a quadrature, or every value that the features can take.
type CaseKind = Literal["sample", "nodes", "point masses"]

_ROUNDING = 1e-11  # covers long sums and the last step of an iteration


@dataclass(frozen=True, eq=False)
class Cases:
    """A population, as P weighted cases."""

    shares: Floats  # (..., P), summing to 1
    truth: Floats  # (K, ..., P) the chance of each class at each case
    entropy: Floats | None = None  # (...) the mean entropy of `truth`, if it is the posterior
    kind: CaseKind = "sample"
    _by_event: dict[int, tuple[Floats, Floats]] = field(default_factory=dict, init=False)

    @classmethod
    def weighted(cls, weights: Floats, kind: CaseKind) -> Self:
        """From weights (K, ..., P) that are proportional to P(class, case)."""
        masses = weights.sum(axis=0)
        truth = np.divide(weights, masses, out=np.zeros(weights.shape), where=masses > 0)
        shares = masses / masses.sum(axis=-1, keepdims=True)
        return cls(shares, truth, kind=kind)

    @property
    def count(self) -> int:
        return self.shares.shape[-1]

    def with_entropy(self) -> Self:
        entropy = self.mean(entr(self.truth).sum(axis=0))
        return replace(self, entropy=entropy)

    def mean(self, values: Floats) -> Floats:
        """The population's mean of values (..., P)."""
        return np.vecdot(values, self.shares)

    def events_and_others(self, event: int) -> tuple[Floats, Floats]:
        """P(the class is `event`, case) and P(it is another, case), each (..., P)."""
        if event not in self._by_event:
            others = np.delete(self.truth, event, axis=0).sum(axis=0)
            self._by_event[event] = self.shares * self.truth[event], self.shares * others
        return self._by_event[event]


@dataclass(frozen=True, eq=False)
class Forecasts:
    """What m rules predict at some cases."""

    log_predicted: Floats  # (K, m, ..., P)
    predicted: Floats  # (K, m, ..., P)
    cases: Cases

    @classmethod
    def from_scores(cls, scores: Floats, cases: Cases) -> Self:
        """From log posteriors up to a constant, which are overwritten."""
        if len(scores) == 2:
            logs = np.ascontiguousarray(scores)
            return cls(logs, normalise_pair(logs.reshape(2, -1)).reshape(logs.shape), cases)
        scores -= scores.max(axis=0)
        predicted = quick_exp(scores)
        total = predicted.sum(axis=0)
        predicted /= total
        scores -= quick_log(total)
        return cls(scores, predicted, cases)

    def log_odds(self, event: int) -> Floats:
        """(m, ..., P); infinite where the event is called impossible or certain."""
        logs = self.log_predicted
        if len(logs) == 2:
            return logs[event] - logs[1 - event]
        return logs[event] - log_sum(np.delete(logs, event, axis=0), axis=0)

    def by_row(self, event: int, kernel: Callable[[Floats, Floats, Floats], Floats]) -> Floats:
        """One value (m, ...) for each row of cases, from `kernel(log_odds, events, others)`.

        All three are flattened to (rows, P). Where rules share their cases, `events` and `others`
        have fewer rows, which the kernel must cycle through.
        """
        log_odds = self.log_odds(event)
        arrays = (log_odds, *self.cases.events_and_others(event))
        values = kernel(*(array.reshape(-1, log_odds.shape[-1]) for array in arrays))
        return values.reshape(log_odds.shape[:-1])


type ForecastStatistic = Callable[[Forecasts], Floats]


@dataclass(frozen=True, eq=False)
class ReplicatedCases:
    """Shared points as cases, one replicate after another."""

    columns: Floats  # (d, R, P / R); products are quickest with each column contiguous
    pooled: Cases  # shares (1, P)
    by_replicate: Cases  # shares (1, R, P / R)

    @classmethod
    def of(cls, points: SharedPoints) -> Self:
        order = np.argsort(points.replicate, kind="stable").reshape(points.replicates, -1)
        weights = points.weights.take(order, axis=1)[:, None]
        kind: CaseKind = "point masses" if points.replicates == 1 else "sample"
        pooled = Cases.weighted(weights.reshape(len(weights), 1, -1), kind)
        by_replicate = Cases.weighted(weights, kind)
        columns = points.rows.T.take(order, axis=1)
        return cls(columns, pooled.with_entropy(), by_replicate.with_entropy())

    @property
    def replicates(self) -> int:
        return self.columns.shape[1]

    @property
    def rows(self) -> Floats:
        """(P, d)."""
        return self.columns.reshape(len(self.columns), -1).T

    def replicate(self, index: int) -> tuple[Floats, Cases]:
        """The rows (P / R, d) and the cases of one replicate."""
        every = self.by_replicate
        assert every.entropy is not None
        cases = Cases(every.shares[:, index], every.truth[:, :, index], every.entropy[:, index])
        return self.columns[:, index].T, cases

    @staticmethod
    def summed(values: Floats) -> Measured:
        """Values from cases that are point masses, whose only error is rounding."""
        return Measured(values, "analytic", _rounding(values))

    def measured(self, chunks: Sequence[Forecasts], statistic: ForecastStatistic) -> Measured:
        """A statistic of forecasts at the `pooled` cases, with its error from the replicates."""
        if self.pooled.kind == "point masses":
            return self.summed(np.concatenate([statistic(chunk) for chunk in chunks]))
        pairs = [(statistic(chunk), statistic(self._split(chunk))) for chunk in chunks]
        values, by_replicate = map(np.concatenate, zip(*pairs, strict=True))
        found = Measured.from_replicates(values, by_replicate)
        return replace(found, error_bound=found.error_bound + _rounding(values))

    def _split(self, forecasts: Forecasts) -> Forecasts:
        shape = (*forecasts.predicted.shape[:2], self.replicates, -1)
        logs, predicted = forecasts.log_predicted.reshape(shape), forecasts.predicted.reshape(shape)
        return Forecasts(logs, predicted, self.by_replicate)


def _rounding(values: Floats) -> Floats:
    return np.where(np.isfinite(values), _ROUNDING * (1 + np.abs(values)), 0.0)
