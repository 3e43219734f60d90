"""Strata for Gaussian classes: one for each component, and more where errors are rare.

Each stratum works in the coordinates that make its own normal a standard one. They are rotated
so that the directions in which the densities differ come first, which lowers the effective
dimension for Sobol points.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayessim.core import Gaussians, Population
from bayessim.numerics.arrays import HUGE, Bools, Floats
from bayessim.numerics.covariances import transform, whitener
from bayessim.numerics.exponentials import exponentiate
from bayessim.numerics.mixtures import GaussianMixture

_LARGEST_ROTATED_DIAGONAL = 64
_NEGLIGIBLE = 1e-11  # a singular value of the differences between densities
_NARROW = 0.2  # a deviation, in those of the stratum's own normal


class Quadratic(NamedTuple):
    """zᵀ curvature z + slope · z + constant, where a vector stands for a diagonal curvature."""

    curvature: Floats
    slope: Floats
    constant: float


class Normal(NamedTuple):
    """A normal distribution, as mean + factor z for standard normals z."""

    mean: Floats  # (d,)
    factor: Floats  # (d, d) with factor factorᵀ the covariance, or the deviations (d,)

    def seen_from(self, frame: "Normal") -> "Normal":
        """This distribution in the coordinates that make `frame` a standard normal."""
        offset = self.mean - frame.mean
        if frame.factor.ndim == 1:
            return Normal(offset / frame.factor, (self.factor.T / frame.factor).T)
        solved = np.linalg.solve(frame.factor, np.column_stack([offset, square(self.factor)]))
        return Normal(solved[:, 0], solved[:, 1:])

    @property
    def covariance(self) -> Floats:
        return self.factor**2 if self.factor.ndim == 1 else self.factor @ self.factor.T

    def log_density(self) -> Quadratic:
        """Up to a constant that all normals share."""
        whiten = whitener(self.covariance)
        precision = whiten**2 if whiten.ndim == 1 else whiten.T @ whiten
        slope = transform(precision, self.mean[:, None])[:, 0]
        log_scale = np.log(whiten if whiten.ndim == 1 else whiten.diagonal()).sum()
        return Quadratic(-precision / 2, slope, log_scale - slope @ self.mean / 2)


def square(matrix: Floats) -> Floats:
    """The matrix that a vector of diagonal entries stands for."""
    return np.diag(matrix) if matrix.ndim == 1 else matrix


def fully_gaussian(population: Population) -> Gaussians | None:
    """The population's Gaussians, if they cover every column."""
    gaussians = population.structure.gaussians
    if gaussians is None or len(gaussians.columns) < len(population.columns):
        return None
    return gaussians


def components(gaussians: Gaussians) -> list[Normal]:
    covariances = gaussians.covariances
    factors = np.sqrt(covariances) if gaussians.diagonal else np.linalg.cholesky(covariances)
    return list(map(Normal, gaussians.means, factors))


@dataclass(frozen=True, eq=False)
class GaussianStratum:
    """Scores points in the coordinates of their own normal, without forming the features."""

    dimension: int
    densities: list[GaussianMixture]  # of every distinct normal that is sampled
    mixing: Floats  # (K + 1, normals): p_k f_k for each class, and then q
    features: Normal | None  # maps the normals to features, where a rule needs them
    logged: Bools  # (d,) features that are the exponentials of normal ones
    smooth: bool  # no other normal is so narrow that these points could step over it

    def points(self, normals: Floats, rng: np.random.Generator) -> tuple[Floats | None, Floats]:
        densities = np.array([density.log_density(normals) for density in self.densities])
        exponentiate(densities, -HUGE)
        sums = self.mixing @ densities
        weights = sums[:-1]
        weights /= sums[-1]
        if self.features is None:
            return None, weights
        points = transform(self.features.factor, normals) + self.features.mean[:, None]
        points[self.logged] = np.exp(points[self.logged])
        return points.T, weights


def gaussian_strata(
    gaussians: Gaussians, priors: Floats, normals: list[Normal], copies: list[int], keep_rows: bool
) -> list[GaussianStratum]:
    """`normals` are the components and then any others; each gets `copies` strata."""
    owner = gaussians.owner
    mixing = np.zeros((len(priors) + 1, len(normals)))
    mixing[owner, np.arange(len(owner))] = priors[owner] * np.exp(gaussians.log_weights)
    mixing[-1] = np.array(copies) / sum(copies)
    strata = []
    for own, times in zip(normals, copies, strict=True):
        seen = [normal.seen_from(own) for normal in normals]
        axes = _axes(seen, complete=keep_rows)
        rotated = [_along(axes, normal) for normal in seen]
        features = own if axes is None else Normal(own.mean, transform(own.factor, axes))
        stratum = GaussianStratum(
            dimension=len(rotated[0].mean),
            densities=[_density(normal) for normal in rotated],
            mixing=mixing,
            features=features if keep_rows else None,
            logged=gaussians.logged,
            smooth=all(_narrowest(normal.factor) > _NARROW for normal in rotated),
        )
        strata += [stratum] * times
    return strata


def _narrowest(factor: Floats) -> float:
    deviations = factor if factor.ndim == 1 else np.linalg.svd(factor, compute_uv=False)
    return float(deviations.min())


def _axes(seen: list[Normal], complete: bool) -> Floats | None:
    """Orthonormal directions (d, r), those in which the densities differ most coming first.

    Sobol points are most even in their first coordinates, and directions in which nothing
    differs need no coordinate at all. None keeps the axes, which many diagonal features need.
    """
    width = len(seen[0].mean)
    wide = width > _LARGEST_ROTATED_DIAGONAL and all(normal.factor.ndim == 1 for normal in seen)
    if wide and (complete or any(np.abs(normal.factor - 1).max() > 1e-14 for normal in seen)):
        return None
    blocks = []
    for normal in seen:
        curvature, slope, _ = normal.log_density()
        block = slope[None] if wide else np.vstack([slope, np.eye(width) + 2 * square(curvature)])
        blocks.append(block / max(np.square(block).sum() / 4, 1))  # distant rivals matter less
    _, sizes, directions = np.linalg.svd(np.vstack(blocks), full_matrices=False)
    needed = width if complete else max((sizes > _NEGLIGIBLE).sum(), 1)
    return directions[:needed].T


def _along(axes: Floats | None, normal: Normal) -> Normal:
    if axes is None:
        return normal
    return Normal(axes.T @ normal.mean, transform(normal.factor.T, axes).T)


def _density(normal: Normal) -> GaussianMixture:
    """With a covariance that is diagonal but for rounding held as variances, which is quicker."""
    covariance = normal.covariance
    if covariance.ndim == 2:
        scales = np.sqrt(covariance.diagonal())
        if np.abs(covariance / scales / scales[:, None] - np.eye(len(scales))).max() < 1e-13:
            covariance = scales**2
    return GaussianMixture.single(normal.mean, covariance)
