"""Normal distributions on a grid, even where they are narrower than its step.

The trapezoid rule fails there. Weights on the nearest nodes then match the first moments instead:
they integrate the Lagrange polynomial through those nodes. Some are slightly negative.
"""

import numpy as np

from bayessim.numerics.arrays import Bools, Floats, Ints, log, log_sum
from bayessim.numerics.jit import kernel

_STENCIL = 8
_SCORES, _SHARES = np.polynomial.hermite_e.hermegauss(_STENCIL // 2)
_RESOLVED = 0.8  # a deviation of this many steps leaves the trapezoid rule an error of 1e-5


def normal_on_grid(
    nodes: Floats, log_weights: Floats, means: Floats, deviations: Floats
) -> tuple[Floats, Ints | None]:
    """Log densities (*means.shape, nodes) whose weighted sums are one, and any negative signs."""
    with np.errstate(all="ignore"):
        logs = -0.5 * np.square((nodes - means[..., None]) / deviations[..., None])
        logs[~(deviations > 0) | np.isnan(means)] = -np.inf
        totals = log_sum(logs + log_weights, axis=-1, keepdims=True)
    logs -= np.where(np.isfinite(totals), totals, 0.0)
    is_narrow, weights = _narrow_normal_weights(nodes, means.ravel(), deviations.ravel())
    if not len(weights):
        return logs, None
    signs = np.ones(logs.shape, dtype=np.int8)
    logs[is_narrow.reshape(means.shape)] = log(np.abs(weights)) - log_weights
    signs[is_narrow.reshape(means.shape)] = np.sign(weights)
    return logs, signs


def _narrow_normal_weights(
    nodes: Floats, means: Floats, deviations: Floats
) -> tuple[Bools, Floats]:
    """Which normals are too narrow for the increasing `nodes`, and their weights (·, nodes)."""
    above = np.searchsorted(nodes, means)
    is_inside = (above >= _STENCIL // 2) & (above <= len(nodes) - _STENCIL // 2)
    steps = np.diff(nodes)[np.clip(above - 1, 0, len(nodes) - 2)]
    is_narrow = is_inside & (deviations < _RESOLVED * steps)
    if not is_narrow.any():
        return is_narrow, np.zeros((0, len(nodes)))
    points = means[is_narrow, None] + deviations[is_narrow, None] * _SCORES
    return is_narrow, moved_onto(nodes, points, np.tile(_SHARES / _SHARES.sum(), (len(points), 1)))


@kernel
def moved_onto(nodes: Floats, points: Floats, masses: Floats) -> Floats:
    """Weights (n, nodes) with the same first moments as each of n sets of masses (n, points)."""
    denominators = np.ones((len(nodes) - _STENCIL + 1, _STENCIL))
    for first, own in np.ndindex(denominators.shape):
        for other in range(_STENCIL):
            if other != own:
                denominators[first, own] *= nodes[first + own] - nodes[first + other]
    weights = np.zeros((len(points), len(nodes)))
    for row, column in np.ndindex(points.shape):
        point, mass = points[row, column], masses[row, column]
        if mass == 0:
            continue
        above = int(np.searchsorted(nodes, point))
        first = min(max(above - _STENCIL // 2, 0), len(nodes) - _STENCIL)
        for own in range(_STENCIL):
            share = mass / denominators[first, own]
            for other in range(_STENCIL):
                if other != own:
                    share *= point - nodes[first + other]
            weights[row, first + own] += share
    return weights
