"""Densities over a source's standard normals, to be sampled in their place."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import ndtr

from bayessim.numerics.arrays import Floats, log_sum, softmax

_EDGES = np.linspace(-8.5, 8.5, 1025)
_WIDTH = _EDGES[1] - _EDGES[0]
AXIS_POINTS = (_EDGES[1:] + _EDGES[:-1]) / 2
_TILTS = np.geomspace(1e-2, 2, 48)
_UNTILTED_SHARE = 1e-4  # leaves no bin empty


class Part(Protocol):
    def draw(self, normals: Floats) -> Floats:
        """Points (D, n) from standard normals (D, n)."""

    def log_ratio(self, points: Floats, squares: Floats) -> Floats:
        """log of this density over the standard normal's; `squares` holds |point|²."""


@dataclass(frozen=True, eq=False)
class Shifted:
    """A round normal with another centre or spread."""

    centre: Floats
    spread: float = 1.0

    def draw(self, normals: Floats) -> Floats:
        return normals * self.spread + self.centre[:, None]

    def log_ratio(self, points: Floats, squares: Floats) -> Floats:
        distances = squares - 2 * self.centre @ points + self.centre @ self.centre
        return (squares - distances / self.spread**2) / 2 - len(points) * math.log(self.spread)


@dataclass(frozen=True, eq=False)
class Product:
    """Independent coordinates, each with a histogram for its density."""

    masses: Floats  # (D, bins)
    log_bound: float  # Chernoff's bound on the event that it was tilted to

    @classmethod
    def tilted(cls, gains: Floats, needed: float) -> "Product | None":
        """Tilted so that Σ_j gain_j(z_j) averages `needed`, for gains (D, bins) at AXIS_POINTS."""
        log_normal = -(AXIS_POINTS**2) / 2
        log_normal -= log_sum(log_normal)
        bounds = [log_sum(log_normal + s * gains, axis=1).sum() - s * needed for s in _TILTS]
        best = int(np.argmin(bounds))
        if not -np.inf < bounds[best] < 0:
            return None
        masses = softmax(log_normal + _TILTS[best] * gains) + _UNTILTED_SHARE * np.exp(log_normal)
        return cls(masses / masses.sum(axis=1, keepdims=True), bounds[best])

    def draw(self, normals: Floats) -> Floats:
        levels = np.hstack([np.zeros((len(normals), 1)), self.masses.cumsum(axis=1)])
        pairs = zip(ndtr(normals), levels, strict=True)
        return np.array([np.interp(uniforms, cdf, _EDGES) for uniforms, cdf in pairs])

    def log_ratio(self, points: Floats, squares: Floats) -> Floats:
        heights = np.log(self.masses * math.sqrt(2 * math.pi) / _WIDTH)
        heights = np.pad(heights, [(0, 0), (1, 1)], constant_values=-np.inf)
        bins = np.clip((points - _EDGES[0]) / _WIDTH + 1, 0, len(_EDGES)).astype(np.intp)
        return np.take_along_axis(heights, bins, axis=1).sum(axis=0) + squares / 2


@dataclass(frozen=True, eq=False)
class Proposal:
    """A mixture of parts."""

    parts: Sequence[Part]
    shares: Floats

    def draw(self, normals: Floats) -> tuple[Floats, Floats]:
        """Points (D, n) and log φ / proposal (n,), from normals whose first row picks a part."""
        picks = np.searchsorted(np.cumsum(self.shares)[:-1], ndtr(normals[0]))
        points = np.empty((len(normals) - 1, len(picks)))
        for index, part in enumerate(self.parts):
            members = np.flatnonzero(picks == index)
            points[:, members] = part.draw(normals[1:, members])
        squares = np.square(points).sum(axis=0)
        ratios = np.array([part.log_ratio(points, squares) for part in self.parts])
        return points, -log_sum(ratios + np.log(self.shares)[:, None], axis=0)
