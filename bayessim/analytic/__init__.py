"""Confusion tables by formula and quadrature, each with a bound on its error.

Start at `methods`, which tries each method on a `query.Query`. A query splits the columns into
independent blocks: Gaussians, tables of finitely many values, and lines, which are single columns
of any other family. A rule is the oracle or has a form, meaning linear or quadratic class scores.
Shapes count M rules, K classes, C mixture components, A actions and d columns. An array with a
leading axis of 2 usually holds values and then their errors.
"""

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
