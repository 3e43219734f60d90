"""The scikit-learn face of a classifier that fits stacks of training sets."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from bayessim.classifiers.capabilities import Capabilities
from bayessim.classifiers.fits import FitFailed, Fits
from bayessim.classifiers.samples import Samples
from bayessim.core import InputError, QuadraticScores
from bayessim.numerics.arrays import Floats, log_sum


class Classifier(ClassifierMixin, BaseEstimator, ABC):
    """A subclass supplies `fit_many` and `capabilities`.

    Each diagnostic of a fit becomes an attribute, such as `k_`.
    """

    @abstractmethod
    def fit_many(self, samples: Samples) -> Fits:
        """Fit each training set; no fit's numbers may depend on the other sets."""

    @abstractmethod
    def capabilities(self) -> Capabilities:
        """What a study may rely on, under these parameters."""

    def check_parameters(self) -> None:
        """Raise `InputError` for a parameter that no training set could make right."""

    def fit(self, X: Any, y: Any) -> Self:
        """Fit to one training set.

        Parameters
        ----------
        X : array (n, d) or DataFrame
            The features, with no missing values.
        y : array (n,)
            The class of each row.

        Returns
        -------
        self

        Raises
        ------
        FitFailed
            If the training set cannot support the classifier.

        Examples
        --------
        >>> import bayessim as bs
        >>> bs.LDA().fit([[-1], [1], [3], [5]], list("AABB")).priors_
        array([0.5, 0.5])
        """
        self.check_parameters()
        with as_input_error():
            rows, y = validate_data(self, X, y, dtype=np.float64, order="C")
            check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise FitFailed(f"y holds one class, {str(classes[0])!r}; two or more are needed.")
        samples = Samples.one(rows, labels, classes, getattr(self, "feature_names_in_", None))
        if hasattr(self, "random_state"):
            samples = samples.with_seed(check_random_state(self.random_state).randint(2**31))
        fits = self.fit_many(samples)
        if fits.failures[0]:
            raise FitFailed(fits.failures[0])
        self._set_fitted_attributes(fits, 0, classes)
        return self

    def fitted_copy(self, samples: Samples, fits: Fits, m: int) -> Self:
        """The fit to set m, out of what `fit_many` gave, as an estimator of its own."""
        copy = clone(self)
        copy.n_features_in_ = len(samples.columns)
        copy._set_fitted_attributes(fits, m, np.array(samples.classes))
        return copy

    def _set_fitted_attributes(self, fits: Fits, m: int, classes: Any) -> None:
        self._fits = fits
        self._which = np.array([m])
        self.classes_ = classes
        self.priors_ = fits.priors[m]
        for name, values in fits.diagnostics.items():
            setattr(self, f"{name}_", values[m].item())

    def predict_log_proba(self, X: Any) -> Floats:
        """The log posterior of each class.

        Parameters
        ----------
        X : array (n, d) or DataFrame
            The cases.

        Returns
        -------
        ndarray (n, K)
            In the order of `classes_`.

        Examples
        --------
        >>> import bayessim as bs
        >>> bs.LDA().fit([[-1], [1], [3], [5]], list("AABB")).predict_log_proba([[2]]).round(4)
        array([[-0.6931, -0.6931]])
        """
        scores = self._scores(X)
        return scores - log_sum(scores, axis=1, keepdims=True)

    def predict_proba(self, X: Any) -> Floats:
        """The posterior of each class.

        Parameters
        ----------
        X : array (n, d) or DataFrame
            The cases.

        Returns
        -------
        ndarray (n, K)
            In the order of `classes_`.

        Examples
        --------
        >>> import bayessim as bs
        >>> bs.LDA().fit([[-1], [1], [3], [5]], list("AABB")).predict_proba([[2]])
        array([[0.5, 0.5]])
        """
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> Any:
        """The likeliest class of each case. `bs.fit` gives a rule that heeds costs.

        Parameters
        ----------
        X : array (n, d) or DataFrame
            The cases.

        Returns
        -------
        ndarray (n,)
            Entries of `classes_`.

        Examples
        --------
        >>> import bayessim as bs
        >>> bs.LDA().fit([[-1], [1], [3], [5]], list("AABB")).predict([[0], [3]]).tolist()
        ['A', 'B']
        """
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def fitted_form(self) -> QuadraticScores | None:
        """The fitted scores in the order of `classes_`, where they are linear or quadratic."""
        found = self._fits.forms(self._which)
        if found is None:
            return None
        _, forms = found
        return forms.first()

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "classes_")

    def _rows(self, X: Any) -> Floats:
        check_is_fitted(self)
        with as_input_error():
            return validate_data(self, X, dtype=np.float64, reset=False)

    def _scores(self, X: Any) -> Floats:
        rows = self._rows(X)
        return self._fits.scores(rows[None], self._which)[:, 0].T


def is_builtin(estimator: Any) -> bool:
    """True for our classifiers, unless a user's subclass has changed how one fits or predicts."""
    for kind in type(estimator).__mro__:
        defined_here = kind.__dict__.keys()
        if "fit_many" in defined_here:
            return True
        if defined_here & {"fit", "predict", "predict_proba"}:
            break
    return False


@contextmanager
def as_input_error() -> Iterator[None]:
    """scikit-learn's complaints about input, as ours."""
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from None
