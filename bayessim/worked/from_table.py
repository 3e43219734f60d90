"""Naive Bayes on a table, with the counts and moments behind each number."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from bayessim.classifiers.builtin.naive_bayes import NaiveBayes
from bayessim.core import Costs
from bayessim.core.checks import Priors, class_priors
from bayessim.core.costs import NamedCosts
from bayessim.core.errors import suggest
from bayessim.data.dataset import Dataset, listed
from bayessim.data.reading import Table, read_table
from bayessim.data.reading.spelling import matching
from bayessim.numerics.arrays import Floats
from bayessim.worked.cases import Cases, case_table, is_one, shown
from bayessim.worked.working import Factor, Working, each_working


def from_table(
    table: Table,
    label: Any,
    cases: Cases,
    alpha: float,
    categorical: Iterable[str],
    priors: Priors | None,
    costs: NamedCosts | None,
) -> list[Working]:
    frame = read_table(table, categorical=[label, *listed(categorical)])
    # A feature that the user asks about by name is wanted, however much it is like an identifier.
    data = Dataset.of(frame, label, list(frame) if is_one(cases) else None)
    model = NaiveBayes(alpha).fit(data.features, data.labels)
    notes = list(data.notes)
    queries = case_table(cases, list(data.features), data.levels, notes)
    for name in queries.columns.intersection(list(data.levels)):
        queries[name] = _in_known_spelling(queries[name], data.levels[name], notes)
    logs = model.log_likelihoods(queries) if queries.shape[1] else {}
    shares = model.priors_ if priors is None else class_priors(priors, data.classes)
    counted = [f"{count}/{len(data)}" for count in data.counts] if priors is None else []
    prices, columns = Costs.named(data.classes, costs), queries.to_dict("list")
    sources: dict[tuple[str, Any], list[str]] = {}

    def factor(name: str, at: int) -> Factor:
        value = columns[name][at]
        key = (name, value if name in data.levels else None)
        if key not in sources:
            sources[key] = _sources(model, *key)
        return Factor(name, shown(value), logs[name][at], sources[key])

    def working(at: int) -> Working:
        factors = [factor(name, at) for name in logs if not pd.isna(columns[name][at])]
        total: Floats = sum((each.logs for each in factors), np.zeros(len(shares)))
        return Working(prices, shares, total, factors, counted, notes)

    return each_working(working, queries.index)


def _in_known_spelling(column: pd.Series, levels: tuple[str, ...], notes: list[str]) -> pd.Series:
    known = {level: matching(level, levels) for level in column.cat.categories}
    for level in [level for level, found in known.items() if found is None][:3]:
        notes.append(f"No row has {column.name} = {level!r}. {suggest(level, levels)}")
    return column.astype(object).map({level: found or level for level, found in known.items()})


def _sources(model: NaiveBayes, name: str, level: str | None) -> list[str]:
    if level is None:
        at = model.numeric_.get_loc(name)
        moments = zip(model.means_[:, at], np.sqrt(model.variances_[:, at]), strict=True)
        return [f"N({m:.6g}, {sd:.6g}²)" if sd < np.inf else "constant" for m, sd in moments]
    counts, levels, alpha = model.counts_[name], model.levels_[name], model.alpha
    seen = counts[:, levels.get_loc(level)] if level in levels else 0 * counts.sum(axis=1)
    totals = counts.sum(axis=1) + alpha * (len(levels) + (level not in levels))
    if not (seen + alpha).any() or not totals.all():
        return []
    return [f"{top:.12g}/{total:.12g}" for top, total in zip(seen + alpha, totals, strict=True)]
