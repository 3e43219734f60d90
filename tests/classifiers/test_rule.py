"""`bs.fit`, for our classifiers and for scikit-learn's."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy.stats import norm
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, RobustScaler, StandardScaler
from sklearn.svm import SVC, LinearSVC

import bayessim as bs

pytestmark = pytest.mark.filterwarnings("error")


def gaussians(names, costs=None):
    means = np.array([[0, 10, 0], [1, 10, 5], [0, 11, 2]])
    classes = {
        name: pm.Normal.dist(mean, [1, 1, 5]) for name, mean in zip(names, means, strict=False)
    }
    return bs.Problem(bs.from_distributions(classes), costs)


def normals(priors=None, costs=None):
    classes = {"well": pm.Normal.dist(0), "sick": pm.Normal.dist(2)}
    return bs.Problem(bs.from_distributions(classes, priors=priors), costs)


QUANTILES = norm.ppf((np.arange(2000) + 0.5) / 2000)
BALANCED = np.append(QUANTILES, QUANTILES + 2), ["well"] * 2000 + ["sick"] * 2000
WITH_FORMS = [
    LinearDiscriminantAnalysis(),
    QuadraticDiscriminantAnalysis(reg_param=0.1),
    GaussianNB(),
    LogisticRegression(),
    LinearSVC(),
    RidgeClassifier(),
    make_pipeline(StandardScaler(copy=False), LogisticRegression()),
    make_pipeline(MinMaxScaler(), GaussianNB()),
    make_pipeline(RobustScaler(), "passthrough", PCA(2), GaussianNB()),
    make_pipeline(StandardScaler(), QuadraticDiscriminantAnalysis()),
    GridSearchCV(make_pipeline(StandardScaler(), LinearSVC()), {"linearsvc__tol": [1e-4]}, cv=2),
]


@pytest.mark.parametrize("names", ["zy", "zxy", [10, 9, 2]])
@pytest.mark.parametrize("estimator", WITH_FORMS, ids=lambda e: " ".join(repr(e).split())[:60])
def test_extracted_forms_repeat_the_estimators_predictions(estimator, names):
    problem = gaussians(names)
    (X, y), (fresh, _) = (
        problem.population.sample(90, rng=1),
        problem.population.sample(2000, rng=2),
    )
    rule = bs.fit(estimator, X, y, problem, rng=0)
    assert bs.risk(problem, rule).method == "analytic" or len(names) == 3
    assert rule.form is not None
    assert (rule.predict(fresh) == clone(estimator).fit(X, y).predict(fresh.copy())).all()


class Shifted(RidgeClassifier):
    def predict(self, X):
        return self.classes_[(self.decision_function(X) > 1e-3).astype(int)]


@pytest.mark.parametrize(
    ("estimator", "names", "linear"),
    [
        (SVC(kernel="linear"), "zy", True),
        (SVC(kernel="linear"), "zxy", False),
        (SVC(), "zy", False),
        (Shifted(), "zy", False),
        (make_pipeline(MinMaxScaler(clip=True), LogisticRegression()), "zy", False),
        (make_pipeline(PolynomialFeatures(), StandardScaler(), LogisticRegression()), "zy", False),
        (make_pipeline(StandardScaler(), bs.KNN()), "zy", False),
    ],
)
def test_only_a_true_form_is_used(estimator, names, linear):
    problem = gaussians(names)
    X, y = problem.population.sample(90, rng=1)
    rule = bs.fit(estimator, X, y, problem)
    assert (rule.form is not None) == linear
    assert (rule.predict(X + 0.3) == clone(estimator).fit(X, y).predict(X + 0.3)).all()


def test_a_posterior_goes_through_the_costs_and_labels_do_not():
    problem = normals(costs={"well": {"sick": 1, "refer": 0.9}, "sick": {"well": 9, "refer": 0.95}})
    points = [-0.15, -0.05, 1.1]
    for estimator in (bs.LDA(), LogisticRegression(alpha=0)):
        assert bs.fit(estimator, *BALANCED, problem).predict(points).tolist() == [
            "well",
            "sick",
            "sick",
        ]
    assert bs.fit(LinearSVC(), *BALANCED, problem).predict(points).tolist() == [
        "well",
        "well",
        "sick",
    ]


class Cut(ClassifierMixin, BaseEstimator):
    """The threshold with the fewest training errors; it takes no weights."""

    def fit(self, X, y):
        order = np.argsort(X[:, 0])
        self.cut_ = X[order[np.cumsum(np.where(y[order] == "sick", 1, -1)).argmin()], 0]
        return self

    def predict(self, X):
        return np.where(X[:, 0] > self.cut_, "sick", "well")


@pytest.mark.parametrize(
    "estimator",
    [
        bs.LDA(),
        bs.QDA(),
        bs.NaiveBayes(),
        bs.Logistic(),
        bs.KNN(k=100),
        bs.BayesianLDA(),
        KNeighborsClassifier(100),
        LinearDiscriminantAnalysis(priors=[0.2, 0.8]),
        LogisticRegression(alpha=0, class_weight={"sick": 4, "well": 1}),
        Cut(),
    ],
    ids=lambda e: type(e).__name__,
)
def test_known_priors_move_every_classifier(estimator):
    problem = normals({"well": 0.95, "sick": 0.05})
    rule = bs.fit(estimator, *BALANCED, problem, known_priors=True, rng=0)
    assert rule.predict([2.472219 - 0.2, 2.472219 + 0.2]).tolist() == ["well", "sick"]


def test_known_priors_weight_the_rows_of_a_classifier_without_probabilities():
    (X, y), grid = BALANCED, np.linspace(0, 4, 400)[:, None]
    estimator = make_pipeline(StandardScaler(), RidgeClassifier())
    rule = bs.fit(estimator, X, y, normals({"well": 0.8, "sick": 0.2}), known_priors=True)
    estimator.fit(X[:, None], y, ridgeclassifier__sample_weight=np.repeat([1.6, 0.4], 2000))
    assert (rule.predict(grid) == estimator.predict(grid)).all()


def test_priors_are_estimated_by_default_and_exact_when_known():
    problem, half = normals({"well": 0.95, "sick": 0.05}), 0.5**0.5
    X, y = [-half, half, 2 - half, 2 + half], ["well", "well", "sick", "sick"]
    estimated, known = (bs.fit(bs.LDA(), X, y, problem, known_priors=k) for k in (False, True))
    assert bs.risk(problem, estimated).tpm.value == pytest.approx(norm.sf(1))
    assert bs.risk(problem, known).tpm.value == pytest.approx(0.040459, abs=5e-7)


def test_labels_and_columns_are_matched_by_name():
    classes = {k: {"a": pm.Normal.dist(3 * k), "b": pm.Normal.dist()} for k in (1, 0)}
    problem = bs.Problem(bs.from_distributions(classes))
    X, y = problem.population.sample(50, rng=0)
    frame = pd.DataFrame({"b": X[:, 1], "a": X[:, 0]})
    picky = make_pipeline(make_column_transformer((StandardScaler(), ["a"])), GaussianNB())
    for estimator, labels in [(bs.LDA(), y.astype(int)), (picky, pd.Series(y.astype(float)))]:
        rule = bs.fit(estimator, frame, labels, problem)
        assert rule.predict({"a": [0, 3], "b": [0, 0]}).tolist() == ["0", "1"]


def test_the_users_estimator_is_left_unfitted_and_rng_seeds_its_copy():
    forest, problem = RandomForestClassifier(3), gaussians("ab")
    X, y = problem.population.sample(40, rng=0)
    first, again, other = (bs.fit(forest, X, y, problem, rng=s).posterior(X) for s in (1, 1, 2))
    assert not hasattr(forest, "classes_")
    assert (first == again).all() and (first != other).any()


def test_a_solver_that_stops_early_and_separation_are_reported_without_a_warning():
    hurried = bs.fit(LogisticRegression(max_iter=1), *BALANCED, normals())
    apart = bs.fit(LogisticRegression(), [0, 1, 5, 6], ["well", "well", "sick", "sick"], normals())
    assert hurried.diagnostics == {"unconverged": 1, "separated": 0}
    assert apart.diagnostics == {"unconverged": 0, "separated": 1}


def test_a_subclass_that_changes_its_predictions_is_obeyed():
    class Contrary(bs.LDA):
        def predict_proba(self, X):
            return 1 - super().predict_proba(X)

    assert bs.fit(Contrary(), *BALANCED, normals()).predict([-3]).tolist() == ["sick"]


@pytest.mark.parametrize(
    ("estimator", "y", "message"),
    [
        (bs.LDA, ["well", "sick", "sick"], "pass an instance"),
        (LinearRegression(), ["well", "sick", "sick"], "not a scikit-learn classifier"),
        (SVC(kernel="lineer"), ["well", "sick", "sick"], "'kernel' parameter"),
        (bs.LDA(), ["well", "sick", "sik"], "Did you mean 'sick'"),
        (bs.LDA(), ["well", "sick"], "3 rows and y 2"),
        (bs.LDA(), ["well"] * 3, "Class 'sick' is missing"),
        (GaussianNB(), ["well"] * 3, "Class 'sick' is missing"),
        (bs.KNN(), ["well", "sick", "sick"], "k is 5, but the training set has 3 rows"),
        (KNeighborsClassifier(), ["well", "sick", "sick"], "n_neighbors"),
    ],
)
def test_bad_input(estimator, y, message):
    with pytest.raises(bs.InputError, match=message):
        bs.fit(estimator, [0, 1, 2], y, normals()).predict([0])
