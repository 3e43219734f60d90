"""Measures of predicted probabilities, each as a loss on every row.

A measure is given the `outcomes` (n, K) of the rows. One-hot labels give the loss that was paid.
The stack's own posterior gives the loss that it expects to pay, which varies much less.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from bayessim.numerics.arrays import EPS, Floats, Ints, log
from bayessim.numerics.decision import least_loss


class Measure(Protocol):
    @property
    def span(self) -> float:
        """About the most by which one row's loss can differ from another's."""

    @property
    def worst(self) -> float:
        """The most that the mean loss can be."""

    @property
    def guessing(self) -> float:
        """What blind guessing pays at most, at any priors. The least loss is no higher."""

    def losses(self, predicted: Floats, outcomes: Floats) -> Floats:
        """Shape (n,), for probabilities (n, K) that hold at the table's class shares."""


@dataclass(frozen=True, eq=False)
class DecisionCost:
    """The cost of the cheapest action. Other priors are met by scaling each class's costs."""

    matrix: Floats  # (K, A)
    class_weights: Floats  # (K,) each prior over its class's share of the table

    @property
    def _scaled(self) -> Floats:
        return self.class_weights[:, None] * self.matrix

    @property
    def span(self) -> float:
        return float(np.ptp(self._scaled))

    @property
    def worst(self) -> float:
        return float(self.matrix.max())

    @property
    def guessing(self) -> float:
        at_random, safest_action = self.matrix.mean(axis=1).max(), self.matrix.max(axis=0).min()
        return float(min(at_random, safest_action))

    def losses(self, predicted: Floats, outcomes: Floats) -> Floats:
        return self.of_actions(least_loss(log(predicted), self._scaled), outcomes)

    def of_actions(self, actions: Ints, outcomes: Floats) -> Floats:
        """An action that the matrix lacks, such as a referral, costs what a mistake does."""
        by_action = np.vstack([self._scaled.T, self._scaled.max(axis=1)])
        return (outcomes * by_action[np.minimum(actions, len(by_action) - 1)]).sum(axis=1)


@dataclass(frozen=True, eq=False)
class LogLoss:
    """In nats. A probability of 0 counts as the machine epsilon, as in scikit-learn."""

    class_weights: Floats
    worst = np.inf

    @property
    def span(self) -> float:
        return float(2 * self.class_weights.max())

    @property
    def guessing(self) -> float:
        return float(np.log(len(self.class_weights)))

    def losses(self, predicted: Floats, outcomes: Floats) -> Floats:
        adjusted = _at_priors(predicted, self.class_weights)
        return -(outcomes * np.log(np.maximum(adjusted, EPS))) @ self.class_weights


@dataclass(frozen=True, eq=False)
class Misranking:
    """1 - AUC; with more than two classes, its mean over each class against the rest.

    A row's loss is that value plus the row's influence on it, as in DeLong's variance.
    """

    class_weights: Floats
    span: float  # a row of the rarest class matters most
    worst = 1.0
    guessing = 0.5

    def losses(self, predicted: Floats, outcomes: Floats) -> Floats:
        adjusted, weights = _at_priors(predicted, self.class_weights), outcomes * self.class_weights
        totals, classes = weights.sum(axis=1), np.flatnonzero(weights.any(axis=0))
        if len(classes) == 2:  # each gives the same AUC
            classes = classes[1:]
        by_class = (
            _misranking(adjusted[:, k], weights[:, k], totals - weights[:, k]) for k in classes
        )
        return sum(by_class, np.zeros(len(predicted))) / len(classes)


def _at_priors(predicted: Floats, class_weights: Floats) -> Floats:
    weighted = predicted * class_weights
    return weighted / weighted.sum(axis=1, keepdims=True)


def _misranking(scores: Floats, positive: Floats, negative: Floats) -> Floats:
    positive, negative = positive / positive.sum(), negative / negative.sum()
    rank = np.unique(scores, return_inverse=True)[1]
    positives_below, negatives_above = _below(rank, positive), 1 - _below(rank, negative)
    value = positive @ negatives_above
    influence = positive * (negatives_above - value) + negative * (positives_below - value)
    return value + len(scores) * influence


def _below(rank: Ints, weights: Floats) -> Floats:
    """For each row, the weight at lower ranks, and half of that at its own."""
    at_rank = np.bincount(rank, weights)
    return (at_rank.cumsum() - at_rank / 2)[rank]
