"""Tables of P(class, action) for a stack of rules, and the error of what is read from them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayessim.core import Estimate
from bayessim.evaluation.measured import Measured
from bayessim.evaluation.points import SharedPoints
from bayessim.numerics.arrays import EPS, Floats

type TableStatistic = Callable[[Floats], Floats]  # tables (..., K, A) to values (...)

_MOST_CELLS_TO_PERTURB = 256


@dataclass(frozen=True, eq=False)
class ExactTables:
    """Tables from a formula, or from a sum over every value of the features."""

    joint: Floats  # (m, K, A)
    bounds: Floats  # (m, K, A) on the error of each cell

    @classmethod
    def from_conditional(cls, tables: Floats, bounds: Floats, priors: Floats) -> Self:
        """From P(action | class) and its bounds, each (m, K, A)."""
        return cls(priors[:, None] * tables, priors[:, None] * bounds)

    def total(self, weights: Floats) -> Measured:
        """Σ_k Σ_a P(k, a) weights[k, a]."""
        bound = _weighted_sum(self.bounds, np.abs(weights))
        return Measured(_weighted_sum(self.joint, weights), "analytic", bound)

    def regret(self, costs: Floats, best: Estimate) -> Measured:
        """The ECM less the oracle's, `best`, which is analytic too."""
        ecm = self.total(costs)
        excess = np.maximum(ecm.values - best.value, 0)
        return Measured(excess, "analytic", ecm.error_bound + best.error)

    def measured(self, statistic: TableStatistic) -> Measured:
        """Its bound is the sum of what moving each cell by its own bound would do."""
        values = statistic(self.joint)
        bound = 4 * EPS * np.abs(values)
        for moved in _perturbations(self.bounds):
            bound += np.abs(statistic(self.joint + moved) - values)
        return Measured(values, "analytic", np.nan_to_num(bound))


@dataclass(frozen=True, eq=False)
class SampledTables:
    """Tables on shared points, as each rule's difference from the oracle's."""

    points: SharedPoints
    excess: Floats  # (m, R, K, A) by replicate

    @cached_property
    def joint(self) -> Floats:
        """(m, K, A)."""
        return self._by_replicate().mean(axis=1)

    def excess_total(self, weights: Floats, oracle_error: float = 0.0) -> Measured:
        """Σ_k Σ_a P(k, a) weights[k, a] less the oracle's; 0 wherever the two rules agree."""
        replicates = _weighted_sum(self.excess, weights)
        found = Measured.from_replicates(replicates.mean(axis=1), replicates, oracle_error)
        return self._with_unseen(found, np.ptp(weights, axis=1).max() / len(self.points.rows))

    def total(self, weights: Floats, oracle: Estimate) -> Measured:
        """The same total, added to the `oracle`'s, which is known better than the points tell."""
        found = self.excess_total(weights, oracle.error)
        values = np.maximum(oracle.value + found.values, weights.min())
        # A rule that never rejects must not get the noise of the oracle's rejections.
        avoids_the_cells = _weighted_sum(self.joint, np.abs(weights)) == 0
        differs_from_oracle = found.values != 0
        return replace(found, values=np.where(avoids_the_cells & differs_from_oracle, 0.0, values))

    def regret(self, costs: Floats) -> Measured:
        half_width = _weighted_sum(self.points.half_bracket, costs).mean()
        found = self.excess_total(costs, oracle_error=half_width)
        return replace(found, values=np.maximum(found.values, 0))

    def measured(self, statistic: TableStatistic) -> Measured:
        tables = self._by_replicate()
        replicates = statistic(tables)
        found = Measured.from_replicates(statistic(tables.mean(axis=1)), replicates)
        return self._with_unseen(found, largest_change(statistic, self.joint, self.points.weights))

    def _by_replicate(self) -> Floats:
        oracle = self.points.oracle_joint
        tables = oracle + self.excess
        # What is left of a cell that the rule never enters is rounding.
        return np.where(tables > len(self.points.rows) * EPS * oracle, tables, 0.0)

    def _with_unseen(self, found: Measured, one_point: Floats | float) -> Measured:
        if self.points.replicates == 1:  # they are every value that a case can take
            return found
        return found.with_unseen(one_point)


def largest_change(statistic: TableStatistic, joint: Floats, weights: Floats) -> Floats:
    """The most that one more of the points (K, P) could change a statistic of tables (..., K, A).

    A rate within a rare class rests on few points, so one of them moves it far.
    """
    steps = np.broadcast_to(weights.max(axis=1, keepdims=True), joint.shape[-2:])
    moved = np.array([statistic(joint + step) for step in _perturbations(steps)])
    return np.nan_to_num(np.abs(moved - statistic(joint))).max(axis=0)


def _perturbations(steps: Floats) -> list[Floats]:
    """Tables (..., K, A) that each keep the step of one cell, or of one kind of cell."""
    classes, actions = steps.shape[-2:]
    if classes * actions <= _MOST_CELLS_TO_PERTURB:
        masks = np.eye(classes * actions).reshape(-1, classes, actions)
    else:  # right answers move a rate one way, and wrong ones the other
        right = np.eye(classes, actions)
        masks = np.array([right, 1 - right])
    return [steps * mask for mask in masks]


def _weighted_sum(tables: Floats, weights: Floats) -> Floats:
    # Not a matrix product, whose rounding would depend on how many rules are scored together.
    return (tables * weights).reshape(*tables.shape[:-2], -1).sum(axis=-1)
