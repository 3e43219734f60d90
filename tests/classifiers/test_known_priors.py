"""`known_priors=True`, whatever the estimator did to the classes' shares."""

import numpy as np
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from imblearn.ensemble import BalancedBaggingClassifier
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier
from scipy.special import softmax
from scipy.stats import norm
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    ExtraTreesClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

import bayessim as bs

pytestmark = pytest.mark.filterwarnings("error")
CLASSES = {"no": pm.Normal.dist(0), "yes": pm.Normal.dist(2)}
PROBLEM = bs.Problem(bs.from_distributions(CLASSES, priors=[0.9, 0.1]))
X, Y = PROBLEM.population.sample(3000, rng=1)
GRID = np.linspace(-5, 7, 2401)
JOINT = np.array([0.9 * norm.pdf(GRID), 0.1 * norm.pdf(GRID, 2)]) * (GRID[1] - GRID[0])

LOGISTIC = LogisticRegression(class_weight="balanced")
SVM = LinearSVC(class_weight="balanced")
LIGHTGBM = {"n_estimators": 40, "num_leaves": 4, "verbose": -1, "n_jobs": 1}
WITH_POSTERIORS = {
    "smote": make_pipeline(SMOTE(), LogisticRegression()),
    "smote, naive Bayes": make_pipeline(SMOTE(), GaussianNB()),
    "undersampled": make_pipeline(RandomUnderSampler(), LogisticRegression()),
    "partly undersampled": make_pipeline(
        RandomUnderSampler(sampling_strategy=0.4), LogisticRegression()
    ),
    "is_unbalance": LGBMClassifier(is_unbalance=True, **LIGHTGBM),
    "scale_pos_weight": XGBClassifier(n_estimators=20, max_depth=2, scale_pos_weight=4, n_jobs=1),
    "soft vote": VotingClassifier([("a", LOGISTIC), ("b", GaussianNB())], voting="soft"),
    "bagged": BaggingClassifier(LOGISTIC, 3),
}
WITHOUT_POSTERIORS = {
    "svm": SVM,
    "smote, svm": make_pipeline(SMOTE(), LinearSVC()),
    "weights in a grid": GridSearchCV(LinearSVC(), {"class_weight": ["balanced"]}, cv=2),
    "hard vote": VotingClassifier([("a", LOGISTIC), ("b", SVM), ("c", LOGISTIC)]),
    "bagged svm": BaggingClassifier(SVM, 3),
    "balanced bagging": BalancedBaggingClassifier(LinearSVC(), 3),
    "adaboost": AdaBoostClassifier(n_estimators=10),
    "undersampled adaboost": make_pipeline(
        RandomUnderSampler(), AdaBoostClassifier(n_estimators=10)
    ),
}


def regret(rule):
    """Left at equal priors it is 0.089, and always answering "no" makes it 0.030."""
    missed = np.where(rule.predict(GRID) == "yes", JOINT[0], JOINT[1])
    return (missed - JOINT.min(axis=0)).sum()


def mean_risk(rule):
    return JOINT.sum(axis=0) @ rule.posterior(GRID)[:, 1]


def moved(estimator):
    return bs.fit(estimator, X, Y, PROBLEM, known_priors=True, rng=1)


@pytest.mark.parametrize("name", WITH_POSTERIORS)
def test_a_posterior_is_moved_from_the_priors_that_it_shows(name):
    rule = moved(WITH_POSTERIORS[name])
    assert regret(rule) < 0.004
    assert mean_risk(rule) == pytest.approx(0.1, abs=0.015)


@pytest.mark.parametrize("name", WITHOUT_POSTERIORS)
def test_labels_votes_and_shrunken_scores_meet_the_priors(name):
    assert regret(moved(WITHOUT_POSTERIORS[name])) < 0.01


def test_rows_that_a_fit_has_learnt_by_heart_do_not_mislead():
    """It keeps every rare row and few common ones, so in sample it never misses the rare class."""
    trees = make_pipeline(RandomUnderSampler(), ExtraTreesClassifier(10))
    rule, plain = moved(trees), bs.fit(trees, X, Y, PROBLEM, rng=1)
    expected = plain.posterior(GRID) * [0.9, 0.1]
    np.testing.assert_allclose(rule.posterior(GRID), expected / expected.sum(axis=1)[:, None])


@pytest.mark.parametrize(
    "estimator",
    [RandomForestClassifier(10), KNeighborsClassifier(), LGBMClassifier(**LIGHTGBM)],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_estimator_that_weights_nothing_keeps_exactly_the_training_shares(estimator):
    expected = bs.fit(estimator, X, Y, PROBLEM, rng=1).posterior(GRID)
    expected *= np.array([0.9, 0.1]) / [np.mean(Y == "no"), np.mean(Y == "yes")]
    expected /= expected.sum(axis=1)[:, None]
    np.testing.assert_allclose(moved(estimator).posterior(GRID), expected)


THREE = bs.Problem(
    bs.from_distributions({k: pm.Normal.dist(k) for k in range(3)}, priors=[0.2, 0.5, 0.3])
)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(weights=st.tuples(*[st.sampled_from([0.2, 1, 1.3, 7])] * 3), seed=st.integers(0, 99))
def test_the_priors_of_a_weighted_logistic_regression_are_found_exactly(weights, seed):
    rows, labels = THREE.population.sample(60, rng=seed)
    estimator = LogisticRegression(class_weight=dict(enumerate(weights)), tol=1e-10)
    rule = bs.fit(estimator, rows, labels, THREE, known_priors=True)
    positions = labels.astype(int)
    offsets = np.log(THREE.population.priors / (np.bincount(positions) * weights))
    expected = softmax(estimator.fit(rows, positions).decision_function(rows) + offsets, axis=1)
    np.testing.assert_allclose(rule.posterior(rows), expected, atol=1e-3)


def test_labels_that_cannot_be_moved_are_refused():
    vote = VotingClassifier([("a", make_pipeline(SMOTE(), LogisticRegression()))])
    with pytest.raises(bs.FitFailed, match="cannot be moved to known priors"):
        moved(vote)
