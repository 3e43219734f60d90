"""The one place that chooses between a formula and a simulation, for one rule or for a stack."""

import math
from collections.abc import Sequence
from dataclasses import replace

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
    Scores,
    Seed,
)
from bayessim.core.checks import generator
from bayessim.core.errors import suggest
from bayessim.core.estimate import difference
from bayessim.montecarlo import Budget
from bayessim.numerics.arrays import Floats
from bayessim.numerics.decision import log_stakes

METHODS = ("auto", "analytic", "count", "simulate")
METHODS_FOR_MANY_RULES = ("auto", "analytic", "simulate")  # they share points, and count none

# Past these, a formula takes 10 ms to seconds a rule, against 1 ms on shared points.
_MOST_QUICK_CELLS = 2**10
_MOST_QUICK_CLASSES = 8


def check_method(method: str, known: Sequence[str] = METHODS) -> None:
    if method not in known:
        raise InputError(f"method is {method!r}. {suggest(method, known)}")


def risk_by(
    method: str, problem: Problem, rule: Rule, budget: Budget, rng: Seed, batches: int = 1
) -> Risk:
    """The risk of one rule. "auto" is analytic where a method applies, and otherwise simulated."""
    if method in ("count", "simulate"):
        return montecarlo.sampled_risk(problem, rule, budget, generator(rng), method, batches)
    try:
        solution = solve(problem.population, rule, patient=method == "analytic")
    except Declined as declined:
        if method == "analytic":
            raise
        simulated = risk_by("simulate", problem, rule, budget, rng)
        return replace(simulated, detail=f"{simulated.detail}; not analytic, because {declined}")
    if rule is problem.oracle:
        regret = Estimate.exact(0.0)
    else:
        regret = _regret(problem, rule, solution.table.total(problem.costs.matrix), budget, rng)
    return Risk(solution.table, problem.costs, "analytic", solution.detail, regret)


def solve(
    population: Population, rule: Rule, accuracy: float = 0.0, patient: bool = False
) -> analytic.Solution:
    """One rule's confusion table by formula, or `Declined` with the reason."""
    rule = restated_for(population, rule)
    if isinstance(rule, BayesRule):
        rule.decline_if_learned()
        if rule.population is not population:
            raise Declined("No analytic method scores the Bayes rule of another population.")
        if len(population.structure.others):
            # One-to-one maps of the features leave a Bayes rule's table as it is.
            population = population.untransformed
    return analytic.solve(population, rule, accuracy, patient)


def restated_for(population: Population, rule: Rule) -> Rule:
    """A Bayes rule for other priors is this population's Bayes rule for other costs."""
    if not isinstance(rule, BayesRule) or rule.population is population:
        return rule
    if not rule.population.shares_densities_with(population):
        return rule
    odds = rule.population.priors / population.priors
    return BayesRule(population, rule.actions, rule.loss * odds[:, None])


def wants_formulas(method: str, population: Population, forms: Scores, loss: Floats) -> bool:
    """Whether to score a stack of linear or quadratic rules by formula, and not on points."""
    if method == "auto":
        return _formulas_are_quick(population, forms, loss)
    return method == "analytic"


def _formulas_are_quick(population: Population, forms: Scores, loss: Floats) -> bool:
    structure, classes = population.structure, len(population.classes)
    is_linear = forms.quadratic is None
    if structure.regression is not None:
        return is_linear
    if len(population.columns) == 1:
        return True
    gaussians = structure.gaussians
    if gaussians is None or len(structure.others) or gaussians.logged.any():
        return False
    cells = math.prod(len(table.values) for table in structure.tables)
    if classes == 2:
        return cells <= _MOST_QUICK_CELLS
    if cells > 1 or classes > _MOST_QUICK_CLASSES:
        return False
    if len(gaussians.columns) <= 2:
        return True
    return is_linear and (classes == 3 or log_stakes(loss) is not None)


def _regret(problem: Problem, rule: Rule, ecm: Estimate, budget: Budget, rng: Seed) -> Estimate:
    """For a rule whose `ecm` is analytic: exact where the oracle's is too, or else simulated."""
    try:
        best = solve(problem.population, problem.oracle)
    except Declined:
        return montecarlo.sampled_regret(problem, rule, ecm, budget, generator(rng))
    return difference(ecm, best.table.total(problem.costs.matrix))
