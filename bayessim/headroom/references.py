"""The classical bounds on the Bayes error. They hold only in the limit of many rows."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from bayessim.data.dataset import Dataset
from bayessim.data.folds import Folds
from bayessim.headroom.encoding import encoded
from bayessim.numerics.arrays import Floats, Ints

_MOST_ROWS = 4000  # the distances take its square


@dataclass(frozen=True)
class References:
    """(lower, upper) from `rows` distinct rows, on standardised features."""

    cover_hart: tuple[float, float]  # the upper end is the leave-one-out error of 1-NN
    spanning_tree: tuple[float, float]  # the upper end is the share of edges that join two classes
    rows: int


def references(data: Dataset, folds: Folds, rng: np.random.Generator) -> References:
    chosen = rng.permutation(np.unique(folds.case, return_index=True)[1])[:_MOST_ROWS]
    rows, labels = encoded(data.features)[0][chosen], data.labels[chosen]
    # Among tied rows the first would be everyone's neighbour; a jitter spreads the choice.
    rows += 1e-6 * rng.standard_normal(rows.shape)
    distances = cdist(rows, rows, "sqeuclidean")
    np.fill_diagonal(distances, np.inf)
    nearest = (labels[distances.argmin(axis=1)] != labels).mean()
    crossing = (labels[_spanning_tree(distances)] != labels)[1:].mean()  # row 0 is the root
    classes = len(data.classes)
    return References(_bounds(nearest, classes), _bounds(crossing, classes), len(rows))


def _bounds(disagreement: float, classes: int) -> tuple[float, float]:
    """Both rates tend to E[1 - Σ τ_k²], which lies between R and R (2 - K R / (K - 1))."""
    chance = 1 - 1 / classes
    upper = min(float(disagreement), chance)
    return chance * (1 - math.sqrt(1 - upper / chance)), upper


def _spanning_tree(distances: Floats) -> Ints:
    """Each row's parent, by Prim's algorithm. SciPy's sorts all n² edges, which is far slower."""
    n = len(distances)
    parents, reach, outside = np.zeros(n, np.intp), np.full(n, np.inf), np.ones(n, bool)
    newest = 0
    for _ in range(n - 1):
        outside[newest], reach[newest] = False, np.inf
        closer = outside & (distances[newest] < reach)
        parents[closer], reach[closer] = newest, distances[newest, closer]
        newest = int(reach.argmin())
    return parents
