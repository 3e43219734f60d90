"""The mass of one distribution on each side of some cuts, by adaptive quadrature or summation.

PyMC's CDFs have no relative accuracy in the upper tail and some families have none, so they are
used only where quadrature cannot do better, as at a pole on the edge of the support.
"""

import numpy as np

from bayessim.analytic.line.grid import grid
from bayessim.analytic.tails import Tails
from bayessim.core import LinePart
from bayessim.numerics.arrays import EPS, HUGE, POLE, Floats, Ints, log, log_sum
from bayessim.numerics.log_sums import log_difference, log_sum_by
from bayessim.numerics.quadrature import Panels, integrate

CDF_ERROR = 1e-12
_LEAST_LOG_CDF_ERROR = -700  # a CDF underflows not far below this
_TOLERANCE = 1e-13
_GOOD_ENOUGH = 1e-11
_NEGLIGIBLE = 45.0  # in logs, below the mass of a piece
_MOST_PANELS = 30_000
_MOST_COUNTS = 4e6
_MOST_SPLITS = 12


def smooth_log_density(part: LinePart, points: Floats) -> Floats:
    """The log density without its point masses, poles and overflows, at points of any shape."""
    logs = part.log_density(points.ravel()).reshape(points.shape)
    usable = logs < POLE
    if len(part.point_masses):
        usable &= ~np.isin(points, part.point_masses)
    return np.where(usable, logs, -np.inf)


def tails(part: LinePart, cuts: Floats) -> Tails:
    """At sorted cuts that run from -inf to inf. Point masses are left out."""
    if part.integer:
        log_masses, log_errors = _sum_pieces(part, cuts)
    else:
        log_masses, log_errors = _integrate_pieces(part, cuts)
    in_points = np.exp(part.log_density(part.point_masses)).sum() if len(part.point_masses) else 0.0
    lost_mass = abs(np.exp(log_sum(log_masses)) + in_points - 1)
    estimated_error = np.exp(log_sum(log_errors))
    if lost_mass > _GOOD_ENOUGH and estimated_error > _TOLERANCE:
        # A pole hides more than it shows, so the errors are scaled up to cover what is lost.
        log_errors = log_errors + max(np.log(2 * lost_mass / estimated_error), 0)
    elif lost_mass > 100 * _GOOD_ENOUGH:
        log_errors = np.logaddexp(log_errors, np.log(lost_mass))
    else:  # the density's own rounding
        log_errors = np.logaddexp(log_errors, log_masses + np.log(4 * lost_mass + _TOLERANCE))
    log_errors = np.logaddexp(log_errors, log_masses + log(_rounding(log_masses)))
    found = Tails(*_running_sums(log_masses), *_running_sums(log_errors))
    if part.log_cdf is None or in_points or max(lost_mass, estimated_error) < _GOOD_ENOUGH:
        return found
    inner_cuts = np.floor(cuts[1:-1]) if part.integer else cuts[1:-1]
    return _improved_by_cdf(found, np.concatenate([[-np.inf], part.log_cdf(inner_cuts), [0.0]]))


def _rounding(logs: Floats) -> Floats:
    """The relative error of a number that is held as its log."""
    return 8 * EPS * np.minimum(np.abs(logs), HUGE)


def _running_sums(log_pieces: Floats) -> tuple[Floats, Floats]:
    """The logs of the sums below and above each cut."""
    below = np.logaddexp.accumulate(np.append(-np.inf, log_pieces))
    above = np.logaddexp.accumulate(np.append(-np.inf, log_pieces[::-1]))[::-1]
    return below, above


def _improved_by_cdf(found: Tails, log_cdf: Floats) -> Tails:
    log_error = np.maximum(log_cdf + np.log(CDF_ERROR), _LEAST_LOG_CDF_ERROR)
    log_error[[0, -1]] = -np.inf
    better_below = log_error < found.below_error
    better_above = log_error < found.above_error
    return Tails(
        np.where(better_below, log_cdf, found.below),
        np.where(better_above, log_difference(np.zeros(1), log_cdf), found.above),
        np.where(better_below, log_error, found.below_error),
        np.where(better_above, log_error, found.above_error),
    )


def panels(part: LinePart, cuts: Floats, tolerance: float = _TOLERANCE) -> tuple[Panels, Ints]:
    """Panels that resolve a density within each piece between cuts, and each origin's piece."""
    edges = np.unique(np.concatenate([grid([part]), cuts[1:-1], part.point_masses]))
    low, high = edges[:-1], edges[1:]
    piece = np.searchsorted(cuts, low, side="right") - 1
    at_ends = smooth_log_density(part, np.array([np.nextafter(low, high), np.nextafter(high, low)]))
    log_widths = log(high - low)
    log_piece_masses = log_sum_by(at_ends.min(axis=0) + log_widths, piece, len(cuts))
    kept = at_ends.max(axis=0) + log_widths > log_piece_masses[piece] - _NEGLIGIBLE
    found = integrate(
        lambda points, _: smooth_log_density(part, points)[..., None],
        low[kept],
        high[kept],
        piece[kept],
        lambda log_values: log_values + log(tolerance + _rounding(log_values)),
        pieces=4,
        most_panels=_MOST_PANELS,
    )
    return found, piece[kept]


def _integrate_pieces(part: LinePart, cuts: Floats) -> tuple[Floats, Floats]:
    found, piece = panels(part, cuts)
    log_masses, log_errors = found.totals(piece, len(cuts) - 1)
    return log_masses[:, 0], log_errors[:, 0]


def likely_counts(part: LinePart, cuts: Floats) -> Floats | None:
    """The integers that hold all but e^-45 of each piece between cuts; None if too many."""
    edges = np.unique(np.append(grid([part]), np.ceil(cuts[1:-1])))
    for _ in range(_MOST_SPLITS):
        low, high = edges[:-1], edges[1:]
        piece = np.searchsorted(cuts, low, side="right") - 1
        log_peaks = smooth_log_density(part, np.array([low, high - 1])).max(axis=0)
        floor = log_sum_by(log_peaks, piece, len(cuts))[piece] - _NEGLIGIBLE
        kept = log_peaks + log(high - low) > floor
        lengths = (high - low)[kept]
        # A long run is split, since most of it may be negligible.
        is_long = kept & (high - low > max(lengths.sum() / 8, 1024))
        if not is_long.any():
            break
        finer = np.floor(np.linspace(low[is_long], high[is_long], 33))
        edges = np.unique(np.append(edges, finer))
    if lengths.sum() > _MOST_COUNTS:
        return None
    shifts = low[kept] - (lengths.cumsum() - lengths)
    return np.arange(lengths.sum()) + shifts.repeat(lengths.astype(int))


def _sum_pieces(part: LinePart, cuts: Floats) -> tuple[Floats, Floats]:
    pieces = len(cuts) - 1
    counts = likely_counts(part, cuts)
    if counts is None:  # nothing is known: each mass is 0, give or take 1
        return np.full(pieces, -np.inf), np.zeros(pieces)
    piece = np.searchsorted(cuts, counts) - 1
    log_masses = log_sum_by(smooth_log_density(part, counts), piece, pieces)
    return log_masses, log_masses + log(8 * EPS * np.sqrt(len(counts)))
