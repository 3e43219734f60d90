"""The risk of a rule by randomised quasi-Monte Carlo.

Scrambled Sobol points are each weighted by every class's posterior, which removes the noise of
the label (Rao-Blackwellisation). Independent randomisations give the standard error.
"""

import numpy as np

from bayessim.core import Estimate, Problem, Risk, Rule
from bayessim.montecarlo.budget import Budget, describe, floor_power_of_two
from bayessim.montecarlo.planning import plan_for
from bayessim.montecarlo.replicates import Replicates, with_oracle

_RELATIVE_TOLERANCE = 1e-3
_REPLICATES = 32
_FEWEST_REPLICATES = 24
_FIRST_DRAWS = 2**15


def simulate(problem: Problem, rule: Rule, budget: Budget, rng: np.random.Generator) -> Risk:
    """The risk and regret of `rule`, on a problem whose oracle is exact."""
    cap = budget.cap(problem.population, rule)
    plan = plan_for(problem, rule, cap, rng)
    per_stratum = (cap - plan.draws) // len(plan.strata)
    if budget.fixed:
        # Sobol points are balanced at powers of two, so the count of replicates takes up the rest.
        size = largest = floor_power_of_two(per_stratum / _FEWEST_REPLICATES)
        copies = max(per_stratum // largest, _FEWEST_REPLICATES)
    else:
        copies = _REPLICATES
        largest = floor_power_of_two(per_stratum / copies)
        size = min(floor_power_of_two(_FIRST_DRAWS / (copies * len(plan.strata))), largest)

    replicates = Replicates(problem, with_oracle(rule, problem), plan, copies, rng)
    while True:
        replicates.extend(size, budget)
        table = replicates.table()
        capped = budget.shortfall(table, problem.costs, _RELATIVE_TOLERANCE) > 1
        if not capped or size == largest:
            break
        size *= 2

    if rule is problem.oracle:
        regret = Estimate.exact(0.0, "simulate")
    else:
        regret = table.excess_over(replicates.table(1), problem.costs.matrix)
    draws = replicates.draws + plan.draws
    detail = f"{plan.name}, {describe(draws, capped)}"
    return Risk(table, problem.costs, "simulate", detail, regret, draws, capped)
