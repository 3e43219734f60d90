"""A confusion table summed over independent copies of a Sobol sequence.

Each copy, or replicate, is an unbiased estimate, so their spread gives the standard error.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bayessim.core import BayesRule, Estimate, Problem, Rule
from bayessim.core.confidence import LEVEL
from bayessim.montecarlo.budget import Budget, chunk_rows
from bayessim.montecarlo.intervals import estimate
from bayessim.montecarlo.strata import Plan
from bayessim.numerics.arrays import TINY, Floats, Ints
from bayessim.numerics.decision import cheapest, without_gains
from bayessim.numerics.jit import kernel
from bayessim.numerics.sobol import SobolNormals

_CHUNKS_PER_TASK = 2
_FEWEST_SMOOTH_POINTS = 64
_LANES = 4  # of separate sums, so that an addition need not wait for the one before
_ROUNDING = 1e-15
_MOST_SHARE_OF_SPREAD = 0.35  # for one replicate, if the spread is to count as even


@dataclass(frozen=True, eq=False)
class ReplicatedConfusion:
    """Independent estimates of one table."""

    raw: Floats  # (R, K, A) each replicate's estimate of P(class, action)
    priors: Floats | None  # None where they are estimated along with the rest
    steps: Floats  # (K, A) the most that one draw could add to a cell
    bias: Floats  # (K, A) bounds on systematic error
    smooth_loss: Floats | None = None  # its total has a continuous integrand, and so no steps

    @cached_property
    def joint(self) -> Floats:
        """With known priors, each class's largest cell is what the others leave: less noise."""
        if self.priors is None:
            return self.raw
        joint = self.raw.copy()
        classes = np.arange(len(self.priors))
        largest = joint.mean(axis=0).argmax(axis=1)
        joint[:, classes, largest] = 0
        joint[:, classes, largest] = self.priors - joint.sum(axis=2)
        return joint

    @property
    def _masses(self) -> Floats:
        return np.maximum(self.joint.mean(axis=0).sum(axis=1, keepdims=True), 1e-300)

    @property
    def values(self) -> Floats:
        return np.clip(self.joint.mean(axis=0) / self._masses, 0, 1)

    @property
    def errors(self) -> Floats:
        residuals = self.joint - self.values * self.joint.sum(axis=2, keepdims=True)
        return (np.hypot(_standard_error(residuals), self.steps) + self.bias) / self._masses

    def total(self, weights: Floats, level: float = LEVEL) -> Estimate:
        totals = np.einsum("rka,ka->r", self.joint, weights)
        value = totals.mean()
        loss = without_gains(weights)
        stakes = np.maximum(np.abs(weights), loss)
        step = float((self.steps * stakes).max())
        is_smooth = self.smooth_loss is not None and np.array_equal(loss, self.smooth_loss)
        if is_smooth and _spread_is_even(totals):
            step = 0.0
        # Weights below TINY may underflow, unseen.
        bias = ((self.bias + TINY) * stakes).sum() + _ROUNDING * abs(value)
        deviation = float(_standard_error(totals))
        signed = bool(weights.min() < 0)
        return estimate("simulate", value, deviation, step, level, len(totals), bias, signed=signed)

    def excess_over(self, best: "ReplicatedConfusion", costs: Floats) -> Estimate:
        """The regret: on shared points it is a sum of terms that are each at least zero."""
        loss = without_gains(costs)
        totals = np.einsum("rka,ka->r", self.raw - best.raw, loss)
        step = (self.steps * loss).max()
        bias = (self.bias * loss).sum()
        deviation = float(_standard_error(totals))
        return estimate("simulate", totals.mean(), deviation, step, LEVEL, len(totals), bias)


def _spread_is_even(totals: Floats) -> bool:
    """False when a few replicates make the spread, as they do if it rests on rare points."""
    squares = np.square(totals / (totals.mean() or 1) - 1)
    beyond_rounding = squares.mean() > (100 * _ROUNDING) ** 2
    return bool(beyond_rounding and squares.max() < _MOST_SHARE_OF_SPREAD * squares.sum())


def _standard_error(samples: Floats) -> Floats:
    scale = np.maximum(np.abs(samples).max(axis=0), 1e-300)  # squares of 1e-200 would underflow
    return (samples / scale).std(axis=0, ddof=1) * scale / math.sqrt(len(samples))


class _Block(NamedTuple):
    """Points of one stratum that one thread sums."""

    stratum: int
    copies: slice
    starts: range  # of its chunks, along the Sobol sequence


class _BlockSums(NamedTuple):
    block: _Block
    sums: Floats  # (rules, copies, K, A)
    peaks: Floats  # (rules, K, A) the largest weight in each cell
    draws: int


class Replicates:
    """Running sums for some rules on shared points. `extend` adds points to every replicate."""

    def __init__(
        self, problem: Problem, rules: list[Rule], plan: Plan, copies: int, rng: np.random.Generator
    ) -> None:
        self.problem, self.rules, self.plan, self.copies = problem, rules, plan, copies
        self.size = 0  # points in each replicate of each stratum
        dimensions = [stratum.dimension for stratum in plan.strata]
        self._sequence = SobolNormals(max(dimensions), rng)
        self._shifts = [self._sequence.shifts(copies, rng)[:, :width] for width in dimensions]
        population = problem.population
        width = max(*dimensions, len(population.columns), len(problem.actions))
        self._chunk = chunk_rows(width, population)
        self._root = int(rng.integers(2**63))
        self._sums = np.zeros((len(rules), copies, *problem.costs.matrix.shape))
        self._peaks = np.zeros((len(rules), *problem.costs.matrix.shape))

    @property
    def draws(self) -> int:
        return self.size * self.copies * len(self.plan.strata)

    def extend(self, size: int, budget: Budget) -> None:
        for found in budget.run(self._sum, self._blocks(size)):
            self._sums[:, found.block.copies] += found.sums
            np.maximum(self._peaks, found.peaks, out=self._peaks)
            budget.report(found.draws)
        self.size = size

    def table(self, index: int = 0) -> ReplicatedConfusion:
        """The table of the rule at `index`."""
        population, rule, plan = self.problem.population, self.rules[index], self.plan
        priors = population.priors if population.stratified else None
        peaks = self._peaks[index]
        saw_errors = (self.problem.costs.wrong * peaks).any()
        if not (plan.targeted and saw_errors):  # an unseen point may have the largest weight of all
            strata = max(len(plan.strata), len(population.sources))
            peaks = np.maximum(peaks, 1.0 if priors is None else strata * priors[:, None])
        smooth = plan.smooth and is_posterior_rule(rule, self.problem)
        return ReplicatedConfusion(
            raw=self._sums[index] * (self.copies / self.draws),
            priors=priors,
            steps=peaks / self.draws,
            bias=np.zeros(peaks.shape) + plan.unseen + population.structure.error,
            smooth_loss=rule.loss if smooth and self.size >= _FEWEST_SMOOTH_POINTS else None,
        )

    def _blocks(self, size: int) -> Iterator[_Block]:
        """The new points, in chunks that hold part of one copy or the whole of several."""
        rows = self._chunk
        for index in range(len(self.plan.strata)):
            step = min(rows, size - self.size)
            together = max(rows // step, 1)
            for first in range(0, self.copies, together):
                for start in range(self.size, size, step * _CHUNKS_PER_TASK):
                    stop = min(start + step * _CHUNKS_PER_TASK, size)
                    yield _Block(index, slice(first, first + together), range(start, stop, step))

    def _sum(self, block: _Block) -> _BlockSums:
        starts = block.starts
        shifts = self._shifts[block.stratum][block.copies]
        rng = np.random.default_rng([self._root, block.stratum, block.copies.start, starts.start])
        sums = np.zeros(self._sums[:, block.copies].shape)
        peaks = np.zeros(self._peaks.shape)
        for start in starts:
            normals = self._sequence.normals(shifts, start, min(starts.step, starts.stop - start))
            self._add(self.plan.strata[block.stratum].points(normals, rng), sums, peaks)
            del normals  # before the next chunk's are made
        return _BlockSums(block, sums, peaks, len(shifts) * (starts.stop - starts.start))

    def _add(self, points: tuple[Floats | None, Floats], sums: Floats, peaks: Floats) -> None:
        rows, weights = points
        for at, rule in enumerate(self.rules):
            actions = decisions(rule, self.problem, rows, weights)
            _accumulate(np.ascontiguousarray(weights), actions, sums[at], peaks[at])


def is_posterior_rule(rule: Rule, problem: Problem) -> bool:
    """Whether the rule decides from the problem's own posterior, and so needs no features."""
    return isinstance(rule, BayesRule) and rule.population is problem.population


def with_oracle(rule: Rule, problem: Problem) -> list[Rule]:
    """The rule, and then the oracle if that is another: regret needs both."""
    return [rule] if rule is problem.oracle else [rule, problem.oracle]


def decisions(rule: Rule, problem: Problem, rows: Floats | None, weights: Floats) -> Ints:
    """The rule's actions (n,) at a stratum's points."""
    if is_posterior_rule(rule, problem):
        return cheapest(weights, rule.loss)
    assert rows is not None
    return rule.decide(rows).astype(np.intp)


@kernel
def _accumulate(weights: Floats, actions: Ints, sums: Floats, peaks: Floats) -> None:
    """Add weights (K, n) to sums (copies, K, A) by action; the points come copy by copy."""
    count = len(actions) // len(sums)
    totals = np.empty((_LANES, sums.shape[2]))
    for copy in range(len(sums)):
        chosen = actions[copy * count : (copy + 1) * count].view(np.uintp)
        for k in range(len(weights)):
            row, largest = weights[k, copy * count :], peaks[k]
            totals[:] = 0
            for i, action in enumerate(chosen):
                totals[i & (_LANES - 1), action] += row[i]
                if row[i] > largest[action]:
                    largest[action] = row[i]
            for lane in totals:
                sums[copy, k] += lane
