"""Rows that nearly repeat others, so that a learner can recall a label instead of predicting it.

Two kinds are looked for among each row's nearest neighbours: rows that lie on the segment between
two others, as SMOTE makes them, and tight clusters, as repeated measurements of a subject are.
Each search is tried on a sample first, and made on every row only if the sample calls for it.
"""

from collections import Counter

import numpy as np
from sklearn.neighbors import NearestNeighbors

from bayessim.data.cases import components
from bayessim.numerics.arrays import Bools, Floats, Ints
from bayessim.numerics.thread_pools import single_threaded

_NEIGHBOURS = 30
_SAMPLE = 600
_FEWEST_COLUMNS, _MOST_COLUMNS = 3, 100
_OFF_THE_SEGMENT = 0.005  # as a share of its length
_LEAST_GROWTH_IF_FLAT = 1.6
_FEWEST_FORKS = 5
_GAP = 1.6  # a cluster ends where the next row is this many times as far as the last


def interpolated_rows(measurements: Floats, labels: Ints, rng: np.random.Generator) -> Bools:
    """The rows (n,) that were made by interpolation, to fill up the rarer classes."""
    found = np.zeros(len(labels), dtype=bool)
    # On a coarse grid, or in a plane, rows fall in line by chance.
    distinct = np.count_nonzero(np.diff(np.sort(measurements, axis=0), axis=0), axis=0) + 1
    points = measurements[:, distinct > np.clip(len(labels) / 4, 1, 100)][:, :_MOST_COLUMNS]
    points = (points - points.mean(axis=0)) / np.ptp(points, axis=0)
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    members = [rows for rows in members if len(rows) > _NEIGHBOURS]
    if points.shape[1] < _FEWEST_COLUMNS or len(members) < 2:
        return found
    samples = [rng.permutation(len(rows))[: _SAMPLE // 3] for rows in members]
    shares = [
        (_segments_through(points[rows], sample) > 0).mean()
        for rows, sample in zip(members, samples, strict=True)
    ]
    for rows, sample, share in zip(members, samples, shares, strict=True):
        # The class with the least share shows how often real rows fall in line by chance.
        is_suspect = share > 0.05 + 4 * min(shares)
        if is_suspect and not _is_merely_flat(points[rows], sample):
            ends = _segment_ends(points, rows)
            between = np.setdiff1d(rows, ends)
            found[between] = _form_a_web(points[ends], points[between], rng)
    return found


def tight_clusters(
    points: Floats, labels: Ints, case: Ints, rng: np.random.Generator
) -> Ints | None:
    """Each row's cluster (n,), or None unless clusters give the label away.

    They do if a row's nearest neighbour in its cluster has its label far more often than the
    nearest one outside. Where classes merely vary smoothly, the two are about as good.
    """
    points, first, distinct_row = np.unique(points, axis=0, return_index=True, return_inverse=True)
    labels, case = labels[first], case[first]
    if len(points) <= _NEIGHBOURS:
        return None
    sample = rng.permutation(len(points))[:_SAMPLE]
    nearest, inside = _cluster_neighbours(points, sample)
    outside = nearest[np.arange(len(sample)), inside.sum(axis=1)]
    # Only a neighbour from another case can be in another fold, and so be recalled.
    exposed = inside[:, 0] & (case[nearest[:, 0]] != case[sample])
    misled_inside = np.count_nonzero(exposed & (labels[nearest[:, 0]] != labels[sample]))
    misled_outside = np.count_nonzero(exposed & (labels[outside] != labels[sample]))
    beyond_chance = misled_outside - misled_inside > 4 * np.sqrt(misled_outside + misled_inside)
    if not (beyond_chance and misled_outside > 3 * misled_inside):
        return None
    nearest, inside = _cluster_neighbours(points, np.arange(len(points)))
    return components(np.nonzero(inside)[0], nearest[inside], len(points))[distinct_row]


def _neighbours(points: Floats, queries: Ints) -> tuple[Floats, Ints]:
    """The distances (m, k) to the nearest other points, and which those are."""
    index = NearestNeighbors(n_neighbors=min(_NEIGHBOURS + 1, len(points))).fit(points)
    with single_threaded():  # on small arrays threads only wait for each other
        distances, nearest = index.kneighbors(points[queries])
    return distances[:, 1:], nearest[:, 1:]


def _cluster_neighbours(points: Floats, queries: Ints) -> tuple[Ints, Bools]:
    """The nearest other points (m, k), and which of them come before the widest gap."""
    distances, nearest = _neighbours(points, queries)
    ratios = distances[:, 1:] / np.maximum(distances[:, :-1], 1e-12)
    cluster_size = np.where(ratios.max(axis=1) > _GAP, ratios.argmax(axis=1) + 1, 0)
    return nearest, np.arange(_NEIGHBOURS) < cluster_size[:, None]


def _is_merely_flat(points: Floats, queries: Ints) -> bool:
    """In a plane rows fall in line too, but twice the tolerance always finds twice as many."""
    tolerances = _OFF_THE_SEGMENT * 2.0 ** np.arange(4)  # the wider ones allow for rounding
    counts = np.array([_segments_through(points, queries, each).sum() for each in tolerances])
    return bool((counts[1:] / counts[:-1]).min() > _LEAST_GROWTH_IF_FLAT)


def _form_a_web(ends: Floats, between: Floats, rng: np.random.Generator) -> bool:
    """Whether the rows between the ends lie as SMOTE puts them, and not along a line or a curve.

    SMOTE joins each row to several neighbours. So either most segments hold one row, or many
    ends are forks, where three or more segments meet.
    """
    if len(ends) < _FEWEST_FORKS or len(between) == 0:
        return False
    between = rng.permutation(between)[: 10 * len(ends)]
    index = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(ends))).fit(ends)
    segments = set()
    for block in np.array_split(between, len(between) // _SAMPLE + 1):
        with single_threaded():
            nearest = index.kneighbors(block, return_distance=False)
        holds = _lies_between(ends[nearest] - block[:, None], _OFF_THE_SEGMENT)
        for own, pairs in zip(nearest, holds, strict=True):
            if pairs.any():
                segments.add(frozenset(own[np.argwhere(pairs)[0]]))
    meeting_at = Counter(end for segment in segments for end in segment)
    forks = sum(count >= 3 for count in meeting_at.values())
    return len(segments) > len(between) / 2 or forks >= max(_FEWEST_FORKS, len(meeting_at) / 4)


def _segment_ends(points: Floats, rows: Ints) -> Ints:
    """The rows that lie between no others. Each pass thins them, so that the next sees further."""
    while len(rows) > 2:
        between = _segments_through(points[rows], np.arange(len(rows))) > 0
        if not between.any() or np.count_nonzero(~between) < 2:
            break
        rows = rows[~between]
    # A row that was made almost at an end has no clear direction from it.
    distances, nearest = _neighbours(points[rows], np.arange(len(rows)))
    at_an_end = distances[:, 0] < 10 * _OFF_THE_SEGMENT * np.median(distances[:, 0])
    return rows[~(at_an_end & (nearest[:, 0] < np.arange(len(rows))))]


def _segments_through(points: Floats, queries: Ints, tolerance: float = _OFF_THE_SEGMENT) -> Ints:
    """For each query, how many ordered pairs of its neighbours it lies between."""
    found = []
    for block in np.array_split(queries, len(queries) // _SAMPLE + 1):
        offsets = points[_neighbours(points, block)[1]] - points[block, None]
        found.append(_lies_between(offsets, tolerance).sum(axis=(1, 2)))
    return np.concatenate(found)


def _lies_between(offsets: Floats, tolerance: float) -> Bools:
    """Whether a point lies between each pair (m, k, k) of others, from their offsets (m, k, d)."""
    products = offsets @ offsets.swapaxes(1, 2)
    squares = np.diagonal(products, axis1=1, axis2=2)
    squared_length = squares[:, :, None] + squares[:, None, :] - 2 * products
    # The triangle's doubled area is the segment's length times the query's distance from it.
    squared_area = squares[:, :, None] * squares[:, None, :] - products**2
    on_the_line = squared_area < (tolerance * squared_length) ** 2
    # Well away from both ends, or a real row would pass for a copy of its own near-copy.
    inside = products < -3 * _OFF_THE_SEGMENT * squared_length
    # Rows that agree in most columns, as zeros often do, lie in a plane or on a line anyway.
    is_apart = np.count_nonzero(offsets, axis=2) >= _FEWEST_COLUMNS
    return on_the_line & inside & is_apart[:, None]
