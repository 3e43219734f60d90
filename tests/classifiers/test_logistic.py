import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog, minimize
from scipy.special import expit, log_expit, softmax
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

import bayessim as bs
from bayessim.classifiers.builtin.bayesian_logistic import _compiled


def test_worked_example():
    fitted = bs.Logistic().fit([[0]] * 4 + [[1]] * 4, [0, 0, 0, 1, 0, 1, 1, 1])
    assert fitted.predict_proba([[1]])[0, 1] == pytest.approx(0.75, abs=1e-12)
    assert fitted.separated_ is False


def test_separation_is_flagged_and_the_rule_is_usable():
    fitted = bs.Logistic().fit([[-2], [-1], [1], [2]], [0, 0, 1, 1])
    assert fitted.separated_ is True
    assert fitted.predict([[-0.01], [0.01]]).tolist() == [0, 1]


@pytest.mark.parametrize("classes", [2, 4])
def test_against_unpenalised_scikit_learn_even_with_redundant_columns(classes):
    rng = np.random.default_rng(0)
    y = rng.integers(classes, size=300)
    X = rng.normal(size=(300, 4)) + np.eye(4)[y]
    true = LogisticRegression(alpha=0, solver="newton-cg", tol=1e-12).fit(X, y).predict_proba(X)
    for rows in (X, np.c_[X, X[:, 0] - X[:, 1], np.full(300, 0.1)]):
        np.testing.assert_allclose(bs.Logistic().fit(rows, y).predict_proba(rows), true, atol=1e-8)


@given(st.integers(0, 99), st.sampled_from([0, 1e-14, 1e-9, 1e-4, 1e-2]))
def test_a_column_counts_unless_the_others_explain_it_almost_to_rounding(seed, own_spread):
    rng = np.random.default_rng(seed)
    y = np.arange(200) % 2
    X = rng.normal(size=(200, 3)) + y[:, None] / 2
    mixed = np.c_[X[:, :2], X[:, 0] - X[:, 1] + own_spread * X[:, 2]]
    plain = X if own_spread > 1e-6 else X[:, :2]
    expected = bs.Logistic().fit(plain, y).predict_proba(plain)
    found = bs.Logistic().fit(mixed, y).predict_proba(mixed)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@pytest.mark.parametrize("far", [1e3, 1e6, 1e9])
def test_an_outlier_on_its_own_side_changes_nothing(far):
    y = np.arange(101) % 2
    X = np.random.default_rng(0).normal(size=(101, 2)) + y[:, None]
    X[-1, 0] = -far
    fitted, without = bs.Logistic().fit(X, y), bs.Logistic().fit(X[:-1], y[:-1])
    np.testing.assert_allclose(fitted.predict_proba(X), without.predict_proba(X), atol=1e-8)
    assert not fitted.separated_


def separable(X, y, classes):
    """Albert and Anderson's condition, by linear programming: no margin below 0, and some above."""
    design, basis = np.c_[np.ones(len(X)), X], np.eye(classes)
    margins = np.array(
        [np.outer(basis[k] - e, x).ravel() for x, k in zip(design, y, strict=True) for e in basis]
    )
    return (
        -linprog(-margins.sum(axis=0), -margins, np.zeros(len(margins)), bounds=(-1, 1)).fun > 1e-6
    )


@settings(max_examples=150)
@given(
    st.integers(0, 10**6), st.integers(2, 3), st.integers(4, 30), st.integers(1, 3), st.booleans()
)
def test_complete_and_partial_separation_match_a_linear_program(seed, classes, n, width, rounded):
    y = np.arange(n) % classes
    X = np.random.default_rng(seed).normal(size=(n, width)) + y[:, None]
    X = X.round() if rounded else X
    assert bs.Logistic().fit(X, y).separated_ == separable(X, y, classes)


def test_the_bayesian_predictive_matches_quadrature_and_compiles_once():
    x, y = np.array([-2, -1, -0.5, 0.3, 1, 2]), np.array([0, 0, 1, 0, 1, 1])
    a, b = np.meshgrid(*[np.linspace(-15, 15, 301)] * 2)
    logits = a[..., None] + b[..., None] * (np.append(x, 1.5) - x.mean()) / x.std()
    prior = -((a / 5) ** 2 + (b / 2.5) ** 2) / 2
    weights, chance = (
        softmax(prior + log_expit(logits[..., :-1] * (2 * y - 1)).sum(-1)),
        expit(logits[..., -1]),
    )
    mean = (weights * chance).sum()
    error = np.sqrt((weights * (chance - mean) ** 2).sum() / 2000)  # a quarter of the draws count
    fitted = bs.BayesianLogistic(draws=4000, random_state=1).fit(x[:, None], y)
    assert abs(fitted.predict_proba([[1.5]])[0, 1] - mean) < 4 * error
    assert fitted.divergences_ == 0
    assert 0.99 < fitted.r_hat_ < 1.01
    compilations = _compiled.cache_info().misses
    again = [
        bs.BayesianLogistic(random_state=2).fit(u * x[1:, None], y[1:]).predict_proba([[u]])
        for u in (1, 1024)
    ]
    np.testing.assert_array_equal(*again)
    bs.BayesianLogistic(draws=10).fit(np.c_[x, x**2], [0, 1, 2] * 2)
    assert _compiled.cache_info().misses == compilations


def test_bayesian_logistic_passes_scikit_learn_checks():
    results = check_estimator(bs.BayesianLogistic(draws=20, tune=50), on_fail=None, on_skip=None)
    assert [r["check_name"] for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize("seed", range(5))
def test_separated_classes_get_the_widest_margin(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(16, 12)) * rng.uniform(0.1, 100, 12), np.arange(16) % 2
    standard = (X - X.mean(axis=0)) / X.std(axis=0)
    widest = SVC(kernel="linear", C=1e8, tol=1e-8).fit(standard, y).coef_[0]
    fit = bs.Logistic().fit(X, y)
    log_odds = np.diff(fit.predict_log_proba(np.vstack([np.zeros(12), np.eye(12)])))[:, 0]
    slopes = (log_odds[1:] - log_odds[0]) * X.std(axis=0)
    assert fit.separated_
    assert slopes @ widest / np.linalg.norm(slopes) / np.linalg.norm(widest) > 0.995


def test_a_separated_fit_does_not_depend_on_which_class_is_first():
    rng = np.random.default_rng(0)
    X, y, new = rng.normal(size=(12, 8)), np.arange(12) % 3, rng.normal(size=(200, 8))
    forwards, backwards = bs.Logistic().fit(X, y), bs.Logistic().fit(X, 2 - y)
    assert forwards.predict_proba(new) == pytest.approx(
        backwards.predict_proba(new)[:, ::-1], abs=0.02
    )


def test_far_more_features_than_rows_are_fitted_in_the_span_of_the_rows():
    X, y = np.random.default_rng(0).normal(size=(20, 50_000)), np.arange(20) % 2
    assert (bs.Logistic().fit(X, y).predict(X) == y).all()


@pytest.mark.parametrize("counts", [[[5, 0], [0, 4]], [[7, 2], [1, 9]], [[3, 0, 2], [1, 4, 0]]])
def test_firth_adds_a_half_to_each_cell_of_a_saturated_table(counts):
    counts = np.array(counts)
    x, y = np.repeat(np.indices(counts.shape).reshape(2, -1), counts.ravel(), axis=1)
    expected = (counts + 0.5) / (counts + 0.5).sum(axis=1, keepdims=True)
    found = bs.Logistic(firth=True).fit(x[:, None], y).predict_proba([[0], [1]])
    np.testing.assert_allclose(found, expected, atol=1e-7)


@pytest.mark.parametrize(("classes", "shift"), [(2, 1), (2, 8), (3, 1)])
def test_firth_maximises_the_likelihood_under_jeffreys_prior(classes, shift):
    y = np.arange(24) % classes
    X = np.random.default_rng(0).normal(size=(24, 2)) + shift * y[:, None]
    design = np.c_[np.ones(24), X]

    def loss(coefficients):
        chances = softmax(np.c_[np.zeros(24), design @ coefficients.reshape(-1, 3).T], axis=1)
        information = sum(
            np.kron(np.diag(p) - np.outer(p, p), np.outer(x, x))
            for p, x in zip(chances[:, 1:], design, strict=True)
        )
        return -np.log(chances[np.arange(24), y]).sum() - np.linalg.slogdet(information)[1] / 2

    best = minimize(loss, np.zeros(3 * classes - 3), jac="3-point", tol=1e-8).x.reshape(-1, 3)
    fit = bs.Logistic(firth=True).fit(X, y)
    np.testing.assert_allclose(np.c_[fit.intercept_, fit.coef_], best, atol=1e-5)
    redundant = np.c_[X, X.sum(axis=1), np.ones(24)]
    found = bs.Logistic(firth=True).fit(redundant, y).predict_proba(redundant)
    np.testing.assert_allclose(found, fit.predict_proba(X), atol=1e-6)
