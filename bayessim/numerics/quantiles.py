"""Quantile functions of a standard normal score, tabulated from a density alone.

The density is integrated on a stretched grid, and the result inverted by cubic Hermite
interpolation (Hörmann and Leydold's numerical inversion). Working in the score z, not in
u = Φ(z), keeps both tails as accurate as the centre.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit, ndtri

from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.jit import kernel

type LogDensity = Callable[[Floats], Floats]

_REACH = 9.0  # Φ(-9) is 1e-19
_STEPS_PER_UNIT = 128
_MASS_TOLERANCE = 1e-9
_MOST_COUNTS = 2**20
_NEGLIGIBLE_MASS = 1e-20
_EDGES = np.linspace(-44, 44, 8193)  # of the panels, in the stretched coordinate


def continuous_table(log_density: LogDensity, draws: Floats) -> Floats | None:
    """Values and slopes (2, m) of x(z) for `interpolate`; None if the mass is not recovered.

    `draws` only locate and scale the distribution.
    """
    from scipy.interpolate import CubicHermiteSpline  # slow to load, and Gaussians need none

    with np.errstate(all="ignore"):
        position = _stretch(log_density, draws)

        def density(t: Floats) -> Floats:
            x, slope = position(t)
            values = np.exp(log_density(x.ravel()).reshape(x.shape)) * slope
            return np.where(np.isfinite(values), values, 0.0)

        nodes, weights = np.polynomial.legendre.leggauss(3)
        half = (_EDGES[1] - _EDGES[0]) / 2
        masses = half * density(_EDGES[:-1, None] + half * (1 + nodes)) @ weights
        if not abs(masses.sum() - 1) < _MASS_TOLERANCE:
            return None
        scores = edge_scores(masses)
        heights = density(_EDGES[1:-1])
        usable = np.isfinite(scores) & (heights > 0) & (np.diff(scores, prepend=-np.inf) > 0)
        scores, knots = scores[usable], _EDGES[1:-1][usable]
        grid = np.linspace(-_REACH, _REACH, int(2 * _REACH * _STEPS_PER_UNIT) + 1)
        spline = CubicHermiteSpline(scores, knots, _normal_density(scores) / heights[usable])
        inside = np.clip(grid, scores[0], scores[-1])
        x, slope = position(spline(inside))
        table = np.array([x, np.where(inside == grid, slope * spline(inside, 1), 0.0)])
    return table if np.isfinite(table).all() else None


@kernel
def interpolate(table: Floats, scores: Floats, out: Floats) -> None:
    """Cubic Hermite interpolation, kept between neighbours so that it stays in the support."""
    values, slopes = table[0], table[1]
    for i in range(len(scores)):
        place = (min(max(scores[i], -_REACH), _REACH - 1e-9) + _REACH) * _STEPS_PER_UNIT
        cell = int(place)
        t = place - cell
        low, high = values[cell], values[cell + 1]
        start, end = slopes[cell] / _STEPS_PER_UNIT, slopes[cell + 1] / _STEPS_PER_UNIT
        rise = high - low
        curve = 3 * rise - 2 * start - end + t * (start + end - 2 * rise)
        out[i] = min(max(low + t * (start + t * curve), low), high)


def count_masses(log_mass: LogDensity, draws: Floats) -> tuple[Floats, Floats] | None:
    """Consecutive integers that hold all but a negligible mass, and their masses."""
    reach = np.ptp(draws) + 16
    while 3 * reach < _MOST_COUNTS:
        values = np.arange(draws.min() - reach, draws.max() + reach + 1)
        masses = np.exp(log_mass(values))
        if (
            max(masses[0], masses[-1]) < _NEGLIGIBLE_MASS
            and abs(masses.sum() - 1) < _MASS_TOLERANCE
        ):
            first, last = np.flatnonzero(masses > _NEGLIGIBLE_MASS)[[0, -1]]
            return values[first : last + 1], masses[first : last + 1]
        reach *= 4
    return None


def count_lookup(lowest: int, masses: Floats) -> Callable[[Floats, Floats], None]:
    """A function (scores, out) that fills in the counts, from the masses of lowest, lowest + 1, ...

    Each search starts from a table of where its score's neighbourhood begins (Chen and Asau).
    """
    edges = edge_scores(masses)
    starts = np.searchsorted(edges, np.arange(-_REACH, _REACH, 1 / _STEPS_PER_UNIT))
    starts[0] = 0
    return partial(_search_counts, float(lowest), np.append(edges, np.inf), starts)


@kernel
def _search_counts(lowest: float, edges: Floats, starts: Ints, scores: Floats, out: Floats) -> None:
    for i, score in enumerate(scores):
        step = (score + _REACH) * _STEPS_PER_UNIT
        level = starts[int(min(step, len(starts) - 1))] if step > 0 else 0
        while edges[level] < score:
            level += 1
        out[i] = lowest + level


def edge_scores(masses: Floats) -> Floats:
    """The normal scores at the edges between consecutive masses."""
    below = np.cumsum(masses)[:-1]
    above = np.cumsum(masses[::-1])[::-1][1:]
    return np.where(below < above, ndtri(np.minimum(below, 0.5)), -ndtri(np.minimum(above, 0.5)))


def _normal_density(z: Floats) -> Floats:
    return np.exp(-0.5 * z**2) / np.sqrt(2 * np.pi)


def _stretch(log_density: LogDensity, draws: Floats) -> Callable[[Floats], tuple[Floats, Floats]]:
    """t -> (x, dx/dt), mapping the line onto the support with the bulk near |t| < 2."""
    centre = np.median(draws)
    spread = np.ptp(np.quantile(draws, [0.25, 0.75]))
    low = _support_end(log_density, centre, -spread)
    high = _support_end(log_density, centre, spread)
    has_low, has_high = np.isfinite(low), np.isfinite(high)
    if has_low and has_high:
        unbounded = np.log(draws - low) - np.log(high - draws)
    elif has_low:
        unbounded = np.log(draws - low)
    elif has_high:
        unbounded = -np.log(high - draws)
    else:
        unbounded = draws
    lower, middle, upper = np.quantile(unbounded, [0.25, 0.5, 0.75])

    def position(t: Floats) -> tuple[Floats, Floats]:
        u = middle + (upper - lower) * np.sinh(t)
        slope = (upper - lower) * np.cosh(t)
        if has_low and has_high:
            return low + (high - low) * expit(u), slope * (high - low) * expit(u) * expit(-u)
        if has_low:
            return low + np.exp(u), slope * np.exp(u)
        if has_high:
            return high - np.exp(-u), slope * np.exp(-u)
        return u, slope

    return position


def _support_end(log_density: LogDensity, start: float, step: float) -> float:
    """Where the density first vanishes, walking from `start` in the direction of `step`."""
    points = start + step * np.append(0, 2.0 ** np.arange(-4, 70))
    for _ in range(10):
        outside = np.flatnonzero(~(log_density(points) > -np.inf))
        if not len(outside):
            return np.copysign(np.inf, step)
        if outside[0] == 0:
            return points[0]
        inner, outer = points[outside[0] - 1], points[outside[0]]
        points = np.linspace(inner, outer, 65)
    return 0.0 if abs(inner) < 1e-15 * abs(step) else outer
