"""Log densities of Gaussian mixtures. Points are columns, so every pass runs along memory."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from bayessim.numerics.arrays import Floats, log_sum
from bayessim.numerics.jit import simd_kernel

# Expanding about a centre this many deviations away costs its square, times 1e-16, in accuracy.
_SHARED_REACH = 100
_MOST_EXPANDED_COLUMNS = 32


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
        expand = covariances.ndim == 2 or means.shape[1] <= min(_MOST_EXPANDED_COLUMNS, len(means))
        alike: dict[bytes, list[int]] = {}
        for component, covariance in enumerate(covariances):
            alike.setdefault(b"" if expand else covariance.tobytes(), []).append(component)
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
    """Nearby components, as polynomials in the same coordinates: two matrix products in all."""

    centre: Floats
    whiten: Floats
    curvatures: Floats  # of the squares (members or 1, d), or of the upper triangle of products
    slopes: Floats  # (members, d)
    constants: Floats  # (members,)

    def __call__(self, points: Floats) -> Floats:
        if len(self.slopes) == 1:
            return self._single(points)[None]
        white = transform(self.whiten, points - self.centre[:, None])
        if self.curvatures.shape[1] == len(white):
            products = np.square(white)
        else:
            products = np.vstack([row * white[j:] for j, row in enumerate(white)])
        logs = self.slopes @ white
        logs += self.curvatures @ products
        logs += self.constants[:, None]
        return logs

    @cached_property
    def _remote(self) -> bool:
        """Whether whitening before centring, which saves a pass, would cost digits."""
        return bool(np.abs(self.whiten).max(axis=0) @ np.abs(self.centre) > _SHARED_REACH**2)

    def _single(self, points: Floats) -> Floats:
        centre = self.centre
        if self.whiten.ndim == 2:
            if self._remote:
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
    centre, width = means.mean(axis=0), means.shape[1]
    shared = bool((covariances == covariances[0]).all())
    if covariances.ndim == 2:
        whiten, precisions = np.ones(width), 1 / covariances
    elif shared:
        whiten, precisions = whitener(covariances[0]), np.ones(means.shape)
    else:
        whiten = whitener(covariances.mean(axis=0))
        precisions = np.linalg.inv(whiten @ covariances @ whiten.T)
    offsets = transform(whiten, (means - centre).T).T
    if precisions.ndim == 2:
        slopes, log_determinants = precisions * offsets, np.log(precisions).sum(axis=1)
        curvatures = -0.5 * precisions[: 1 if shared else None]
    else:
        slopes = np.einsum("cij,cj->ci", precisions, offsets)
        log_determinants = np.linalg.slogdet(precisions)[1]
        curvatures = (precisions * (np.eye(width) / 2 - 1))[:, *np.triu_indices(width)]
    distances = np.abs(slopes * offsets).max(axis=0)
    if distances.max() > _SHARED_REACH**2:
        halves = np.array_split(np.argsort(offsets[:, distances.argmax()]), 2)
        return [c for h in halves for c in _clusters(log_weights[h], means[h], covariances[h])]
    log_scale = np.log(whiten if whiten.ndim == 1 else whiten.diagonal()).sum()
    exponents = log_determinants - width * math.log(2 * math.pi) - (slopes * offsets).sum(axis=1)
    return [_Cluster(centre, whiten, curvatures, slopes, log_weights + log_scale + exponents / 2)]
