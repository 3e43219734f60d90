"""Counting a rule's decisions on cases drawn from the model."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayessim.core import BayesRule, Estimate, InputError, Problem, Risk, Rule
from bayessim.montecarlo.budget import Budget, chunk_rows, describe
from bayessim.montecarlo.intervals import estimate
from bayessim.montecarlo.strata import check_possible
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.decision import least_loss

_RELATIVE_TOLERANCE = 3e-3
_FIRST_DRAWS = 2**14
_CHUNKS_PER_TASK = 8


@dataclass(frozen=True, eq=False)
class CountedConfusion:
    counts: Ints  # (batches, K, A)
    priors: Floats | None  # None when the labels were drawn too, so that counts reflect them

    @property
    def values(self) -> Floats:
        counts = self.counts.sum(axis=0)
        with np.errstate(invalid="ignore"):
            return counts / counts.sum(axis=1, keepdims=True)

    @property
    def errors(self) -> Floats:
        rows = np.maximum(self.counts.sum(axis=(0, 2))[:, None], 1)
        return np.sqrt((self.values * (1 - self.values) + 1 / rows) / rows)

    def by_batch(self, weights: Floats) -> Floats:
        """`total(weights).value` of each independent batch."""
        counts, flat, shares = self._strata(weights)
        return (counts * flat).sum(axis=2) / counts.sum(axis=2) @ shares

    def total(self, weights: Floats, level: float = 0.95) -> Estimate:
        batches, flat, shares = self._strata(weights)
        counts = batches.sum(axis=0)
        sizes = counts.sum(axis=1)
        means = (counts * flat).sum(axis=1) / sizes
        variances = (counts * (flat - means[:, None]) ** 2).sum(axis=1) / sizes
        deviation = math.sqrt(shares**2 @ (variances / sizes))
        step = (shares * np.ptp(flat, axis=1) / sizes).max()
        return estimate("count", float(shares @ means), deviation, step, level)

    def _strata(self, weights: Floats) -> tuple[Ints, Floats, Floats]:
        if self.priors is not None:
            return self.counts, weights, self.priors
        return self.counts.reshape(len(self.counts), 1, -1), weights.reshape(1, -1), np.ones(1)


class _Task(NamedTuple):
    """Part of one round's draws from a source; they fill the batches one after another."""

    source: int
    drawn: int  # in earlier rounds
    per_batch: int
    start: int
    stop: int


def count(
    problem: Problem, rule: Rule, budget: Budget, rng: np.random.Generator, batches: int = 1
) -> Risk:
    """The counted risk, without its regret. Each class gets a fixed share of the draws."""
    population, costs = problem.population, problem.costs
    shares, cap = _shares(problem), budget.cap(population, rule)
    if cap < len(shares) * batches:
        raise InputError(f"draws is {cap}; counting needs at least {len(shares) * batches} here.")
    counts = np.zeros((batches, *costs.matrix.shape), dtype=np.int64)
    table = CountedConfusion(counts, population.priors if population.stratified else None)
    root, step = int(rng.integers(2**63)), chunk_rows(len(population.columns))

    def tally(task: _Task) -> tuple[int, Ints]:
        stream = np.random.Generator(np.random.SFC64([root, task.source, task.drawn + task.start]))
        cells = counts[0, task.source].size if population.stratified else counts[0].size
        new = np.zeros(batches * cells, dtype=np.int64)
        for start in range(task.start, task.stop, step):
            found = _cells(problem, rule, task.source, min(step, task.stop - start), stream)
            if batches > 1:
                found += np.arange(start, start + len(found)) // task.per_batch * cells
            new += np.bincount(found, minlength=len(new))
        return task.source, new

    done = np.zeros(len(shares), dtype=int)
    target = cap if budget.fixed else min(max(_FIRST_DRAWS, len(shares) * batches), cap)
    while True:
        quotas = np.maximum(_quotas(shares, target // batches), done)
        for k, new in budget.run(tally, _tasks(batches, done, quotas, step * _CHUNKS_PER_TASK)):
            part = counts[:, k] if population.stratified else counts
            part += new.reshape(part.shape)
            budget.report(int(new.sum()))
        done = quotas
        shortfall = 0.0 if budget.fixed else budget.shortfall(table, costs, _RELATIVE_TOLERANCE)
        if shortfall <= 1 or target >= cap:
            break
        target = min(int(target * min(1.1 * min(shortfall, 4) ** 2, 16)), cap)
    draws, capped = int(counts.sum()), shortfall > 1
    detail = f"decisions counted on {describe(draws, capped)}"
    return Risk(table, costs, "count", detail, None, draws, capped)


def _shares(problem: Problem) -> Floats:
    """The priors, moved towards classes whose mistakes are dear, and never vanishingly small."""
    if not problem.population.stratified:
        return np.ones(1)
    priors = problem.population.priors
    stakes = priors * np.ptp(problem.costs.matrix, axis=1)
    shares = np.maximum(priors, stakes / (stakes.sum() or 1))
    shares = np.maximum(shares, 0.01 / len(shares))
    return shares / shares.sum()


def _quotas(shares: Floats, draws: int) -> Ints:
    spare = np.rint(np.cumsum(shares) * (draws - len(shares))).astype(int)
    return 1 + np.diff(spare, prepend=0)


def _tasks(batches: int, done: Ints, quotas: Ints, size: int) -> Iterator[_Task]:
    for source, (first, last) in enumerate(zip(done.tolist(), quotas.tolist(), strict=True)):
        total = (last - first) * batches
        for start in range(0, total, size):
            yield _Task(source, first * batches, last - first, start, min(start + size, total))


def _cells(problem: Problem, rule: Rule, source: int, n: int, rng: np.random.Generator) -> Ints:
    """Where n draws fall: in their class's row of the table, or in the flattened table."""
    population = problem.population
    rows, labels = population.sources[source].draw(n, rng)
    if isinstance(rule, BayesRule) and rule.population.shares_densities_with(population):
        scores = rule.scores(rows)
        if rule.is_exact:
            check_possible(scores[:, source] if population.stratified else scores.max(axis=1))
        actions = least_loss(scores, rule.loss)
    else:
        actions = rule.decide(rows).astype(np.intp)
    return actions if population.stratified else labels * len(problem.actions) + actions
