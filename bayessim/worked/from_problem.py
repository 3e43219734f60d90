"""Bayes' theorem under a population's own densities."""

import re
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from bayessim.core import InputError, Population, Problem
from bayessim.core.errors import suggest
from bayessim.data.reading.spelling import Spellings, matching
from bayessim.numerics.arrays import Bools, Floats, log
from bayessim.worked.cases import Cases, case_table, open_cases
from bayessim.worked.worked_cases import FeatureLikelihoods, WorkedCases
from bayessim.worked.working import MOST_FACTORS

_YES_OR_NO = {"no": 0, "false": 0, "absent": 0, "negative": 0}
_YES_OR_NO |= {"yes": 1, "true": 1, "present": 1, "positive": 1}
_VECTOR_ENTRY = re.compile(r"[^\s,;\[\]()]+")


def from_problem(problem: Problem, cases: Cases) -> WorkedCases:
    """Features that a case leaves out are integrated out.

    Where the population has gaps in such a feature, its absence is evidence too.
    """
    population, notes = problem.population, []
    if not problem.oracle.is_exact:
        notes.append("The likelihoods average over draws of latent variables, so are approximate.")
    if isinstance(cases, Mapping):
        cases = _with_vectors_split(cases, population)
    columns = population.columns
    discrete = compress(columns, population.discrete)
    levels = {name: population.levels.get(name, ()) for name in discrete}
    queries = case_table(open_cases(cases, columns), columns, levels, notes)
    may_be_missing = []
    if population.missing:
        may_be_missing = list(compress(columns, population.missing.columns))
    queries = _with_columns(queries, may_be_missing, columns)

    values = np.empty(queries.shape)
    for position, (name, column) in enumerate(queries.items()):
        values[:, position] = _codes(column, levels[name]) if name in levels else column
    given = ~np.isnan(values) | queries.columns.isin(may_be_missing)
    log_likelihood = _log_likelihood(population, queries.columns, values, given)

    marginal_logs = _marginal_log_likelihoods(population, list(queries), values)
    features = [
        FeatureLikelihoods(name, queries[name].to_numpy(), given[:, position], logs)
        for position, (name, logs) in enumerate(marginal_logs.items())
    ]
    return WorkedCases(
        costs=problem.costs,
        class_priors=population.priors,
        log_likelihood=log_likelihood,
        features=features,
        notes=notes,
        row_names=queries.index,
    )


def _with_columns(queries: pd.DataFrame, names: list[str], order: Sequence[str]) -> pd.DataFrame:
    """With an empty column for each of these names that the cases leave out."""
    empty = {name: pd.Categorical([None] * len(queries)) for name in names if name not in queries}
    whole = queries.assign(**empty)
    return whole[[name for name in order if name in whole]]


def _with_vectors_split(case: Mapping[Any, Any], population: Population) -> dict[Any, Any]:
    """A vector feature may be given whole, as a list or as text such as 1,2,3."""
    spellings, columns = Spellings(population.features), {}
    for name, value in case.items():
        feature = spellings.matching(name)
        positions = () if feature is None else population.features[feature]
        if len(positions) < 2:
            is_wrapped = np.ndim(value) > 0 and np.size(value) == 1
            columns[name] = np.ravel(value)[0] if is_wrapped else value
            continue
        parts = _VECTOR_ENTRY.findall(value) if isinstance(value, str) else np.ravel(value)
        if len(parts) != len(positions):
            message = f"{name!r} has {len(positions)} values, not {len(parts)}; give them all."
            raise InputError(message)
        for position, part in zip(positions, parts, strict=True):
            columns[population.columns[position]] = part
    return columns


def _codes(column: pd.Series, levels: Sequence[str]) -> Floats:
    """The population's number for each value of a categorical column; NaN in the gaps."""
    codes = [_code(text, column.name, levels) for text in column.cat.categories]
    return np.array([*codes, np.nan])[column.cat.codes]


def _code(text: str, feature: str, levels: Sequence[str]) -> float:
    level = matching(text, levels)
    if level is not None:
        return levels.index(level)
    if re.fullmatch(r"-?\d+(\.\d+)?", text):
        return float(text)
    if levels:
        raise InputError(f"There is no {feature} called {text!r}. {suggest(text, levels)}")
    if text.lower() not in _YES_OR_NO:
        raise InputError(f"{feature!r} is {text!r}; give a number, or yes or no for 1 or 0.")
    return _YES_OR_NO[text.lower()]


def _log_likelihood(
    population: Population, columns: pd.Index, values: Floats, given: Bools
) -> Floats:
    """Of each case's given values, (n, K). Cases that give the same features share one marginal."""
    logs = np.zeros((len(values), len(population.classes)))
    for pattern in pd.DataFrame(given).drop_duplicates().to_numpy(bool):
        if not pattern.any():
            continue
        names = list(columns[pattern])
        marginal = population if len(names) == len(population.columns) else population.select(names)
        alike = (given == pattern).all(axis=1)
        logs[alike] = marginal.log_joint(values[alike][:, pattern]) - log(population.priors)
    return logs


def _marginal_log_likelihoods(
    population: Population, names: list[str], values: Floats
) -> dict[str, Floats]:
    """Each feature's own likelihood, where those are few enough to read and can be had exactly."""
    if len(names) > MOST_FACTORS:
        return {}
    try:
        marginals = [population.select([name]) for name in names]
        if len(names) > 1 and any(each.best_posterior.kind != "exact" for each in marginals):
            return {}
        logs = {}
        for name, marginal, column in zip(names, marginals, values.T, strict=True):
            # Any number stands in for a value that is left out, unless a gap means something.
            usable = column if marginal.missing else np.nan_to_num(column)
            logs[name] = marginal.log_joint(usable[:, None]) - log(population.priors)
    except InputError:
        return {}
    return logs
