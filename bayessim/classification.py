"""Bayes' theorem for a case, from whatever the user holds."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from typing import Any

from bayessim.core import InputError, Population, Problem
from bayessim.core.checks import Priors
from bayessim.core.costs import NamedCosts
from bayessim.worked import Working
from bayessim.worked.cases import Cases, is_one
from bayessim.worked.from_problem import from_problem

_CONFIGS = (".yaml", ".yml", ".json")


def classify(
    source: Any,
    query: Cases,
    *,
    label: Any = None,
    alpha: float = 1.0,
    categorical: Iterable[str] = (),
    priors: Priors | None = None,
    costs: NamedCosts | None = None,
) -> Working | list[Working]:
    """Priors, likelihoods, joints, evidence, posterior, expected costs and the decision.

    `source` is a config, a problem or a population; or a table with its `label` column, to which
    `NaiveBayes(alpha)` is fitted. `query` maps features to values and may leave some out; a
    DataFrame or a file of cases gives a list. `priors` and `costs` replace the source's own.

    >>> case = {"age": "youth", "income": "medium", "student": "yes", "credit_rating": "fair"}
    >>> classify("experiments/data/buys_computer.csv", case, label="buys_computer").decision
    'yes'
    """
    if is_config(source):
        from bayessim.config import load_problem  # loads PyMC

        source = load_problem(source)
    if isinstance(source, Problem | Population):
        if label is not None or alpha != 1 or categorical:
            raise InputError("label, alpha and categorical are for a table; leave them out.")
        problem = source if isinstance(source, Problem) else Problem(source)
        population = (
            problem.population if priors is None else problem.population.with_priors(priors)
        )
        found = from_problem(Problem(population, costs or problem.costs), query)
    elif label is None:
        raise InputError("Name the table's column of classes (--label).")
    else:
        from bayessim.worked.from_table import from_table  # loads scikit-learn

        found = from_table(source, label, query, alpha, categorical, priors, costs)
    return found[0] if is_one(query) else found


def is_config(source: Any) -> bool:
    return isinstance(source, str | PathLike) and Path(source).suffix.lower() in _CONFIGS
