"""A fitted estimator as a user's measure sees it, whatever labels and table it was fitted to."""

from typing import Any

import numpy as np
from sklearn.utils.metaestimators import available_if

from bayessim.classifiers.external.predictions import Predictions


class NamedEstimator:
    """It predicts class names from float rows. Every other attribute is the estimator's own."""

    def __init__(self, predictions: Predictions, classes: tuple[str, ...]) -> None:
        self.__wrapped__ = predictions.estimator
        self._table = predictions.table
        self._name_of = dict(zip(predictions.names.tolist(), classes, strict=True))

    @property
    def classes_(self) -> Any:
        return self._named(self.__wrapped__.classes_)

    def predict(self, X: Any) -> Any:
        return self._named(self.__wrapped__.predict(self._table(X)))

    @available_if(lambda self: hasattr(self.__wrapped__, "predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        return self.__wrapped__.predict_proba(self._table(X))

    @available_if(lambda self: hasattr(self.__wrapped__, "decision_function"))
    def decision_function(self, X: Any) -> Any:
        return self.__wrapped__.decision_function(self._table(X))

    def score(self, X: Any, y: Any) -> Any:
        label_of = {name: label for label, name in self._name_of.items()}
        return self.__wrapped__.score(self._table(X), np.array([label_of[name] for name in y]))

    def __getattr__(self, name: str) -> Any:
        if name == "__wrapped__":  # a copy has none yet
            raise AttributeError(name)
        return getattr(self.__wrapped__, name)

    def __getitem__(self, step: Any) -> Any:
        return self.__wrapped__[step]

    def _named(self, labels: Any) -> Any:
        return np.array([self._name_of[label] for label in np.ravel(labels).tolist()])


def with_names(predictions: Predictions, classes: tuple[str, ...]) -> Any:
    """The estimator itself, if it already takes arrays and gives names."""
    if predictions.layout is None and predictions.names.tolist() == list(classes):
        return predictions.estimator
    return NamedEstimator(predictions, classes)
