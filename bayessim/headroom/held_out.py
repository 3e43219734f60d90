"""Class probabilities for each row, from learners that never saw it."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata
from threadpoolctl import threadpool_limits

from bayessim.data.dataset import Dataset
from bayessim.data.folds import Folds
from bayessim.headroom.encoding import encoded
from bayessim.headroom.learners import LEARNERS
from bayessim.headroom.projections import views
from bayessim.headroom.stack import stacked
from bayessim.numerics.arrays import Bools, Floats, Ints

# Scores beyond this many nats are compressed, so that a few wild ones cannot silence a learner.
_CONFIDENCE = 40


def held_out_posterior(
    data: Dataset,
    folds: Folds,
    rng: np.random.Generator,
    share: float = 1.0,
    advance: Callable[[float], object] = lambda done: None,
) -> Floats:
    """Shape (n, K). Each fold's learners train on `share` of the cases outside it.

    `advance` is called after each fold with the training rows it took.
    """
    rows, measured = encoded(data.features)
    ranked = rows.copy()
    ranked[:, :measured] = ndtri(rankdata(rows[:, :measured], axis=0) / (len(rows) + 1))
    scores = np.empty((len(LEARNERS), len(data.classes), len(data)))
    # Learners stop early by design; and on small arrays threads only wait for each other.
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        for test in folds.tests:
            train = _training_rows(~test, folds.case, data.labels, share, rng)
            scores[..., test] = _scores(rows, ranked, data, train, test)
            advance(len(train))
        return stacked(scores, data.labels, folds.tests)


def _training_rows(
    free: Bools, case: Ints, labels: Ints, share: float, rng: np.random.Generator
) -> Ints:
    rows = rng.permutation(np.flatnonzero(free))
    cases, first = np.unique(case[rows], return_index=True)
    by_class = cases[np.lexsort([first, labels[rows[first]]])]
    return rows[np.isin(case[rows], by_class[:: round(1 / share)])]


def _scores(rows: Floats, ranked: Floats, data: Dataset, train: Ints, test: Bools) -> Floats:
    present, labels = np.unique(data.labels[train], return_inverse=True)
    # A class with no training rows is left to the stack's intercept.
    scores = np.full((len(LEARNERS), len(data.classes), test.sum()), -np.log(len(train)))
    if len(present) < 2:
        return scores
    seen = views(rows, ranked, train, labels)
    for own, (view, learner) in zip(scores, LEARNERS, strict=True):
        found = learner(seen[view][train], labels, seen[view][test]).T
        gaps = np.minimum(found.max(axis=0) - found, 10 * _CONFIDENCE)
        own[present] = -_CONFIDENCE * np.log1p(gaps / _CONFIDENCE)
    return scores
