"""Rules that the user brings ready-made: a function, or a model that is already fitted."""

from typing import Any

import numpy as np

from bayessim.classifiers.stated.functions import function_rule
from bayessim.classifiers.stated.models import ModelRule
from bayessim.core import InputError, Population, Problem, Rule

_TRIAL_ROWS = 256


def as_rule(function: Any, problem: Problem | Population) -> Rule:
    """A plain function, or a model that is already fitted, as a rule for a problem.

    Parameters
    ----------
    function : callable or fitted estimator
        A function takes a DataFrame with a column for each of the population's, in which levels
        are named and gaps are NaN. It returns action names (n,) or class probabilities (n, K).
        With two classes it may return only the second's probability, or whether to name it.
        Probabilities are sent through the problem's costs. An estimator is used as it is, through
        `predict_proba` if it has one.
    problem : Problem or Population
        A population alone has zero-one costs.

    Returns
    -------
    Rule
        For `risk`, `score`, the analyses and the plots.

    Examples
    --------
    >>> import bayessim as bs, numpy as np, pymc as pm
    >>> signs = {"well": pm.Bernoulli.dist(0.1, shape=3), "ill": pm.Bernoulli.dist(0.8, shape=3)}
    >>> population = bs.from_distributions(signs)
    >>> def two_of_three(cases):
    ...     return np.where(cases.sum(axis=1) >= 2, "ill", "well")
    >>> round(bs.risk(population, bs.as_rule(two_of_three, population)).tpm.value, 6)
    0.066
    """
    problem = problem if isinstance(problem, Problem) else Problem(problem)
    if isinstance(function, Rule):
        return function
    if isinstance(function, type):
        raise InputError(f"{function.__name__} is a class; give an instance that has been fitted.")
    # Trying it at once shows what kind of answer it gives, and any fault.
    trial, _ = problem.population.draw(_TRIAL_ROWS, np.random.default_rng(0))
    if hasattr(function, "classes_"):
        return ModelRule(function, problem, trial)
    call = getattr(function, "predict", function)
    try:
        if not callable(call):
            kind = type(function).__name__
            raise InputError(f"Expected a function or a fitted model, not a {kind}.")
        return function_rule(call, problem, trial)
    except InputError as error:
        if not hasattr(function, "get_params") or _is_fitted(function):
            raise
        remedy = "fit it first, or use fit(estimator, X, y, problem)"
        doubt = f"It seems that this {type(function).__name__} has not been fitted; {remedy}."
        raise InputError(f"{doubt} {error}") from None


def _is_fitted(estimator: Any) -> bool:
    """By scikit-learn's convention that learned attributes end in an underscore."""
    return any(name.endswith("_") and not name.startswith("_") for name in dir(estimator))
