"""Fast log densities of Gaussian mixtures.

The log densities of nearby components are polynomials in the same whitened coordinates, so two
matrix products give them all. Points are columns, (d, n), so that every pass runs along memory.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayessim.numerics.arrays import Floats, log_sum
from bayessim.numerics.covariances import transform, whitener
from bayessim.numerics.jit import simd_kernel

# Expanding about a centre this many deviations away costs its square, times 1e-16, in accuracy.
_FURTHEST_FROM_CENTRE = 100
_MOST_EXPANDED_COLUMNS = 32
_VALUES_IN_CACHE = 2**16


@dataclass(frozen=True)
class Cluster:
    """Nearby components, as polynomials in whiten @ (x - centre)."""

    centre: Floats
    whiten: Floats
    curvatures: Floats  # of the squares (members or 1, d), or of the upper triangle of products
    slopes: Floats  # (members, d)
    constants: Floats  # (members,)

    def log_terms(self, points: Floats) -> Floats:
        """Each member's log weight plus log density, (members, n)."""
        if len(self.slopes) == 1:
            return self._only_member(points)[None]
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
    def _is_far_from_zero(self) -> bool:
        """Whether whitening before centring, which saves a pass, would cost digits."""
        distance = np.abs(self.whiten).max(axis=0) @ np.abs(self.centre)
        return bool(distance > _FURTHEST_FROM_CENTRE**2)

    def _only_member(self, points: Floats) -> Floats:
        centre = self.centre
        if self.whiten.ndim == 2:
            if self._is_far_from_zero:
                points = points - centre[:, None]
                centre = np.zeros_like(centre)
            points = self.whiten @ points
            centre = self.whiten @ centre
        out = np.full(points.shape[1], self.constants[0])
        _add_squares(np.ascontiguousarray(points), centre, self.curvatures[0], out)
        return out


def clusters_of(log_weights: Floats, means: Floats, covariances: Floats) -> list[Cluster]:
    """Prepare C components, with covariances (C, d, d) or variances (C, d), for `log_density`."""
    count, width = means.shape
    if covariances.ndim == 2 or width <= min(_MOST_EXPANDED_COLUMNS, count):
        return _nearby(log_weights, means, covariances)
    # The products of many columns are too many to form, so only equal covariances share a pass.
    by_covariance = defaultdict(list)
    for component, covariance in enumerate(covariances):
        by_covariance[covariance.tobytes()].append(component)
    clusters = []
    for members in by_covariance.values():
        clusters += _nearby(log_weights[members], means[members], covariances[members])
    return clusters


def log_density(clusters: list[Cluster], points: Floats) -> Floats:
    """The log of the sum over every component, (n,), at points (d, n)."""
    count = sum(len(cluster.constants) for cluster in clusters)
    if count == 1:
        return clusters[0].log_terms(points)[0]
    step = max(_VALUES_IN_CACHE // count, 32)
    logs = np.empty(points.shape[1])
    for start in range(0, len(logs), step):
        block = points[:, start : start + step]
        terms = np.vstack([cluster.log_terms(block) for cluster in clusters])
        logs[start : start + step] = log_sum(terms, axis=0)
    return logs


def _nearby(log_weights: Floats, means: Floats, covariances: Floats) -> list[Cluster]:
    """One cluster, or several if some components are too far from the common centre."""
    centre = means.mean(axis=0)
    width = len(centre)
    shared = bool((covariances == covariances[0]).all())
    if covariances.ndim == 2:
        whiten = np.ones(width)
        precisions = 1 / covariances
    elif shared:
        whiten = whitener(covariances[0])
        precisions = np.ones(means.shape)
    else:
        whiten = whitener(covariances.mean(axis=0))
        precisions = np.linalg.inv(whiten @ covariances @ whiten.T)

    offsets = transform(whiten, (means - centre).T).T
    if precisions.ndim == 2:
        slopes = precisions * offsets
        log_determinants = np.log(precisions).sum(axis=1)
        curvatures = -0.5 * (precisions[:1] if shared else precisions)
    else:
        slopes = np.einsum("cij,cj->ci", precisions, offsets)
        log_determinants = np.linalg.slogdet(precisions).logabsdet
        # A square has the coefficient -1/2; a product of two columns occurs twice, so has -1.
        curvatures = (precisions * (np.eye(width) / 2 - 1))[:, *np.triu_indices(width)]

    squared_distances = np.abs(slopes * offsets).max(axis=0)
    if squared_distances.max() > _FURTHEST_FROM_CENTRE**2:
        order = np.argsort(offsets[:, squared_distances.argmax()])
        clusters = []
        for half in np.array_split(order, 2):
            clusters += _nearby(log_weights[half], means[half], covariances[half])
        return clusters

    log_scale = np.log(whiten if whiten.ndim == 1 else whiten.diagonal()).sum()
    exponents = log_determinants - width * math.log(2 * math.pi) - (slopes * offsets).sum(axis=1)
    return [Cluster(centre, whiten, curvatures, slopes, log_weights + log_scale + exponents / 2)]


@simd_kernel
def _add_squares(points: Floats, centre: Floats, weights: Floats, out: Floats) -> None:
    for j in range(len(centre)):
        row, middle, weight = points[j], centre[j], weights[j]
        for i in range(len(out)):
            out[i] += weight * (row[i] - middle) ** 2
