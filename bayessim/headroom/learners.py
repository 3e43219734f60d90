"""Classifiers of many shapes. Each maps training rows, labels and new rows to class scores (m, K).

Rows arrive shuffled, so a learner that would be slow on all of them takes the first few thousand.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.spatial.distance import cdist
from sklearn import mixture
from sklearn.covariance import ledoit_wolf
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import PolynomialFeatures, SplineTransformer

from bayessim.headroom.kernels import BLOCK, KernelRidge
from bayessim.numerics.arrays import Floats, Ints, log
from bayessim.numerics.covariances import whitener
from bayessim.numerics.mixtures import GaussianMixture

type Learner = Callable[[Floats, Ints, Floats], Floats]

_RIDGE = 1e-3  # added to variances, which are about 1
_TAILS = 4  # degrees of freedom


def logistic(rows: Floats, labels: Ints, new: Floats) -> Floats:
    return LogisticRegression(alpha=1, tol=1e-3).fit(rows, labels).predict_log_proba(new)


def spline_logistic(rows: Floats, labels: Ints, new: Floats) -> Floats:
    splines = SplineTransformer(4, knots="quantile", extrapolation="constant").fit(rows[:BLOCK])
    rows, new = (np.hstack([part, 1.5 * splines.transform(part)]) for part in (rows, new))
    return logistic(rows, labels, new)


def quadratic_logistic(rows: Floats, labels: Ints, new: Floats) -> Floats:
    products = PolynomialFeatures(2, include_bias=False).fit(rows)
    splines = SplineTransformer(6, knots="quantile").fit(rows[:BLOCK])
    rows, new = (
        np.hstack([products.transform(x) / 2, 2 * splines.transform(x)]) for x in (rows, new)
    )
    return logistic(rows, labels, new)


def student(rows: Floats, labels: Ints, new: Floats) -> Floats:
    """Heavy-tailed classes of one shape, by a few steps of EM."""
    (n, width), members = rows.shape, np.arange(labels.max() + 1)[:, None] == labels
    weights = np.ones(n)
    for _ in range(4):
        means = (members * weights) @ rows / (members @ weights)[:, None]
        centred = rows - means[labels]
        whiten = whitener(centred.T * weights @ centred / n + _RIDGE * np.eye(width)).T
        weights = (_TAILS + width) / (_TAILS + ((centred @ whiten) ** 2).sum(axis=1))
    distances = cdist(new @ whiten, means @ whiten, "sqeuclidean")
    return np.log(members.sum(axis=1)) - (_TAILS + width) / 2 * np.log1p(distances / _TAILS)


def gaussian(rows: Floats, labels: Ints, new: Floats, covariance: str) -> Floats:
    """Shrunk, unlike the textbook fits, so that few rows or collinear columns cannot stop it."""
    members = [rows[labels == k] for k in range(labels.max() + 1)]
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
    return np.column_stack([gaussian.log_density(new.T) for gaussian in classes])


def mixtures(rows: Floats, labels: Ints, new: Floats, components: int, covariance: str) -> Floats:
    scores = []
    for k, count in enumerate(np.bincount(labels)):
        model = mixture.GaussianMixture(
            int(np.clip(count // 20, 1, components)),
            covariance_type=covariance,
            reg_covar=5 * _RIDGE + 1 / count,
            max_iter=25,
            tol=3e-3,
            random_state=0,
        )
        own = rows[labels == k][:BLOCK]
        scores.append(model.fit(own.repeat(1 + (count == 1), 0)).score_samples(new) + np.log(count))
    return np.column_stack(scores)


def kernel_ridge(rows: Floats, labels: Ints, new: Floats, sharpness: float) -> Floats:
    # The factor brings a fitted probability to about the scale of a logit.
    return 6 * KernelRidge(rows, labels, sharpness, centres=400)(new)


def boosting(rows: Floats, labels: Ints, new: Floats) -> Floats:
    large = len(rows) > 2 * BLOCK
    trees = HistGradientBoostingClassifier(
        max_iter=100 if large else 60,
        learning_rate=0.15,
        max_leaf_nodes=24 if large else 8,
        min_samples_leaf=int(np.clip(len(rows) // 20, 2, 20)),
        max_bins=255 if large else 63,
        l2_regularization=3,
        early_stopping=False,
        random_state=0,
    )
    return log(trees.fit(rows, labels).predict_proba(new))


def network(rows: Floats, labels: Ints, new: Floats) -> Floats:
    net = MLPClassifier(32, solver="lbfgs", alpha=4, max_iter=60, random_state=0)
    some = np.union1d(np.arange(min(len(rows), 5 * BLOCK)), np.unique(labels, return_index=True)[1])
    net.fit(rows[some].astype(np.float32), labels[some])
    return log(net.predict_proba(new))


# Each learner, with the view of the columns that it is given.
LEARNERS: tuple[tuple[str, Learner], ...] = (
    ("all", logistic),
    ("all", partial(gaussian, covariance="diagonal")),
    ("leading", spline_logistic),
    ("leading", partial(gaussian, covariance="pooled")),
    ("leading", partial(gaussian, covariance="per_class")),
    ("ranked", partial(gaussian, covariance="per_class")),
    ("leading", student),
    ("few", quadratic_logistic),
    ("leading", partial(mixtures, components=6, covariance="spherical")),
    ("strong", partial(mixtures, components=3, covariance="full")),
    ("strong", partial(mixtures, components=12, covariance="tied")),
    ("strong turned", partial(mixtures, components=4, covariance="tied")),
    ("weighted", partial(kernel_ridge, sharpness=1)),
    ("weighted", partial(kernel_ridge, sharpness=6)),
    ("turned", partial(kernel_ridge, sharpness=1)),
    ("leading", boosting),
    ("ranked", network),
)
