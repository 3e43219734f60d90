"""Which of some linear scores of a standard normal is highest: the geometry of their ties.

A face is a set of scores that tie. Gram-Schmidt steps, each adding one score to a face, give the
standardised lead of every face over every other score. `numerics.orthants` turns those leads into
chances, by a recursion of Plackett's kind for orthant probabilities.
"""

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations

import numpy as np
from numpy.polynomial import legendre
from scipy.special import comb

from bayessim.core import Declined
from bayessim.numerics.arrays import TINY, Floats, Ints

_MOST_LEADS = 4e7
_BATCH_LEADS = 2**19
# In log t: steps that double, then even ones up to where a nudge tells.
_EDGES = np.concatenate([[0], 0.375 * 2.0 ** np.arange(-9, 0), 0.375 + 0.5 * np.arange(80)])
_ROOM = 70.0  # faces this much further off in squared distance than the nearest are left out
_LARGEST_LEAD = 38  # a normal tail underflows past this


@dataclass(frozen=True, eq=False)
class _Faces:
    """The F subsets of K scores, ordered by size."""

    child: Ints  # (F, K) the face with one more member, or -1
    member: Floats  # (F, K) 1 for members
    # For each size from 2: each face's parent among those one smaller, and the member it adds.
    levels: list[tuple[Ints, Ints]]


def highest_by_faces(means: Floats, loadings: Floats, accuracy: float, patience: float) -> Floats:
    """Chances and errors (2, B, K) for scores means (B, K) + loadings (..., K, r) z."""
    classes, rank = loadings.shape[-2:]
    face_count = sum(math.comb(classes, size) for size in range(1, rank + 2))
    if face_count * means.size > _MOST_LEADS * patience:
        raise Declined(f"{classes} classes in {rank} directions meet in too many ways")
    faces = _faces(classes, rank + 1)
    loadings = loadings.reshape(-1, classes, rank)
    step = max(_BATCH_LEADS // (face_count * classes * rank), 1)
    batches = (slice(start, start + step) for start in range(0, len(means), step))
    return np.hstack([_chances(means[rows], loadings[rows], faces, accuracy) for rows in batches])


@lru_cache(maxsize=4)
def _faces(classes: int, largest: int) -> _Faces:
    starts = np.cumsum([0, *(math.comb(classes, size) for size in range(1, largest + 1))])
    child = np.full((starts[-1], classes), -1, dtype=np.int32)
    member = np.eye(starts[-1], classes)
    levels = []
    for size in range(2, largest + 1):
        subsets = np.array(list(combinations(range(classes), size)))
        subsets = subsets[np.argsort(_colexicographic_rank(subsets))]
        faces = np.arange(starts[size - 1], starts[size])
        member[faces[:, None], subsets] = 1
        for dropped in range(size):
            parents = _colexicographic_rank(np.delete(subsets, dropped, axis=1))
            child[starts[size - 2] + parents, subsets[:, dropped]] = faces
        levels.append((parents, subsets[:, -1]))
    return _Faces(child, member, levels)


def _colexicographic_rank(subsets: Ints) -> Ints:
    """The position of each sorted subset among those of its size."""
    return np.rint(comb(subsets, np.arange(1, subsets.shape[1] + 1)).sum(axis=1)).astype(int)


def _chances(means: Floats, loadings: Floats, faces: _Faces, accuracy: float) -> Floats:
    """From two runs with different nodes and nudges, whose difference bounds the error.

    A nudge puts the scores in general position, and gives an exact tie to the first of them.
    """
    from bayessim.numerics.orthants import highest_chances  # loads Numba

    nudge = min(accuracy * 2e-5, 1e-9)
    node_counts = (10, 8) if accuracy < 1e-7 else (7, 5)
    scale = np.abs(means) + np.abs(loadings).max(axis=(1, 2))[:, None]
    nudged = means - nudge * _nudges(means.shape[1]) * scale
    leads, squared_distances = _leads(nudged, loadings, faces)
    leads_of_highest = leads[0, np.arange(len(means)), means.argmax(axis=1)]
    nearest = np.minimum(np.abs(leads_of_highest).min(axis=1, keepdims=True), _LARGEST_LEAD)
    # The first step must be as short as the steepest tail needs.
    first_step = 1.5 / (nearest[:, 0] ** 2 + 4)
    first_panel = np.maximum(np.searchsorted(_EDGES, first_step, side="right") - 2, 0)
    horizon = nearest**2 + _ROOM
    runs = np.empty((2, *means.shape))
    for run, node_count in enumerate(node_counts):
        room = horizon - squared_distances[run]
        rule = _collocation(node_count)
        highest_chances(leads[run], room, faces.child, _EDGES, first_panel, rule, runs[run])

    chances = np.clip(runs[0], 0, 1)
    from_nodes = 2 * np.abs(runs[0] - runs[1])
    from_nudge = 8 * nudge * chances * (1 - np.log(np.maximum(chances, TINY)))
    from_far_faces = len(faces.child) * np.exp(-horizon / 2) + TINY
    leak = np.abs(runs[0].sum(axis=1, keepdims=True) - 1)
    errors = from_nodes + from_nudge + from_far_faces + np.where(leak > accuracy, leak, 0)
    return np.array([chances, errors])


@cache
def _nudges(classes: int) -> Floats:
    """For each of two runs, irregular amounts (2, 1, K) that rise with the class, to 1 and to 3."""
    steps = np.random.default_rng(0).uniform(0.2, 1, (2, 1, classes)).cumsum(axis=-1)
    return steps / steps[..., -1:] * np.array([1, 3])[:, None, None]


def _leads(means: Floats, loadings: Floats, faces: _Faces) -> tuple[Floats, Floats]:
    """Leads (2, B, F, K) of each face over each score, and the squared distance to each face."""
    gaps = means[..., :, None] - means[..., None, :]
    normals = loadings[:, :, None] - loadings[:, None, :]
    lengths = np.sqrt((normals * normals).sum(axis=-1))
    leads = [gaps / lengths]
    squared_distances = [np.zeros(means.shape)]
    for parent, added in faces.levels:
        lead = leads[-1][..., parent, added]
        unit = normals[:, parent, added] / lengths[:, parent, added, None]
        along = np.einsum("bfkr,bfr->bfk", normals[:, parent], unit)
        normals = normals[:, parent] - along[..., None] * unit[:, :, None]
        gaps = gaps[..., parent, :] - along * lead[..., None]
        lengths = np.sqrt(np.einsum("bfkr,bfkr->bfk", normals, normals))
        leads.append(gaps / lengths)
        squared_distances.append(squared_distances[-1][..., parent] + lead**2)
    all_leads = np.where(faces.member, np.inf, np.concatenate(leads, axis=2))
    return np.ascontiguousarray(all_leads), np.concatenate(squared_distances, axis=2)


@cache
def _collocation(count: int) -> Floats:
    """Rows: Gauss nodes on [0, 1], their weights, and the weights from each node up to 1."""
    nodes, weights = legendre.leggauss(count)
    basis = np.linalg.inv(legendre.legvander(nodes, count - 1))
    to_the_end = -legendre.legval(nodes, legendre.legint(basis, lbnd=1)).T
    return np.vstack([nodes + 1, weights, to_the_end]) / 2
