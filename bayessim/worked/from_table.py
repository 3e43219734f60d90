"""Naive Bayes on a table, with the counts and moments behind each number."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from bayessim.classifiers import NaiveBayes
from bayessim.core import Costs, InputError
from bayessim.core.checks import Priors, class_priors
from bayessim.core.costs import NamedCosts
from bayessim.core.errors import suggest
from bayessim.core.text import listing
from bayessim.data.dataset import Dataset, listed
from bayessim.data.identifiers import identifiers
from bayessim.data.reading import OpenTable, Table, open_table
from bayessim.data.reading.spelling import Spellings, named
from bayessim.numerics.arrays import Floats
from bayessim.worked.cases import Cases, case_table, is_one_case, open_cases
from bayessim.worked.worked_cases import FeatureLikelihoods, WorkedCases

_MOST_NEW_LEVELS_NOTED = 3


def from_table(
    table: Table,
    cases: Cases,
    *,
    label: Any,
    weight: Any,
    alpha: float,
    categorical: Iterable[str],
    ignore: Iterable[str],
    priors: Priors | None,
    costs: NamedCosts | None,
) -> WorkedCases:
    """Fit `NaiveBayes` to the table, and work through the cases; the keywords are `classify`'s."""
    opened = open_table(table)
    (label,) = opened.chosen([label])
    not_features = {label} | opened.chosen(ignore)
    if weight is not None:
        weight = named(weight, opened.names)
        if weight == label:
            raise InputError(f"{label!r} is both the label and the weight; name two columns.")
        not_features.add(weight)
    features = [name for name in opened.names if name not in not_features]
    queried = open_cases(cases, features)

    frame = _training_frame(opened, queried, features, label, weight, categorical)
    weights = None if weight is None else _counts(frame.pop(weight))
    # A feature that is asked about by name is wanted, however much it is like an identifier, and
    # in a table of counts every row is meant to differ.
    finds_identifiers = not is_one_case(cases) and weight is None
    labels = frame[label].array.codes
    left_out = identifiers(frame.drop(columns=label), labels) if finds_identifiers else {}
    data = Dataset.from_frame(frame, label, left_out)
    if weights is not None:
        weights = weights[data.positions]
    class_counts = np.bincount(data.labels, weights, len(data.classes))
    if not class_counts.all():
        name = data.classes[class_counts.argmin()]
        raise InputError(f"Every row of class {name!r} has a count of 0; correct or delete them.")
    model = NaiveBayes(alpha).fit(data.features, data.labels, weights)

    notes, levels = list(data.notes), data.levels
    queries = case_table(queried, list(data.features), levels, notes)
    for name in queries.columns.intersection(list(model.levels_)):
        if name in levels:
            queries[name] = _in_known_spelling(queries[name], levels[name])
        notes += _notes_on_new_levels(queries[name], model.levels_[name])
    logs = model.log_likelihoods(queries) if queries.shape[1] else {}

    return WorkedCases(
        costs=Costs.named(data.classes, costs),
        class_priors=model.priors_ if priors is None else class_priors(priors, data.classes),
        log_likelihood=sum(logs.values(), np.zeros((len(queries), len(data.classes)))),
        features=[_feature_likelihoods(model, queries[name], logs[name]) for name in logs],
        prior_sources=_fractions(class_counts, class_counts.sum()) if priors is None else (),
        notes=notes,
        row_names=queries.index,
    )


def _training_frame(
    opened: OpenTable,
    queried: OpenTable,
    features: list[str],
    label: str,
    weight: str | None,
    categorical: Iterable[str],
) -> pd.DataFrame:
    """The table's typed columns. A faulty feature that no case gives is left out, not refused."""
    spellings = Spellings(features)
    asked = {spellings.matching(name) for name in queried.names}
    return opened.typed(
        categorical=[label, *listed(categorical)],
        columns=[label, *features] if weight is None else [label, *features, weight],
        optional=[name for name in features if name not in asked],
    )


def _counts(column: pd.Series) -> Floats:
    if column.dtype.kind != "f":
        raise InputError(f"The weight {column.name!r} is not a column of numbers; name the counts.")
    unsound = column.index[~(column >= 0)]
    if len(unsound):
        remedy = "give a count of 0 or more"
        raise InputError(f"Row {unsound[0]} has a missing or negative {column.name!r}; {remedy}.")
    return column.to_numpy()


def _in_known_spelling(column: pd.Series, levels: tuple[str, ...]) -> pd.Categorical:
    spellings = Spellings(levels)
    respelled = [spellings.matching(level) or level for level in column.cat.categories]
    codes, distinct = pd.factorize(np.array(respelled, dtype=object))
    return pd.Categorical.from_codes(np.append(codes, -1)[column.cat.codes], distinct)


def _notes_on_new_levels(column: pd.Series, levels: pd.Index) -> list[str]:
    new = column[column.notna() & ~column.isin(levels)].unique().tolist()
    notes = [
        f"No row has {column.name} = {level!r}. {suggest(level, map(str, levels))}"
        for level in new[:_MOST_NEW_LEVELS_NOTED]
    ]
    if others := new[_MOST_NEW_LEVELS_NOTED:]:
        notes.append(f"Other values of {column.name} in no row: {listing(map(repr, others))}.")
    return notes


def _feature_likelihoods(model: NaiveBayes, column: pd.Series, logs: Floats) -> FeatureLikelihoods:
    name, values, given = column.name, column.to_numpy(), column.notna().to_numpy()
    if name not in model.levels_:
        return FeatureLikelihoods(
            name, values, given, logs, density_sources=_normal_sources(model, name)
        )
    levels = column.dropna().unique().tolist()
    return FeatureLikelihoods(
        name, values, given, logs, level_sources=_level_sources(model, name, levels)
    )


def _normal_sources(model: NaiveBayes, name: str) -> list[str]:
    column = model.numeric_.get_loc(name)
    deviations = np.sqrt(model.variances_[:, column])
    if np.isinf(deviations).any():
        return ["constant"] * len(deviations)
    moments = zip(model.means_[:, column], deviations, strict=True)
    return [f"N({mean:.6g}, {deviation:.6g}²)" for mean, deviation in moments]


def _level_sources(model: NaiveBayes, name: str, levels: list[Any]) -> dict[Any, list[str]]:
    """(count + α) / (n_k + α L) as fractions, for each level that says something."""
    counts, alpha = model.counts_[name], model.alpha
    totals = counts.sum(axis=1) + alpha * counts.shape[1]
    sources = {}
    for level, position in zip(levels, model.levels_[name].get_indexer(levels), strict=True):
        if position >= 0:
            tops, bottoms = counts[:, position] + alpha, totals
        else:
            tops, bottoms = np.full(len(counts), alpha), totals + alpha
        if tops.any() and bottoms.all():
            sources[level] = _fractions(tops, bottoms)
    return sources


def _fractions(tops: Any, bottoms: Any) -> list[str]:
    return [f"{top:.12g}/{bottom:.12g}" for top, bottom in np.broadcast(tops, bottoms)]
