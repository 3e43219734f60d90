"""Rules that take the highest of several linear scores, in any number of directions."""

import math
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import combinations

import numpy as np
from numpy.polynomial import legendre
from scipy.special import comb

from bayessim.analytic.gaussian.mixing import mix
from bayessim.analytic.gaussian.whitening import cholesky_factors, whitener
from bayessim.analytic.task import Answer, Inapplicable, Task
from bayessim.core import Declined, Gaussians
from bayessim.numerics.arrays import EPS, Floats, Ints

ACCURACY = {2: 1e-8, 3: 1e-6}
ACCURACY_BEYOND = 1e-5
_MOST_LEADS = 4e7
_BATCH_LEADS = 2**21
_ROOM = 70.0  # ties this much further off in squared distance than the nearest are left out
_NUDGE = 2e-13


@dataclass(frozen=True, eq=False)
class _Ties:
    """Subsets of the scores, ordered by size."""

    child: Ints  # (F, K) the subset with one more member, or -1
    member: Floats  # (F, K) 1 for members
    levels: list[tuple[Ints, Ints]]  # for each size from 2: a parent within its level, and the rest


def linear_scores(task: Task) -> Answer:
    gaussians = task.only_gaussians()
    bonus = _log_stakes(task.loss)
    means, loadings, rounding = _normal_scores(task, gaussians)
    rank, (rules, components, classes) = loadings.shape[-1], means.shape
    if rank < 2:
        raise Inapplicable  # thresholds are exact further into the tails
    count = sum(math.comb(classes, size) for size in range(1, rank + 2))
    if count * classes * means[..., 0].size > _MOST_LEADS:
        raise Declined(f"{classes} classes in {rank} directions meet in too many ways")
    means = (means + (task.offsets + bonus)[:, None]).reshape(-1, classes)
    loadings = np.broadcast_to(loadings, (rules, components, classes, rank)).reshape(
        -1, classes, rank
    )
    ties, accuracy = _ties(classes, rank + 1), ACCURACY.get(rank, ACCURACY_BEYOND)
    step = max(_BATCH_LEADS // (count * classes * rank), 1)
    nodes = 10 if max(accuracy, task.accuracy) < 1e-7 else 7
    table = np.zeros((2, len(means), task.loss.shape[1]))
    for start in range(0, len(means), step):
        rows = slice(start, start + step)
        table[:, rows, :classes] = _chances(means[rows], loadings[rows], ties, nodes)
    table[1] += table[0] * 4 * rounding * (1 - np.log(np.maximum(table[0], 1e-300)))
    logs = np.log(table).reshape(2, rules, components, -1)
    return Answer(*mix(logs, gaussians), "recursion over the faces of linear regions", accuracy)


def _log_stakes(loss: Floats) -> Floats:
    """What to add to each score so that the highest wins, if each class has one cost of error."""
    classes = len(loss)
    regret = loss - loss.diagonal()[:, None]
    stakes = regret[np.arange(classes), np.arange(classes) - 1]
    even = regret[:, :classes] == stakes[:, None] * (1 - np.eye(classes))
    if not (even.all() and (stakes > 0).all() and (regret[:, classes:] >= stakes[:, None]).all()):
        raise Inapplicable
    return np.log(stakes)


def _normal_scores(task: Task, gaussians: Gaussians) -> tuple[Floats, Floats, float]:
    """Means (M, C, K) of the scores without offsets, and their loadings on standard normals."""
    covariances = gaussians.covariances
    if task.form is None:
        if gaussians.is_mixture or (covariances != covariances[0]).any():
            raise Inapplicable
        centres, rounding = gaussians.means - gaussians.means[0], 4 * EPS
        if gaussians.diagonal:
            centres = centres / np.sqrt(covariances[0])
        else:
            inverse, rounding = whitener(covariances[0])
            centres = centres @ inverse.T
        centres = _fewest_columns(centres)
        means = -((centres[:, None] - centres) ** 2).sum(axis=-1) / 2
        shape = (len(task.offsets), *means.shape)
        return np.broadcast_to(means, shape), centres[None, None], rounding
    form = task.form.on(gaussians.columns)
    if form.quadratic is not None and (form.quadratic != form.quadratic[:, :1]).any():
        raise Inapplicable
    linear = form.linear - form.linear[:, :1]
    means = (gaussians.means - form.origin[:, None]) @ linear.mT
    if gaussians.diagonal:
        loadings, rounding = linear[:, None] * np.sqrt(covariances)[:, None], 4 * EPS
    else:
        factors, rounding = cholesky_factors(gaussians)
        loadings = linear[:, None] @ factors
    shape = (len(task.offsets), *means.shape[1:])
    return np.broadcast_to(means, shape), _fewest_columns(loadings), rounding


def _fewest_columns(loadings: Floats) -> Floats:
    _, strengths, axes = np.linalg.svd(loadings, full_matrices=False)
    rank = int((strengths > 1e-12 * strengths[..., :1]).sum(axis=-1).max())
    # A product, so that classes with the same loadings keep exactly the same ones.
    return loadings @ axes.mT[..., :rank]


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


def _chances(means: Floats, loadings: Floats, ties: _Ties, nodes: int) -> Floats:
    """Chances and errors (2, B, K), from two runs with different nodes and nudges.

    A nudge puts the scores in general position, and gives an exact tie to the first of them.
    """
    from bayessim.numerics.orthants import highest_chances

    batch, classes = means.shape
    means = np.maximum(means - means.max(axis=1, keepdims=True), -1e6)
    means[np.isnan(means)] = -1e6
    runs = np.empty((2, batch, classes))
    nudged = means - _nudges(classes)[:, None] * (
        np.abs(means) + np.abs(loadings).max(axis=(1, 2))[:, None]
    )
    all_leads, all_distances = _leads(nudged, loadings, ties)
    for run, leads, distances, count in zip(
        runs, all_leads, all_distances, (nodes, nodes - 2), strict=True
    ):
        nearest = np.abs(leads[np.arange(batch), means.argmax(axis=1)]).min(axis=1)
        nearest = np.minimum(nearest, 38)
        room = nearest[:, None] ** 2 + _ROOM - distances
        edges = _time_edges(nearest.max())
        highest_chances(leads, room, ties.child, edges, _collocation(count), run)
    chances = np.clip(runs[0], 0, 1)
    left_out = len(ties.child) * np.exp(-(nearest**2 + _ROOM) / 2) + 1e-300
    nudge = 8 * _NUDGE * (1 - np.log(np.maximum(chances, 1e-300)))
    leak = np.abs(runs[0].sum(axis=1) - 1)
    leak[leak < 1e-9] = 0
    errors = 2 * np.abs(runs[0] - runs[1]) + chances * nudge + (left_out + leak)[:, None]
    return np.array([chances, errors])


@cache
def _nudges(classes: int) -> Floats:
    steps = np.random.default_rng(0).uniform(0.2, 1, (2, classes)).cumsum(axis=1)
    return _NUDGE * steps / steps[:, -1:] * [[1], [3]]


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


def _time_edges(nearest: float) -> Floats:
    """In log t: steps that start as short as the steepest tail needs, up to where a nudge tells."""
    first = min(1.5 / (nearest**2 + 4), 0.5)
    graded = first * 2.0 ** np.arange(math.ceil(math.log2(0.75 / first)))
    return np.concatenate([[0], graded, graded[-1] + 0.5 * np.arange(1, 80)])


@cache
def _collocation(count: int) -> Floats:
    nodes, weights = legendre.leggauss(count)
    basis = np.linalg.inv(legendre.legvander(nodes, count - 1))
    to_the_end = -legendre.legval(nodes, legendre.legint(basis, lbnd=1)).T
    return np.vstack([nodes + 1, weights, to_the_end]) / 2
