"""One posterior from many learners, by stacked generalisation (Wolpert).

p = (1 - ε) softmax(Σ_j w_j s_j + b) + ε π, with w ≥ 0, fitted to held-out scores s by maximum
likelihood. The share ε of the class shares π stands for labels that are wrong at random, which
put a floor under every probability.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, minimize

from bayessim.numerics.arrays import Floats, Ints

# A weak Gaussian prior keeps the weights finite when the classes separate.
_WEIGHT_PRECISION, _INTERCEPT_PRECISION = 5.0, 0.1
_NOISE_UNIT = 0.25
_LEAST_NOISE, _MOST_NOISE = 1e-6, 0.8


@dataclass(frozen=True, eq=False)
class Stack:
    weights: Floats  # (J,)
    intercepts: Floats  # (K,)
    noise: float  # ε
    shares: Floats  # (K,) π

    @classmethod
    def fit(cls, scores: Floats, labels: Ints) -> "Stack":
        """From the held-out scores (J, K, n) of J learners."""
        learners, classes, rows = scores.shape
        truth = np.arange(classes)[:, None] == labels
        shares = (truth.sum(axis=1) + 0.5) / (rows + classes / 2)
        # Weights in units of their scores' spread make the problem round, and so quick to solve.
        unit = np.r_[1 / (spreads(scores) + 1e-3), np.ones(classes), _NOISE_UNIT]
        precision = np.r_[
            np.full(learners, _WEIGHT_PRECISION), np.full(classes, _INTERCEPT_PRECISION), 0
        ]

        def unpacked(scaled: Floats) -> "Stack":
            weights, intercepts, noise = np.split(scaled * unit, [learners, -1])
            return cls(weights, intercepts, noise.item(), shares)

        def loss_and_slope(scaled: Floats) -> tuple[float, Floats]:
            stack = unpacked(scaled)
            clean = stack._without_noise(scores)
            of_label = clean[labels, np.arange(rows)]
            likelihood = (1 - stack.noise) * of_label + stack.noise * shares[labels]
            residuals = (clean - truth) * ((1 - stack.noise) * of_label / likelihood)
            slope = np.r_[
                scores.reshape(learners, -1) @ residuals.ravel(),
                residuals.sum(axis=1),
                ((of_label - shares[labels]) / likelihood).sum(),
            ]
            pull = precision * scaled * unit
            loss = pull @ (scaled * unit) / 2 - np.log(likelihood).sum()
            return loss / rows, (slope + pull) * unit / rows

        least = np.r_[np.zeros(learners), np.full(classes, -np.inf), _LEAST_NOISE]
        most = np.r_[np.full(learners + classes, np.inf), _MOST_NOISE]
        bounds = Bounds(least / unit, most / unit)
        start = np.r_[np.full(learners, 1 / learners), np.zeros(classes), 0.02] / unit
        best = minimize(loss_and_slope, start, jac=True, bounds=bounds, options={"ftol": 1e-7})
        return unpacked(best.x)

    def posterior(self, scores: Floats) -> Floats:
        """Shape (n, K), for scores (J, K, n)."""
        return (1 - self.noise) * self._without_noise(scores).T + self.noise * self.shares

    def _without_noise(self, scores: Floats) -> Floats:
        logits = np.tensordot(self.weights, scores, 1) + self.intercepts[:, None]
        odds = np.exp(logits - logits.max(axis=0))
        return odds / odds.sum(axis=0)


def spreads(scores: Floats) -> Floats:
    """How far apart each learner usually scores the classes, shape (J,)."""
    return scores.std(axis=1).mean(axis=1)
