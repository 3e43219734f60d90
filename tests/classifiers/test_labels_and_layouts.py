"""An estimator must do what it would by hand, whatever labels and table it is shown."""

from copy import deepcopy

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, StackingClassifier
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer, recall_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

import bayessim as bs
from bayessim.replication.replications import replay

SITES = ["north", "east", "south"]
PROBLEM = bs.Problem(
    bs.from_distributions(
        {
            "well": {"u": pm.Normal.dist(), "site": pm.Categorical.dist([0.45, 0.1, 0.45])},
            "ill": {"u": pm.Normal.dist(0.8), "site": pm.Categorical.dist([0.2, 0.6, 0.2])},
        },
        priors=[0.85, 0.15],
        levels={"site": SITES},
    )
)
X, Y = PROBLEM.population.sample(400, rng=1)
NAMED_F1 = make_scorer(f1_score, pos_label="ill")


@pytest.mark.parametrize(
    ("model", "grid"),
    [
        (LogisticRegression(), {"class_weight": [None, {"well": 1, "ill": 5}]}),
        (
            make_pipeline(RandomUnderSampler(random_state=0), LogisticRegression()),
            [{"randomundersampler__sampling_strategy": [{"well": 250}, {"well": 50}]}],
        ),
    ],
)
def test_candidates_may_name_classes_that_are_shown_as_numbers(model, grid):
    own = GridSearchCV(model, grid, scoring=NAMED_F1).fit(X, Y)
    assert own.best_index_ == 1
    found = bs.fit(GridSearchCV(model, grid, scoring="f1"), X, Y, PROBLEM)
    assert (found.predict(X) == own.predict(X)).all()


def test_a_scorer_may_name_a_class_that_xgboost_is_shown_as_a_number():
    trees, grid = XGBClassifier(n_estimators=3, max_depth=2, n_jobs=1), {"scale_pos_weight": [1, 6]}
    own = GridSearchCV(trees, grid, scoring="f1").fit(X, Y == "ill")
    found = bs.fit(GridSearchCV(trees, grid, scoring=NAMED_F1), X, Y, PROBLEM)
    assert ((found.predict(X) == "ill") == own.predict(X)).all()


def test_a_search_needs_only_the_score_that_it_refits_by():
    scoring = {
        "none": lambda *given: np.nan,
        "f1": "f1",
        "ill": make_scorer(recall_score, labels=["ill"], average="macro"),
    }
    search = GridSearchCV(LogisticRegression(), {"alpha": [1e6, 0]}, scoring=scoring, refit="ill")
    expected = LogisticRegression(alpha=0).fit(X, Y).predict_proba(X)[:, ::-1]
    np.testing.assert_allclose(bs.fit(search, X, Y, PROBLEM).posterior(X), expected, atol=1e-3)


def test_a_search_inside_another_estimator_must_score_something_too():
    search = GridSearchCV(GaussianNB(), {"var_smoothing": [0, 1]}, scoring=lambda *given: np.nan)
    with pytest.raises(bs.FitFailed, match="could score no candidate"):
        bs.fit(bs.OwnDecisions(search), X, Y, PROBLEM)


SCALED = StandardScaler(), make_column_selector(dtype_include="number")


def encoding(picked, **settings):
    columns = make_column_transformer((OneHotEncoder(**settings), picked), SCALED)
    return make_pipeline(columns, LogisticRegression())


@pytest.mark.parametrize(
    ("model", "dtype"),
    [
        (encoding(make_column_selector(dtype_exclude="number")), object),
        (encoding(make_column_selector(dtype_include=object)), object),
        (encoding(make_column_selector(dtype_include="category")), "category"),
        (encoding(["site"], drop=["east"]), object),
        (encoding([1], drop=["east"]), object),
        (encoding(["site"], categories=[SITES], handle_unknown="ignore"), object),
        (
            make_pipeline(make_column_transformer(SCALED, remainder=OneHotEncoder()), GaussianNB()),
            object,
        ),
        (HistGradientBoostingClassifier(categorical_features=["site"], max_iter=3), "category"),
    ],
)
def test_a_pipeline_that_expects_text_gets_the_names_of_the_levels(model, dtype):
    site = pd.Series(np.array(SITES)[X[:, 1].astype(int)], dtype=dtype)
    table = pd.DataFrame({"u": X[:, 0], "site": site})
    expected = clone(model).fit(table, Y).predict_proba(table)[:, ::-1]
    np.testing.assert_allclose(bs.fit(model, X, Y, PROBLEM).posterior(X), expected, atol=1e-6)


def test_an_encoder_of_a_column_that_is_not_there_is_a_failed_fit():
    model = make_pipeline(
        make_column_transformer((OneHotEncoder(drop=["east"]), [7])), GaussianNB()
    )
    with pytest.raises(bs.FitFailed):
        bs.fit(model, X, Y, PROBLEM)


THRESHOLD = FixedThresholdClassifier(LogisticRegression(), threshold=0.9)


@pytest.mark.parametrize(
    "model",
    [
        StackingClassifier([("bayes", GaussianNB())], final_estimator=THRESHOLD),
        RFE(THRESHOLD, importance_getter="estimator_.coef_"),
    ],
)
def test_a_threshold_that_has_the_last_word_is_kept(model):
    assert (bs.fit(model, X, Y, PROBLEM).predict(X) == clone(model).fit(X, Y).predict(X)).all()


class WithoutClasses(ClassifierMixin, BaseEstimator):
    def __init__(self, second):
        self.second = second

    def fit(self, X, y):
        self.model_ = LogisticRegression(class_weight={self.second == "ill": 30}, tol=1e-10).fit(
            X, y == self.second
        )
        return self

    def predict_proba(self, X):
        return self.model_.predict_proba(X)


@pytest.mark.parametrize("second", ["well", "ill"])
def test_unnamed_probabilities_may_be_sorted_or_in_the_problems_order(second):
    expected = (
        LogisticRegression(class_weight={True: 30}, tol=1e-10).fit(X, Y == "ill").predict_proba(X)
    )
    found = bs.fit(WithoutClasses(second), X, Y, PROBLEM).posterior(X)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("names", [("well", "ill"), ("0", "1")])
@pytest.mark.parametrize(
    "model",
    [
        bs.LDA(),
        XGBClassifier(n_estimators=3, n_jobs=1),
        make_pipeline(make_column_transformer((StandardScaler(), ["x"])), LogisticRegression()),
    ],
)
def test_a_measure_can_hold_the_estimator_against_its_training_set(model, names):
    def own(scored):
        assert hasattr(scored.estimator, "decision_function") == hasattr(model, "decision_function")
        wrong = deepcopy(scored.estimator).predict(scored.X) != scored.y
        return [wrong.mean(), 1 - scored.estimator.score(scored.X, scored.y)]

    problem = bs.Problem(bs.from_distributions({c: pm.Normal.dist(k) for k, c in enumerate(names)}))
    found = replay(problem, model, bs.Training(measures=["apparent_error", own]), 80, 0, 1).scores
    assert [found["own_0"], found["own_1"]] == pytest.approx([found["apparent_error"]] * 2)
