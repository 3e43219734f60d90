"""Forms found by behaviour, and rows with missing values."""

import tracemalloc

import numpy as np
import pytest
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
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
