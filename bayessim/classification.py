"""Bayes' theorem for a case, from whatever the user holds."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from bayessim.core import InputError, Population, Problem
from bayessim.core.checks import Priors
from bayessim.core.costs import NamedCosts
from bayessim.worked import WorkedCases, Working
from bayessim.worked.cases import Cases, is_one_case
from bayessim.worked.from_problem import from_problem

_CONFIG_SUFFIXES = (".yaml", ".yml", ".json")


def classify(
    source: Any,
    query: Cases,
    *,
    label: Any = None,
    weight: Any = None,
    alpha: float = 1.0,
    categorical: Iterable[str] = (),
    priors: Priors | None = None,
    costs: NamedCosts | None = None,
) -> Working | list[Working]:
    """Work Bayes' theorem through for a case, from the priors to the decision.

    Parameters
    ----------
    source : path, DataFrame, Problem or Population
        A config, a problem or a population gives its own densities. A table is fitted by
        `NaiveBayes`.
    query : mapping, DataFrame or path
        One case, as features and their values, or a table of cases. Features may be left out.
    label : str, optional
        The column of classes, which a table needs.
    weight : str, optional
        The column of a table that says how many cases each row stands for.
    alpha : float, default 1.0
        Laplace's correction, for a table.
    categorical : list of str, optional
        Columns of a table whose numbers are levels.
    priors : mapping, optional
        `{class: probability}`, in place of the source's own.
    costs : mapping, optional
        `{true class: {action: cost}}`, in place of the source's own.

    Returns
    -------
    Working or list of Working
        The priors, likelihoods, joints, evidence, posterior, expected costs and decision. A table
        of cases gives one for each row.

    Examples
    --------
    >>> case = {"age": "youth", "income": "medium", "student": "yes", "credit_rating": "fair"}
    >>> classify("experiments/data/buys_computer.csv", case, label="buys_computer").decision
    'yes'
    """
    worked = work_through(
        source,
        query,
        label=label,
        weight=weight,
        alpha=alpha,
        categorical=categorical,
        ignore=(),
        priors=priors,
        costs=costs,
    )
    if is_one_case(query):
        return Working(worked)
    return [Working(worked, case) for case in range(len(worked))]


def work_through(
    source: Any,
    query: Cases,
    *,
    label: Any,
    weight: Any,
    alpha: float,
    categorical: Iterable[str],
    ignore: Iterable[str],
    priors: Priors | None,
    costs: NamedCosts | None,
) -> WorkedCases:
    """As `classify`, with all the cases in one set of arrays."""
    if is_config(source):
        from bayessim.config import load_problem  # loads PyMC

        source = load_problem(source)
    if isinstance(source, Problem | Population):
        if label is not None or weight is not None or alpha != 1 or categorical:
            message = "label, weight, alpha and categorical are for a table; leave them out."
            raise InputError(message)
        problem = source if isinstance(source, Problem) else Problem(source)
        population = problem.population
        if priors is not None:
            population = population.with_priors(priors)
        return from_problem(Problem(population, costs or problem.costs), query)

    if label is None:
        raise InputError("Name the table's column of classes (--label).")
    from bayessim.worked.from_table import from_table  # loads scikit-learn

    return from_table(
        source,
        query,
        label=label,
        weight=weight,
        alpha=alpha,
        categorical=categorical,
        ignore=ignore,
        priors=priors,
        costs=costs,
    )


def is_config(source: Any) -> bool:
    return isinstance(source, str | PathLike) and Path(source).suffix.lower() in _CONFIG_SUFFIXES
