"""Two-sided bounds on the Bayes risk, where latents can only be sampled.

Someone who is told some draws of the latents, with the true ones among them, has an exact
posterior and more to go on, so their Bayes risk is a lower bound. The oracle is not told, and its
risk is an upper bound. Under the informed posterior its excess is never negative and varies little,
so a quarter of the cases is enough to measure it.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bayessim.core import BayesRule, Estimate, Population, Problem, Risk
from bayessim.core.estimate import midpoint
from bayessim.montecarlo.budget import Budget, describe, floor_power_of_two
from bayessim.montecarlo.count import CountedConfusion, count
from bayessim.montecarlo.replicates import ReplicatedConfusion
from bayessim.montecarlo.rotation import best_rotation, trial_size
from bayessim.montecarlo.strata import InformedStratum, cost_of, informed_points
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.decision import cheapest
from bayessim.numerics.sobol import sobol_normals

_FEWEST_REPLICATES = 16
_MOST_CASES_PER_REPLICATE = 4096
_CASES_PER_EXCESS = 4
# By default the error is brought below both: a share of the risk, and of the dearest mistake.
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 1e-2, 4.5e-4
_WIDTHS_PER_NOISE = 6  # once the bracket is this many standard errors wide, more cases gain little


@dataclass(frozen=True, eq=False)
class BracketedConfusion:
    """Reports the midpoint. Half the bracket's width is part of every error."""

    lower: ReplicatedConfusion
    upper: ReplicatedConfusion | CountedConfusion
    method: str

    @property
    def values(self) -> Floats:
        return (self.lower.values + self.upper.values) / 2

    @property
    def errors(self) -> Floats:
        width = np.abs(self.upper.values - self.lower.values)
        return (self.lower.errors + self.upper.errors + width) / 2

    def by_batch(self, weights: Floats) -> Floats:
        assert isinstance(self.upper, CountedConfusion)
        return (self.upper.by_batch(weights) + self.lower.total(weights).value) / 2

    def total(self, weights: Floats, level: float = 0.95) -> Estimate:
        lower, upper = self.lower.total(weights, level), self.upper.total(weights, level)
        return replace(midpoint(lower, upper), method=self.method)


class _Tables(NamedTuple):
    """One replicate's estimates of P(class, action)."""

    informed: Floats
    uninformed: Floats


def bracket(
    problem: Problem,
    rule: BayesRule,
    budget: Budget,
    rng: np.random.Generator,
    method: str = "simulate",
    batches: int = 1,
) -> Risk:
    """The bracketed risk, without its regret. By "count", the upper bound is a plain tally."""
    counted = None
    informed_budget = budget
    if method == "count":
        counted = count(problem, rule, budget, rng, batches)
        informed_budget = replace(budget, draws=max(counted.draws // 4, 1), tolerance=None)
    table, draws, capped = _informed_bracket(problem, rule, informed_budget, rng, method)
    if counted is not None:
        assert isinstance(counted.table, CountedConfusion)
        table = replace(table, upper=counted.table)
        draws, capped = draws + counted.draws, counted.capped
    ends = [each.total(problem.costs.matrix).value for each in (table.lower, table.upper)]
    detail = f"bracketed by bounds {abs(ends[1] - ends[0]):.1g} apart, {describe(draws, capped)}"
    return Risk(table, problem.costs, method, detail, Estimate.unknown(), draws, capped)


def _informed_bracket(
    problem: Problem, rule: BayesRule, budget: Budget, rng: np.random.Generator, method: str
) -> tuple[BracketedConfusion, int, bool]:
    """The table, the cases drawn, and whether the cap stopped it."""
    sources = len(problem.population.sources)
    cap = budget.cap(problem.population, rule)
    cases = min(cap / _FEWEST_REPLICATES, _MOST_CASES_PER_REPLICATE)
    per_source = floor_power_of_two(cases / sources)
    most = max(cap // (per_source * sources), _FEWEST_REPLICATES)
    rotations = _rotations(problem.population, rule, cap, rng)
    root = int(rng.integers(2**63))

    def replicate(number: int) -> _Tables:
        own_rng = np.random.default_rng([root, number])
        return _tables(problem.population, rule, rotations, per_source, own_rng)

    replicates: list[_Tables] = []
    wanted = most if budget.fixed else _FEWEST_REPLICATES
    while True:
        for tables in budget.run(replicate, range(len(replicates), wanted)):
            replicates.append(tables)
            budget.report(per_source * sources)
        draws = wanted * per_source * sources
        table = _bracketed(problem, replicates, draws, method)
        growth = 1.0 if budget.fixed else _growth_needed(table, problem, budget)
        if growth <= 1 or wanted == most:
            return table, draws, growth > 1
        wanted = min(math.ceil(wanted * min(max(growth, 1.1), 2)), most)


def _rotations(
    population: Population, rule: BayesRule, draws: int, rng: np.random.Generator
) -> list[Floats | None]:
    """For the normals of each source."""

    def cost(rows: Floats | None, weights: Floats) -> Floats:
        return cost_of(cheapest(weights, rule.loss), weights, rule.loss)

    sources = len(population.sources)
    size = trial_size(sources, draws)
    return [best_rotation(InformedStratum(population, k), cost, size, rng) for k in range(sources)]


def _tables(
    population: Population,
    rule: BayesRule,
    rotations: list[Floats | None],
    per_source: int,
    rng: np.random.Generator,
) -> _Tables:
    sources = len(rotations)
    normals = {}
    for source, rotation in enumerate(rotations):
        plain = sobol_normals(population.informed_dimensions[source], per_source, rng)
        normals[source] = plain if rotation is None else rotation @ plain
    rows, weights = informed_points(population, normals, rng)
    actions = cheapest(weights, rule.loss)
    first = np.arange(max(per_source // _CASES_PER_EXCESS, 1))
    subset = (per_source * np.arange(sources)[:, None] + first).ravel()
    informed = _tally(weights, actions, rule)
    change = _tally(weights[:, subset], rule.decide(rows[subset]), rule)
    change -= _tally(weights[:, subset], actions[subset], rule)
    return _Tables(informed, informed + change)


def _tally(weights: Floats, actions: Ints, rule: BayesRule) -> Floats:
    sums = [np.bincount(actions, row, len(rule.actions)) for row in weights]
    return np.array(sums) / len(actions)


def _bracketed(
    problem: Problem, replicates: list[_Tables], draws: int, method: str
) -> BracketedConfusion:
    population = problem.population
    priors = population.priors if population.stratified else None
    heaviest = 1.0 if priors is None else len(priors) * priors[:, None]
    steps = np.full(problem.costs.matrix.shape, 1 / draws) * heaviest
    bias = np.full(steps.shape, population.structure.error)
    informed, uninformed = map(np.array, zip(*replicates, strict=True))
    lower = ReplicatedConfusion(informed, priors, steps, bias)
    return BracketedConfusion(lower, replace(lower, raw=uninformed), method)


def _growth_needed(table: BracketedConfusion, problem: Problem, budget: Budget) -> float:
    """How many times as many cases would bring the errors of the ECM and TPM to their tolerance."""
    growth = 0.0
    for weights in (problem.costs.matrix, problem.costs.wrong):
        found = table.total(weights)
        half_width = abs(found.value - table.lower.total(weights).value)
        default = min(_RELATIVE_TOLERANCE * abs(found.value), _ABSOLUTE_TOLERANCE * np.ptp(weights))
        allowed_noise = max(
            (budget.tolerance or default) - half_width, 2 * half_width / _WIDTHS_PER_NOISE
        )
        growth = max(growth, ((found.error - half_width) / (allowed_noise or 1e-100)) ** 2)
    return growth
