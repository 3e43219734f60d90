"""`estimate_bayes_error` beside one five-fold cross-validation of scikit-learn's boosting."""

from functools import partial

import numpy as np
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_val_score

import bayessim as bs
from benchmarks.measure import print_table, seconds


def clusters(rows, width):
    return make_classification(rows, width, n_informative=width // 3, flip_y=0.1, random_state=0)


def embeddings(rows, width):
    """Noisy mixtures of 30 latent factors, on which the class depends."""
    factors, labels = make_classification(rows, 30, n_informative=10, flip_y=0.1, random_state=0)
    rng = np.random.default_rng(0)
    return factors @ rng.normal(size=(30, width)) + 3 * rng.normal(size=(rows, width)), labels


def timings():
    bs.estimate_bayes_error(*clusters(100, 6), rng=0)  # compiles the kernels
    for build, rows, width in (
        (clusters, 2000, 10),
        (clusters, 50_000, 50),
        (embeddings, 5000, 768),
    ):
        X, y = build(rows, width)
        boosting = HistGradientBoostingClassifier(random_state=0)
        ours = seconds(partial(bs.estimate_bayes_error, X, y, rng=0), 1)
        theirs = seconds(partial(cross_val_score, boosting, X, y, cv=5), 1)
        yield f"{rows:,} × {width}", ours, theirs, ours / theirs


def main():
    header = ["table", "bayessim (s)", "boosting, five folds (s)", "times as long"]
    print_table("The Bayes error of a table", header, timings())
