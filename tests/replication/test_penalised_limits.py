"""A penalty that the data would outgrow is no part of `approximation`."""

import pymc as pm
import pytest
from scipy.stats import norm
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import bayessim as bs
from bayessim.replication.limit import approximation

CLASSES = {"no": pm.Normal.dist(0), "yes": pm.Normal.dist(2)}
PROBLEM = bs.Problem(bs.from_distributions(CLASSES, priors=[0.9, 0.1]))


def limit_of(estimator):
    return approximation(PROBLEM, estimator, bs.Training(), 0)


@pytest.mark.parametrize(
    "estimator",
    [LogisticRegression(C=1e-4), make_pipeline(StandardScaler(), LogisticRegression(alpha=1e6))],
    ids=["C", "alpha"],
)
def test_a_true_model_has_none_under_any_penalty(estimator):
    assert limit_of(estimator).value < 1e-6


def test_ridge_tends_to_least_squares():
    cut = 0.2 + (0.5 - 0.1) * 1.36 / 0.18  # mean of x, plus the rise needed over the slope
    true = 0.9 * norm.sf(cut) + 0.1 * norm.cdf(cut - 2) - bs.bayes_error(PROBLEM).value
    limit = limit_of(RidgeClassifier(alpha=1e6))
    assert abs(limit.value - true) < 4 * limit.error < 1e-3


@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(PolynomialFeatures(), LogisticRegression(alpha=1e5)),
        DecisionTreeClassifier(min_samples_leaf=5000),
    ],
    ids=["penalty", "leaf size"],
)
def test_fits_that_are_still_held_back_give_no_number(estimator):
    assert limit_of(estimator) is None


def test_an_imputer_that_keeps_its_rows_is_not_fitted_to_huge_sets():
    classes = {name: pm.Normal.dist(mean, shape=3) for mean, name in enumerate("ab")}
    problem = bs.Problem(bs.from_distributions(classes).with_missing({"x": 0.1}))
    limits = [
        approximation(problem, make_pipeline(imputer, bs.LDA()), bs.Training(), 0)
        for imputer in (KNNImputer(), SimpleImputer())
    ]
    assert limits[0] is None and limits[1].value < 0.01


@pytest.mark.filterwarnings("ignore")
def test_a_model_that_tunes_its_own_penalty_has_a_limit():
    assert limit_of(LogisticRegressionCV(cv=2)).value < 1e-4
