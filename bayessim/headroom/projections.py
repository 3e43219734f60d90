"""The columns that matter, and the directions, as found from one fold's training rows.

Kernels and mixtures drown in irrelevant columns. So a kernel is fitted, the columns are rescaled
by how much the fit changes along them, and that is repeated.
"""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier

from bayessim.headroom.kernels import BLOCK, KernelRidge
from bayessim.numerics.arrays import Floats, Ints

_LEADING, _FEW = 100, 8
_ROUNDS, _CENTRES = 3, 200
_TINY = 1e-30


def views(rows: Floats, ranked: Floats, train: Ints, labels: Ints) -> dict[str, Floats]:
    """Each view of all the rows. `ranked` holds normal scores; `labels` are those of `train`."""
    some, labels = rows[train[:BLOCK]], labels[:BLOCK]
    start = _importance(some, labels)
    weights = _column_weights(some, labels, start)
    leading = np.argsort(-start, kind="stable")[:_LEADING]
    best = np.argsort(-weights, kind="stable")[:_LEADING]
    axes = _directions(some[:, leading], labels, start[leading])
    turned = rows[:, leading] @ axes
    return {
        "all": rows,
        "leading": rows[:, leading],
        "ranked": ranked[:, leading],
        "weighted": rows * weights,
        "strong": rows[:, best[weights[best] > 0.25]],
        "few": rows[:, best[weights[best] > 0.15][:_FEW]],
        "turned": turned,
        "strong turned": turned[:, np.linalg.norm(axes, axis=0) > 0.2],
    }


def _importance(rows: Floats, labels: Ints) -> Floats:
    trees = ExtraTreesClassifier(
        20, max_features=min(rows.shape[1], 50), min_samples_leaf=8, max_depth=8, random_state=0
    )
    return _relative(trees.fit(rows, labels).feature_importances_)


def _column_weights(rows: Floats, labels: Ints, weights: Floats) -> Floats:
    for _ in range(_ROUNDS):
        seen = rows * weights
        slopes = KernelRidge(seen, labels, 3, _CENTRES).slopes(seen)
        weights = _relative(weights**2 * sum((each**2).sum(axis=0) for each in slopes))
    return weights


def _directions(rows: Floats, labels: Ints, weights: Floats) -> Floats:
    axes = np.diag(weights)
    for _ in range(_ROUNDS):
        seen = rows @ axes
        slopes = KernelRidge(seen, labels, 1, _CENTRES).slopes(seen)
        strengths, vectors = np.linalg.eigh(axes @ sum(each.T @ each for each in slopes) @ axes.T)
        axes = vectors * _relative(strengths)
    return axes


def _relative(squares: Floats) -> Floats:
    positive = np.maximum(squares, _TINY)
    return np.sqrt(positive / positive.max())
