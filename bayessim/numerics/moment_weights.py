"""Normal distributions on a grid, even where they are narrower than its step.

The trapezoid rule fails there. Weights on the nearest nodes then match the first moments instead:
they integrate the Lagrange polynomial through those nodes. Some are slightly negative.
"""

import numpy as np

from bayessim.numerics.arrays import Bools, Floats, Ints, log, log_sum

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
    stencil = above[is_narrow] + np.arange(-_STENCIL // 2, _STENCIL // 2)[:, None]
    near = nodes[stencil]
    points = means[is_narrow] + _SCORES[:, None] * deviations[is_narrow]
    weights = np.zeros((points.shape[1], len(nodes)))
    for own in range(_STENCIL):
        others = np.delete(near, own, axis=0)
        polynomial = (points[:, None] - others).prod(axis=1) / (near[own] - others).prod(axis=0)
        weights[np.arange(len(weights)), stencil[own]] = _SHARES @ polynomial / _SHARES.sum()
    return is_narrow, weights
