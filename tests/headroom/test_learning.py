"""The parts that let the stack see fine structure, many levels and pairs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, softmax
from scipy.stats import multivariate_normal
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier

from bayessim.headroom.learning.boosting import boosted_trees
from bayessim.headroom.learning.forest import extra_trees
from bayessim.headroom.learning.levels import behave_as_codes, target_encoded
from bayessim.headroom.learning.mixtures import mixture_log_density
from bayessim.headroom.learning.pairs import interactions
from bayessim.headroom.learning.stack import Stack


def test_the_forest_agrees_with_scikit_learns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 4))
    y = np.digitize(X[:, 0] * X[:, 1] + rng.normal(0, 0.3, 900), [-0.3, 0.3])
    ours, gains = extra_trees(X[:600], y[:600], X[600:], trees=200, tries=2, leaf=1)
    theirs = ExtraTreesClassifier(200, random_state=0).fit(X[:600], y[:600]).predict_proba(X[600:])
    # Two forests of 200 trees differ by at most √(2 / 4 / 200) = 0.05 from chance alone.
    assert np.sqrt(np.mean((ours - theirs) ** 2)) < 0.05
    assert gains[:2].min() > 2 * gains[2:].max()


@given(st.integers(0, 99), st.integers(1, 400))
def test_a_full_tree_recalls_the_class_shares_of_each_distinct_row(seed, rows):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(3, size=(rows, 3)).astype(float), rng.integers(2, size=rows)
    alike = (X[:, None] == X).all(axis=2)
    found = extra_trees(X, y, X, trees=2, tries=1, leaf=1)[0]
    assert found[:, 0] == pytest.approx(alike @ (1 - y) / alike.sum(axis=1))


@pytest.mark.parametrize("cuts", [[0], [-0.3, 0.3]])
def test_boosting_agrees_with_scikit_learns(cuts):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 4)).round(1).clip(-2, 2)  # few enough values for a bin each
    y = np.digitize(X[:, 0] * X[:, 1] + rng.normal(0, 0.3, 900), cuts)
    ours = boosted_trees(X[:600], y[:600], X[600:], rounds=10, leaves=8, bins=63, watched=0)
    peer = HistGradientBoostingClassifier(
        learning_rate=0.15, max_iter=10, max_leaf_nodes=8, l2_regularization=3
    )
    theirs = peer.fit(X[:600], y[:600]).predict_proba(X[600:])
    assert softmax(ours, axis=1) == pytest.approx(theirs, abs=1e-5)


def test_boosting_stops_before_it_learns_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1200, 4)), rng.integers(2, size=1000)
    scores = boosted_trees(X[:1000], y, X[1000:], rounds=100, leaves=8, bins=63, watched=300)
    assert softmax(scores, axis=1).std() < 0.08


@pytest.mark.parametrize(("tied", "scales"), [(True, [1, 1]), (False, [1, 0.5])])
def test_a_mixtures_density_is_recovered(tied, scales):
    shape = np.array([[1, 0.6], [0.6, 1]])
    first, second = map(multivariate_normal, [[0, 0], [5, -1]], [scale * shape for scale in scales])
    rows = np.vstack([first.rvs(3000, random_state=0), second.rvs(1000, random_state=1)])
    found = mixture_log_density(rows, rows, components=2, tied=tied, ridge=1e-6)
    assert np.abs(found - np.log(0.75 * first.pdf(rows) + 0.25 * second.pdf(rows))).mean() < 0.06


def test_a_levels_encoding_never_holds_its_own_cases_label():
    rng = np.random.default_rng(0)
    case = np.arange(1000).repeat(3)
    codes, labels = rng.integers(400, size=1000)[case], rng.integers(2, size=1000)[case]
    assert abs(np.corrcoef(target_encoded(codes, labels, case)[:, 0], labels)[0, 1]) < 0.1


def test_postcodes_are_told_from_ages():
    rng = np.random.default_rng(0)
    numbers, risks = rng.integers(100, size=1500), np.linspace(0.1, 0.9, 100)
    assert not behave_as_codes(numbers, rng.binomial(1, risks[numbers]))
    assert behave_as_codes(numbers, rng.binomial(1, rng.permutation(risks)[numbers]))


@pytest.mark.parametrize(
    "rule", [lambda u, v: u * v > 0, lambda u, v: (abs(u) > 0.67) ^ (abs(v) > 0.67)]
)
def test_a_pair_is_found_among_noise(rule):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 60))
    y = 1 * (rule(X[:, 7], X[:, 41]) ^ (rng.random(600) < 0.1))
    assert interactions(X, y)[1].tolist() == [7, 41]


def test_the_stack_recovers_a_scale_and_label_noise():
    rng = np.random.default_rng(0)
    x = rng.normal(0, 4, size=20_000)
    y = rng.binomial(1, 0.1 + 0.8 * expit(x))
    stack = Stack.fit(np.array([[0 * x, x], [0 * x, rng.permutation(x)]]), y)
    assert stack.weights == pytest.approx([1, 0], abs=0.08)
    assert stack.noise == pytest.approx(0.2, abs=0.02)
