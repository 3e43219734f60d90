"""Confusion tables by formula and quadrature, each with a bound on its error."""

from bayessim.analytic.boundaries import Discriminants, Thresholds
from bayessim.analytic.classical import Bounds, bounds
from bayessim.analytic.find_boundary import boundary
from bayessim.analytic.methods import Solution, solve, solve_many

__all__ = [
    "Bounds",
    "Discriminants",
    "Solution",
    "Thresholds",
    "boundary",
    "bounds",
    "solve",
    "solve_many",
]
