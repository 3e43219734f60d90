"""Forms found by behaviour, and rows with missing values."""

import tracemalloc

import numpy as np
import pymc as pm
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from scipy.special import logit, softmax
from scipy.stats import norm
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import (
    FunctionTransformer,
    Normalizer,
    OneHotEncoder,
    QuantileTransformer,
    StandardScaler,
)
from sklearn.random_projection import GaussianRandomProjection
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import bayessim as bs
from bayessim.classifiers import ONLY, Samples, fit_samples

pytestmark = pytest.mark.filterwarnings("error")


def data(n, width, seed=0):
    rng, y = np.random.default_rng(seed), (np.arange(n) % 3 == 0).astype(int)
    units = 10.0 ** np.random.default_rng(9).uniform(-1, 1, width)
    return (rng.normal(size=(n, width)) + 0.6 * y[:, None] + 3) * units, y


def fitted(estimator, X, y):
    return fit_samples(estimator, Samples.one(X, y, "01"))


def posterior(fits, X):
    return softmax(fits.scores(X[None], ONLY)[:, 0].T, axis=1)


class MeanDifference(ClassifierMixin, BaseEstimator):
    """Linear, with no attribute that says so."""

    def fit(self, X, y):
        self.classes_, self.means_ = np.unique(y), [X[y == k].mean(axis=0) for k in (0, 1)]
        return self

    def predict_proba(self, X):
        return softmax(np.transpose([-((X - mean) ** 2).sum(1) / 200 for mean in self.means_]), 1)


class CappedLogistic(LogisticRegression):
    """Its coefficients do not describe it."""

    def predict_proba(self, X):
        return super().predict_proba(X).clip(0.1, 0.9)


def behind(*steps):
    return make_pipeline(*steps, LogisticRegression())


WITH_FORMS = {
    "logistic": LogisticRegression(),
    "selector": behind(SelectKBest(k=5)),
    "sampler and selector": behind(SMOTE(), RFE(LogisticRegression(), step=0.5)),
    "scaler and selector": behind(StandardScaler(), RFE(LogisticRegression(), step=0.5)),
    "sampler": behind(SMOTE(), StandardScaler()),
    "own function": behind(FunctionTransformer(lambda X: 2 * X[:, ::-3] - 1)),
    "named columns": behind(make_column_transformer((StandardScaler(), ["x[3]", "x[1]"]))),
    "components": behind(StandardScaler(), PCA(3)),
    "projection": behind(GaussianRandomProjection(4)),
    "our linear": make_pipeline(SMOTE(), SelectKBest(k=3), bs.Logistic(firth=True)),
    "our quadratic": make_pipeline(SelectKBest(k=3), bs.QDA()),
    "our diagonal": make_pipeline(SelectKBest(k=3), bs.NaiveBayes()),
    "diagonal": make_pipeline(SelectKBest(k=3), GaussianNB()),
    "calibrated": CalibratedClassifierCV(LinearSVC(), cv=2, ensemble=False),
    "home-made": make_pipeline(StandardScaler(), MeanDifference()),
}


@pytest.mark.parametrize("width", [8, 60])
@pytest.mark.parametrize("name", WITH_FORMS)
def test_a_form_is_found_and_repeats_the_estimator(name, width):
    fits = fitted(WITH_FORMS[name], *data(45, width))
    fresh, _ = data(200, width, seed=1)
    _, forms = fits.forms(ONLY)
    own = fits.model.fits[0].score_function(fresh)
    np.testing.assert_allclose(softmax(forms.first()(fresh), 1), softmax(own, 1), atol=1e-7)


WITHOUT_FORMS = {
    "far clip": behind(StandardScaler(), FunctionTransformer(lambda X: X.clip(-5, 5))),
    "odd function": behind(StandardScaler(), FunctionTransformer(np.arcsinh)),
    "logarithm": behind(FunctionTransformer(lambda X: np.log(X + 20))),
    "ranks": behind(QuantileTransformer(n_quantiles=10)),
    "unit rows": behind(Normalizer()),
    "encoder": behind(FunctionTransformer(np.round), OneHotEncoder()),
    "subclass": make_pipeline(SelectKBest(k=5), CappedLogistic()),
    "network": MLPClassifier(3, max_iter=5),
    "stump": DecisionTreeClassifier(max_depth=1),
}


@pytest.mark.parametrize("name", WITHOUT_FORMS)
def test_what_bends_anywhere_has_no_form(name):
    fits = fitted(WITHOUT_FORMS[name], *data(45, 8))
    assert fits.failures == [""] and fits.forms(ONLY) is None


def test_a_selector_among_many_features_takes_memory_linear_in_them():
    X, y = data(20, 20_000)
    tracemalloc.start()
    fits = fitted(behind(SelectKBest(k=5)), X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (fits.forms(ONLY)[1].used() == fits.estimator(0)[0].get_support()).all()
    assert peak < 10 * X.nbytes


def test_a_scaler_and_components_have_a_form_at_any_width():
    fits = fitted(behind(StandardScaler(), SelectKBest(k=2500), PCA(3)), *data(20, 3000))
    fresh, _ = data(50, 3000, seed=1)
    found = softmax(fits.forms(ONLY)[1].first()(fresh), axis=1)
    np.testing.assert_allclose(found, fits.estimator(0).predict_proba(fresh), atol=1e-7)


def beside_a_normal(other):
    classes = {name: {"u": pm.Normal.dist(mean), "v": other} for name, mean in enumerate([0, 1])}
    return bs.Problem(bs.from_distributions(classes))


FLAG_ENCODER = OneHotEncoder(drop="if_binary", handle_unknown="ignore")


@pytest.mark.parametrize(
    ("other", "special", "step"),
    [
        (
            pm.Bernoulli.dist(1e-5),
            1,
            make_column_transformer((FLAG_ENCODER, [1]), ("passthrough", [0])),
        ),
        (pm.Poisson.dist(12), 0, SimpleImputer(missing_values=0)),
        (pm.Censored.dist(pm.Normal.dist(), None, 2.5), 2.5, SimpleImputer(missing_values=2.5)),
    ],
)
def test_a_step_that_singles_out_a_possible_value_is_not_linear(other, special, step):
    problem = beside_a_normal(other)
    X, y = problem.population.sample(600, rng=1)
    X, y = X[X[:, 1] != special], y[X[:, 1] != special]
    if isinstance(step, SimpleImputer):
        assert bs.fit(behind(StandardScaler()), X, y, problem).form is not None
    else:
        X[-3:, 1], y[-3:] = special, "1"
    model, case = behind(step).fit(X, y), np.array([[0.3, special]])
    for rule in (bs.fit(model, X, y, problem), bs.as_rule(model, problem)):
        assert rule.form is None
        np.testing.assert_allclose(rule.probabilities(case), model.predict_proba(case))


DECIDERS = {
    "fixed": FixedThresholdClassifier(LogisticRegression(), threshold=0.2),
    "for the first class": FixedThresholdClassifier(behind(PCA(2)), threshold=0.2, pos_label="a"),
    "margin": FixedThresholdClassifier(LinearSVC(), threshold=-0.3),
    "tuned": make_pipeline(
        StandardScaler(), TunedThresholdClassifierCV(LogisticRegression(), cv=3)
    ),
    "own": bs.OwnDecisions(LogisticRegression(class_weight={"a": 3})),
    "centroids": NearestCentroid(),
}
SHIFTED = bs.Problem(
    bs.from_distributions({"b": pm.Normal.dist([1, 0.5, 0]), "a": pm.Normal.dist(np.zeros(3))}),
    {"a": {"b": 1}, "b": {"a": 5}},
)


@pytest.mark.parametrize("name", DECIDERS)
def test_a_linear_model_with_its_own_threshold_is_scored_exactly(name):
    X, y = SHIFTED.population.sample(90, rng=1)
    model = DECIDERS[name].fit(X, y)
    cases, truth = SHIFTED.population.sample(200_000, rng=2)
    losses = (model.predict(cases) != truth) * np.where(truth == "b", 5, 1)
    for rule in (bs.fit(model, X, y, SHIFTED), bs.as_rule(model, SHIFTED)):
        found = bs.risk(SHIFTED, rule).ecm
        assert found.method == "analytic"
        assert abs(found.value - losses.mean()) < 4 * losses.std() / len(losses) ** 0.5
        assert (rule.form(cases).argmax(axis=1) == (model.predict(cases) == "a")).all()


def test_a_users_own_predict_is_never_replaced_by_a_line():
    class WithAnException(LogisticRegression):
        def predict(self, X):
            return np.where(np.abs(X[:, 2] - 0.3) < 1e-4, "b", super().predict(X))

    rule = bs.fit(bs.OwnDecisions(WithAnException()), *SHIFTED.population.sample(90, 1), SHIFTED)
    assert rule.predict([[-3, -3, 0.3], [-3, -3, 0]]).tolist() == ["b", "a"]


def test_a_threshold_moves_the_decisions_and_not_the_probabilities():
    X, y = SHIFTED.population.sample(90, rng=1)
    model, measures = DECIDERS["fixed"].fit(X, y), ["calibration_intercept", "brier", "ppv@0.4"]
    inside = model.estimator_
    margins = inside.decision_function([[1, 0.5, 0], [0, 0, 0]]) - logit(0.2)
    named_b = norm.cdf(margins / np.linalg.norm(inside.coef_))
    plain = bs.score(SHIFTED, bs.as_rule(inside, SHIFTED), measures)
    for rule in (bs.fit(model, X, y, SHIFTED), bs.as_rule(model, SHIFTED)):
        found = bs.score(SHIFTED, rule, ["tpm", *measures])
        assert found["tpm"].value == pytest.approx((1 - named_b[0] + named_b[1]) / 2, abs=1e-10)
        for name in measures:
            assert found[name].value == pytest.approx(plain[name].value, abs=1e-9)


def with_gaps(X):
    return np.where(np.random.default_rng(2).random(X.shape) < 0.2, np.nan, X)


@pytest.mark.parametrize("gaps_in_training", [False, True])
def test_a_pipeline_with_a_form_still_imputes(gaps_in_training):
    X, y = data(60, 4)
    pipeline = behind(SimpleImputer(add_indicator=True), StandardScaler())
    fits = fitted(pipeline, with_gaps(X) if gaps_in_training else X, y)
    cases = with_gaps(data(100, 4, seed=1)[0])
    assert fits.forms(ONLY) is not None
    np.testing.assert_allclose(posterior(fits, cases), fits.estimator(0).predict_proba(cases))


@pytest.mark.parametrize(
    "estimator", [bs.LDA(), bs.QDA(), bs.Logistic(), bs.KNN(), bs.RDA(), bs.BayesianLDA()], ids=repr
)
def test_a_gap_fails_only_the_fit_or_the_scoring_that_meets_it(estimator):
    X, y = data(30, 2)
    samples = Samples(np.array([with_gaps(X), X]), np.array([y, y]), ("0", "1"), ("a", "b"), y[:2])
    fits = fit_samples(estimator, samples)
    assert "missing values" in fits.failures[0] and fits.failures[1] == ""
    alone = estimator.fit(X, y).predict_proba(X)
    np.testing.assert_allclose(fits.estimator(1).predict_proba(X), alone)
    with pytest.raises(bs.FitFailed, match=r"missing values.*imputer"):
        fits.scores(with_gaps(X)[None], fits.fitted)


def test_an_estimator_that_takes_no_gaps_says_so_though_it_has_a_form():
    X, y = data(30, 2)
    with pytest.raises(bs.FitFailed, match="NaN"):
        posterior(fitted(LogisticRegression(), X, y), with_gaps(X))
