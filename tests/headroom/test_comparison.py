"""The user's own model beside the estimate."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline

import bayessim as bs
from bayessim.data.folds import Folds
from bayessim.data.roles import Roles, read_labelled
from bayessim.headroom.comparison import UserPredictions

RNG = np.random.default_rng(1)
SICK = RNG.random(3000) < 0.1
TABLE = pd.DataFrame({"x": RNG.normal(SICK), "y": pd.Categorical(np.where(SICK, "yes", "no"))})
DATA = read_labelled(TABLE, Roles(label="y")).data
RISK = expit(TABLE["x"].to_numpy() - 2)
BOTH = np.column_stack([1 - RISK, RISK])


def cross_validated(classifier):
    rng = np.random.default_rng(1)
    return UserPredictions.cross_validated(classifier, DATA, Folds.of(DATA, 5, rng), TABLE, rng)


def recorded(predictions, **columns):
    stored = pd.DataFrame(columns, index=TABLE.index)
    return UserPredictions.recorded(predictions, stored, DATA, bs.Costs.named(DATA.classes))


def test_a_seed_repeats_the_classifiers_probabilities():
    first, again = (cross_validated(RandomForestClassifier(1)).probabilities for _ in range(2))
    assert np.array_equal(first, again)


def test_tied_probabilities_in_a_pipeline_that_picks_columns_by_name():
    by_name = make_column_transformer(("passthrough", ["x"]))
    flat = LogisticRegression(C=1e-6, l1_ratio=1, solver="liblinear")  # every coefficient is 0
    assert cross_validated(make_pipeline(by_name, flat)).probabilities == pytest.approx(0.5)


class Cautious(LogisticRegression):
    def predict(self, X):
        return self.classes_[1 * (self.predict_proba(X)[:, 1] > 0.1)]


@pytest.mark.parametrize(
    "classifier", [FixedThresholdClassifier(LogisticRegression(), threshold=0.1), Cautious()]
)
def test_a_threshold_classifier_keeps_its_decisions(classifier):
    actions = cross_validated(classifier).actions
    assert np.mean(actions != DATA.labels) == pytest.approx(norm.sf(0.5), abs=0.04)


@pytest.mark.parametrize(
    ("predictions", "columns"),
    [
        (RISK, {}),
        (BOTH, {}),
        (pd.DataFrame({"yes": RISK, "no": 1 - RISK}), {}),
        ({"no": 1 - RISK}, {}),
        ("score", {"score": RISK}),
        ("P(no)", {"P(no)": 1 - RISK}),
        ({"yes": "a", "no": "b"}, {"a": RISK, "b": 1 - RISK}),
    ],
)
def test_probabilities_in_each_form(predictions, columns):
    assert recorded(predictions, **columns).probabilities == pytest.approx(BOTH)


@pytest.mark.parametrize(
    ("predictions", "cause"),
    [
        (10 * RISK, "neither a class nor a probability"),
        (BOTH / 2, "sum to 0.5"),
        ({"maybe": RISK}, "no class 'maybe'"),
        (np.r_[np.nan, RISK[1:]], "Row 0 has no prediction"),
    ],
)
def test_bad_probabilities(predictions, cause):
    with pytest.raises(bs.InputError, match=cause):
        recorded(predictions)


class KnowsTheDigit(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[(X[:, 0] * 1e6).astype(int) % 2]


def test_a_classifier_that_beats_the_stack_bounds_the_estimate(few_learners):
    x, flipped = RNG.random(200), np.arange(200) % 10 == 0
    found = bs.estimate_bayes_error(
        x, (x * 1e6).astype(int) % 2 ^ flipped, classifier=KnowsTheDigit(), rng=1
    )
    assert found.others["held_out_error"].value > 0.35
    assert found.value == pytest.approx(0.1) and found.interval[1] < 0.17
    assert found.gap.value == pytest.approx(0) and "beat the stack" in found.notes[0]
