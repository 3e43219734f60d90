"""Naive Bayes on tables as they come: mixed columns, gaps and all."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted, validate_data

from bayessim.classifiers.base import Classifier
from bayessim.classifiers.fits import Fits, Scorer, fit_each
from bayessim.classifiers.naive_bayes_batch import fit_stack
from bayessim.classifiers.naive_bayes_input import (
    as_frame,
    as_query,
    coded_labels,
    factorised,
    floats,
    is_levels,
)
from bayessim.classifiers.naive_bayes_terms import Normals, level_logs
from bayessim.classifiers.samples import Samples
from bayessim.core import InputError
from bayessim.core.checks import number
from bayessim.core.errors import suggest
from bayessim.numerics.arrays import Floats, Ints


class NaiveBayes(Classifier):
    """P(k | x) ∝ p_k Π_j P(x_j | k), over the features that a row has.

    Text, boolean and categorical columns, and those that `categorical` gives by name or position,
    have P(level | k) = (count + α) / (n_k + α L). L counts a pandas categorical's unused levels
    too, and a level never seen is taken as one more. Other columns are normal, with the divisor
    n_k - 1. In a study, the population's finite features are categorical.

    After `fit`: `priors_` (K,), `means_` and `variances_` (K, numeric columns), and by
    categorical column `levels_` and `counts_` (K, L).

    >>> X = pd.DataFrame({"level": pd.Categorical(list("aabbb"), categories=list("abc"))})
    >>> NaiveBayes().fit(X, list("AAABB")).predict_proba({"level": "c"}).round(4)
    array([[0.5556, 0.4444]])
    """

    def __init__(self, alpha: float = 1.0, categorical: Sequence[str | int] | None = None) -> None:
        self.alpha = alpha
        self.categorical = categorical

    def check_parameters(self) -> None:
        if number(self.alpha, "alpha", ("alpha",)) < 0:
            raise InputError(f"alpha is {self.alpha}; it must be 0 or more.", ("alpha",))
        if self.categorical is not None and np.ndim(self.categorical) != 1:
            message = f"categorical is {self.categorical!r}; give a list of names or positions."
            raise InputError(message, ("categorical",))

    def fit_many(self, samples: Samples) -> Fits:
        if self.categorical is None:
            return fit_stack(samples, self.alpha)
        own = clone(self).set_params(categorical=self._marked(pd.Index(samples.columns)))

        def fit_one(rows: Floats, labels: Ints, seed: int) -> Scorer:
            return clone(own).fit(rows, labels).predict_log_proba

        return fit_each(samples, fit_one)

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to a DataFrame or an array (n, d), and labels (n,)."""
        self.check_parameters()
        frame = as_frame(X)
        validate_data(self, frame, skip_check_array=True)
        labels, classes = coded_labels(y, len(frame))
        coded = frame.columns[self._marked(frame.columns)]
        names = [name for name, column in frame.items() if name in coded or is_levels(column)]
        self.columns_, self.numeric_ = frame.columns, frame.columns.drop(names)
        self.levels_, self.counts_ = {}, {}
        for name in names:
            codes, self.levels_[name] = factorised(frame[name])
            width = len(self.levels_[name]) + 1
            counts = np.bincount(labels * width + codes + 1, minlength=len(classes) * width)
            self.counts_[name] = counts.reshape(-1, width)[:, 1:]
        normals = Normals.fit(floats(frame, self.numeric_), labels, len(classes))
        self.means_, self.variances_ = normals.means, normals.variances
        self.classes_, self.priors_ = classes, np.bincount(labels) / len(labels)
        return self

    def log_likelihoods(self, X: Any) -> dict[Any, Floats]:
        """log P(x_j | k), shape (n, K), for each feature in X; 0 where a value is missing."""
        frame = self._query(X)
        rows, logs = floats(frame, self.numeric_), {}
        for j, name in enumerate(self.numeric_):
            if name in frame:
                normal = Normals(self.means_[:, [j]].copy(), self.variances_[:, [j]].copy())
                logs[name] = normal.log_likelihood(rows[:, [j]]).T
        logs |= {name: self._level_logs(frame[name]).T for name in self.levels_ if name in frame}
        return {name: logs[name] for name in frame if name in logs}

    def _scores(self, X: Any) -> Floats:
        frame = self._query(X)
        logs = Normals(self.means_, self.variances_).log_likelihood(floats(frame, self.numeric_))
        logs += np.log(self.priors_)[:, None]
        for name in frame.columns.intersection(list(self.levels_)):
            logs += self._level_logs(frame[name])
        # Far from the data the logs are huge, and normalising them would lose the sum to rounding.
        logs -= logs.max(axis=0)
        return logs.T

    def _level_logs(self, column: pd.Series) -> Floats:
        """Shape (K, n)."""
        codes, values = factorised(column)
        table = level_logs(self.counts_[column.name], self.alpha)
        by_code = table[:, self.levels_[column.name].get_indexer(values)]  # -1 is a new level
        return np.pad(by_code, [(0, 0), (0, 1)]).take(codes, axis=1, mode="wrap")

    def _marked(self, columns: pd.Index) -> list[int]:
        positions = []
        for entry in () if self.categorical is None else self.categorical:
            if entry in columns:
                positions.append(columns.get_loc(entry))
            elif isinstance(entry, int | np.integer) and -len(columns) <= entry < len(columns):
                positions.append(int(entry))
            else:
                message = f"categorical names no column: {entry!r}. {suggest(entry, columns)}"
                raise InputError(message, ("categorical",))
        return positions

    def _query(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        return as_query(X, self.columns_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
