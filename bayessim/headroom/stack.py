"""One posterior from many learners: softmax(Σ_j w_j s_j + b), with w ≥ 0."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from bayessim.numerics.arrays import Bools, Floats, Ints, log_sum, softmax


def stacked(scores: Floats, labels: Ints, tests: Sequence[Bools]) -> Floats:
    """Posteriors (n, K) from held-out scores (J, K, n); no row helps to weight its own scores."""
    posterior = np.empty(scores[0].T.shape)
    for test in tests:
        weights = _fit(scores.compress(~test, axis=2), labels[~test])
        posterior[test] = softmax(_logits(weights, scores.compress(test, axis=2)).T)
    return posterior


def _logits(weights: Floats, scores: Floats) -> Floats:
    return np.tensordot(weights[: len(scores)], scores, 1) + weights[len(scores) :, None]


def _fit(scores: Floats, labels: Ints) -> Floats:
    learners, classes, n = scores.shape
    truth = np.arange(classes)[:, None] == labels
    # Weights in units of their scores' spread make the problem round, and so quick to solve.
    unit = np.r_[1 / (scores.std(axis=1).mean(axis=1) + 1e-3), np.ones(classes)]
    # A weak Gaussian prior keeps the weights finite when the classes separate.
    precision = np.r_[np.full(learners, 5.0), np.full(classes, 0.1)]

    def loss(scaled: Floats) -> tuple[float, Floats]:
        weights = scaled * unit
        logs = _logits(weights, scores)
        logs -= log_sum(logs, axis=0)
        residuals = np.exp(logs) - truth
        slope = np.r_[scores.reshape(learners, -1) @ residuals.ravel(), residuals.sum(axis=1)]
        penalty = precision * weights
        return (penalty @ weights / 2 - np.vdot(logs, truth)) / n, (slope + penalty) * unit / n

    bounds = [(0, None)] * learners + [(None, None)] * classes
    start = np.r_[np.full(learners, 0.5 / learners), np.zeros(classes)] / unit
    return minimize(loss, start, jac=True, bounds=bounds, options={"ftol": 1e-7}).x * unit
