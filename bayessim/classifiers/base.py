"""The scikit-learn face of a classifier that fits stacks of training sets."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bayessim.classifiers.fits import FitFailed, Fits
from bayessim.classifiers.samples import Samples
from bayessim.core import InputError
from bayessim.numerics.arrays import Floats, log_sum

ONLY = np.zeros(1, dtype=np.intp)  # `which`, for a stack of one fit


class Classifier(ClassifierMixin, BaseEstimator, ABC):
    """A subclass supplies `fit_many`. Each diagnostic becomes an attribute, such as `k_`."""

    @abstractmethod
    def fit_many(self, samples: Samples) -> Fits:
        """Fit each training set; no fit's numbers may depend on the other sets."""

    def check_parameters(self) -> None:
        """Raise `InputError` for a parameter that no training set could make right."""

    def in_the_limit(self) -> "Classifier":
        """A classifier that gives the same rule on unlimited data, and is quick to fit."""
        return self

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to features (n, d) and labels (n,), or raise `FitFailed` with the cause."""
        self.check_parameters()
        with as_input_error():
            rows, y = validate_data(self, X, y, dtype=np.float64, order="C")
            check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise FitFailed(f"y holds one class, {str(classes[0])!r}; two or more are needed.")
        samples = Samples.one(rows, labels, classes, getattr(self, "feature_names_in_", None))
        if hasattr(self, "random_state"):
            seeds = check_random_state(self.random_state).randint(2**31, size=1)
            samples = replace(samples, seeds=seeds)
        fits = self.fit_many(samples)
        if fits.failures[0]:
            raise FitFailed(fits.failures[0])
        self.classes_, self.priors_, self._fits = classes, fits.priors[0], fits
        for name, values in fits.diagnostics.items():
            setattr(self, f"{name}_", values[0].item())
        return self

    def predict_log_proba(self, X: Any) -> Floats:
        """Log posteriors (n, K), in the order of `classes_`."""
        scores = self._scores(X)
        return scores - log_sum(scores, axis=1, keepdims=True)

    def predict_proba(self, X: Any) -> Floats:
        """Posteriors (n, K), in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row, (n,). `bs.fit` gives a rule that heeds costs."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_fits")

    def _rows(self, X: Any) -> Floats:
        check_is_fitted(self)
        with as_input_error():
            return validate_data(self, X, dtype=np.float64, reset=False)

    def _scores(self, X: Any) -> Floats:
        rows = self._rows(X)
        return self._fits.scores(rows[None], ONLY)[:, 0].T


def fits_in_batches(estimator: Any) -> bool:
    """True for ours, unless a subclass has changed how it fits or predicts."""
    for kind in type(estimator).__mro__:
        if "fit_many" in vars(kind):
            return True
        if vars(kind).keys() & {"fit", "predict", "predict_proba"}:
            break
    return False


@contextmanager
def as_input_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None
