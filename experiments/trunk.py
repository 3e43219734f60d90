"""Peaking: each feature lowers the Bayes error, yet a fitted rule's error turns and rises.

Trunk (1979), IEEE PAMI 1(3). The classes are N(μ, I) and N(-μ, I) with μ_i = 1 / √i.
"""

import numpy as np
import pandas as pd
import pymc as pm
from sklearn.base import BaseEstimator, ClassifierMixin

import bayessim as bs

WIDTHS = [1, 2, 5, 10, 20, 50, 100, 1000]
# The expected error for each training size and number of features.
TRUE = {
    4: [0.174187, 0.139658, 0.113832, 0.108594, 0.115382, 0.142862, 0.176672, 0.321046],
    25: [0.158655, 0.11358, 0.072353, 0.053534, 0.042873, 0.038971, 0.043952, 0.139293],
    100: [0.158655, 0.111115, 0.067085, 0.045949, 0.032289, 0.022032, 0.018495, 0.036851],
}


class SignedMean(ClassifierMixin, BaseEstimator):
    """Trunk's rule, sign(x · m), where m is the mean row with one class negated.

    `coef_` and `intercept_` let a study score it analytically.
    """

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        signs = np.where(y == self.classes_[1], 1, -1)
        self.coef_, self.intercept_ = signs @ X / len(X), 0.0
        return self

    def predict(self, X):
        return self.classes_[(X @ self.coef_ > 0).astype(int)]


def population(width):
    mean = np.arange(1, width + 1) ** -0.5
    return bs.from_distributions({"minus": pm.Normal.dist(-mean), "plus": pm.Normal.dist(mean)})


def table(widths=WIDTHS, replications=300):
    training, sweep = bs.Training(list(TRUE), replications, balanced=True), {"width": widths}
    study = bs.Study(
        population, {"trunk": SignedMean()}, training, simulation={"draws": 20_000}, sweep=sweep
    )
    tree, rows = bs.run(study), []
    for n, width in ((n, width) for n in TRUE for width in widths):
        ours = tree["performance"].sel(quantity="tpm", classifier="trunk", n_train=n, width=width)
        best = tree["oracle/value"].sel(quantity="bayes_error", by="analytic", width=width)
        found = {"ours": ours["value"].item(), "error": ours["error"].item()}
        true = {"true": TRUE[n][WIDTHS.index(width)], "Bayes error": best.item()}
        rows.append({"n": n, "features": width, **found, **true})
    return pd.DataFrame(rows)


if __name__ == "__main__":
    print(table().to_string(index=False, float_format="%.4f"))
