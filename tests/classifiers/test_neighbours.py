import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import bayessim as bs
from bayessim.numerics.neighbours import locality_order, neighbour_votes


@settings(max_examples=60)
@given(
    st.integers(0, 999), st.integers(1, 10), st.integers(1, 40), st.integers(1, 700), st.booleans()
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
