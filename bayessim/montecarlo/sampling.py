"""The simulation that each kind of oracle allows."""

from dataclasses import replace

import numpy as np

from bayessim.core import BayesRule, Estimate, OracleKind, Problem, Risk, Rule
from bayessim.core.estimate import difference
from bayessim.montecarlo.bracket import bracket
from bayessim.montecarlo.budget import Budget
from bayessim.montecarlo.count import count
from bayessim.montecarlo.simulate import simulate


def sampled_risk(
    problem: Problem,
    rule: Rule,
    budget: Budget,
    rng: np.random.Generator,
    method: str = "simulate",
    batches: int = 1,
) -> Risk:
    """Any rule's risk and regret by `method`, "count" or "simulate", under any oracle."""
    oracle = problem.oracle
    if oracle.is_exact and method == "simulate":
        return simulate(problem, rule, budget, rng)
    found = _without_regret(problem, rule, budget, rng, method, batches)
    if rule is oracle:
        regret = oracle.as_regret(Estimate.exact(0.0, method), found.ecm, problem.costs.matrix)
    else:
        regret = sampled_regret(problem, rule, found.ecm, budget, rng)
    return replace(found, regret=regret)


def sampled_regret(
    problem: Problem, rule: Rule, ecm: Estimate, budget: Budget, rng: np.random.Generator
) -> Estimate:
    """The regret of a rule whose `ecm` is known."""
    oracle, quiet = problem.oracle, replace(budget, progress=None)
    if oracle.is_exact:  # on shared points, where it cannot be negative
        return simulate(problem, rule, quiet, rng).regret
    if oracle.kind is OracleKind.BOUNDED:
        best = bracket(problem, oracle, quiet, rng)
    else:
        best = count(problem, oracle, quiet, rng)
    return oracle.as_regret(difference(ecm, best.ecm), ecm, problem.costs.matrix)


def _without_regret(
    problem: Problem,
    rule: Rule,
    budget: Budget,
    rng: np.random.Generator,
    method: str,
    batches: int,
) -> Risk:
    if not isinstance(rule, BayesRule) or rule.population is not problem.population:
        return count(problem, rule, budget, rng, batches)
    if rule.kind is OracleKind.BOUNDED:
        return bracket(problem, rule, budget, rng, method, batches)
    counted = count(problem, rule, budget, rng, batches)
    if rule.is_exact:
        return counted
    detail = f"a rule learned from draws, its {counted.detail}"
    return replace(counted, table=rule.as_best(counted.table), method="learned", detail=detail)
