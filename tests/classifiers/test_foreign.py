"""Other people's estimators: their decisions, labels, seeds and faulty answers."""

import numpy as np
import pymc as pm
import pytest
from imblearn import FunctionSampler
from imblearn.pipeline import make_pipeline as with_samplers
from lightgbm import LGBMClassifier
from scipy.special import log_softmax
from scipy.stats import norm
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import SelectFromModel, SelectKBest, f_regression
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LassoCV, LogisticRegression, SGDClassifier
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GridSearchCV,
    KFold,
    ShuffleSplit,
    TunedThresholdClassifierCV,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid, NeighborhoodComponentsAnalysis
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from xgboost import XGBClassifier

import bayessim as bs
from bayessim.replication.replications import replay, score_replications

pytestmark = pytest.mark.filterwarnings("error")
GRID = np.linspace(-3, 5, 201)[:, None]


def normals(names=("no", "yes"), priors=None, costs=None):
    classes = {name: pm.Normal.dist(k) for k, name in enumerate(names)}
    return bs.Problem(bs.from_distributions(classes, priors=priors), costs)


RARE = normals(priors=[0.9, 0.1], costs={"no": {"yes": 1}, "yes": {"no": 2}})
X, Y = RARE.population.sample(1000, rng=1)
THRESHOLD = FixedThresholdClassifier(LogisticRegression(), threshold=0.1)


def scores(problem, estimator, n=40):
    return score_replications(problem, {"": estimator}, bs.Training(), n, range(4), 1)[""]


@pytest.mark.parametrize("known_priors", [False, True])
@pytest.mark.parametrize(
    "estimator",
    [
        THRESHOLD,
        TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=10),
        make_pipeline(StandardScaler(), THRESHOLD),
        GridSearchCV(THRESHOLD, {"threshold": [0.1, 0.2]}, scoring="balanced_accuracy", cv=2),
        bs.OwnDecisions(LogisticRegression(class_weight="balanced")),
        bs.OwnDecisions(bs.LDA()),
    ],
    ids=range(6),
)
def test_own_decisions_are_kept_and_so_is_the_posterior(estimator, known_priors):
    rule, own = bs.fit(estimator, X, Y, RARE, known_priors=known_priors), clone(estimator).fit(X, Y)
    assert (rule.predict(GRID) == own.predict(GRID)).all()
    np.testing.assert_allclose(rule.posterior(GRID), own.predict_proba(GRID))


def test_a_study_scores_the_threshold_and_calibrates_the_posterior():
    found, plain = (
        replay(RARE, estimator, bs.Training(), 2000, 0, 1)
        for estimator in (THRESHOLD, LogisticRegression())
    )
    own = LogisticRegression().fit(found.X, found.y)
    cut = (np.log(1 / 9) - own.intercept_[0]) / own.coef_[0, 0]
    true = 0.9 * norm.sf(cut) + 0.1 * norm.cdf(cut - 1)
    assert abs(found.scores["tpm"] - true) < 5 * found.scores["scoring_error"] < 0.01
    assert found.scores["excess_brier"] == pytest.approx(plain.scores["excess_brier"])


@pytest.mark.parametrize("names", [("well", "sick"), (1, 2), (-1, 1), ("z", "x", "y")], ids=str)
def test_xgboost_takes_any_class_names(names):
    problem, booster = normals(names), XGBClassifier(n_estimators=3, n_jobs=1)
    rows, labels = problem.population.sample(100, rng=1)
    positions = [problem.classes.index(label) for label in labels]
    expected = clone(booster).fit(rows, positions).predict_proba(GRID)
    in_a_grid = GridSearchCV(Pipeline([("last", GaussianNB())]), {"last": [booster]}, cv=2)
    for estimator in (booster, in_a_grid):
        found = bs.fit(estimator, rows, labels, problem).posterior(GRID)
        np.testing.assert_allclose(found, expected, atol=1e-6)


def test_a_threshold_on_xgboost_may_name_its_positive_class():
    booster = XGBClassifier(n_estimators=3, n_jobs=1)
    rule = bs.fit(FixedThresholdClassifier(booster, threshold=0.8, pos_label="no"), X, Y, RARE)
    expected = booster.fit(X, Y == "yes").predict_proba(GRID)[:, 0] >= 0.8
    assert ((rule.predict(GRID) == "no") == expected).all()


@pytest.mark.parametrize(
    "estimator", [NearestCentroid(), SGDClassifier(loss="modified_huber", random_state=0)], ids=repr
)
def test_under_equal_costs_the_rule_is_what_predict_says(estimator):
    classes = {name: pm.Normal.dist([k, k], [1, 5]) for k, name in enumerate("cab")}
    population = bs.from_distributions(classes)
    (rows, labels), (cases, _) = population.sample(150, rng=0), population.sample(500, rng=1)
    expected = estimator.fit(rows, labels).predict(cases)
    assert (estimator.classes_[estimator.predict_proba(cases).argmax(axis=1)] != expected).any()
    rule = bs.fit(estimator, rows, labels, bs.Problem(population))
    assert (rule.predict(cases) == expected).all()


def test_tied_votes_go_where_predict_sends_them_and_leave_the_posterior_alone():
    problem, estimator = normals("cab"), KNeighborsClassifier(2)
    rows, labels = problem.population.sample(150, rng=0)
    chances = estimator.fit(rows, labels).predict_proba(GRID)[:, [2, 0, 1]]
    for rule in bs.fit(estimator, rows, labels, problem), bs.as_rule(estimator, problem):
        assert (rule.predict(GRID) == estimator.predict(GRID)).all()
        np.testing.assert_allclose(rule.probabilities(GRID), chances, rtol=1e-14)


class Cautious(LogisticRegression):
    def predict(self, X):
        return self.classes_[1 * (self.predict_proba(X)[:, 1] > 0.2)]


@pytest.mark.parametrize("gap", [0, 8], ids=["overlapping", "no row near the threshold"])
def test_a_users_own_threshold_is_kept(gap):
    rows = X + gap * np.where(Y == "yes", 0.5, -0.5)[:, None]
    model = make_pipeline(StandardScaler(), Cautious()).fit(rows, Y)
    for rule in bs.fit(model, rows, Y, RARE), bs.as_rule(model, RARE):
        assert (rule.predict(GRID) == model.predict(GRID)).all()
        np.testing.assert_allclose(rule.probabilities(GRID), model.predict_proba(GRID))


def test_a_stack_with_the_default_final_estimator_heeds_the_costs():
    stack = make_pipeline(StandardScaler(), StackingClassifier([("a", GaussianNB())], cv=2))
    rule = bs.fit(stack, X, Y, RARE)
    assert stack[-1].final_estimator is None
    expected = stack.fit(X, Y).predict_proba(GRID)[:, 1] > 1 / 3
    assert ((rule.predict(GRID) == "yes") == expected).all()


def test_a_fitted_model_need_not_name_its_attributes_as_scikit_learn_does():
    class Midpoint(BaseEstimator):
        def fit(self, X, y):
            self.cut = X.mean()
            return self

        def predict(self, X):
            return np.where(np.ravel(X) > self.cut, "yes", "no")

    with pytest.raises(bs.InputError, match="has not been fitted"):
        bs.as_rule(Midpoint(), RARE)
    assert bs.as_rule(Midpoint().fit(X, Y), RARE).predict([[-1], [1]]).tolist() == ["no", "yes"]


@pytest.mark.parametrize(
    "step",
    [
        SelectFromModel(LassoCV()),
        SelectKBest(f_regression, k=1),
        NeighborhoodComponentsAnalysis(max_iter=2),
    ],
    ids=lambda step: type(step).__name__,
)
def test_a_step_that_needs_numbers_takes_named_classes(step):
    model = make_pipeline(step, LogisticRegression(class_weight={"yes": 3}))
    rule = bs.fit(model, X[:200], Y[:200], RARE)
    model[-1].class_weight = {True: 3}
    expected = model.fit(X[:200], Y[:200] == "yes").predict_proba(GRID)
    np.testing.assert_allclose(rule.probabilities(GRID), expected)


def test_an_estimator_that_does_sums_with_the_labels_is_told_what_they_are():
    class Centring(GaussianNB):
        def fit(self, X, y):
            return super().fit(X, y - 0.5 > 0)

    with pytest.raises(bs.FitFailed, match=r"TypeError.*y as names; for numbers, name the classes"):
        bs.fit(Centring(), X, Y, RARE)


@pytest.mark.parametrize("seed", range(4))
def test_a_rule_that_never_refers_has_no_reject_rate(seed):
    costs = {"no": {"yes": 1, "refer": 0.3}, "yes": {"no": 1, "refer": 0.3}}
    frozen = FrozenEstimator(Cautious().fit(X, Y))
    found = replay(normals(costs=costs), frozen, bs.Training(), 50, 0, seed)
    assert found.scores["reject_rate"] == 0


def test_the_auc_of_nearest_neighbours_counts_tied_votes_half():
    ours, theirs = (
        bs.score(RARE, bs.fit(estimator, X, Y, RARE), ["auc"], rng=0)["auc"].value
        for estimator in (bs.KNN(k=5), KNeighborsClassifier(5))
    )
    assert ours == pytest.approx(theirs, abs=1e-9)


class Jittery(GaussianNB):
    def fit(self, X, y):
        return super().fit(X + np.random.normal(size=X.shape), y)


UNSEEDED = {
    "shuffled folds": CalibratedClassifierCV(GaussianNB(), cv=KFold(2, shuffle=True)),
    "random splits": CalibratedClassifierCV(GaussianNB(), cv=ShuffleSplit(1, test_size=0.5)),
    "in a grid": GridSearchCV(
        Pipeline([("last", GaussianNB())]), {"last": [RandomForestClassifier(2)]}, cv=2
    ),
    "global generator": Jittery(),
}


@pytest.mark.parametrize("name", UNSEEDED)
def test_a_seed_reaches_every_random_part_and_changes_nothing_of_the_users(name):
    estimator = UNSEEDED[name]
    before = repr(estimator), repr(np.random.get_state())
    first, again, other = (bs.fit(estimator, X, Y, RARE, rng=s).posterior(GRID) for s in (1, 1, 2))
    assert (first == again).all() and (first != other).any()
    assert (repr(estimator), repr(np.random.get_state())) == before


@pytest.mark.parametrize(
    "estimator",
    [
        with_samplers(FunctionSampler(), LogisticRegression(alpha=0)),
        make_pipeline(FunctionTransformer(), LogisticRegression(alpha=0)),
    ],
    ids=["with a form", "without"],
)
def test_probabilities_rounded_to_zero_keep_their_true_log_loss(estimator):
    classes = {"no": pm.Normal.dist(0, shape=8), "yes": pm.Normal.dist(0.5, shape=8)}
    problem = bs.Problem(bs.from_distributions(classes))
    plain = scores(problem, LogisticRegression(alpha=0), n=16).quantities["excess_log_loss"].values
    np.testing.assert_allclose(
        scores(problem, estimator, n=16).quantities["excess_log_loss"].values, plain, 1e-3
    )


@pytest.mark.parametrize(
    ("booster", "raw"),
    [
        (XGBClassifier(), "output_margin"),
        (LGBMClassifier(verbose=-1), "raw_score"),
    ],
    ids=["xgboost", "lightgbm"],
)
def test_a_boosters_rounded_probabilities_come_from_its_margins(booster, raw):
    labels = X[:, 0] > 0
    booster = clone(booster).set_params(n_estimators=1, learning_rate=25, n_jobs=1)
    rule = bs.fit(booster, X, labels.astype(int), normals((0, 1)))
    assert not booster.fit(X, labels).predict_proba(GRID).all()
    margins = booster.predict(GRID, **{raw: True})
    np.testing.assert_allclose(np.diff(log_softmax(rule.scores(GRID), axis=1))[:, 0], margins, 1e-5)


def test_zeros_are_finite_where_they_were_rounded_and_infinite_where_they_are_votes():
    vote = VotingClassifier([("a", LogisticRegression(alpha=0))], voting="soft")
    rule = bs.fit(vote, X, (X[:, 0] > 0).astype(int), normals((0, 1)))
    assert np.isfinite(rule.scores(GRID)).all() and rule.scores(GRID)[-1, 0] < -36
    assert np.isposinf(
        scores(normals(), KNeighborsClassifier(3)).quantities["excess_log_loss"].values
    ).all()


class Answers(ClassifierMixin, BaseEstimator):
    def __init__(self, answer):
        self.answer = answer

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self


class Probabilities(Answers):
    def predict_proba(self, X):
        return self.answer(len(X))


class Labels(Answers):
    def predict(self, X):
        return self.answer(len(X))


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (Probabilities(lambda n: np.full((n, 2), np.inf)), "not probabilities"),
        (Probabilities(lambda n: np.full((n, 2), np.nan)), "not probabilities"),
        (Probabilities(lambda n: np.zeros((n, 2))), "not probabilities"),
        (Probabilities(lambda n: np.full((n, 3), 1 / 3)), "wrong shape"),
        (Probabilities(lambda n: np.full((1, 2), 0.5)), "wrong shape"),
        (Probabilities(lambda n: np.full(n, 0.5)), "wrong shape"),
        (Labels(lambda n: ["no"] * (n + 1)), "one label for each row"),
        (Labels(lambda n: ["maybe"] * n), "not names of the classes"),
    ],
    ids=range(8),
)
def test_a_faulty_answer_is_a_failed_fit(estimator, cause):
    assert all(cause in failure for failure in scores(normals(), estimator).failures)
    with pytest.raises(bs.FitFailed, match=cause):
        bs.fit(estimator, X, Y, RARE)


@pytest.mark.parametrize("scoring", ["neg_brier_score", "average_precision", "f1"])
def test_a_search_whose_score_needs_a_class_1_gets_the_second_as_that(scoring):
    problem = normals(("well", "ill"), priors=[0.7, 0.3])
    rows, y = problem.population.sample(200, rng=1)
    search = GridSearchCV(LogisticRegression(), {"alpha": [1e4, 1, 0.01]}, scoring=scoring)
    own = clone(search).fit(rows, y == "ill")
    found = bs.fit(search, rows, y, problem).posterior(GRID)
    np.testing.assert_allclose(found, own.predict_proba(GRID))


def test_a_search_that_could_score_nothing_is_a_failed_fit():
    search = GridSearchCV(LogisticRegression(), {"alpha": [1e4, 1]}, scoring=lambda *given: 1 / 0)
    with pytest.raises(bs.FitFailed, match="could score no candidate"):
        bs.fit(make_pipeline(StandardScaler(), search), X, Y, RARE)


def test_a_threshold_on_a_risk_model_is_on_the_risk_of_the_event():
    problem = bs.Problem(bs.from_risk_model(pm.Normal.dist(), 1, prevalence=0.2))
    rule = bs.fit(THRESHOLD, *problem.population.sample(300, rng=1), problem)
    assert ((rule.predict(GRID) == "event") == (rule.posterior(GRID)[:, 1] >= 0.1)).all()


def test_a_training_set_may_have_gaps_where_new_cases_have_none():
    gappy = np.where(np.arange(len(X))[:, None] % 5, X, np.nan)
    imputing = make_pipeline(SimpleImputer(), LogisticRegression())
    expected = clone(imputing).fit(gappy, Y).predict_proba(GRID)
    np.testing.assert_allclose(bs.fit(imputing, gappy, Y, RARE).posterior(GRID), expected)
    with pytest.raises(bs.InputError, match="Row 0 has nan"):
        bs.fit(bs.LDA(), gappy, Y, RARE)


def test_separation_is_flagged_behind_other_steps():
    pipeline = make_pipeline(StandardScaler(), bs.Logistic())
    assert bs.fit(pipeline, [-2, -1, 1, 2], ["no", "no", "yes", "yes"], RARE).separated
    assert not bs.fit(pipeline, X, Y, RARE).separated


def test_a_sampler_in_scikit_learns_own_pipeline_is_refused_with_the_remedy():
    with pytest.raises(bs.InputError, match=r"imblearn\.pipeline"):
        bs.fit(make_pipeline(FunctionSampler(), LogisticRegression()), X, Y, RARE)
