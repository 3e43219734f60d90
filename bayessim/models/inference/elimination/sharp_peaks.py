"""Likelihoods on a grid, even where they are sharper than its step, as a large count's is.

The trapezoid rule fails there. Ever finer grids are laid over the sharpest spot, and the masses at
their points are moved onto the nodes by Lagrange interpolation. The result integrates any smooth
function, such as the latent's prior, as the likelihood does. This is product integration.
"""

from collections.abc import Callable

import numpy as np

from bayessim.numerics.arrays import TINY, Bools, Floats, Ints, log
from bayessim.numerics.moment_weights import moved_onto

# From points (·, m) and the positions (m,) of their columns, to the log likelihood at each point.
type LogLikelihood = Callable[[Floats, Ints], Floats]

_SHARPEST_RESOLVED = 1.4  # a second difference of logs: a normal's, with a deviation of 0.85 steps
_NEGLIGIBLE = 1e-9  # of the peak
_REACH = 5  # of a finer grid, in steps of the coarser on each side of the spot
_FINER_POINTS = 31
_MOST_LEVELS = 7
_LARGEST_FALL = 600  # of the log scale from one level to the next, so that nothing overflows


def are_sharp(likelihoods: Floats) -> Bools:
    """For columns (nodes, n) that each have a peak of one."""
    return _sharpness(likelihoods).max(axis=0) > _SHARPEST_RESOLVED


def resolved(
    nodes: Floats, log_weights: Floats, likelihoods: Floats, log_likelihood: LogLikelihood
) -> tuple[Floats, Floats]:
    """Columns to use in place of some that `are_sharp`, and the log of each one's scale."""
    count = likelihoods.shape[1]
    columns = np.arange(count)
    points = np.broadcast_to(nodes[:, None], likelihoods.shape)
    widths = np.exp(log_weights)[:, None]
    log_units = log_likelihood(nodes[likelihoods.argmax(axis=0)][None], columns)[0]
    weights, log_scales = np.zeros((count, len(nodes))), np.zeros(count)
    for level in range(_MOST_LEVELS):
        is_open = are_sharp(likelihoods) & (level + 1 < _MOST_LEVELS)
        low, high = _window(likelihoods)
        masses = likelihoods * widths * np.where(is_open, _share_outside(len(points), low, high), 1)
        weights[columns] += moved_onto(nodes, points.T.copy(), masses.T.copy())
        if not is_open.any():
            break
        starts, stops = (points[ends[is_open], is_open] for ends in (low, high))
        columns = columns[is_open]
        points, step = np.linspace(starts, stops, _FINER_POINTS, retstep=True)
        widths = step * (1 - _share_outside(_FINER_POINTS, 0, _FINER_POINTS - 1))
        logs = log_likelihood(points, columns) - log_units[columns]
        peaks = np.maximum(logs.max(axis=0), log_scales[columns] - _LARGEST_FALL)
        weights[columns] *= np.exp(log_scales[columns] - peaks)[:, None]
        log_scales[columns] = peaks
        likelihoods = np.exp(logs - peaks)
    moved = weights.T / np.exp(log_weights)[:, None]
    peaks = np.maximum(moved.max(axis=0), TINY)
    return moved / peaks, log_scales + log(peaks)


def _sharpness(likelihoods: Floats) -> Floats:
    """At each point but the two ends, how much the log bends, weighted by the likelihood."""
    return likelihoods[1:-1] * np.abs(np.diff(np.log(np.maximum(likelihoods, TINY)), 2, axis=0))


def _window(likelihoods: Floats) -> tuple[Ints, Ints]:
    """The first and last points that the next grid spans."""
    spots = 1 + _sharpness(likelihoods).argmax(axis=0)
    matters = likelihoods > _NEGLIGIBLE
    before, after = matters.argmax(axis=0) - 1, len(matters) - matters[::-1].argmax(axis=0)
    low, high = np.maximum(before, spots - _REACH), np.minimum(after, spots + _REACH)
    return np.maximum(low, 0), np.minimum(high, len(matters) - 1)


def _share_outside(count: int, low: Ints | int, high: Ints | int) -> Floats:
    """How much of each point's cell (count, n) lies outside a window: half, at its two ends."""
    positions = np.arange(count)[:, None]
    return (np.sign(np.maximum(low - positions, positions - high)) + 1) / 2
