"""The classical bounds on the Bayes error. They hold only in the limit of many rows.

Cover and Hart's come from the error of the nearest neighbour, and Henze and Penrose's from the
share of a minimum spanning tree's edges that join two classes (the Friedman-Rafsky count).
"""

import math
from dataclasses import dataclass

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from bayessim.numerics.arrays import Floats, Ints

_MOST_ROWS = 4000  # the distances take its square


@dataclass(frozen=True)
class References:
    """(lower, upper) from `rows` distinct rows, on standardised features."""

    cover_hart: tuple[float, float]  # the upper end is the leave-one-out error of 1-NN
    spanning_tree: tuple[float, float]  # the upper end is the share of edges that join two classes
    rows: int


def references(points: Floats, labels: Ints, case: Ints, rng: np.random.Generator) -> References:
    """From one row of each case."""
    classes = labels.max() + 1
    chosen = rng.permutation(np.unique(case, return_index=True)[1])[:_MOST_ROWS]
    points, labels = points[chosen], labels[chosen]
    # Among tied rows the first would be everyone's neighbour; a jitter spreads the choice.
    jitter = 1e-4 * rng.standard_normal((len(points), 2))
    distances = euclidean_distances(np.hstack([points, jitter]), squared=True)
    np.fill_diagonal(distances, np.inf)
    nearest_differs = labels[distances.argmin(axis=1)] != labels
    parent_differs = labels[_spanning_tree(distances)[1:]] != labels[1:]  # row 0 is the root
    return References(
        cover_hart=_bounds(nearest_differs.mean(), classes),
        spanning_tree=_bounds(parent_differs.mean(), classes),
        rows=len(points),
    )


def _bounds(disagreement: float, classes: int) -> tuple[float, float]:
    """Both rates tend to E[1 - Σ τ_k²], which lies between R and R (2 - K R / (K - 1))."""
    chance = float(1 - 1 / classes)
    upper = min(float(disagreement), chance)
    return chance * (1 - math.sqrt(1 - upper / chance)), upper


def _spanning_tree(distances: Floats) -> Ints:
    """Each row's parent, by Prim's algorithm. SciPy's sorts all n² edges, which is far slower."""
    rows = len(distances)
    parents = np.zeros(rows, np.intp)
    distance_to_tree = np.full(rows, np.inf)
    outside = np.ones(rows, bool)
    newest = 0
    for _ in range(rows - 1):
        outside[newest], distance_to_tree[newest] = False, np.inf
        closer = outside & (distances[newest] < distance_to_tree)
        parents[closer], distance_to_tree[closer] = newest, distances[newest, closer]
        newest = int(distance_to_tree.argmin())
    return parents
