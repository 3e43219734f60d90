"""Two-sided bounds on the Bayes risk when latents can only be sampled.

Replace the latents' prior by M draws from it. The Bayes rule of that stand-in population is a
rule like any other, so its risk on the true population is an upper bound. The stand-in's own
Bayes risk is a lower bound on average, since it amounts to being told which M values the
latents are among. The two meet as M grows.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from bayessim.core import BayesRule, Confusion, Estimate, Problem, Risk
from bayessim.montecarlo.budget import Budget, describe, floor_power_of_two
from bayessim.montecarlo.count import CountedConfusion, count
from bayessim.montecarlo.replicates import ReplicatedConfusion, Replicates
from bayessim.montecarlo.strata import source_plan
from bayessim.numerics.arrays import Floats

_STAND_INS = 24
_FIRST_DRAWS = 2**14
_LATENT_DRAWS = (256, 8192)
_RELATIVE_TOLERANCE = 1e-2


@dataclass(frozen=True, eq=False)
class BracketedConfusion:
    """Reports the midpoint. Half the bracket's width is part of every error."""

    lower: Confusion
    upper: CountedConfusion
    method: str

    @property
    def values(self) -> Floats:
        return (self.lower.values + self.upper.values) / 2

    @property
    def errors(self) -> Floats:
        width = np.abs(self.upper.values - self.lower.values)
        return (np.hypot(self.lower.errors, self.upper.errors) + width) / 2

    def by_batch(self, weights: Floats) -> Floats:
        return (self.upper.by_batch(weights) + self.lower.total(weights).value) / 2

    def total(self, weights: Floats, level: float = 0.95) -> Estimate:
        ends = [table.total(weights, level) for table in (self.lower, self.upper)]
        error = math.hypot(*(end.error for end in ends)) + abs(ends[1].value - ends[0].value)
        interval = min(end.interval[0] for end in ends), max(end.interval[1] for end in ends)
        return Estimate((ends[0].value + ends[1].value) / 2, error / 2, interval, self.method)


def bracket(
    problem: Problem,
    rule: BayesRule,
    budget: Budget,
    rng: np.random.Generator,
    method: str = "simulate",
    batches: int = 1,
) -> Risk:
    """The bracketed risk, without its regret."""
    cap = budget.cap(problem.population, rule)
    draws, spent = cap if budget.fixed else min(_FIRST_DRAWS, cap), 0
    while True:
        latents = int(np.clip(floor_power_of_two(4 * math.sqrt(draws)), *_LATENT_DRAWS))
        lower, used = _lower(problem, rule, latents, draws // 4, budget, rng)
        stand_in = replace(rule, population=problem.population.with_latent_draws(latents, rng))
        rest = max(draws - used, batches * len(problem.classes))
        upper = count(problem, stand_in, replace(budget, draws=rest, tolerance=None), rng, batches)
        assert isinstance(upper.table, CountedConfusion)
        table, spent = BracketedConfusion(lower, upper.table, method), spent + used + upper.draws
        capped = (
            not budget.fixed and budget.shortfall(table, problem.costs, _RELATIVE_TOLERANCE) > 1
        )
        if not capped or cap - spent < 2 * draws:
            break
        draws = min(4 * draws, cap - spent)
    detail = f"bracketed with {latents:,} draws of the latents, {describe(spent, capped)}"
    return Risk(table, problem.costs, method, detail, Estimate.unknown(), spent, capped)


def _lower(
    problem: Problem,
    rule: BayesRule,
    latents: int,
    draws: int,
    budget: Budget,
    rng: np.random.Generator,
) -> tuple[ReplicatedConfusion, int]:
    """Each replicate has a stand-in of its own, so their spread includes that choice."""
    size, tables = floor_power_of_two(draws / (_STAND_INS * len(problem.population.sources))), []
    for _ in range(_STAND_INS):
        stand_in = Problem(problem.population.with_latent_draws(latents, rng), problem.costs)
        own_rule = replace(rule, population=stand_in.population)
        replicates = Replicates(stand_in, [own_rule], source_plan(stand_in.population), 1, rng)
        replicates.extend(size, budget)
        tables.append(replicates.table())
    raw, steps = np.concatenate([table.raw for table in tables]), tables[0].steps / _STAND_INS
    return replace(tables[0], raw=raw, steps=steps), replicates.draws * _STAND_INS
