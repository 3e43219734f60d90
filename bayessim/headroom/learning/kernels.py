"""Kernel ridge regression on a fixed number of centres (the Nyström method), linear in the rows."""

from collections.abc import Iterator

import numpy as np

from bayessim.numerics.arrays import Floats, Ints

_BLOCK = 512  # rows whose kernel values fit in the processor's cache
_PENALTY = 0.5


class KernelRidge:
    """Fits the centred class indicators. The first rows, which come shuffled, are the centres.

    The Gaussian kernel falls to exp(-2 `sharpness`) at the usual distance between two rows.
    """

    def __init__(self, rows: Floats, labels: Ints, sharpness: float, centres: int) -> None:
        self._centres = rows[:centres]
        self._gamma = sharpness / (rows.var(axis=0).sum() + 1e-9)
        targets = np.eye(labels.max() + 1)[labels]
        targets -= targets.mean(axis=0)
        gram = _PENALTY * self._similarity(self._centres) + 1e-6 * np.eye(len(self._centres))
        moments = np.zeros((len(gram), targets.shape[1]))
        for start in range(0, len(rows), _BLOCK):
            block = self._similarity(rows[start : start + _BLOCK])
            gram += block.T @ block
            moments += block.T @ targets[start : start + _BLOCK]
        self._weights = np.linalg.solve(gram, moments)

    def __call__(self, rows: Floats) -> Floats:
        blocks = (rows[start : start + _BLOCK] for start in range(0, len(rows), _BLOCK))
        return np.vstack([self._similarity(block) @ self._weights for block in blocks])

    def slopes(self, rows: Floats) -> Iterator[Floats]:
        """For each class, the gradient (n, d) at each row, up to a common factor."""
        near = self._similarity(rows)
        # With two classes, one's fit is the other's negative.
        by_class = self._weights.T[:1] if self._weights.shape[1] == 2 else self._weights.T
        for weights in by_class:
            yield near @ (weights[:, None] * self._centres) - (near @ weights)[:, None] * rows

    def _similarity(self, rows: Floats) -> Floats:
        exponents = rows @ self._centres.T
        exponents -= (rows**2).sum(axis=1, keepdims=True) / 2
        exponents -= (self._centres**2).sum(axis=1) / 2
        exponents *= 2 * self._gamma
        return np.exp(exponents, out=exponents)
