"""Classifiers whose own `predict` is the rule, whatever the problem's costs and priors."""

from typing import Any, Self

from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import StackingClassifier
from sklearn.feature_selection import RFE
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.neighbors import NearestCentroid
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.utils.metaestimators import available_if

from bayessim.classifiers.external.parts import final_step, parts_of, steps_of
from bayessim.classifiers.validation import check_classifier


class OwnDecisions(ClassifierMixin, BaseEstimator):
    """Has `estimator` scored on what its `predict` says, not on its posterior and the costs.

    Parameters
    ----------
    estimator : scikit-learn classifier
        The classifier whose own labels are the rule. Its fitted copy is `estimator_`.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> OwnDecisions(LogisticRegression()).fit([[0], [1]], ["a", "b"]).predict([[2]]).tolist()
    ['b']
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def check_parameters(self) -> None:
        check_classifier(self.estimator)

    def fit(self, X: Any, y: Any) -> Self:
        self.estimator_ = clone(self.estimator)
        self.estimator_.fit(X, y)
        return self

    @property
    def classes_(self) -> Any:
        return self.estimator_.classes_

    def predict(self, X: Any) -> Any:
        return self.estimator_.predict(X)

    @available_if(lambda self: hasattr(self.estimator, "predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        return self.estimator_.predict_proba(X)


_DECIDERS = (OwnDecisions, FixedThresholdClassifier, TunedThresholdClassifierCV)


def keeps_own_decisions(estimator: Any) -> bool:
    """True if its last word is that of a step whose `predict` is not its likeliest class."""
    final = final_step(estimator)
    if isinstance(final, FrozenEstimator | RFE | SelfTrainingClassifier):
        return keeps_own_decisions(final.estimator)
    if isinstance(final, StackingClassifier) and final.final_estimator is not None:
        return keeps_own_decisions(final.final_estimator)
    # A parameter search keeps its candidates under one of these names.
    grid = getattr(final, "param_grid", getattr(final, "param_distributions", None))
    if grid is None:
        return is_decider(final)
    among_candidates = any(map(is_decider, parts_of(grid)))
    return among_candidates or keeps_own_decisions(final.estimator)


def steps_before_deciding(fitted: Any) -> list[Any]:
    """Its steps, with the classifier inside a threshold or an `OwnDecisions` in place of that."""
    *earlier, final = steps_of(fitted)
    if isinstance(final, _DECIDERS):
        return [*earlier, *steps_before_deciding(final.estimator_)]
    return [*earlier, final]


def is_decider(part: Any) -> bool:
    if isinstance(part, NearestCentroid):  # only its probabilities use standardised distances
        return isinstance(part.priors, str) and part.priors == "uniform"
    return isinstance(part, _DECIDERS)
