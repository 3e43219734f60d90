"""Fast log densities of Gaussian mixtures.

The log densities of nearby components are polynomials in the same whitened coordinates, so two
matrix products give them all. Points are columns, (d, n), so that every pass runs along memory.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import eigh

from bayessim.numerics.affine import squared_lengths
from bayessim.numerics.arrays import HUGE, Floats
from bayessim.numerics.covariances import transform, whitener
from bayessim.numerics.exponentials import exponentiate, quick_log
from bayessim.numerics.jit import simd_kernel

# Expanding about a centre this many deviations away costs its square, times 1e-16, in accuracy.
_FURTHEST_FROM_CENTRE = 100
_MOST_EXPANDED_COLUMNS = 32
_VALUES_IN_CACHE = 2**16
_DIAGONAL_TOLERANCE = 1e-11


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
        if len(self.curvatures) == 1:
            logs = self.slopes @ white
            logs += self.curvatures @ products
            logs += self.constants[:, None]
            return logs
        return self._coefficients @ np.vstack([white, products, np.ones(points.shape[1])])

    @cached_property
    def _coefficients(self) -> Floats:
        return np.column_stack([self.slopes, self.curvatures, self.constants])

    @cached_property
    def _is_far_from_zero(self) -> bool:
        """Whether whitening before centring, which saves a pass, would cost digits."""
        distance = np.abs(self.whiten).max(axis=0) @ np.abs(self.centre)
        return bool(distance > _FURTHEST_FROM_CENTRE**2)

    @cached_property
    def _is_triangular(self) -> bool:
        return not np.triu(self.whiten, 1).any()

    def _only_member(self, points: Floats) -> Floats:
        if self.whiten.ndim == 1:
            points = np.ascontiguousarray(points)
            return _sum_of_squares(points, self.centre, self.curvatures[0], self.constants[0])
        matrix = np.sqrt(-self.curvatures[0])[:, None] * self.whiten
        shift = -matrix @ self.centre
        if self._is_far_from_zero:
            points, shift = points - self.centre[:, None], np.zeros_like(shift)
        return self.constants[0] - squared_lengths(matrix, points, shift, self._is_triangular)


def clusters_of(log_weights: Floats, means: Floats, covariances: Floats) -> list[Cluster]:
    """Prepare C components, with covariances (C, d, d) or variances (C, d), for `log_density`."""
    count, width = means.shape
    basis = _common_basis(covariances) if covariances.ndim == 3 and count > 2 else None
    if basis is not None:
        variances = np.einsum("cij,ij->ci", basis @ covariances, basis)
        in_basis = _nearby(
            log_weights + np.linalg.slogdet(basis).logabsdet, means @ basis.T, variances
        )
        return [
            replace(each, centre=np.linalg.solve(basis, each.centre), whiten=basis)
            for each in in_basis
        ]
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


def _common_basis(covariances: Floats) -> Floats | None:
    """B with every B Σ Bᵀ diagonal, as there is where each Σ is A + s C for the same A and C."""
    first, last = covariances[0], covariances[-1]
    if np.array_equal(first, last):
        return None
    basis = eigh(first, first + last)[1].T
    for some in (covariances[len(covariances) // 2][None], covariances):  # most fail at the first
        rotated = basis @ some @ basis.T
        scales = np.sqrt(np.abs(np.diagonal(rotated, axis1=1, axis2=2)))
        gaps = np.abs(rotated / scales[:, :, None] / scales[:, None, :] - np.eye(len(basis)))
        if not gaps.max() < _DIAGONAL_TOLERANCE:
            return None
    return basis


def log_density(clusters: list[Cluster], points: Floats) -> Floats:
    """The log of the sum over every component, (n,), at points (d, n)."""
    count = sum(len(cluster.constants) for cluster in clusters)
    if count == 1:
        return clusters[0].log_terms(points)[0]
    step = max(_VALUES_IN_CACHE // count, 64)
    logs = np.empty(points.shape[1])
    for start in range(0, len(logs), step):
        block = points[:, start : start + step]
        parts = [cluster.log_terms(block) for cluster in clusters]
        terms = parts[0] if len(parts) == 1 else np.vstack(parts)
        peaks = exponentiate(terms, -HUGE)
        logs[start : start + step] = quick_log(np.ones(count) @ terms) + peaks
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
def _sum_of_squares(points: Floats, centre: Floats, weights: Floats, constant: float) -> Floats:
    out = np.full(points.shape[1], constant)
    for j in range(len(centre)):
        row, middle, weight = points[j], centre[j], weights[j]
        for i in range(len(out)):
            out[i] += weight * (row[i] - middle) ** 2
    return out
