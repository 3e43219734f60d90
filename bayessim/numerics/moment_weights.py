"""Weights on a grid for a normal distribution that is narrower than the grid's step.

The trapezoid rule fails there. These weights, on the nearest nodes, instead match its first
moments: they integrate the Lagrange polynomial through those nodes. Some are slightly negative.
"""

import numpy as np

from bayessim.numerics.arrays import Bools, Floats

_STENCIL = 8
_RESOLVED = 0.8  # a deviation of this many steps leaves the trapezoid rule an error of 1e-5


def narrow_normal_weights(nodes: Floats, means: Floats, deviations: Floats) -> tuple[Bools, Floats]:
    """Which normals are too narrow for the increasing `nodes`, and their weights (·, nodes)."""
    above = np.searchsorted(nodes, means)
    is_inside = (above >= _STENCIL // 2) & (above <= len(nodes) - _STENCIL // 2)
    steps = np.diff(nodes)[np.clip(above - 1, 0, len(nodes) - 2)]
    is_narrow = is_inside & (deviations < _RESOLVED * steps)
    stencil = above[is_narrow] + np.arange(-_STENCIL // 2, _STENCIL // 2)[:, None]
    near = nodes[stencil]
    scores, shares = np.polynomial.hermite_e.hermegauss(_STENCIL // 2)
    points = means[is_narrow] + scores[:, None] * deviations[is_narrow]
    weights = np.zeros((points.shape[1], len(nodes)))
    for own in range(_STENCIL):
        others = np.delete(near, own, axis=0)
        polynomial = (points[:, None] - others).prod(axis=1) / (near[own] - others).prod(axis=0)
        weights[np.arange(len(weights)), stencil[own]] = shares @ polynomial / shares.sum()
    return is_narrow, weights
