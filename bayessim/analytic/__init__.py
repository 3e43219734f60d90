"""Confusion tables by formula and quadrature, each with a bound on its error."""

from bayessim.analytic.boundaries import Discriminants, Thresholds
from bayessim.analytic.classical import Bounds, bounds
from bayessim.analytic.find_boundary import boundary
from bayessim.analytic.methods import Solution, solve, solve_forms
from bayessim.core import Scores

__all__ = [
    "Bounds",
    "Discriminants",
    "Scores",
    "Solution",
    "Thresholds",
    "boundary",
    "bounds",
    "solve",
    "solve_forms",
]
