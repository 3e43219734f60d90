"""Bayes' theorem under a population's own densities."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayessim.core import InputError, Population, Problem
from bayessim.data.reading.spelling import matching, named
from bayessim.numerics.arrays import Floats, log
from bayessim.worked.cases import Cases, case_table, shown
from bayessim.worked.working import Factor, Working, each_working

_ANSWERS = {"no": 0, "false": 0, "absent": 0, "negative": 0}
_ANSWERS |= {"yes": 1, "true": 1, "present": 1, "positive": 1}
_MOST_FACTORS = 60


def from_problem(problem: Problem, cases: Cases) -> list[Working]:
    """Features that a case leaves out are integrated out."""
    population, notes = problem.population, []
    if not problem.oracle.is_exact:
        notes.append("The likelihoods average over draws of latent variables, so are approximate.")
    if isinstance(cases, Mapping):
        cases = _by_column(cases, population)
    coded = {c for c, flag in zip(population.columns, population.discrete, strict=True) if flag}
    queries = case_table(cases, population.columns, coded, notes)
    values = np.empty(queries.shape)
    for at, (name, column) in enumerate(queries.items()):
        values[:, at] = _codes(column, population.levels.get(name, ())) if name in coded else column
    known = ~np.isnan(values)
    totals = np.zeros((len(values), len(problem.classes)))
    for given in np.unique(known, axis=0):
        rows = (known == given).all(axis=1)
        totals[rows] = _log_likelihood(population, queries.columns[given], values[rows][:, given])
    alone, cells = _each_alone(population, queries.columns, values), queries.to_dict("list")

    def working(at: int) -> Working:
        factors = [
            Factor(name, shown(cells[name][at]), logs[at])
            for (name, logs), given in zip(alone.items(), known[at], strict=False)
            if given
        ]
        product = sum(factor.logs for factor in factors)
        apart = bool(factors) and not np.allclose(product, totals[at], rtol=1e-9)
        dependent = ["The features are dependent, so the likelihood is not the product of theirs."]
        return Working(
            problem.costs, population.priors, totals[at], factors, (), notes + dependent * apart
        )

    return each_working(working, queries.index)


def _by_column(case: Mapping[Any, Any], population: Population) -> dict[Any, Any]:
    """A vector feature may be given whole, as a list or as text such as 1,2,3."""
    columns = {}
    for name, value in case.items():
        positions = population.features.get(matching(name, population.features) or "", ())
        if len(positions) < 2:
            columns[name] = np.ravel(value)[0] if np.size(value) == 1 and np.ndim(value) else value
            continue
        parts = re.findall(r"[^\s,;\[\]()]+", value) if isinstance(value, str) else np.ravel(value)
        if len(parts) != len(positions):
            raise InputError(
                f"{name!r} has {len(positions)} values, not {len(parts)}; give them all."
            )
        columns |= {population.columns[at]: part for at, part in zip(positions, parts, strict=True)}
    return columns


def _codes(column: pd.Series, levels: Sequence[str]) -> Floats:
    def code(text: str) -> float:
        if found := matching(text, levels):
            return levels.index(found)
        if re.fullmatch(r"-?\d+(\.\d+)?", text):
            return float(text)
        if levels:
            return levels.index(named(text, levels, f"{column.name} called"))
        if text.lower() not in _ANSWERS:
            raise InputError(
                f"{column.name!r} is {text!r}; give a number, or yes or no for 1 or 0."
            )
        return _ANSWERS[text.lower()]

    return np.array([*map(code, column.cat.categories), np.nan])[column.cat.codes]


def _log_likelihood(population: Population, names: Sequence[str], rows: Floats) -> Floats:
    if not len(names):
        return np.zeros((len(rows), len(population.classes)))
    seen = population if len(names) == len(population.columns) else population.select(list(names))
    return seen.log_joint(rows) - log(population.priors)


def _each_alone(population: Population, names: Sequence[str], values: Floats) -> dict[str, Floats]:
    """Each feature's own likelihood, where those are few enough to read and can be had exactly."""
    if len(names) > _MOST_FACTORS:
        return {}
    try:
        parts = [population.select([name]) for name in names]
        if len(parts) > 1 and any(part.best_posterior.kind != "exact" for part in parts):
            return {}
        return {
            name: part.log_joint(np.nan_to_num(values[:, [at]])) - log(population.priors)
            for at, (name, part) in enumerate(zip(names, parts, strict=True))
        }
    except InputError:
        return {}
