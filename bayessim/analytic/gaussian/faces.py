"""Which linear score is highest: the geometry of ties that `numerics.orthants` integrates."""

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations

import numpy as np
from numpy.polynomial import legendre
from scipy.special import comb

from bayessim.core import Declined
from bayessim.numerics.arrays import Floats, Ints

_MOST_LEADS = 4e7
_BATCH_LEADS = 2**19
# In log t: steps that double, then even ones up to where a nudge tells.
_EDGES = np.concatenate([[0], 0.375 * 2.0 ** np.arange(-9, 0), 0.375 + 0.5 * np.arange(80)])
_ROOM = 70.0  # ties this much further off in squared distance than the nearest are left out


@dataclass(frozen=True, eq=False)
class _Ties:
    """Subsets of the scores, ordered by size."""

    child: Ints  # (F, K) the subset with one more member, or -1
    member: Floats  # (F, K) 1 for members
    levels: list[tuple[Ints, Ints]]  # for each size from 2: a parent within its level, and the rest


def highest_by_faces(means: Floats, loadings: Floats, accuracy: float, patience: float) -> Floats:
    """Chances and errors (2, B, K) for scores means (B, K) + loadings (..., K, r) z."""
    classes, rank = loadings.shape[-2:]
    count = sum(math.comb(classes, size) for size in range(1, rank + 2))
    if count * means.size > _MOST_LEADS * patience:
        raise Declined(f"{classes} classes in {rank} directions meet in too many ways")
    ties, loadings = _ties(classes, rank + 1), loadings.reshape(-1, classes, rank)
    step = max(_BATCH_LEADS // (count * classes * rank), 1)
    batches = (slice(start, start + step) for start in range(0, len(means), step))
    return np.hstack([_chances(means[rows], loadings[rows], ties, accuracy) for rows in batches])


@lru_cache(maxsize=4)
def _ties(classes: int, largest: int) -> _Ties:
    def rank(subsets: Ints) -> Ints:
        return np.rint(comb(subsets, np.arange(1, subsets.shape[1] + 1)).sum(axis=1)).astype(int)

    starts = np.cumsum([0, *(math.comb(classes, size) for size in range(1, largest + 1))])
    child, member = np.full((starts[-1], classes), -1, dtype=np.int32), np.eye(starts[-1], classes)
    levels = []
    for size in range(2, largest + 1):
        subsets = np.array(list(combinations(range(classes), size)))
        subsets = subsets[np.argsort(rank(subsets))]
        faces = np.arange(starts[size - 1], starts[size])
        member[faces[:, None], subsets] = 1
        for dropped in range(size):
            parents = rank(np.delete(subsets, dropped, axis=1))
            child[starts[size - 2] + parents, subsets[:, dropped]] = faces
        levels.append((parents, subsets[:, -1]))
    return _Ties(child, member, levels)


def _chances(means: Floats, loadings: Floats, ties: _Ties, accuracy: float) -> Floats:
    """From two runs with different nodes and nudges, whose difference bounds the error.

    A nudge puts the scores in general position, and gives an exact tie to the first of them.
    """
    from bayessim.numerics.orthants import highest_chances

    nudge, nodes = min(accuracy * 2e-5, 1e-9), 10 if accuracy < 1e-7 else 7
    scale = np.abs(means) + np.abs(loadings).max(axis=(1, 2))[:, None]
    leads, distances = _leads(means - nudge * _nudges(means.shape[1]) * scale, loadings, ties)
    nearest = np.abs(leads[0, np.arange(len(means)), means.argmax(axis=1)]).min(axis=1)
    nearest = np.minimum(nearest, 38)[:, None]
    # The first step must be as short as the steepest tail needs.
    first = np.maximum(np.searchsorted(_EDGES, 1.5 / (nearest[:, 0] ** 2 + 4), side="right") - 2, 0)
    runs = np.empty((2, *means.shape))
    for i, room in enumerate(nearest**2 + _ROOM - distances):
        highest_chances(
            leads[i], room, ties.child, _EDGES, first, _collocation(nodes - 2 * i), runs[i]
        )
    chances = np.clip(runs[0], 0, 1)
    errors = 2 * np.abs(runs[0] - runs[1])
    errors += 8 * nudge * chances * (1 - np.log(np.maximum(chances, 1e-300)))
    errors += len(ties.child) * np.exp(-(nearest**2 + _ROOM) / 2) + 1e-300
    leak = np.abs(runs[0].sum(axis=1, keepdims=True) - 1)
    return np.array([chances, errors + np.where(leak > accuracy, leak, 0)])


@cache
def _nudges(classes: int) -> Floats:
    steps = np.random.default_rng(0).uniform(0.2, 1, (2, 1, classes)).cumsum(axis=-1)
    return steps / steps[..., -1:] * [[[1]], [[3]]]


def _leads(means: Floats, loadings: Floats, ties: _Ties) -> tuple[Floats, Floats]:
    """Leads (2, B, F, K) of each tie over each score, and the squared distance to each tie."""
    gaps = means[..., :, None] - means[..., None, :]
    normals = loadings[:, :, None] - loadings[:, None, :]
    lengths = np.sqrt((normals * normals).sum(axis=-1))
    leads, distances = [gaps / lengths], [np.zeros(means.shape)]
    for parent, added in ties.levels:
        lead = leads[-1][..., parent, added]
        unit = normals[:, parent, added] / lengths[:, parent, added, None]
        along = np.einsum("bfkr,bfr->bfk", normals[:, parent], unit)
        normals = normals[:, parent] - along[..., None] * unit[:, :, None]
        gaps = gaps[..., parent, :] - along * lead[..., None]
        lengths = np.sqrt(np.einsum("bfkr,bfkr->bfk", normals, normals))
        leads.append(gaps / lengths)
        distances.append(distances[-1][..., parent] + lead**2)
    every = np.where(ties.member, np.inf, np.concatenate(leads, axis=2))
    return np.ascontiguousarray(every), np.concatenate(distances, axis=2)


@cache
def _collocation(count: int) -> Floats:
    nodes, weights = legendre.leggauss(count)
    basis = np.linalg.inv(legendre.legvander(nodes, count - 1))
    to_the_end = -legendre.legval(nodes, legendre.legint(basis, lbnd=1)).T
    return np.vstack([nodes + 1, weights, to_the_end]) / 2
