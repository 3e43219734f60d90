"""Weighted points that many rules share, so that their differences have little noise."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayessim.core import Population, Problem
from bayessim.montecarlo import ScoringPoints
from bayessim.montecarlo.replicates import ReplicatedConfusion
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.decision import cheapest, least_loss
from bayessim.numerics.neighbours import locality_order
from bayessim.numerics.tallies import tally

_MOST_CELLS = 2**15


@dataclass(frozen=True, eq=False)
class SharedPoints:
    """Σ_i weights[k, i] g(rows[i]) estimates p_k E[g(X) | class k].

    The points fall into independent replicates of equal size, whose spread gives the error. A
    single replicate holds every value that a case can take, and has no error.
    """

    problem: Problem
    rows: Floats  # (P, d)
    weights: Floats  # (K, P); proportional to the posterior where the oracle is exact
    replicate: Ints  # (P,)
    oracle_actions: Ints  # (P,)

    @classmethod
    def of(cls, problem: Problem, drawn: ScoringPoints) -> Self:
        weights = np.ascontiguousarray(drawn.weights.T)
        return cls(problem, drawn.rows, weights, drawn.replicate, drawn.oracle)

    @classmethod
    def at_every_cell(cls, problem: Problem) -> Self:
        """For a population that `has_few_cells`."""
        rows = _cells(problem.population)
        weights = np.exp(problem.population.log_joint(rows))
        possible = weights.any(axis=1)
        weights = np.ascontiguousarray(weights[possible].T)
        replicate = np.zeros(possible.sum(), dtype=np.intp)
        oracle_actions = cheapest(weights, problem.costs.matrix)
        return cls(problem, rows[possible], weights, replicate, oracle_actions)

    def in_locality_order(self) -> Self:
        """With neighbours next to each other, which makes kNN and trees much quicker."""
        order = locality_order(self.rows)
        return type(self)(
            self.problem,
            np.asfortranarray(self.rows[order]),
            self.weights.take(order, axis=1),
            self.replicate[order],
            self.oracle_actions[order],
        )

    @cached_property
    def replicates(self) -> int:
        return int(self.replicate.max()) + 1

    @cached_property
    def oracle_scores(self) -> Floats:
        """(P, K)."""
        return self.problem.oracle.scores(self.rows)

    def bayes_actions(self, loss: Floats) -> Ints:
        """The actions (P,) of the Bayes rule for any loss (K, A)."""
        if self.problem.oracle.is_exact:
            return cheapest(self.weights, loss)
        return least_loss(self.oracle_scores, loss)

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
        """Each replicate's P(class, action) under the oracle, (R, K, A)."""
        return self._joint(self.oracle_actions, len(self.problem.actions))

    def excess_joint(self, actions: Ints) -> Floats:
        """The same for a rule's actions (P,), less the oracle's; only where they differ counts."""
        differing = np.flatnonzero(actions != self.oracle_actions)
        count = len(self.problem.actions)
        own = self._joint(actions, count, differing)
        return own - self._joint(self.oracle_actions, count, differing)

    def _joint(self, actions: Ints, action_count: int, at: Ints | slice = slice(None)) -> Floats:
        shape = (self.replicates, action_count)
        return tally(self.weights[:, at], self.replicate[at], actions[at], shape) * self.replicates


def has_few_cells(problem: Problem) -> bool:
    """True when a case can take so few values that any rule can be asked about each."""
    if not problem.oracle.is_exact:
        return False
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
