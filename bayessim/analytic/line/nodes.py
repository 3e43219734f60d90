"""A column as weighted points, on which any smooth function of its densities can be summed."""

from functools import cache

import numpy as np

from bayessim.analytic.line.counts import count_values
from bayessim.analytic.line.grid import atoms, span, spread_densities
from bayessim.analytic.line.masses import panels
from bayessim.core import Declined, Line, MassTable
from bayessim.numerics.arrays import Floats

_OUTWARDS = 2.0 ** np.arange(-1, 4)
_legendre = cache(np.polynomial.legendre.leggauss)


def shared_panels(line: Line, tolerance: float) -> Floats:
    """Intervals (2, p) on which every class's density is smooth, far into its tails."""
    parts = [part for part in line.parts if not part.integer]
    if not parts:
        return np.empty((2, 0))
    low, high = span(parts)
    marks = [part.landmarks[[0, len(part.landmarks) // 2, -1]] for part in parts]
    ladders = [low - (high - low) * _OUTWARDS, high + (high - low) * _OUTWARDS]
    cuts = np.unique(np.concatenate([[-np.inf, np.inf], *marks, *ladders]))
    found = [panels(part, cuts, tolerance)[0] for part in parts]
    edges = np.unique(np.concatenate([end for each in found for end in (each.low, each.high)]))
    edges = np.union1d(edges, _towards_support_ends(line, edges))
    return np.array([edges[:-1], edges[1:]])


def _towards_support_ends(line: Line, edges: Floats) -> Floats:
    """Points that close in on each end of a support, where the ratio of densities jumps."""
    points, found = edges[None], [edges[:0]]
    for _ in range(12):
        inside = spread_densities(line, points) > -np.inf
        row, i = np.nonzero((inside[:, 1:] != inside[:, :-1]).any(axis=2))
        if not 0 < len(row) < len(edges):
            break
        found += [points[row, i], points[row, i + 1]]
        points = np.linspace(found[-2], found[-1], 17, axis=1)
    return np.concatenate(found)


def gauss_nodes(intervals: Floats, order: int) -> tuple[Floats, Floats]:
    """Points and log weights, (p, order) each."""
    nodes, weights = _legendre(order)
    low, width = intervals[0, :, None], (intervals[1] - intervals[0])[:, None]
    return low + width * (nodes + 1) / 2, np.log(width) + np.log(weights / 2)


def point_masses(line: Line) -> MassTable:
    """The atoms and counts of a line, with their masses."""
    values = atoms(line)
    if integers := [part for part in line.parts if part.integer]:
        if (counts := count_values(integers)) is None:
            raise Declined("a count takes too many values to list")
        values = np.union1d(values, counts)
    classes = max(part.owner for part in line.parts) + 1
    log_mass = line.log_density(values) if len(values) else np.empty((0, classes))
    return MassTable(np.array([line.column]), values[:, None], log_mass)
