"""Penalties that a growing training set outweighs."""

from numbers import Real
from typing import Any

from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.svm import LinearSVC

from bayessim.classifiers.external.parts import final_step

_NEGLIGIBLE = 1e-8  # some solvers refuse a penalty of 0


def without_fading_penalty(estimator: Any) -> Any:
    """A linear classifier with the same limit as n grows, which it reaches sooner.

    These add a fixed penalty to a sum over rows. SGD adds it to a mean, so there it stays.
    """
    if not isinstance(final_step(estimator), LogisticRegression | RidgeClassifier | LinearSVC):
        return estimator
    estimator = clone(estimator)
    final = final_step(estimator)
    if isinstance(final, LinearSVC):  # its dual solver stalls under a much weaker penalty
        final.set_params(C=max(final.C, 1.0))
    elif isinstance(getattr(final, "C", None), Real):
        final.set_params(C=max(final.C, 1 / _NEGLIGIBLE))
    elif hasattr(final, "alpha"):  # one that tunes its own penalty has none
        final.set_params(alpha=_NEGLIGIBLE)
    return estimator
