"""What the user's own model says of each row: as recorded, or by cross-validating it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

from bayessim.classifiers import FitFailed, capabilities_of, check_classifier
from bayessim.classifiers.external.decisions import keeps_own_decisions
from bayessim.classifiers.external.labels import shown_labels
from bayessim.classifiers.external.parts import (
    global_generators_restored,
    seed_global_generators,
    seeded_clones,
)
from bayessim.classifiers.external.predictions import Predictions
from bayessim.core import Costs, InputError
from bayessim.core.errors import suggest
from bayessim.data.dataset import Dataset
from bayessim.data.folds import Folds
from bayessim.data.reading.spelling import as_levels, matching, named, tidy
from bayessim.data.roles import one_for_each_row
from bayessim.headroom.measures import DecisionCost, Measure
from bayessim.numerics.arrays import Floats, Ints, softmax

_ROUNDING = 0.02  # of a row's probabilities, in all


@dataclass(frozen=True, eq=False)
class UserPredictions:
    """A model's probabilities (n, K) for the rows of a dataset, or else only its actions (n,)."""

    probabilities: Floats | None = None
    actions: Ints | None = None
    notes: tuple[str, ...] = ()
    held_out: bool = False  # known only of those that were cross-validated here

    def losses(self, measure: Measure, rows: Ints, outcomes: Floats) -> Floats | None:
        """What it paid on these rows, or None if the measure needs probabilities that it lacks."""
        if self.probabilities is not None:
            return measure.losses(self.probabilities[rows], outcomes)
        if self.actions is not None and isinstance(measure, DecisionCost):
            return measure.of_actions(self.actions[rows], outcomes)
        return None

    @classmethod
    def recorded(cls, predictions: Any, stored: pd.DataFrame, data: Dataset, costs: Costs) -> Self:
        """From the `predictions` of `estimate_bayes_error`, and the columns that they name."""
        given = _as_columns(predictions, stored, data.classes).iloc[data.positions]
        gaps = given.isna().any(axis=1).to_numpy()
        if gaps.any():
            row = given.index[gaps][0]
            raise InputError(f"Row {row} has no prediction; fill it in or drop the row.")
        classes = data.classes
        if isinstance(predictions, Mapping) or given.shape[1] > 1:
            return cls(probabilities=_probabilities(given, classes))
        column = pd.Series(as_levels(given.iloc[:, 0], []), index=given.index)
        if _holds_actions(column, costs):
            return cls(actions=_actions(column, costs))
        if len(classes) > 2:
            raise InputError(f"Give a column of probabilities for each of {list(classes)}.")
        event = _class_named_in(str(given.columns[0]), classes) or classes[1]
        note = f"Your predictions were read as the probability of {event!r}."
        return cls(probabilities=_probabilities(column.to_frame(event), classes), notes=(note,))

    @classmethod
    def cross_validated(
        cls, classifier: Any, data: Dataset, folds: Folds, X: Any, rng: np.random.Generator
    ) -> Self:
        """A pipeline prepares its own columns, so it gets `X` as the user holds it."""
        check_classifier(classifier)
        if isinstance(classifier, Pipeline) and isinstance(X, pd.DataFrame):
            X = X.iloc[data.positions, [tidy(name) in data.features for name in X]]
        else:
            classifier, X = _with_encoding(classifier, data), data.features
        scores = np.full((len(data), len(data.classes)), -np.inf)
        scores[~folds.tested] = 0  # never read, but the softmax must be finite
        own_decisions = keeps_own_decisions(classifier)
        for train, test in zip(folds.trains, folds.tests, strict=True):
            seed = int(rng.integers(2**32))
            present, labels = np.unique(data.labels[train], return_inverse=True)
            names = shown_labels(classifier, [str(position) for position in present])
            view = Predictions(classifier, names, own_decisions=own_decisions)
            try:
                with global_generators_restored():
                    seed_global_generators(seed)
                    fit = view.fitted(seeded_clones(classifier)(seed), X[train], labels)
                    if fit.overrules_its_probabilities(X[train]):
                        own_decisions, fit = True, replace(fit, own_decisions=True)
                    scores[np.flatnonzero(test)[:, None], present] = fit(X[test])
            except FitFailed as error:
                raise InputError(f"The classifier failed on this table: {error}") from None
        if fit.gives_posteriors:
            return cls(probabilities=softmax(scores), held_out=True)
        return cls(actions=scores.argmax(axis=1), held_out=True)


def prediction_columns(predictions: Any) -> list[str]:
    """The columns of the table that `predictions` names."""
    parts = predictions.values() if isinstance(predictions, Mapping) else [predictions]
    return [part for part in parts if isinstance(part, str)]


def _as_columns(predictions: Any, stored: pd.DataFrame, classes: tuple[str, ...]) -> pd.DataFrame:
    """A row for each row of the file, and a column for each class, or a single one."""

    def column(given: Any) -> Any:
        if isinstance(given, str):
            return stored[named(given, stored)].array
        return one_for_each_row(given, len(stored), "the prediction").array

    if isinstance(predictions, str):
        return stored
    if isinstance(predictions, Mapping):
        by_class = {named(name, classes, "class"): column(p) for name, p in predictions.items()}
        return pd.DataFrame(by_class, index=stored.index)
    if np.shape(predictions) != (len(stored), len(classes)):
        return pd.DataFrame({"": column(predictions)}, index=stored.index)
    frame = pd.DataFrame(predictions)
    names = [_class_named_in(str(name), classes) for name in frame]
    by_name = isinstance(predictions, pd.DataFrame) and set(names) == set(classes)
    return frame.set_axis(names if by_name else classes, axis=1).set_axis(stored.index)


def _class_named_in(column: str, classes: tuple[str, ...]) -> str | None:
    """The class that ends a column's name, as in `p_sick` or `P(sick)`; the longest if several."""
    endings = (column[start.end() :].rstrip(")]") for start in re.finditer(r"^|[\W_]", column))
    return next(filter(None, (matching(ending, classes) for ending in endings)), None)


def _holds_actions(column: pd.Series, costs: Costs) -> bool:
    """Whether a lone column is meant as classes, perhaps misspelt, and not as probabilities."""
    if all(matching(name, costs.actions) for name in column.cat.categories):
        return True
    numbers = _numbers(column)
    if column.nunique() <= 2 or numbers.isna().any():
        return True
    return len(costs.matrix) > 2 and not numbers.between(0, 1).all()


def _numbers(column: pd.Series) -> pd.Series:
    return pd.to_numeric(column.astype(str).str.replace(",", "."), errors="coerce")


def _probabilities(given: pd.DataFrame, classes: tuple[str, ...]) -> Floats:
    """Shape (n, K), from columns named after classes. One class may be left to take the rest."""
    numbers = given.apply(_numbers)
    wrong = np.argwhere(~((numbers >= 0) & (numbers <= 1)).to_numpy())
    if len(wrong):
        row, column = wrong[0]
        raise InputError(
            f"Row {given.index[row]} predicts {str(given.iat[row, column])!r}, "
            "which is neither a class nor a probability."
        )
    absent = [name for name in classes if name not in numbers]
    if len(absent) > 1:
        raise InputError(f"The predictions give no probability for {absent}; add their columns.")
    if absent:
        numbers[absent[0]] = (1 - numbers.sum(axis=1)).clip(lower=0)
    probabilities = numbers[list(classes)].to_numpy(float)
    totals = probabilities.sum(axis=1)
    worst = np.abs(totals - 1).argmax()
    if abs(totals[worst] - 1) > _ROUNDING:
        row, total = given.index[worst], totals[worst]
        raise InputError(f"The probabilities in row {row} sum to {total:.3g}, not to 1.")
    return probabilities / totals[:, None]


def _actions(column: pd.Series, costs: Costs) -> Ints:
    """Positions in `costs.actions`."""
    codes, names = pd.factorize(column)
    positions = []
    for code, name in enumerate(names):
        action = matching(name, costs.actions)
        if action is None:
            row, hint = column.index[codes == code][0], suggest(name, costs.actions)
            raise InputError(f"Row {row} predicts {name!r}, which is not a class. {hint}")
        positions.append(costs.actions.index(action))
    return np.array(positions)[codes]


def _with_encoding(classifier: Any, data: Dataset) -> Any:
    """The classifier behind steps that fill gaps and one-hot encode levels, if it needs them."""
    if capabilities_of(classifier).takes_tables:
        return classifier
    known = [_levels_then_gap(data.features[name]) for name in data.levels]
    steps = [
        ("numbers", SimpleImputer(strategy="median"), data.numeric),
        (
            "levels",
            OneHotEncoder(categories=known, drop="first", sparse_output=False),
            list(data.levels),
        ),
    ]
    return make_pipeline(ColumnTransformer(steps), classifier)


def _levels_then_gap(column: pd.Series) -> list[Any]:
    levels = column.dropna().unique().tolist()
    return [*levels, np.nan] if column.hasnans else levels
