"""Logistic recalibration: log posteriors as slope * score + an intercept for each class.

It is fitted by maximum likelihood to cross-validated scores. With two classes it is Platt scaling.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.base import clone

from bayessim.classifiers.external.predictions import Predictions
from bayessim.classifiers.fits import FitFailed
from bayessim.classifiers.samples import Samples
from bayessim.numerics.arrays import Floats, Ints

_FOLDS = 5


def held_out_scores(
    predictions: Predictions,
    rows: Floats,
    labels: Ints,
    score: Callable[[Predictions, Floats], Floats],
) -> Floats:
    """Cross-validated scores (n, K). Where it cannot be refitted, those of the fit to all rows."""
    if np.bincount(labels).min() < 2:
        return score(predictions, rows)
    chosen = getattr(predictions.estimator, "best_estimator_", predictions.estimator)
    scores = np.empty((len(rows), len(predictions.names)))
    folds = Samples.one(rows, labels, predictions.names).fold_positions(_FOLDS)
    try:
        for kept_by_set, held_by_set in folds:
            kept, held = kept_by_set[0], held_by_set[0]
            refit = predictions.fitted(clone(chosen), rows[kept], labels[kept])
            scores[held] = score(refit, rows[held])
    except FitFailed:
        return score(predictions, rows)
    return scores


@dataclass(frozen=True, eq=False)
class Recalibration:
    slope: float
    intercepts: Floats  # (K,)
    deviance: float

    @classmethod
    def of(cls, scores: Floats, labels: Ints, slope_bounds: tuple[float, float | None]) -> Self:
        """For finite scores (n, K). An upper bound of None leaves the slope free to grow."""
        classes = scores.shape[1]
        outcomes = np.eye(classes)[labels]

        def deviance_and_gradient(parameters: Floats) -> tuple[float, Floats]:
            slope, intercepts = parameters[0], parameters[1:]
            fitted = log_softmax(slope * scores + intercepts, axis=1)
            residuals = np.exp(fitted) - outcomes
            gradient = np.append((residuals * scores).sum(), residuals.sum(axis=0))
            return -2 * (fitted * outcomes).sum(), 2 * gradient

        start = np.append(1.0, np.zeros(classes))
        bounds = [slope_bounds] + [(None, None)] * classes
        best = minimize(deviance_and_gradient, start, jac=True, bounds=bounds)
        return cls(slope=float(best.x[0]), intercepts=best.x[1:], deviance=float(best.fun))
