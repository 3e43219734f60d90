"""The risk of one rule, and the Bayes error."""

from collections.abc import Callable
from typing import Any

from bayessim.core import BayesRule, Estimate, InputError, Population, Problem, Risk, Rule, Seed
from bayessim.core.checks import whole_number
from bayessim.evaluation.methods import check_method, restated_for, risk_by
from bayessim.montecarlo import Budget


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
    """The ECM, TPM, regret and confusion table of a rule.

    Parameters
    ----------
    problem : Problem or Population
        A population alone has zero-one costs.
    rule : Rule, optional
        From `fit` or `as_rule`. By default the Bayes rule.
    method : {"auto", "analytic", "count", "simulate"}
        "count" tallies decisions on drawn cases, and "simulate" is variance-reduced. "auto" is
        analytic where a method applies, and otherwise simulated.
    draws : int, optional
        The draws that a simulation spends over all classes; with `tolerance`, the most it may.
    tolerance : float, optional
        A simulation stops when the standard errors of the ECM and TPM reach this.
    rng : int or numpy.random.Generator, optional
        Seeds a simulation.
    workers : int
        Threads for a simulation. Any number of them gives the same result.
    batches : int
        Splits counted draws into independent parts, for `risk.table.by_batch`.
    progress : callable, optional
        Called with each number of new draws.

    Returns
    -------
    Risk
        Its `ecm`, `tpm`, `reject_rate` and `regret` each carry a method and an error.

    Raises
    ------
    Declined
        If `method` is "analytic" and no analytic method applies.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> round(bs.risk(bs.Problem(population, {"a": {"b": 1}, "b": {"a": 9}})).ecm.value, 6)
    0.350303
    """
    problem = as_problem(problem)
    rule = restated_for(problem.population, checked_rule(rule, problem))
    check_method(method)
    budget = Budget(draws, tolerance, workers, progress)
    return risk_by(method, problem, rule, budget, rng, whole_number(batches, "batches"))


def bayes_error(
    population: Population | Problem,
    *,
    method: str = "auto",
    draws: int | None = None,
    tolerance: float | None = None,
    rng: Seed = None,
    workers: int = 1,
    batches: int = 1,
    progress: Callable[[int], object] | None = None,
) -> Estimate:
    """The least possible probability of a wrong class, 1 - E[max_k τ_k(X)].

    Parameters
    ----------
    population : Population or Problem
        A problem's costs are ignored.
    method, draws, tolerance, rng, workers, batches, progress : optional
        As in `risk`.

    Returns
    -------
    Estimate
        The Bayes error, with its method and error.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> round(bs.bayes_error(population).value, 6)
    0.158655
    """
    zero_one = Problem(as_problem(population).population)
    found = risk(
        zero_one,
        method=method,
        draws=draws,
        tolerance=tolerance,
        rng=rng,
        workers=workers,
        batches=batches,
        progress=progress,
    )
    return found.tpm


def as_problem(given: Problem | Population) -> Problem:
    """A population alone has zero-one costs."""
    return given if isinstance(given, Problem) else Problem(given)


def checked_rule(rule: Any, problem: Problem) -> Rule:
    """The rule that a user passed, or the oracle for None; `InputError` if it does not suit."""
    if rule is None:
        rule = problem.oracle
    if not isinstance(rule, Rule):
        remedy = "make one with fit(estimator, X, y, problem) or as_rule(function, problem)"
        raise InputError(f"Expected a rule, not a {type(rule).__name__}; {remedy}.")
    if rule.actions != problem.actions or rule.population.columns != problem.population.columns:
        raise InputError(
            f"The rule maps {list(rule.population.features)} to {list(rule.actions)}, but this "
            f"problem has {list(problem.population.features)} and {list(problem.actions)}; "
            "fit it to this problem."
        )
    if isinstance(rule, BayesRule):
        rule.refuse_if_contradicted()
        _check_gaps(rule.population, problem.population)
    return rule


def _check_gaps(assumed: Population, deployed: Population) -> None:
    if deployed.missing is None:
        return
    unforeseen = deployed.missing.columns
    if assumed.missing is not None:
        unforeseen = unforeseen & ~assumed.missing.columns
    if unforeseen.any():
        raise InputError(
            f"This Bayes rule is for a population that always has "
            f"{deployed.columns[unforeseen.argmax()]!r}, so it has no action where that is missing."
        )
