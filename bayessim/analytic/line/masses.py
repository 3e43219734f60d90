"""The mass of one distribution on each side of some cuts, from its density.

PyMC's CDFs have no relative accuracy in the upper tail and some families have none, so they are
used only where quadrature cannot do better, as at a pole on the edge of the support.
"""

from collections.abc import Callable

import numpy as np

from bayessim.analytic.line.grid import grid
from bayessim.analytic.tails import Tails
from bayessim.core import LinePart
from bayessim.numerics.arrays import EPS, POLE, Floats, Ints, log, log_sum
from bayessim.numerics.log_sums import log_difference, log_sum_by
from bayessim.numerics.quadrature import Panels, integrate

_TOLERANCE = 1e-13
_GOOD_ENOUGH = 1e-11
CDF_ERROR = 1e-12
_NEGLIGIBLE = 45.0  # in logs, below the largest share of a piece
_MOST_COUNTS = 4e6

type LogDensity = Callable[[Floats], Floats]


def spread_density(part: LinePart) -> LogDensity:
    """The log density without its atoms, poles and overflows, for points of any shape."""

    def log_density(points: Floats) -> Floats:
        logs = part.log_density(points.ravel()).reshape(points.shape)
        usable = logs < POLE
        if len(part.atoms):
            usable &= ~np.isin(points, part.atoms)
        return np.where(usable, logs, -np.inf)

    return log_density


def tails(part: LinePart, cuts: Floats) -> Tails:
    """At sorted cuts that run from -inf to inf. Atoms are left out."""
    masses, errors = (_sum_pieces if part.integer else _integrate_pieces)(part, cuts)
    in_atoms = np.exp(part.log_density(part.atoms)).sum() if len(part.atoms) else 0.0
    missing, known = abs(np.exp(log_sum(masses)) + in_atoms - 1), np.exp(log_sum(errors))
    if missing > _GOOD_ENOUGH and known > _TOLERANCE:
        errors = errors + max(np.log(2 * missing / known), 0)  # a pole hides more than it shows
    elif missing > 100 * _GOOD_ENOUGH:
        errors = np.logaddexp(errors, np.log(missing))
    else:  # the density's own rounding
        errors = np.logaddexp(errors, masses + np.log(4 * missing + _TOLERANCE))
    errors = np.logaddexp(errors, masses + log(8 * EPS * np.minimum(np.abs(masses), 1e300)))
    (below, above), (below_error, above_error) = _cumulate(masses), _cumulate(errors)
    found = Tails(below, above, below_error, above_error)
    if part.log_cdf is None or in_atoms or max(missing, known) < _GOOD_ENOUGH:
        return found
    inner = np.floor(cuts[1:-1]) if part.integer else cuts[1:-1]
    return _with_cdf(found, np.concatenate([[-np.inf], part.log_cdf(inner), [0.0]]))


def _cumulate(pieces: Floats) -> tuple[Floats, Floats]:
    below = np.logaddexp.accumulate(np.append(-np.inf, pieces))
    return below, np.logaddexp.accumulate(np.append(-np.inf, pieces[::-1]))[::-1]


def _with_cdf(found: Tails, log_cdf: Floats) -> Tails:
    error = np.maximum(log_cdf + np.log(CDF_ERROR), -700)
    error[[0, -1]] = -np.inf
    low, high = error < found.below_error, error < found.above_error
    return Tails(
        np.where(low, log_cdf, found.below),
        np.where(high, log_difference(np.zeros(1), log_cdf), found.above),
        np.where(low, error, found.below_error),
        np.where(high, error, found.above_error),
    )


def panels(part: LinePart, cuts: Floats, tolerance: float = _TOLERANCE) -> tuple[Panels, Ints]:
    """Panels that resolve a density within each piece between cuts, and each origin's piece."""
    log_density = spread_density(part)
    edges = np.unique(np.concatenate([grid([part]), cuts[1:-1], part.atoms]))
    low, high = edges[:-1], edges[1:]
    piece = np.searchsorted(cuts, low, side="right") - 1
    ends = log_density(np.array([np.nextafter(low, high), np.nextafter(high, low)]))
    scale = log(high - low)
    floor = log_sum_by(ends.min(axis=0) + scale, piece, len(cuts))[piece] - _NEGLIGIBLE
    kept = ends.max(axis=0) + scale > floor

    def allowed(values: Floats) -> Floats:
        return values + log(tolerance + 8 * EPS * np.minimum(np.abs(values), 1e300))

    found = integrate(
        lambda x, _: log_density(x)[..., None],
        low[kept],
        high[kept],
        piece[kept],
        allowed,
        4,
        30_000,
    )
    return found, piece[kept]


def _integrate_pieces(part: LinePart, cuts: Floats) -> tuple[Floats, Floats]:
    found, piece = panels(part, cuts)
    masses, errors = found.totals(piece, len(cuts) - 1)
    return masses[:, 0], errors[:, 0]


def likely_counts(part: LinePart, cuts: Floats) -> Floats | None:
    """The integers that hold all but e^-45 of each piece between cuts; None if too many."""
    edges = np.unique(np.append(grid([part]), np.ceil(cuts[1:-1])))
    for _ in range(12):
        low, high = edges[:-1], edges[1:]
        piece = np.searchsorted(cuts, low, side="right") - 1
        ends = spread_density(part)(np.array([low, high - 1])).max(axis=0)
        floor = log_sum_by(ends, piece, len(cuts))[piece] - _NEGLIGIBLE
        kept = ends + log(high - low) > floor
        lengths = (high - low)[kept]
        longest = kept & (high - low > max(lengths.sum() / 8, 1024))
        if not longest.any():
            break
        finer = np.floor(np.linspace(low[longest], high[longest], 33))
        edges = np.unique(np.append(edges, finer))
    if lengths.sum() > _MOST_COUNTS:
        return None
    starts = low[kept] - (lengths.cumsum() - lengths)
    return np.arange(lengths.sum()) + starts.repeat(lengths.astype(int))


def _sum_pieces(part: LinePart, cuts: Floats) -> tuple[Floats, Floats]:
    if (counts := likely_counts(part, cuts)) is None:
        return np.full(len(cuts) - 1, -np.inf), np.zeros(len(cuts) - 1)
    piece = np.searchsorted(cuts, counts) - 1
    masses = log_sum_by(spread_density(part)(counts), piece, len(cuts) - 1)
    return masses, masses + log(8 * EPS * np.sqrt(len(counts)))
