"""Naive Bayes on tables as they come: mixed columns, gaps and counts."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted, validate_data

from bayessim.classifiers.builtin.base import Classifier
from bayessim.classifiers.builtin.naive_bayes import inputs
from bayessim.classifiers.builtin.naive_bayes.fit import (
    GAP,
    Coded,
    add_log_chances,
    binary_columns,
    fit_columns,
)
from bayessim.classifiers.builtin.naive_bayes.normals import Normals
from bayessim.classifiers.builtin.naive_bayes.stack import fit_stack
from bayessim.classifiers.capabilities import Capabilities
from bayessim.classifiers.fits import Fits
from bayessim.classifiers.samples import Samples
from bayessim.core import InputError, QuadraticScores
from bayessim.core.checks import number
from bayessim.core.errors import suggest
from bayessim.numerics.arrays import Bools, Floats


class NaiveBayes(Classifier):
    """Naive Bayes: P(k | x) ∝ p_k Π_j P(x_j | k), over the features that a row has.

    A column is categorical if it holds text, booleans, a pandas categorical, or just 0 and 1. In a
    study, so is each feature that takes finitely many values. Then
    P(level | k) = (count + α) / (n_k + α L), where L counts declared levels even if no row has
    them, and a level never seen is taken as one more. Other columns are normal, with the divisor
    n_k - 1. Missing values are skipped.

    Parameters
    ----------
    alpha : float, default 1.0
        α, Laplace's correction. With 0, a case may be impossible in every class, and predicting
        it is an error.
    categorical : list of str or int, optional
        More columns to take as categorical, by name or by position.

    Attributes
    ----------
    priors_ : ndarray (K,)
        The share of each class.
    means_, variances_ : ndarray (K, len(numeric_))
        Of the normal columns, whose names are `numeric_`.
    levels_, counts_ : dict
        By categorical column, its L levels and their counts (K, L).

    Examples
    --------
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

    def capabilities(self) -> Capabilities:
        marks_columns = self.categorical is not None and len(self.categorical) > 0
        return Capabilities(
            limit=self,
            covariances=None if marks_columns else "diagonal",
            takes_tables=True,
            takes_gaps=True,
            from_moments=not marks_columns,
        )

    def fit_many(self, samples: Samples) -> Fits:
        return fit_stack(samples, self.alpha, self._marked_categorical(samples.columns))

    def fitted_copy(self, samples: Samples, fits: Fits, m: int) -> Self:
        rows, classes = samples.table(m)
        frame = pd.DataFrame(rows, columns=samples.columns)
        for column, levels in samples.supports.items():
            frame.isetitem(column, pd.Categorical(rows[:, column], levels))
        return clone(self).fit(frame, classes)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to one table.

        Parameters
        ----------
        X : DataFrame or array (n, d)
            The features, with NaN or None where a value is missing.
        y : array (n,)
            The class of each row.
        sample_weight : array (n,), optional
            The number of cases that each row stands for.

        Returns
        -------
        self

        Examples
        --------
        >>> model = NaiveBayes(alpha=0).fit([[0], [1], [0], [1]], list("AABB"), [9, 1, 2, 3])
        >>> model.predict_proba([[1]])
        array([[0.25, 0.75]])
        """
        self.check_parameters()
        frame = inputs.as_frame(X)
        validate_data(self, frame, skip_check_array=True)
        labels, classes = inputs.coded_labels(y, len(frame))
        weights = None
        if sample_weight is not None:
            weights = inputs.as_weights(sample_weight, len(frame))
            counted = weights > 0
            frame, weights = frame[counted], weights[counted]
            labels, classes = inputs.coded_labels(classes[labels[counted]], len(frame))

        numbers = self._choose_columns(frame)
        self.levels_, coded = {}, {}
        for name in self.columns_.drop(self.numeric_):
            codes, self.levels_[name] = inputs.factorised(self._level_column(frame, name))
            level_count = len(self.levels_[name])
            small_signed_type = np.min_scalar_type(-(level_count + 1))
            coded[name] = Coded(codes.astype(small_signed_type)[None], level_count)
        stacked_weights = None if weights is None else weights[None]
        self._normals, self._frequencies = fit_columns(
            numbers[None], coded, labels[None], len(classes), stacked_weights
        )

        self.means_, self.variances_ = self._normals.means[0], self._normals.variances[0]
        self.counts_ = {name: fit.counts[0] for name, fit in self._frequencies.items()}
        class_counts = np.bincount(labels, weights)
        self.priors_ = class_counts / class_counts.sum()
        self.classes_ = classes
        return self

    def _choose_columns(self, frame: pd.DataFrame) -> Floats:
        """Set which columns are normal and which are 0/1. Return the values of the normal ones."""
        by_type = np.array([inputs.has_levels(column) for _, column in frame.items()])
        without_levels = frame.columns[~(by_type | self._marked_categorical(frame.columns))]
        numbers = inputs.as_numbers(frame, without_levels)
        binary = binary_columns(numbers[None])[0]
        self.columns_ = frame.columns
        self.numeric_, self._binary = without_levels[~binary], without_levels[binary]
        return inputs.read_only(numbers[:, ~binary]) if binary.any() else numbers

    def _level_column(self, frame: pd.DataFrame, name: Any) -> pd.Series:
        """A 0/1 column is read as numbers, so that 1, 1.0 and True are one level."""
        if name not in self._binary:
            return frame[name]
        return pd.Series(inputs.as_numbers(frame[[name]], pd.Index([name]))[:, 0], name=name)

    def _marked_categorical(self, columns: Sequence[Any]) -> Bools:
        """The columns (d,) that `categorical` gives."""
        marked = np.zeros(len(columns), dtype=bool)
        for entry in () if self.categorical is None else self.categorical:
            if entry in columns:
                marked[list(columns).index(entry)] = True
            elif isinstance(entry, int | np.integer) and -len(columns) <= entry < len(columns):
                marked[entry] = True
            else:
                message = f"categorical names no column: {entry!r}. {suggest(entry, columns)}"
                raise InputError(message, ("categorical",))
        return marked

    def log_likelihoods(self, X: Any) -> dict[Any, Floats]:
        """Each feature's own factor, log P(x_j | k).

        Parameters
        ----------
        X : DataFrame, mapping or array (n, d)
            The cases. Named features may be left out.

        Returns
        -------
        dict
            An array (n, K) for each feature in X, with 0 where a value is missing.

        Examples
        --------
        >>> model = NaiveBayes(alpha=0).fit(pd.DataFrame({"x": list("aaba")}), list("AABB"))
        >>> np.exp(model.log_likelihoods({"x": "a"})["x"])
        array([[1. , 0.5]])
        """
        frame = self._query(X)
        numbers = inputs.as_numbers(frame, self.numeric_)
        logs = {}
        for name in frame:
            if name in self.levels_:
                by_class = np.zeros((len(self.classes_), len(frame)))
                self._add_level_logs(by_class, frame, name)
                logs[name] = by_class.T
            elif name in self.numeric_:
                only = [self.numeric_.get_loc(name)]
                normal = Normals(self.means_[None, :, only], self.variances_[None, :, only])
                logs[name] = normal.log_likelihood(inputs.read_only(numbers[:, only])).T
        return logs

    def _scores(self, X: Any) -> Floats:
        frame = self._query(X)
        logs = self._normals.log_likelihood(inputs.as_numbers(frame, self.numeric_))
        logs += np.log(self.priors_)[:, None]
        for name in frame.columns.intersection(list(self.levels_)):
            self._add_level_logs(logs, frame, name)
        peak = logs.max(axis=0)
        impossible = np.flatnonzero(peak == -np.inf)
        if len(impossible):
            raise InputError(
                f"Row {impossible[0]} is impossible in every class, so it has no posterior; "
                "check its values, or make alpha positive."
            )
        # Far from the data the logs are huge, and normalising them would lose the sum to rounding.
        logs -= peak
        return logs.T

    def _add_level_logs(self, logs: Floats, frame: pd.DataFrame, name: Any) -> None:
        """Add a categorical column's factor to `logs` (K, n)."""
        levels = self.levels_[name]
        own_codes, own_levels = inputs.factorised(self._level_column(frame, name))
        fitted_codes = levels.get_indexer(own_levels)
        fitted_codes[fitted_codes < 0] = len(levels)  # a new level
        log_chances = self._frequencies[name].log_chances(self.alpha)
        by_own_code = log_chances.take(np.append(fitted_codes, GAP), axis=2)
        add_log_chances(logs[:, None], by_own_code, np.asarray(own_codes, np.intp)[None])

    def _query(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        return inputs.as_query(X, self.columns_)

    def fitted_form(self) -> QuadraticScores | None:
        return None if self.levels_ else self._normals.forms(self.priors_[None]).first()

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags
