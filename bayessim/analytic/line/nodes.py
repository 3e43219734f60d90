"""A column as weighted points, on which any smooth function of its densities can be summed."""

from functools import cache

import numpy as np

from bayessim.analytic.line.counts import count_values
from bayessim.analytic.line.grid import continuous_log_densities, point_masses, span
from bayessim.analytic.line.masses import panels
from bayessim.core import Declined, Line, MassTable
from bayessim.numerics.arrays import Floats

_OUTWARDS = 2.0 ** np.arange(-1, 4)  # in widths of the landmarks
_MOST_ZOOMS = 12
_POINTS_A_ZOOM = 17
_legendre = cache(np.polynomial.legendre.leggauss)


def shared_panels(line: Line, tolerance: float) -> Floats:
    """Intervals (2, p) on which every class's density is smooth, far into its tails."""
    parts = [part for part in line.parts if not part.integer]
    if not parts:
        return np.empty((2, 0))
    low, high = span(parts)
    ends_and_medians = [part.landmarks[[0, len(part.landmarks) // 2, -1]] for part in parts]
    outside = [low - (high - low) * _OUTWARDS, high + (high - low) * _OUTWARDS]
    cuts = np.unique(np.concatenate([[-np.inf, np.inf], *ends_and_medians, *outside]))
    ends = []
    for part in parts:
        found, _ = panels(part, cuts, tolerance)
        ends += [found.low, found.high]
    edges = np.unique(np.concatenate(ends))
    edges = np.union1d(edges, _towards_support_ends(line, edges))
    return np.array([edges[:-1], edges[1:]])


def _towards_support_ends(line: Line, edges: Floats) -> Floats:
    """Points that close in on each end of a support, where the ratio of densities jumps."""
    points = edges[None]
    found = [np.empty(0)]
    for _ in range(_MOST_ZOOMS):
        in_support = continuous_log_densities(line, points) > -np.inf
        row, gap = np.nonzero((in_support[:, 1:] != in_support[:, :-1]).any(axis=2))
        if not 0 < len(row) < len(edges):
            break
        before, after = points[row, gap], points[row, gap + 1]
        found += [before, after]
        points = np.linspace(before, after, _POINTS_A_ZOOM, axis=1)
    return np.concatenate(found)


def gauss_nodes(intervals: Floats, order: int) -> tuple[Floats, Floats]:
    """Gauss-Legendre points and log weights, (p, order) each, on intervals (2, p)."""
    nodes, weights = _legendre(order)
    low, high = intervals[..., None]
    return low + (high - low) * (nodes + 1) / 2, np.log(high - low) + np.log(weights / 2)


def mass_table(line: Line) -> MassTable:
    """The point masses and counts of a line."""
    values = point_masses(line)
    integer_parts = [part for part in line.parts if part.integer]
    if integer_parts:
        counts = count_values(integer_parts)
        if counts is None:
            raise Declined("a count takes too many values to list")
        values = np.union1d(values, counts)
    log_mass = line.log_density(values) if len(values) else np.empty((0, line.class_count))
    return MassTable(np.array([line.column]), values[:, None], log_mass)
