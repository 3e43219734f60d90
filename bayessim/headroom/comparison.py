"""The actions of the user's own classifier on held-out rows."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

from bayessim.classifiers import FitFailed, check_classifier
from bayessim.classifiers.builtin.naive_bayes import NaiveBayes
from bayessim.classifiers.external.decisions import keeps_own_decisions
from bayessim.classifiers.external.parts import global_generators_seeded, seeded_clone
from bayessim.classifiers.external.predictions import Predictions, shown_labels
from bayessim.core import Costs, InputError
from bayessim.core.errors import suggest
from bayessim.data.dataset import Dataset
from bayessim.data.folds import Folds
from bayessim.data.reading.spelling import matching, tidy
from bayessim.numerics.arrays import Floats, Ints


def recorded_actions(predictions: pd.Series, costs: Costs) -> Ints:
    """Positions in `costs.actions` of a categorical column of predictions."""
    for row in predictions.index[predictions.isna()][:1]:
        raise InputError(f"Row {row} has no prediction; fill it in or drop the row.")
    codes, names = pd.factorize(predictions)
    actions = [matching(name, costs.actions) for name in names]
    if None in actions:
        at = actions.index(None)
        row, hint = predictions.index[codes == at][0], suggest(names[at], costs.actions)
        raise InputError(f"Row {row} predicts {names[at]!r}, which is not a class. {hint}")
    return np.array([costs.actions.index(action) for action in actions])[codes]


def cross_validated_scores(
    classifier: Any, data: Dataset, folds: Folds, X: Any, rng: np.random.Generator
) -> Floats:
    """Log probabilities (n, K), or 0 and -inf from a classifier that is scored on its own labels.

    A pipeline prepares its own columns, so it gets the rows of `X` as the user holds them.
    """
    check_classifier(classifier)
    if isinstance(classifier, Pipeline) and isinstance(X, pd.DataFrame):
        X = X.iloc[data.positions, [tidy(name) in data.features for name in X]]
    else:
        classifier, X = _with_encoding(classifier, data), data.features
    scores = np.full((len(data), len(data.classes)), -np.inf)
    for test in folds.tests:
        seed = int(rng.integers(2**32))
        present, labels = np.unique(data.labels[~test], return_inverse=True)
        names = shown_labels(classifier, [str(position) for position in present])
        view = Predictions(classifier, names, own_decisions=keeps_own_decisions(classifier))
        try:
            with global_generators_seeded(seed):
                fit = view.fitted(seeded_clone(classifier, seed), X[~test], labels)
                scores[np.flatnonzero(test)[:, None], present] = fit(X[test])
        except FitFailed as error:
            raise InputError(f"The classifier failed on this table: {error}") from None
    return scores


def _with_encoding(classifier: Any, data: Dataset) -> Any:
    if isinstance(classifier, NaiveBayes):
        return classifier
    known = [
        column.dropna().unique().tolist() + [np.nan] * column.hasnans
        for column in (data.features[name] for name in data.levels)
    ]
    levels = OneHotEncoder(categories=known, drop="first", sparse_output=False)
    steps = [
        ("numbers", SimpleImputer(strategy="median"), data.numeric),
        ("levels", levels, list(data.levels)),
    ]
    return make_pipeline(ColumnTransformer(steps), classifier)
