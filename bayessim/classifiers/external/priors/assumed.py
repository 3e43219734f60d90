"""The class priors within a fitted posterior, found from what it predicts.

A posterior τ̂ that assumes priors π averages to π over cases drawn with those priors:
π_j = Σ_k π_k E[τ̂_j(X) | class k]. So π is the stationary distribution of the soft confusion matrix,
whether weights, resampling or anything else put it there. This is calibration in the large, solved
for the priors. For a logistic regression it is the intercept's own score equation, and is exact.
"""

from collections.abc import Sequence

import numpy as np
from scipy.stats import chi2
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.naive_bayes import BernoulliNB, CategoricalNB, GaussianNB, MultinomialNB

from bayessim.classifiers.builtin.base import is_builtin
from bayessim.classifiers.external.parts import final_step, is_sampler, steps_of
from bayessim.classifiers.external.predictions import Predictions
from bayessim.classifiers.external.priors.recalibration import Recalibration, held_out_scores
from bayessim.numerics.arrays import Floats, Ints, softmax

_TEST_LEVEL = 0.99
_SOLVER_TOLERANCE = 2e-4  # an imbalance that a converged solver may leave
_MOST_SLOPE = 2  # of calibration, for scores that can pass as log posteriors


def assumed_priors(
    predictions: Predictions, rows: Floats, labels: Ints, target: Floats, has_form: bool
) -> Floats:
    """Priors (K,) for a fit to these rows, which is to be moved to `target`.

    The training shares or equal priors are preferred where its behaviour fits them, since they
    add no noise. A flexible fit that strays from the training shares is judged on held-out rows:
    it knows too well those that it kept.
    """
    stated = _priors_in_bayes_formula(predictions)
    if stated is not None:
        return stated

    shares = np.bincount(labels) / len(labels)
    usual_priors = [shares, np.full(len(shares), 1 / len(shares))]
    in_sample = _SoftConfusion(softmax(predictions(rows)), labels)
    resamples = any(map(is_sampler, steps_of(predictions.estimator)))
    if has_form and not resamples:
        nearest = min(usual_priors, key=lambda priors: np.abs(in_sample.imbalance(priors)).max())
        exact = np.abs(in_sample.imbalance(nearest)).max() < _SOLVER_TOLERANCE
        return nearest if exact else in_sample.stationary(shares)
    if not in_sample.is_faultless and in_sample.best_of([shares]) is not None:
        return shares

    scores = held_out_scores(predictions, rows, labels, Predictions.__call__)
    offsets = _offsets_for_shrunken_scores(scores, labels, np.log(target / shares))
    if offsets is not None:
        return softmax(np.log(target) - offsets)
    held_out = _SoftConfusion(softmax(scores), labels)
    best = held_out.best_of(usual_priors)
    return held_out.stationary(shares) if best is None else best


def _priors_in_bayes_formula(predictions: Predictions) -> Floats | None:
    """Exact for models that multiply a density by priors. A subclass may do otherwise."""
    final = final_step(predictions.estimator)
    kind = type(final)
    if is_builtin(final) or kind in (LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis):
        priors = final.priors_
    elif kind is GaussianNB:
        priors = final.class_prior_
    elif kind in (BernoulliNB, CategoricalNB, MultinomialNB):
        priors = np.exp(final.class_log_prior_)
    else:
        return None
    return np.maximum(priors[predictions.order], 1e-300)


def _offsets_for_shrunken_scores(scores: Floats, labels: Ints, shift: Floats) -> Floats | None:
    """What moves the decisions by `shift`, if the log odds are far too small, as AdaBoost's are.

    Those are a posterior under no priors, and a shift at face value would swamp them. Logistic
    recalibration gives the shift in their own units.
    """
    if not np.isfinite(scores).all():
        return None
    free = Recalibration.of(scores, labels, slope_bounds=(1, None))
    if free.slope <= _MOST_SLOPE:
        return None
    at_face_value = Recalibration.of(scores, labels, slope_bounds=(1, 1))
    significant = at_face_value.deviance - free.deviance > chi2.ppf(_TEST_LEVEL, 1)
    return (free.intercepts + shift) / free.slope if significant else None


class _SoftConfusion:
    """The mean posterior (K, K) on the rows of each class, with its sampling variance."""

    def __init__(self, posteriors: Floats, labels: Ints) -> None:
        by_class = [posteriors[labels == k] for k in range(posteriors.shape[1])]
        self._means = np.array([own.mean(axis=0) for own in by_class])
        self._variances = np.array([own.var(axis=0) / len(own) for own in by_class])

    @property
    def is_faultless(self) -> bool:
        """True if it is sure and right on every row, as it could be under any priors."""
        return bool(self._means.diagonal().min() > 1 - 1e-9)

    def imbalance(self, priors: Floats) -> Floats:
        """The mean posterior under these priors, less the priors; 0 for those that it assumes."""
        return priors @ self._means - priors

    def best_of(self, candidates: Sequence[Floats]) -> Floats | None:
        """The priors that fit best, or None if a chi-squared test rejects even those."""
        best = min(candidates, key=self._chi_squared)
        return best if self._chi_squared(best) <= chi2.ppf(_TEST_LEVEL, len(best) - 1) else None

    def _chi_squared(self, priors: Floats) -> float:
        variances = priors**2 @ self._variances + _SOLVER_TOLERANCE**2
        # The K imbalances sum to 0, which leaves K - 1 degrees of freedom.
        return float((self.imbalance(priors) ** 2 / variances).mean() * (len(priors) - 1))

    def stationary(self, shares: Floats) -> Floats:
        """The priors with no imbalance.

        A trace of `shares` in each row settles those of classes that are never confused.
        """
        trace = 1e-6
        priors = np.linalg.solve((np.eye(len(shares)) - (1 - trace) * self._means).T, shares)
        return priors / priors.sum()
