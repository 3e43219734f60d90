"""What every classifier of ours promises."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

import bayessim as bs
from bayessim.classifiers import make_classifier

OURS = [
    bs.LDA(),
    bs.QDA(),
    bs.Logistic(),
    bs.Logistic(firth=True),
    bs.KNN(),
    bs.KNN(k="cv"),
    bs.RDA(),
    bs.RDA(0.3, 0.2),
    bs.BayesianLDA(),
    bs.BayesianQDA(),
]
each = pytest.mark.parametrize("estimator", OURS, ids=repr)


def data(seed, n=60):
    rng = np.random.default_rng(seed)
    y = np.arange(n) % 3
    return rng.normal(size=(n, 3)) + 0.7 * np.eye(3)[y], y, rng.normal(size=(20, 3))


@each
def test_scikit_learn_checks(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert [r["check_name"] for r in results if r["status"] == "failed"] == []


@each
@settings(max_examples=6)
@given(seed=st.integers(0, 999), powers=st.lists(st.integers(-30, 30), min_size=3, max_size=3))
def test_units_do_not_matter(estimator, seed, powers):
    X, y, queries = data(seed)
    units = 10.0 ** np.array(powers) * [1, -1, 1]
    plain = clone(estimator).fit(X, y).predict_proba(queries)
    moved = clone(estimator).fit((X + 1e4) * units, y).predict_proba((queries + 1e4) * units)
    np.testing.assert_allclose(moved, plain, atol=1e-8)


@each
def test_a_fit_survives_pickling_and_later_changes_to_the_data(estimator):
    X, y, queries = data(1)
    fitted = clone(estimator).fit(X, y)
    before = fitted.predict_proba(queries)
    X[:] = 0
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(queries), before)


@each
@given(
    rows=st.lists(st.tuples(*[st.sampled_from([0, 0.1, 1, -3e5])] * 2), min_size=2, max_size=9),
    shift=st.integers(0, 3),
)
@pytest.mark.filterwarnings("error")
def test_degenerate_data_gives_probabilities_or_a_cause(estimator, rows, shift):
    y = np.roll(np.arange(len(rows)) % 2, shift)
    try:
        posterior = clone(estimator).fit(rows, y).predict_proba([[0.5, 2], *rows])
    except bs.FitFailed as failure:
        assert "singular" in str(failure) or "k is 5" in str(failure)
    else:
        np.testing.assert_allclose(posterior.sum(axis=1), 1)


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("lad", {}, "Did you mean 'lda'"),
        ("lda", {"solver": "svd"}, "takes none"),
        ("knn", {"kk": 3}, "Did you mean 'k'"),
        ("knn", {"k": 0}, "1 or more"),
        ("knn", {"k": "auto"}, "or 'cv'"),
        ("logistic", {"firth": "yes"}, "true or false"),
        ("rda", {"shrinkage": 2}, "from 0 to 1"),
        ("bayesian_qda", {"prior_weight": 0}, "above 0"),
        ("bayesian_logistic", {"chains": 1}, "2 or more"),
    ],
)
def test_bad_parameters(name, parameters, message):
    with pytest.raises(bs.InputError, match=message):
        make_classifier(name, parameters)
