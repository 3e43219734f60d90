"""Weighted points that many rules share, so that their differences have little noise."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayessim.core import Confusion, Estimate, Population, Problem
from bayessim.core.estimate import midpoint
from bayessim.montecarlo import ScoringPoints
from bayessim.montecarlo.bracket import BracketedConfusion
from bayessim.montecarlo.replicates import ReplicatedConfusion
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.decision import cheapest, least_loss
from bayessim.numerics.neighbours import locality_order
from bayessim.numerics.tallies import tally, tally_changes

_MOST_CELLS = 2**15


@dataclass(frozen=True, eq=False, kw_only=True)
class SharedPoints(ScoringPoints):
    """The points of one problem, and the tables of rules on them.

    A single replicate holds every value that a case can take, and has no error.
    """

    problem: Problem

    @classmethod
    def of(cls, problem: Problem, drawn: ScoringPoints) -> Self:
        return cls(
            drawn.rows,
            drawn.weights,
            drawn.replicate,
            drawn.estimated_scores,
            drawn.is_informed,
            problem=problem,
        )

    @classmethod
    def at_every_cell(cls, problem: Problem) -> Self:
        """For a population that `has_few_cells`."""
        rows = _cells(problem.population)
        weights = np.exp(problem.population.log_joint(rows))
        possible = weights.any(axis=1)
        weights = np.ascontiguousarray(weights[possible].T)
        replicate = np.zeros(possible.sum(), dtype=np.intp)
        return cls(rows[possible], weights, replicate, problem=problem)

    def in_locality_order(self) -> Self:
        """With neighbours next to each other, which makes kNN and trees much quicker."""
        order = locality_order(self.rows)
        scores = self.estimated_scores
        return replace(
            self,
            rows=np.asfortranarray(self.rows[order]),
            weights=self.weights.take(order, axis=1),
            replicate=self.replicate[order],
            estimated_scores=None if scores is None else scores[order],
        )

    @cached_property
    def replicates(self) -> int:
        return int(self.replicate.max()) + 1

    @cached_property
    def oracle_scores(self) -> Floats:
        """(P, K)."""
        if self.estimated_scores is None:
            return self.problem.oracle.scores(self.rows)
        return self.estimated_scores

    @cached_property
    def oracle_actions(self) -> Ints:
        """(P,)."""
        return self.bayes_actions(self.problem.oracle.loss)

    def bayes_actions(self, loss: Floats) -> Ints:
        """The oracle's actions (P,) under any loss (K, A)."""
        if self.estimated_scores is None:
            return cheapest(self.weights, loss)
        return least_loss(self.estimated_scores, loss)

    def bayes_table(self, loss: Floats) -> Confusion:
        """The Bayes rule's table under any loss (K, A); on informed points, with its bracket."""
        table = self.confusion(self.bayes_actions(loss), loss.shape[1])
        if not self.is_informed:
            return table
        return BracketedConfusion(self._informed_table(loss), table, "simulate")

    def excess_over_bayes(self, actions: Ints, costs: Floats) -> Estimate:
        """How much more the rule with these actions (P,) costs than the Bayes rule for `costs`."""
        table = self.confusion(actions, costs.shape[1])
        excess = table.excess_over(self.confusion(self.bayes_actions(costs), costs.shape[1]), costs)
        if not self.is_informed:
            return excess
        return midpoint(excess, table.excess_over(self._informed_table(costs), costs))

    def _informed_table(self, loss: Floats) -> ReplicatedConfusion:
        return self.confusion(cheapest(self.weights, loss), loss.shape[1])

    def confusion(self, actions: Ints, action_count: int) -> ReplicatedConfusion:
        """The table of the rule that takes these actions (P,)."""
        population, shape = self.problem.population, (len(self.weights), action_count)
        return ReplicatedConfusion(
            raw=self._joint(actions, action_count),
            priors=population.priors if population.stratified else None,
            steps=np.broadcast_to(self.weights.max(axis=1, keepdims=True), shape),
            bias=np.full(shape, population.structure.error),
        )

    @cached_property
    def oracle_joint(self) -> Floats:
        """Each replicate's P(class, action) under the Bayes rule, (R, K, A)."""
        return self._joint(self.oracle_actions, len(self.problem.actions)) - self.half_bracket

    @cached_property
    def half_bracket(self) -> Floats:
        """The oracle's own table less the middle of the bracket, (R, K, A); zero without one."""
        if not self.is_informed:
            return np.zeros((self.replicates, *self.problem.costs.matrix.shape))
        return -self._less_the_oracles(cheapest(self.weights, self.problem.oracle.loss)) / 2

    def excess_joint(self, actions: Ints) -> Floats:
        """Each replicate's P(class, action) for a rule's actions (P,), less `oracle_joint`."""
        return self._less_the_oracles(actions) + self.half_bracket

    def _less_the_oracles(self, actions: Ints) -> Floats:
        shape = (self.replicates, len(self.problem.actions))
        changes = tally_changes(self.weights, self.replicate, self.oracle_actions, actions, shape)
        return changes * self.replicates

    def _joint(self, actions: Ints, action_count: int) -> Floats:
        shape = (self.replicates, action_count)
        return tally(self.weights, self.replicate, actions, shape) * self.replicates


def has_few_cells(problem: Problem) -> bool:
    """True when a case can take so few values that any rule can be asked about each."""
    structure = problem.population.structure
    tabled = sum(len(table.columns) for table in structure.tables)
    cells = math.prod(len(table.values) for table in structure.tables)
    return tabled == len(problem.population.columns) and cells <= _MOST_CELLS


def _cells(population: Population) -> Floats:
    """Every combination of one row from each table."""
    tables = population.structure.tables
    count = math.prod(len(table.values) for table in tables)
    rows, remaining = np.empty((count, len(population.columns))), np.arange(count)
    for table in tables:
        remaining, position = np.divmod(remaining, len(table.values))
        rows[:, table.columns] = table.values[position]
    return rows
