import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import bayessim as bs
from bayessim.numerics.neighbours import locality_order, neighbour_votes, votes_for_each_k


@settings(max_examples=60)
@given(
    st.integers(0, 999), st.integers(1, 10), st.integers(1, 70), st.integers(1, 700), st.booleans()
)
def test_votes_match_brute_force_with_ties(seed, width, k, count, on_grid):
    rng = np.random.default_rng(seed)
    training, queries = rng.normal(size=(k + seed % 200, width)), rng.normal(size=(count, width))
    if on_grid:
        training, queries = training.round(), queries.round()
    queries, labels = queries[locality_order(queries)], rng.integers(3, size=len(training))
    distances = cdist(queries, training, "sqeuclidean")
    radius = np.sort(distances)[:, [k - 1]]
    inside, tied = distances < radius, distances == radius
    shares = inside + tied * (k - inside.sum(1, keepdims=True)) / tied.sum(1, keepdims=True)
    found = neighbour_votes(training, labels, 3, k, queries.T)
    np.testing.assert_allclose(found.T, shares @ np.eye(3)[labels], atol=1e-12)


@pytest.mark.parametrize("scale", [1e-25, 1, 1e25])
@pytest.mark.parametrize("gap", [1e-8, 1e-6, 1e-4])
def test_rows_that_single_precision_cannot_tell_apart_are_told_apart(scale, gap):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(100, 6))
    training = np.vstack([rows, rows + gap * rng.normal(size=rows.shape)])
    labels, queries = np.arange(200) // 100, rng.normal(size=(300, 6))
    distances = cdist(queries, training, "sqeuclidean")
    third, fourth = np.sort(distances)[:, 2:4].T
    clear = fourth > third * (1 + 2e-9)
    expected = labels[np.argsort(distances)[:, :3]].sum(axis=1)
    found = neighbour_votes(training * scale, labels, 2, 3, queries.T * scale)
    assert clear.sum() > 100 and (found[1] == expected)[clear].all()


def test_votes_for_several_k_are_those_for_each_alone():
    rng, ks = np.random.default_rng(1), np.array([1, 4, 30, 90])
    training, queries = rng.normal(size=(150, 2)).round(1), rng.normal(size=(2, 200)).round(1)
    labels = rng.integers(3, size=150)
    alone = [neighbour_votes(training, labels, 3, k, queries) for k in ks]
    np.testing.assert_allclose(votes_for_each_k(training, labels, 3, ks, queries), alone)


@pytest.mark.parametrize("n", [200, 3000])
def test_against_scikit_learn_on_standardised_features(n):
    rng = np.random.default_rng(0)
    X, y, queries = (
        rng.normal(size=(n, 2)) * [1, 50],
        rng.integers(3, size=n),
        rng.normal(size=(500, 2)),
    )
    true = KNeighborsClassifier(7).fit(X / X.std(axis=0), y).predict_proba(queries / X.std(axis=0))
    np.testing.assert_allclose(bs.KNN(k=7).fit(X, y).predict_proba(queries), true, atol=1e-12)


@pytest.mark.parametrize("names", ["AB", "BA"])
def test_a_tied_vote_does_not_depend_on_names(names):
    knn = bs.KNN(k=2).fit([[-1], [1]], list(names))
    np.testing.assert_allclose(knn.predict_proba([[0.9]]), 0.5, atol=1e-15)
    assert knn.predict([[0.9], [-0.9], [0]]).tolist() == [names[1], names[0], names[0]]


def test_cross_validation_picks_the_best_left_out_score():
    rng, y = np.random.default_rng(3), np.arange(30) % 2
    X = rng.normal(size=(30, 1)) + 3 * y[:, None]
    scores = {}
    for k in (1, 3, 5, 7, 11, 15):
        left_out = cross_val_predict(
            KNeighborsClassifier(k), X, y, cv=LeaveOneOut(), method="predict_proba"
        )
        scores[k] = ((left_out[:, 1] - y) ** 2).sum()
    assert bs.KNN(k="cv").fit(X, y).k_ == min(scores, key=scores.get)


def test_on_many_rows_a_sample_of_them_chooses_k():
    X = np.random.default_rng(0).random((6000, 2))
    squares = (30 * X).astype(int).sum(axis=1) % 2  # each holds about seven rows
    assert bs.KNN(k="cv").fit(X, squares).k_ <= 5
    assert bs.KNN(k="cv").fit(X, np.arange(6000) % 2).k_ >= 135
