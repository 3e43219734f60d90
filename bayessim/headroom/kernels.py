"""Least squares on Gaussian kernels at a fixed number of centres, so linear in the rows."""

from collections.abc import Iterator

import numpy as np

from bayessim.numerics.arrays import Floats, Ints

BLOCK = 4096


class KernelRidge:
    """Fits the centred class indicators. The first rows, which come shuffled, are the centres."""

    def __init__(self, rows: Floats, labels: Ints, sharpness: float, centres: int) -> None:
        self._centres, self._gamma = rows[:centres], sharpness / (rows.var(axis=0).sum() + 1e-9)
        targets = np.eye(labels.max() + 1)[labels]
        targets -= targets.mean(axis=0)
        gram = 0.5 * self._similarity(self._centres) + 1e-6 * np.eye(len(self._centres))
        moments = np.zeros((len(gram), targets.shape[1]))
        for start in range(0, len(rows), BLOCK):
            block = self._similarity(rows[start : start + BLOCK])
            gram += block.T @ block
            moments += block.T @ targets[start : start + BLOCK]
        self._weights = np.linalg.solve(gram, moments)

    def __call__(self, rows: Floats) -> Floats:
        return self._similarity(rows) @ self._weights

    def slopes(self, rows: Floats) -> Iterator[Floats]:
        """For each class, the gradient (n, d) at each row, up to a common factor."""
        near = self._similarity(rows)
        for weights in self._weights.T:
            yield near @ (weights[:, None] * self._centres) - (near @ weights)[:, None] * rows

    def _similarity(self, rows: Floats) -> Floats:
        exponents = rows @ (2 * self._gamma * self._centres.T)
        exponents -= self._gamma * (rows**2).sum(axis=1, keepdims=True)
        exponents -= self._gamma * (self._centres**2).sum(axis=1)
        return np.exp(exponents, out=exponents)
