"""Variance-reduced simulation: Sobol points, each weighted by every class's posterior."""

import numpy as np

from bayessim.core import Estimate, Problem, Risk, Rule
from bayessim.montecarlo.budget import Budget, describe, floor_power_of_two
from bayessim.montecarlo.planning import plan_for
from bayessim.montecarlo.replicates import Replicates

RELATIVE_TOLERANCE = 1e-3
_REPLICATES = 32
_FEWEST_REPLICATES = 24
_FIRST_DRAWS = 2**15


def simulate(problem: Problem, rule: Rule, budget: Budget, rng: np.random.Generator) -> Risk:
    costs, cap = problem.costs, budget.cap(problem.population, rule)
    plan = plan_for(problem, rule, cap, rng)
    # A Sobol sequence is balanced at powers of two, so the count of replicates takes up the rest.
    each = (cap - plan.draws) // len(plan.strata)
    largest = floor_power_of_two(each / (_FEWEST_REPLICATES if budget.fixed else _REPLICATES))
    copies = max(each // largest, _FEWEST_REPLICATES) if budget.fixed else _REPLICATES
    rules: list[Rule] = [rule] if rule is problem.oracle else [rule, problem.oracle]
    replicates = Replicates(problem, rules, plan, copies, rng)
    first = floor_power_of_two(_FIRST_DRAWS / (copies * len(plan.strata)))
    size = largest if budget.fixed else min(first, largest)
    while True:
        replicates.extend(size, budget)
        table = replicates.table()
        capped = not budget.fixed and budget.shortfall(table, costs, RELATIVE_TOLERANCE) > 1
        if not capped or size == largest:
            break
        size *= 2
    if rule is problem.oracle:
        regret = Estimate.exact(0.0, "simulate")
    else:
        regret = table.excess_over(replicates.table(1), costs.matrix)
    draws = replicates.draws + plan.draws
    detail = f"{plan.name}, {describe(draws, capped)}"
    return Risk(table, costs, "simulate", detail, regret, draws, capped)
