"""The simulation that each kind of oracle allows."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from bayessim.core import BayesRule, Estimate, OracleKind, Problem, Risk, Rule
from bayessim.core.estimate import difference
from bayessim.core.progress import notebook_progress
from bayessim.montecarlo.bracket import bracket
from bayessim.montecarlo.budget import Budget
from bayessim.montecarlo.count import count
from bayessim.montecarlo.simulate import simulate


def sampling_methods(problem: Problem) -> list[str]:
    """The different simulations of the oracle's own risk. A learned rule can only be counted."""
    return ["count"] if problem.oracle.kind is OracleKind.LEARNED else ["count", "simulate"]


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
    with _showing_progress(budget, problem, rule) as shown:
        if oracle.is_exact and method == "simulate":
            return simulate(problem, rule, shown, rng)
        found = _without_regret(problem, rule, shown, rng, method, batches)
    if rule is oracle:
        regret = oracle.as_regret(Estimate.exact(0.0, method), found.ecm, problem.costs.matrix)
    else:
        regret = sampled_regret(problem, rule, found.ecm, budget, rng)
    return replace(found, regret=regret)


def sampled_regret(
    problem: Problem, rule: Rule, ecm: Estimate, budget: Budget, rng: np.random.Generator
) -> Estimate:
    """The regret of a rule whose `ecm` is known."""
    oracle = problem.oracle
    # The caller's own `progress` counts only the draws that the risk reports.
    with _showing_progress(replace(budget, progress=None), problem, rule) as shown:
        if oracle.is_exact:  # on shared points, where it cannot be negative
            return simulate(problem, rule, shown, rng).regret
        if oracle.kind is OracleKind.BOUNDED:
            best = bracket(problem, oracle, shown, rng)
        else:
            best = count(problem, oracle, shown, rng)
    return oracle.as_regret(difference(ecm, best.ecm), ecm, problem.costs.matrix)


def _without_regret(
    problem: Problem,
    rule: Rule,
    budget: Budget,
    rng: np.random.Generator,
    method: str,
    batches: int,
) -> Risk:
    """Counted, or for a bounded oracle bracketed."""
    if not isinstance(rule, BayesRule) or rule.population is not problem.population:
        return count(problem, rule, budget, rng, batches)
    if rule.kind is OracleKind.BOUNDED:
        return bracket(problem, rule, budget, rng, method, batches)
    counted = count(problem, rule, budget, rng, batches)
    if rule.is_exact:
        return counted
    detail = f"a rule learned from the model's draws, with its {counted.detail}"
    return replace(counted, table=rule.as_best(counted.table), method="learned", detail=detail)


@contextmanager
def _showing_progress(budget: Budget, problem: Problem, rule: Rule) -> Iterator[Budget]:
    """The budget, reporting to a notebook the share of its cap spent, unless it reports already."""
    if budget.progress is not None:
        yield budget
        return
    cap = budget.cap(problem.population, rule)
    spent = 0
    with notebook_progress(f"Simulating up to {cap:,} draws") as show:

        def report(draws: int) -> None:
            nonlocal spent
            spent += draws
            show(min(spent / cap, 1.0))

        yield replace(budget, progress=report)
