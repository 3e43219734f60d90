"""Integrals of smooth functions of the class densities, which factor over independent blocks."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from bayessim.analytic.convolution.terms import QuadraticForm
from bayessim.analytic.gaussian.directions import view
from bayessim.analytic.gaussian.two_classes import likelihood_ratio
from bayessim.analytic.gaussian.whitening import diagonalise
from bayessim.analytic.line.grid import condensed, spread_densities
from bayessim.analytic.line.nodes import gauss_nodes, point_masses, shared_panels
from bayessim.analytic.task import Task
from bayessim.core import Declined, Gaussians, Line
from bayessim.numerics.arrays import Floats, log_sum

_MOST_ENTRIES = 3e7
_BATCH = 2**18
# Coarse and fine Gauss orders, on a line and for each number of Gaussian directions.
_ORDERS = {0: (12, 16), 1: (24, 32), 2: (8, 11), 3: (4, 5)}


@dataclass(frozen=True, eq=False)
class Overlap:
    """Independent blocks: Gaussians with one component a class, and weighted points (n, K)."""

    log_priors: Floats
    gaussians: Gaussians | None
    points: list[Floats]

    @property
    def size(self) -> int:
        return sum(map(len, self.points))

    @property
    def missing(self) -> float:
        """Mass that the points do not account for, beyond rounding."""
        gaps = [np.abs(np.expm1(log_sum(block, axis=0))).max() for block in self.points]
        return float(sum(gap for gap in gaps if gap > 1e-12))

    def chernoff_curve(self, i: int, j: int) -> Callable[[Any], Any]:
        """s ↦ log ∫ (p_i f_i)^s (p_j f_j)^(1 - s), for real or complex s with 0 ≤ Re s ≤ 1."""
        pairs = [
            block[np.isfinite(block[:, i] + block[:, j])][:, [i, j]].T for block in self.points
        ]
        cumulant = None
        if self.gaussians is not None:
            forms = likelihood_ratio(diagonalise(self.gaussians, j, i), np.zeros(1), np.zeros(1))
            lam = np.zeros(1) if forms.lam is None else forms.lam[0, 0]
            cumulant = QuadraticForm(
                lam, forms.beta[0, 0], forms.gamma[0, 0], forms.constant[0]
            ).cumulant

        def curve(s: Any) -> Any:
            total = s * self.log_priors[i] + (1 - s) * self.log_priors[j]
            for first, second in pairs:
                logs = second + s * (first - second)
                peak = logs.real.max(initial=-1e300)
                total += peak + np.log(np.exp(logs - peak).sum())
            return total if cumulant is None else total + cumulant(s)

        return curve

    def log_nearest_neighbour(self) -> float:
        """log E[1 - Σ_k τ_k²]."""
        entries = math.prod(map(len, self.points)) * len(self.log_priors)
        if self.gaussians is None and entries <= _MOST_ENTRIES:
            joint = reduce(_product, self.points, self.log_priors[None])
            # Each pair is counted once, so that nothing cancels where one class dominates.
            running = np.logaddexp.accumulate(joint, axis=1)
            pairs = joint[:, 1:] + running[:, :-1] - np.maximum(running[:, -1:], -1e300)
            return math.log(2) + float(log_sum(pairs))
        if len(self.log_priors) > 2:
            raise Declined("too many dimensions")
        return self._by_contour()

    def _by_contour(self) -> float:
        """The logistic function is ∫ exp(s T) π / sin(π s) ds / 2πi, upwards through 0 < s < 1."""
        curve, trials = self.chernoff_curve(0, 1), (np.arange(40) + 0.5) / 40
        heights = np.array([curve(s) for s in trials]) - np.log(np.sin(np.pi * trials))
        if heights[best := int(heights.argmin())] == -np.inf:
            return -math.inf
        s, bend = trials[best], np.diff(heights, 2)[min(max(best - 1, 0), 37)] * 40**2
        step = min(s, 1 - s, 2 / math.sqrt(bend)) / 5
        if 9 / step * self.size > 10 * _MOST_ENTRIES:
            raise Declined("too many points")
        line = s + 1j * np.arange(0, 9, step)
        peak = curve(s)
        terms = (np.exp(np.array([curve(z) for z in line]) - peak) / np.sin(np.pi * line)).real
        return float(peak + np.log(step * (2 * terms.sum() - terms[0])))


def overlaps(task: Task, gaussians_as_points: bool) -> list[Overlap]:
    """The oracle's task at a coarse and a fine resolution."""
    gaussians, lines = task.gaussians, list(task.lines)
    exact, blocks = gaussians, [(table.log_mass, table.log_mass) for table in task.tables]
    if gaussians is not None and (gaussians_as_points or gaussians.is_mixture):
        exact, own = None, [task.line_of(column) for column in gaussians.columns.tolist()]
        if gaussians.is_mixture and None not in own:
            lines += [condensed(line) for line in own if line is not None]
        else:
            blocks.append(_gaussian_points(gaussians))
    blocks += [_line_points(line) for line in lines]
    return [Overlap(task.offsets[0], exact, [block[i] for block in blocks]) for i in (0, 1)]


def _product(first: Floats, second: Floats) -> Floats:
    return (first[:, None] + second).reshape(-1, first.shape[1])


def _line_points(line: Line) -> tuple[Floats, Floats]:
    masses, intervals = point_masses(line).log_mass, shared_panels(line, 1e-12)

    def at(order: int) -> Floats:
        points, log_weights = (values.ravel() for values in gauss_nodes(intervals, order))
        return np.vstack([masses, spread_densities(line, points) + log_weights[:, None]])

    coarse, fine = (at(order) if intervals.size else masses for order in _ORDERS[0])
    return coarse, fine


def _gaussian_points(gaussians: Gaussians) -> tuple[Floats, Floats]:
    from bayessim.numerics.plane import axis_points

    seen = view(gaussians, None)
    sds, terms = np.sqrt(seen.covariances.diagonal(axis1=1, axis2=2)), seen.terms
    edges = [axis_points(m.copy(), s.copy(), 8.0) for m, s in zip(seen.means.T, sds.T, strict=True)]
    edges = [np.append(along[:-1:2], along[-1]) for along in edges]
    count = math.prod(_ORDERS[seen.rank][1] * len(along) for along in edges)
    if count * len(sds) > 4 * _MOST_ENTRIES:
        raise Declined("too many points")

    slopes = -2 * (terms.curve @ terms.centre[..., None])[..., 0]
    heights = terms.height - (slopes * terms.centre).sum(axis=1) / 2
    coefficients = np.column_stack([heights, slopes, terms.curve.reshape(len(heights), -1)])
    by_class = np.split(coefficients, np.flatnonzero(np.diff(gaussians.owner)) + 1)

    def log_densities(points: Floats) -> Floats:
        products = (points.T[:, None] * points.T).reshape(-1, len(points))
        powers = np.vstack([np.ones(len(points)), points.T, products])
        return np.column_stack([log_sum(own @ powers, axis=0) for own in by_class])

    def at(order: int) -> Floats:
        axes = [gauss_nodes(np.array([along[:-1], along[1:]]), order) for along in edges]
        points = np.stack(np.meshgrid(*(x for x, _ in axes), indexing="ij"), axis=-1)
        log_weights = reduce(np.add.outer, (w.ravel() for _, w in axes)).reshape(-1, 1)
        batches = np.array_split(points.reshape(-1, seen.rank), 1 + count * len(sds) // _BATCH)
        logs = np.vstack([log_densities(batch) for batch in batches])
        return logs + log_weights - seen.rank * math.log(2 * math.pi) / 2

    coarse, fine = map(at, _ORDERS[seen.rank])
    return coarse, fine
