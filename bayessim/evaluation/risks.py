"""The one place that chooses a method."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from bayessim import analytic, montecarlo
from bayessim.core import (
    BayesRule,
    Declined,
    Estimate,
    InputError,
    Population,
    Problem,
    Risk,
    Rule,
    Seed,
)
from bayessim.core.checks import generator, whole_number
from bayessim.core.errors import suggest
from bayessim.core.estimate import difference
from bayessim.montecarlo import Budget

METHODS = ("auto", "analytic", "count", "simulate")


def risk(
    problem: Problem | Population,
    rule: Rule | None = None,
    *,
    method: str = "auto",
    draws: int | None = None,
    tolerance: float | None = None,
    rng: Seed = None,
    workers: int = 1,
    batches: int = 1,
    progress: Callable[[int], object] | None = None,
) -> Risk:
    """The ECM, TPM, regret and confusion table of `rule`, by default the Bayes rule.

    `method` is "analytic", "count" (decisions tallied on drawn cases), "simulate"
    (variance-reduced), or "auto": analytic where a method applies, and otherwise simulated.

    A simulation spends `draws` over all classes, or stops when the standard errors of the ECM
    and TPM reach `tolerance`; given both, `draws` is the cap. `workers` threads give the same
    numbers as one. `batches` splits counted draws into independent parts, for
    `risk.table.by_batch`. `progress` is called with each number of new draws.

    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> round(bs.risk(bs.Problem(population, {"a": {"b": 1}, "b": {"a": 9}})).ecm.value, 6)
    0.350303
    """
    problem = problem if isinstance(problem, Problem) else Problem(problem)
    rule = _checked(rule, problem)
    if method not in METHODS:
        raise InputError(f"method is {method!r}. {suggest(method, METHODS)}")
    if isinstance(rule, BayesRule):
        rule.refuse_if_contradicted()
    budget = Budget(draws, tolerance, workers, progress)
    return scored(problem, rule, method, budget, rng, whole_number(batches, "batches"))


def scored(
    problem: Problem, rule: Rule, method: str, budget: Budget, rng: Seed, batches: int = 1
) -> Risk:
    """`risk`, for input that has been checked."""
    if method in ("count", "simulate"):
        return _simulated(problem, rule, method, budget, rng, batches)
    try:
        solution = _solve(problem, rule, patient=method == "analytic")
    except Declined as declined:
        if method == "analytic":
            raise
        result = _simulated(problem, rule, "simulate", budget, rng)
        return replace(result, detail=f"{result.detail}; not analytic, because {declined}")
    ecm = None if rule is problem.oracle else solution.table.total(problem.costs.matrix)
    regret = Estimate.exact(0.0) if ecm is None else _regret(problem, rule, ecm, budget, rng)
    return Risk(solution.table, problem.costs, "analytic", solution.detail, regret)


def bayes_error(population: Population | Problem, **options: Any) -> Estimate:
    """1 - E[max_k τ_k(X)]: the least possible TPM, whatever the costs. Options are `risk`'s."""
    population = population.population if isinstance(population, Problem) else population
    return risk(Problem(population), **options).tpm


def _checked(rule: Any, problem: Problem) -> Rule:
    if rule is None:
        return problem.oracle
    if not isinstance(rule, Rule):
        kind = type(rule).__name__
        raise InputError(
            f"Expected a rule, not a {kind}; make one with fit(estimator, X, y, problem)."
        )
    if rule.actions != problem.actions or rule.population.columns != problem.population.columns:
        raise InputError(
            f"The rule maps {list(rule.population.features)} to {list(rule.actions)}, but this "
            f"problem has {list(problem.population.features)} and {list(problem.actions)}; "
            "fit it to this problem."
        )
    population = problem.population
    foreign = isinstance(rule, BayesRule) and rule.population is not population
    if foreign and rule.population.shares_densities_with(population):
        odds = rule.population.priors / population.priors
        return BayesRule(population, rule.actions, rule.loss * odds[:, None])
    return rule


def _solve(problem: Problem, rule: Rule, patient: bool = False) -> analytic.Solution:
    population = problem.population
    if isinstance(rule, BayesRule):
        if rule.kind == "learned":
            raise Declined(rule.reason)
        if rule.population is not population:
            raise Declined("No analytic method scores the Bayes rule of another population.")
        if len(population.structure.others):
            population = population.untransformed
    return analytic.solve(population, rule, patient=patient)


def _simulated(
    problem: Problem, rule: Rule, method: str, budget: Budget, seed: Seed, batches: int = 1
) -> Risk:
    return montecarlo.sampled_risk(problem, rule, budget, generator(seed), method, batches)


def _regret(problem: Problem, rule: Rule, ecm: Estimate, budget: Budget, seed: Seed) -> Estimate:
    """Exact where both risks are, and otherwise simulated."""
    try:
        return difference(ecm, _solve(problem, problem.oracle).table.total(problem.costs.matrix))
    except Declined:
        return montecarlo.sampled_regret(problem, rule, ecm, budget, generator(seed))
