"""Strata for Gaussian classes: one for each component, and more where errors are rare."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayessim.core import Gaussians, Population
from bayessim.numerics.arrays import Floats
from bayessim.numerics.covariances import transform, whitener
from bayessim.numerics.mixtures import GaussianMixture

_MOST_COMPONENTS = 48
_LARGEST_ROTATED_DIAGONAL = 64
_NEGLIGIBLE = 1e-11
_NARROW = 0.2


class Normal(NamedTuple):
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

    def log_density_terms(self) -> tuple[Floats, Floats, float]:
        """(A, b, c) of zᵀAz + b·z + c, up to a constant that all normals share."""
        whiten = whitener(self.covariance)
        precision = whiten**2 if whiten.ndim == 1 else whiten.T @ whiten
        slope = transform(precision, self.mean[:, None])[:, 0]
        log_scale = np.log(whiten if whiten.ndim == 1 else whiten.diagonal()).sum()
        return -precision / 2, slope, log_scale - slope @ self.mean / 2


def square(matrix: Floats) -> Floats:
    return np.diag(matrix) if matrix.ndim == 1 else matrix


def fully_gaussian(population: Population) -> Gaussians | None:
    found = population.structure.gaussians
    whole = found is not None and len(found.columns) == len(population.columns)
    return found if found is not None and whole and len(found.owner) <= _MOST_COMPONENTS else None


def components(found: Gaussians) -> list[Normal]:
    factors = (
        np.sqrt(found.covariances) if found.diagonal else np.linalg.cholesky(found.covariances)
    )
    return list(map(Normal, found.means, factors))


@dataclass(frozen=True, eq=False)
class GaussianStratum:
    """Scores points in the coordinates of their own normal, without forming the features."""

    dimension: int
    densities: list[GaussianMixture]  # of every distinct normal that is sampled
    mixing: Floats  # (K + 1, normals): p_k f_k for each class, and then q
    features: Normal | None  # maps the normals to features, where a rule needs them
    logged: np.ndarray
    smooth: bool  # no other normal is so narrow that these points could step over it

    def points(self, normals: Floats, rng: np.random.Generator) -> tuple[Floats | None, Floats]:
        logs = np.array([density.log_density(normals) for density in self.densities])
        logs -= logs.max(axis=0)
        sums = self.mixing @ np.exp(logs, out=logs)
        weights = sums[:-1]
        weights /= sums[-1]
        if self.features is None:
            return None, weights
        points = transform(self.features.factor, normals) + self.features.mean[:, None]
        points[self.logged] = np.exp(points[self.logged])
        return points.T, weights


def gaussian_strata(
    found: Gaussians, priors: Floats, normals: list[Normal], copies: list[int], keep_rows: bool
) -> list[GaussianStratum]:
    """`normals` are the components and then any others; each gets `copies` strata."""
    mixing = np.zeros((len(priors) + 1, len(normals)))
    mixing[found.owner, np.arange(len(found.owner))] = priors[found.owner] * np.exp(
        found.log_weights
    )
    mixing[-1] = np.array(copies) / sum(copies)
    strata = []
    for own, times in zip(normals, copies, strict=True):
        seen = [normal.seen_from(own) for normal in normals]
        axes = _axes(seen, complete=keep_rows)
        turned = [_along(axes, normal) for normal in seen]
        densities = [_density(normal) for normal in turned]
        features = Normal(own.mean, transform(own.factor, axes)) if axes is not None else own
        smooth = all(_narrowest(normal.factor) > _NARROW for normal in turned)
        stratum = GaussianStratum(
            len(turned[0].mean),
            densities,
            mixing,
            features if keep_rows else None,
            found.logged,
            smooth,
        )
        strata += [stratum] * times
    return strata


def _narrowest(factor: Floats) -> float:
    return float((factor if factor.ndim == 1 else np.linalg.svd(factor, compute_uv=False)).min())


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
        curvature, slope, _ = normal.log_density_terms()
        block = slope[None] if wide else np.vstack([slope, np.eye(width) + 2 * square(curvature)])
        blocks.append(block / max(np.square(block).sum() / 4, 1))  # distant rivals matter less
    _, sizes, directions = np.linalg.svd(np.vstack(blocks), full_matrices=False)
    return directions[: width if complete else max((sizes > _NEGLIGIBLE).sum(), 1)].T


def _along(axes: Floats | None, normal: Normal) -> Normal:
    if axes is None:
        return normal
    return Normal(axes.T @ normal.mean, transform(normal.factor.T, axes).T)


def _density(normal: Normal) -> GaussianMixture:
    covariance = normal.covariance
    if covariance.ndim == 2:
        scales = np.sqrt(covariance.diagonal())
        if np.abs(covariance / scales / scales[:, None] - np.eye(len(scales))).max() < 1e-13:
            covariance = scales**2
    return GaussianMixture.single(normal.mean, covariance)
