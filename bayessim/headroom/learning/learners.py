"""Classifiers of many shapes. Each maps training rows, labels and new rows to class scores (m, K).

A score is a log probability, up to a constant and a scale, which the stack supplies.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.covariance import ledoit_wolf
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

from bayessim.headroom.learning.boosting import boosted_trees
from bayessim.headroom.learning.forest import extra_trees
from bayessim.headroom.learning.kernels import KernelRidge
from bayessim.headroom.learning.mixtures import mixture_log_density
from bayessim.numerics.arrays import Floats, Ints, log
from bayessim.numerics.covariances import whitener
from bayessim.numerics.mixtures import GaussianMixture

# Rows arrive shuffled, so a learner that would be slow on all of them takes the first ones.
MIXTURE_ROWS = 4096  # of each class
SLOW_LEARNER_ROWS = 20_000
KERNEL_CENTRES = 400
_MANY_ROWS = 8192  # training rows
_RIDGE = 1e-3  # added to variances, which are about 1
_DEGREES_OF_FREEDOM = 4
_TREE_SEARCH_COLUMNS = 8


def logistic(rows: Floats, labels: Ints, new: Floats) -> Floats:
    return LogisticRegression(alpha=1, tol=1e-3).fit(rows, labels).predict_log_proba(new)


def additive_logistic(rows: Floats, labels: Ints, new: Floats) -> Floats:
    splines = SplineTransformer(4, knots="quantile", extrapolation="constant").fit(
        rows[:_MANY_ROWS]
    )

    def expanded(points: Floats) -> Floats:
        return np.hstack([points, 1.5 * splines.transform(points)])

    return logistic(expanded(rows), labels, expanded(new))


def quadratic_logistic(rows: Floats, labels: Ints, new: Floats) -> Floats:
    products = PolynomialFeatures(2, include_bias=False).fit(rows)
    splines = SplineTransformer(6, knots="quantile").fit(rows[:_MANY_ROWS])

    def expanded(points: Floats) -> Floats:
        return np.hstack([products.transform(points) / 2, 2 * splines.transform(points)])

    return logistic(expanded(rows), labels, expanded(new))


def student_discriminant(rows: Floats, labels: Ints, new: Floats) -> Floats:
    """Heavy-tailed classes of one shape, by a few steps of EM."""
    width = rows.shape[1]
    members = np.arange(labels.max() + 1)[:, None] == labels
    weights = np.ones(len(rows))
    for _ in range(4):
        means = (members * weights) @ rows / (members @ weights)[:, None]
        centred = rows - means[labels]
        whiten = whitener(centred.T * weights @ centred / len(rows) + _RIDGE * np.eye(width)).T
        weights = (_DEGREES_OF_FREEDOM + width) / (
            _DEGREES_OF_FREEDOM + ((centred @ whiten) ** 2).sum(axis=1)
        )
    distances = cdist(new @ whiten, means @ whiten, "sqeuclidean")
    log_kernel = -(_DEGREES_OF_FREEDOM + width) / 2 * np.log1p(distances / _DEGREES_OF_FREEDOM)
    return np.log(members.sum(axis=1)) + log_kernel


def gaussian_discriminant(rows: Floats, labels: Ints, new: Floats, covariance: str) -> Floats:
    """Shrunk, unlike the textbook fits, so that few rows or collinear columns cannot stop it."""
    members = [rows[labels == label] for label in range(labels.max() + 1)]
    means = np.array([own.mean(axis=0) for own in members])
    width = rows.shape[1]
    if covariance == "diagonal":
        spreads = [own.var(axis=0) + _RIDGE + 1 / len(own) for own in members]
    else:
        pooled = ledoit_wolf(rows - means[labels], assume_centered=True)[0] + _RIDGE * np.eye(width)
        spreads = [pooled] * len(members)
    if covariance == "per_class":
        centred = [own - mean for own, mean in zip(members, means, strict=True)]
        spreads = [(own.T @ own + width * pooled) / (len(own) + width) for own in centred]
    classes = map(GaussianMixture.single, means, spreads, np.log(np.bincount(labels)))
    return np.column_stack([each.log_density(new.T) for each in classes])


def mixtures(rows: Floats, labels: Ints, new: Floats, components: int, tied: bool) -> Floats:
    scores = []
    for label, count in enumerate(np.bincount(labels)):
        log_density = mixture_log_density(
            rows[labels == label][:MIXTURE_ROWS],
            new,
            components=int(np.clip(count // 20, 1, components)),
            tied=tied,
            ridge=5 * _RIDGE + 1 / count,
        )
        scores.append(log_density + np.log(count))
    return np.column_stack(scores)


def kernel_ridge(rows: Floats, labels: Ints, new: Floats) -> Floats:
    # The factor brings a fitted probability to about the scale of a logit.
    return 6 * KernelRidge(rows, labels, sharpness=1, centres=KERNEL_CENTRES)(new)


def neighbours(rows: Floats, labels: Ints, new: Floats, count: int, flatness: float) -> Floats:
    """The neighbour of rank r, counted from 0, has a vote of 1 / (r + `flatness`)."""
    classes = labels.max() + 1
    search = "kd_tree" if rows.shape[1] <= _TREE_SEARCH_COLUMNS else "brute"
    if search == "brute":
        rows = rows[:SLOW_LEARNER_ROWS]
    index = NearestNeighbors(n_neighbors=min(count, len(rows)), algorithm=search).fit(rows)
    nearest = labels[index.kneighbors(new, return_distance=False)]
    weights = 1 / (np.arange(nearest.shape[1]) + flatness)
    votes = np.column_stack([(nearest == label) @ weights for label in range(classes)])
    return _smoothed_log(votes / weights.sum())


def forest(rows: Floats, labels: Ints, new: Floats) -> Floats:
    tries = round(np.sqrt(rows.shape[1]))
    trees = 50 if len(rows) > _MANY_ROWS else 100
    return _smoothed_log(extra_trees(rows, labels, new, trees=trees, tries=tries, leaf=1)[0])


def boosting(rows: Floats, labels: Ints, new: Floats) -> Floats:
    if len(rows) > _MANY_ROWS:
        watched = len(rows) // 10
        return boosted_trees(rows, labels, new, rounds=100, leaves=24, bins=255, watched=watched)
    return boosted_trees(rows, labels, new, rounds=60, leaves=8, bins=63, watched=0)


def network(rows: Floats, labels: Ints, new: Floats) -> Floats:
    net = MLPClassifier(32, solver="lbfgs", alpha=4, max_iter=60, random_state=0)
    one_of_each_class = np.unique(labels, return_index=True)[1]
    used = np.union1d(np.arange(min(len(rows), SLOW_LEARNER_ROWS)), one_of_each_class)
    net.fit(rows[used].astype(np.float32), labels[used])
    return log(net.predict_proba(new))


def _smoothed_log(votes: Floats) -> Floats:
    """A class with no votes is unlikely, not impossible."""
    return np.log(votes + 0.04 / votes.shape[1])


@dataclass(frozen=True)
class Learner:
    name: str
    view: str  # the attribute of `Views` that it is shown
    scores: Callable[[Floats, Ints, Floats], Floats]


LEARNERS = (
    Learner("logistic", "with_every_level", logistic),
    Learner("naive Bayes", "all", partial(gaussian_discriminant, covariance="diagonal")),
    Learner("additive logistic", "leading_with_products", additive_logistic),
    Learner("LDA", "leading", partial(gaussian_discriminant, covariance="pooled")),
    Learner("QDA", "leading", partial(gaussian_discriminant, covariance="per_class")),
    Learner("QDA on ranks", "ranked", partial(gaussian_discriminant, covariance="per_class")),
    Learner("Student discriminant", "leading", student_discriminant),
    Learner("quadratic logistic", "few", quadratic_logistic),
    Learner("full mixtures", "strong", partial(mixtures, components=3, tied=False)),
    Learner("tied mixtures", "strong", partial(mixtures, components=12, tied=True)),
    Learner("rotated mixtures", "strong_rotated", partial(mixtures, components=4, tied=True)),
    Learner("rotated kernel", "rotated", kernel_ridge),
    Learner("boosting", "leading_with_products", boosting),
    Learner("network", "ranked", network),
    Learner("extra trees", "with_products", forest),
    Learner("neighbours", "all", partial(neighbours, count=16, flatness=2)),
    Learner("weighted neighbours", "weighted", partial(neighbours, count=32, flatness=5)),
    Learner("plain kernel", "all", kernel_ridge),
)
