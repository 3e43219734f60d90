"""Log densities of Gaussian mixtures. Points are columns, so every pass runs along memory."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from bayessim.numerics.arrays import Floats, log_sum
from bayessim.numerics.jit import simd_kernel

# Expanding about a centre this many deviations away loses about this squared, times 1e-16, in a log density.
_SHARED_REACH = 100


def whitener(covariance: Floats) -> Floats:
    """W with W Σ Wᵀ = I: lower triangular, or its diagonal when Σ is given as variances."""
    if covariance.ndim == 1:
        return covariance**-0.5
    return solve_triangular(np.linalg.cholesky(covariance), np.eye(len(covariance)), lower=True)


def transform(matrix: Floats, points: Floats) -> Floats:
    """matrix @ points, where a vector stands for a diagonal matrix."""
    return matrix[:, None] * points if matrix.ndim == 1 else matrix @ points


class GaussianMixture:
    """log Σ_c exp(log_weights[c]) N(x; means[c], covariances[c]).

    `covariances` is (C, d, d), or variances (C, d).
    """

    def __init__(self, log_weights: Floats, means: Floats, covariances: Floats) -> None:
        alike: dict[bytes, list[int]] = {}
        for component, covariance in enumerate(covariances):
            key = covariance.tobytes() if covariance.ndim == 2 else b""
            alike.setdefault(key, []).append(component)
        self._count = len(means)
        self._clusters = [
            cluster
            for members in alike.values()
            for cluster in _clusters(log_weights[members], means[members], covariances[members])
        ]

    def __call__(self, points: Floats) -> Floats:
        """Shape (n,), for points (d, n)."""
        if self._count == 1:
            return self._clusters[0](points)[0]
        step = max(2**16 // self._count, 32)
        blocks = (points[:, at : at + step] for at in range(0, max(points.shape[1], 1), step))
        return np.concatenate(
            [log_sum(np.vstack([part(block) for part in self._clusters]), 0) for block in blocks]
        )


@dataclass(frozen=True)
class _Cluster:
    """Nearby components that are diagonal in the same coordinates: two matrix products in all."""

    centre: Floats
    whiten: Floats
    curvatures: Floats  # (members, d)
    slopes: Floats  # (members, d)
    constants: Floats  # (members,)

    def __call__(self, points: Floats) -> Floats:
        if len(self.slopes) == 1:
            return self._single(points)[None]
        white = transform(self.whiten, points - self.centre[:, None])
        logs = self.slopes @ white
        logs += self.curvatures @ np.square(white, out=white)
        logs += self.constants[:, None]
        return logs

    def _single(self, points: Floats) -> Floats:
        centre = self.centre
        if self.whiten.ndim == 2:
            if np.abs(self.whiten).max(axis=0) @ np.abs(centre) > _SHARED_REACH**2:
                points, centre = points - centre[:, None], 0 * centre
            points, centre = self.whiten @ points, self.whiten @ centre
        out = np.full(points.shape[1], self.constants[0])
        _add_squares(np.ascontiguousarray(points), centre, self.curvatures[0], out)
        return out


@simd_kernel
def _add_squares(points: Floats, centre: Floats, weights: Floats, out: Floats) -> None:
    for j in range(len(centre)):
        row, middle, weight = points[j], centre[j], weights[j]
        for i in range(len(out)):
            out[i] += weight * (row[i] - middle) ** 2


def _clusters(log_weights: Floats, means: Floats, covariances: Floats) -> list[_Cluster]:
    centre = means.mean(axis=0)
    if covariances.ndim == 2:
        whiten, precisions, offsets = np.ones(len(centre)), 1 / covariances, means - centre
    else:
        whiten, precisions = whitener(covariances[0]), np.ones(means.shape)
        offsets = (means - centre) @ whiten.T
    distances = precisions * offsets**2
    if distances.max() > _SHARED_REACH**2:
        halves = np.array_split(np.argsort(offsets[:, distances.max(axis=0).argmax()]), 2)
        return [c for h in halves for c in _clusters(log_weights[h], means[h], covariances[h])]
    log_scale = np.log(whiten if whiten.ndim == 1 else whiten.diagonal()).sum()
    exponents = (np.log(precisions / (2 * math.pi)) - distances).sum(axis=1)
    constants = log_weights + log_scale + 0.5 * exponents
    return [_Cluster(centre, whiten, -0.5 * precisions, precisions * offsets, constants)]
