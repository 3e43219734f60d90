"""Integrals of smooth functions of the class densities, which factor over independent blocks.

They give the Chernoff and Bhattacharyya coefficients, and Cover and Hart's limiting error of the
nearest-neighbour rule. Gaussians have a closed form; other blocks become Gauss-Legendre nodes.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from bayessim.analytic.cells import pair_sums
from bayessim.analytic.convolution.terms import QuadraticTerm
from bayessim.analytic.gaussian.directions import project
from bayessim.analytic.gaussian.two_classes import likelihood_ratio
from bayessim.analytic.gaussian.whitening import diagonalise
from bayessim.analytic.line.grid import continuous_log_densities
from bayessim.analytic.line.nodes import gauss_nodes, mass_table, shared_panels
from bayessim.analytic.query import Query
from bayessim.core import Declined, Gaussians, Line, NormalRegression
from bayessim.core.regression import normal_nodes
from bayessim.numerics.arrays import HUGE, Floats, log_sum

_MOST_ENTRIES = 3e7
_BATCH = 2**18
_ROUNDING = 1e-12
_REACH = 8.0  # standard deviations
_SADDLE_TRIALS = 40
_CONTOUR_HEIGHT = 9  # 1 / sin(π s) has fallen to 1e-12 there


class Resolutions[T](NamedTuple):
    """One thing worked out twice; the difference between the two measures its error."""

    coarse: T
    fine: T


_LINE_ORDERS = Resolutions(12, 16)
_INDEX_STEPS = Resolutions(0.3, 0.2)
_ORDERS_BY_DIRECTIONS = {1: Resolutions(24, 32), 2: Resolutions(8, 11), 3: Resolutions(4, 5)}


@dataclass(frozen=True, eq=False)
class Overlap:
    """Independent blocks: Gaussians with one component a class, and log masses (n, K) of nodes."""

    log_priors: Floats
    gaussians: Gaussians | None
    blocks: list[Floats]

    @property
    def size(self) -> int:
        return sum(map(len, self.blocks))

    @property
    def lost_mass(self) -> float:
        """Mass that the nodes do not account for, beyond rounding."""
        gaps = [np.abs(np.expm1(log_sum(block, axis=0))).max() for block in self.blocks]
        return float(sum(gap for gap in gaps if gap > _ROUNDING))

    def chernoff_curve(self, i: int, j: int) -> Callable[[Any], Any]:
        """s ↦ log ∫ (p_i f_i)^s (p_j f_j)^(1 - s), for any array of s with 0 ≤ Re s ≤ 1."""
        pairs = []
        for block in self.blocks:
            in_both_supports = block[np.isfinite(block[:, i] + block[:, j])]
            pairs.append((in_both_supports[:, i], in_both_supports[:, j]))
        gaussian = None
        if self.gaussians is not None:
            pair = diagonalise(self.gaussians, j, i)
            gaussian = QuadraticTerm.of(likelihood_ratio(pair, np.zeros(1), np.zeros(1)), 0)

        def curve(s: Any) -> Any:
            total = s * self.log_priors[i] + (1 - s) * self.log_priors[j]
            for first, second in pairs:
                logs = [_log_total(second + each * (first - second)) for each in np.ravel(s)]
                total += np.reshape(logs, np.shape(s))
            return total if gaussian is None else total + gaussian.cumulant(s)

        return curve

    def log_nearest_neighbour(self) -> float:
        """log E[1 - Σ_k τ_k²]."""
        entries = math.prod(map(len, self.blocks)) * len(self.log_priors)
        if self.gaussians is None and entries <= _MOST_ENTRIES:
            return self._nearest_neighbour_by_sum()
        if len(self.log_priors) > 2:
            raise Declined("too many dimensions")
        return self._nearest_neighbour_by_contour()

    def _nearest_neighbour_by_sum(self) -> float:
        """As twice the sum over pairs of classes, so that nothing cancels where one dominates."""
        log_joint = reduce(pair_sums, self.blocks, self.log_priors[None])
        running = np.logaddexp.accumulate(log_joint, axis=1)
        log_evidence = np.maximum(running[:, -1:], -HUGE)
        return math.log(2) + float(log_sum(log_joint[:, 1:] + running[:, :-1] - log_evidence))

    def _nearest_neighbour_by_contour(self) -> float:
        """The logistic function is ∫ exp(s T) π / sin(π s) ds / 2πi, upwards through 0 < s < 1."""
        curve = self.chernoff_curve(0, 1)
        trials = (np.arange(_SADDLE_TRIALS) + 0.5) / _SADDLE_TRIALS
        heights = curve(trials) - np.log(np.sin(np.pi * trials))
        lowest = int(heights.argmin())
        if heights[lowest] == -np.inf:
            return -math.inf
        saddle = trials[lowest]
        curvature = np.diff(heights, 2).take(lowest - 1, mode="clip") * _SADDLE_TRIALS**2
        step = min(saddle, 1 - saddle, 2 / math.sqrt(curvature)) / 5
        if _CONTOUR_HEIGHT / step * self.size > 10 * _MOST_ENTRIES:
            raise Declined("too many points")
        contour = saddle + 1j * np.arange(0, _CONTOUR_HEIGHT, step)
        peak = curve(saddle)
        terms = (np.exp(curve(contour) - peak) / np.sin(np.pi * contour)).real
        return float(peak + np.log(step * (2 * terms.sum() - terms[0])))


def _log_total(logs: Any) -> Any:
    """log Σ exp, of real or complex logs."""
    peak = logs.real.max(initial=-HUGE)
    return peak + np.log(np.exp(logs - peak).sum())


def overlaps(query: Query, gaussians_as_nodes: bool) -> Resolutions[Overlap]:
    """The blocks of the oracle's query."""
    gaussians = query.gaussians
    lines = list(query.lines)
    blocks = [Resolutions(table.log_mass, table.log_mass) for table in query.tables]
    if gaussians is not None and (gaussians_as_nodes or gaussians.is_mixture):
        separate = query.lines_of(gaussians) if gaussians.is_mixture else None
        if separate is None:
            blocks.append(_gaussian_nodes(gaussians))
        else:
            lines += separate
        gaussians = None
    blocks += [_line_nodes(line) for line in lines]
    if query.regression is not None:
        blocks.append(_index_nodes(query.regression))
    log_priors = query.offsets[0]
    return Resolutions(
        Overlap(log_priors, gaussians, [block.coarse for block in blocks]),
        Overlap(log_priors, gaussians, [block.fine for block in blocks]),
    )


def _line_nodes(line: Line) -> Resolutions[Floats]:
    point_masses = mass_table(line).log_mass
    intervals = shared_panels(line, _ROUNDING)
    if not intervals.size:
        return Resolutions(point_masses, point_masses)

    def log_masses(order: int) -> Floats:
        points, log_weights = gauss_nodes(intervals, order)
        log_densities = continuous_log_densities(line, points.ravel())
        return np.vstack([point_masses, log_densities + log_weights.reshape(-1, 1)])

    return Resolutions(*map(log_masses, _LINE_ORDERS))


def _index_nodes(regression: NormalRegression) -> Resolutions[Floats]:
    """The classes differ only along the linear predictor."""

    def log_masses(step: float) -> Floats:
        nodes, weights = normal_nodes(step / (1 + regression.index_deviation))
        index = regression.index_mean + regression.index_deviation * nodes
        return (regression.log_chances(index) + np.log(weights)).T - regression.log_priors

    return Resolutions(*map(log_masses, _INDEX_STEPS))


def _gaussian_nodes(gaussians: Gaussians) -> Resolutions[Floats]:
    """A product rule over the few directions in which the classes differ."""
    from bayessim.numerics.plane import axis_points  # loads Numba

    projection = project(gaussians, None)
    rank = projection.rank
    orders = _ORDERS_BY_DIRECTIONS[rank]
    deviations = np.sqrt(projection.covariances.diagonal(axis1=1, axis2=2))
    panels = []
    for axis in range(rank):
        steps = axis_points(projection.means[:, axis].copy(), deviations[:, axis].copy(), _REACH)
        edges = np.append(steps[:-1:2], steps[-1])
        panels.append(np.array([edges[:-1], edges[1:]]))
    entries = len(deviations) * math.prod(orders.fine * (len(axis.T) + 1) for axis in panels)
    if entries > 4 * _MOST_ENTRIES:
        raise Declined("too many points")

    # Each component's log density, as the coefficients of 1, y and the products y_i y_j.
    terms = projection.terms
    slopes = -2 * (terms.curve @ terms.centre[..., None])[..., 0]
    heights = terms.height - (slopes * terms.centre).sum(axis=1) / 2
    coefficients = np.column_stack([heights, slopes, terms.curve.reshape(len(heights), -1)])
    by_class = np.split(coefficients, np.flatnonzero(np.diff(gaussians.owner)) + 1)

    def log_densities(points: Floats) -> Floats:
        products = (points.T[:, None] * points.T).reshape(-1, len(points))
        powers = np.vstack([np.ones(len(points)), points.T, products])
        return np.column_stack([log_sum(own @ powers, axis=0) for own in by_class])

    def log_masses(order: int) -> Floats:
        nodes, log_weights = zip(*(gauss_nodes(axis, order) for axis in panels), strict=True)
        points = np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1).reshape(-1, rank)
        log_volumes = reduce(np.add.outer, map(np.ravel, log_weights)).reshape(-1, 1)
        batches = np.array_split(points, 1 + entries // _BATCH)
        logs = np.vstack([log_densities(batch) for batch in batches])
        return logs + log_volumes - rank * math.log(2 * math.pi) / 2

    return Resolutions(*map(log_masses, orders))
