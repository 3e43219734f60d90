import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import norm
from sklearn.naive_bayes import BernoulliNB, CategoricalNB
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayessim as bs
from bayessim.classifiers import Samples, fit_samples


@parametrize_with_checks([bs.NaiveBayes()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.fixture
def mixed():
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=90)
    X = pd.DataFrame(
        {
            "size": rng.normal(y, 1 + y),
            "colour": np.array(["red", "green", "blue", "grey"])[rng.binomial(3, 0.2 + y / 4)],
            "flag": rng.random(90) < 0.2 + y / 4,
            "count": rng.poisson(3 + y),
        }
    )
    return X, y


def by_hand(X, y, row):
    logs = []
    for k in range(3):
        total = np.log(np.mean(y == k))
        for name, value in row.dropna().items():
            own = X.loc[y == k, name].dropna()
            if name in ("size", "count"):
                total += norm.logpdf(value, own.mean(), own.std(ddof=1))
            else:
                total += np.log(((own == value).sum() + 1) / (len(own) + X[name].nunique()))
        logs.append(total)
    return softmax(logs)


@pytest.mark.parametrize(
    "dtypes", [lambda X: X, pd.DataFrame.convert_dtypes, lambda X: X.astype(object)]
)
def test_mixed_columns_with_gaps_match_the_formula(mixed, dtypes):
    X, y = mixed
    X = X.mask(np.random.default_rng(1).random(X.shape) < 0.2)
    truth = [by_hand(X, y, row) for _, row in X.head(15).iterrows()]
    X = dtypes(X)
    assert bs.NaiveBayes().fit(X, y).predict_proba(X.head(15)) == pytest.approx(np.array(truth))


def test_a_query_may_leave_out_reorder_or_add_columns(mixed):
    X, y = mixed
    model = bs.NaiveBayes().fit(X, y)
    some = ["flag", "size"]
    alone = bs.NaiveBayes().fit(X[some], y).predict_proba(X[some])
    assert model.predict_proba(X[some]) == pytest.approx(alone)
    assert model.predict_proba(X.loc[0, some].to_dict()) == pytest.approx(alone[:1])
    assert model.predict_proba(X.assign(y=y)) == pytest.approx(model.predict_proba(X.to_numpy()))
    assert model.predict_proba({})[0] == pytest.approx(np.bincount(y) / 90)
    with pytest.raises(bs.InputError, match="Did you mean 'size'"):
        model.predict({"sise": 1.0})


def test_a_level_with_no_rows():
    X, y = pd.DataFrame({"x": pd.Categorical(list("aabbb"), list("abc"))}), list("AAABB")
    laplace, plain = bs.NaiveBayes().fit(X, y), bs.NaiveBayes(alpha=0).fit(X, y)
    assert laplace.predict_proba({"x": ["c", "a"]})[:, 0] == pytest.approx([5 / 9, 15 / 19])
    assert plain.predict_proba({"x": ["c", "a", "new"]})[:, 0] == pytest.approx([0.6, 1, 0.6])
    undeclared = bs.NaiveBayes().fit(X.astype(str), y)
    assert undeclared.predict_proba({"x": "c"})[0, 0] == pytest.approx(5 / 9)


def test_a_row_impossible_in_every_class_is_an_error():
    X, y = pd.DataFrame({"u": list("aaabb"), "v": list("ccddd")}), list("AABBB")
    X.loc[2, "u"] = "b"
    model = bs.NaiveBayes(alpha=0).fit(X, y)
    assert model.predict_proba({"u": "a", "v": "c"}).tolist() == [[1, 0]]
    with pytest.raises(bs.InputError, match="Row 1 is impossible in every class"):
        model.predict_proba({"u": ["a", "a"], "v": ["c", "d"]})


def test_a_rule_takes_an_impossible_row_as_a_small_alpha_would():
    classes = {name: pm.Bernoulli.dist([0.5, 0.5]) for name in "AB"}
    problem = bs.Problem(bs.from_distributions(classes))
    X, y = [[0, 0], [0, 0], [1, 1], [1, 1], [1, 1]], list("AABBB")
    limit = bs.NaiveBayes(alpha=1e-12).fit(X, y).predict_proba([[0, 1]])
    assert bs.fit(bs.NaiveBayes(alpha=0), X, y, problem).posterior([[0, 1]]) == pytest.approx(limit)


@pytest.mark.parametrize("dtype", [int, float, bool])
def test_columns_of_zeros_and_ones_are_bernoulli(dtype):
    rng = np.random.default_rng(4)
    X, y = rng.integers(2, size=(30, 4)), rng.integers(2, size=30)
    X[y == 0, 0] = 0  # as a normal, this would rule out the class at any 1
    expected = BernoulliNB().fit(X, y).predict_proba(X)
    assert bs.NaiveBayes().fit(X, y).predict_proba(X.astype(dtype)) == pytest.approx(expected)


def test_a_row_with_a_count_is_that_many_rows(mixed):
    X, y = mixed
    counts = np.random.default_rng(5).integers(4, size=len(y))
    repeated = bs.NaiveBayes().fit(X.loc[X.index.repeat(counts)], y.repeat(counts))
    counted = bs.NaiveBayes().fit(X, y, sample_weight=counts)
    assert counted.predict_proba(X) == pytest.approx(repeated.predict_proba(X))


def test_weights_that_sum_to_one_keep_the_variances(mixed):
    X, y = mixed
    weighted = bs.NaiveBayes().fit(X, y, sample_weight=np.full(len(y), 1 / len(y)))
    assert weighted.variances_[:, 0] == pytest.approx(X["size"].groupby(y).var())


@given(st.integers(0, 999), st.sampled_from([0.5, 1]))
def test_a_stack_of_sets_is_fitted_as_each_table_alone(seed, alpha):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(4, 12, 3))
    rows[..., 1] = rng.poisson(0.5, size=(4, 12))  # only 0 and 1 in some sets
    rows[..., 2] = rng.integers(5, size=(4, 12))
    rows[rng.random(rows.shape) < 0.15] = np.nan
    labels = np.tile(np.arange(12) % 2, (4, 1))
    model = bs.NaiveBayes(alpha, categorical=[2])
    fits = fit_samples(model, Samples(rows, labels, ("0", "1"), ("a", "b", "c"), np.arange(4)))
    cases = rows.reshape(1, -1, 3)
    together = softmax(fits.scores(cases, np.arange(4)), axis=0)
    for m in range(4):
        alone = model.fit(rows[m], labels[m]).predict_proba(cases[0])
        np.testing.assert_allclose(together[:, m].T, alone, atol=1e-6)


def test_coded_columns_match_scikit_learn():
    rng = np.random.default_rng(2)
    X, y = rng.integers(4, size=(200, 3)), rng.integers(3, size=200)
    ours = bs.NaiveBayes(alpha=0.5, categorical=[0, 1, 2]).fit(X, y)
    assert ours.predict_proba(X) == pytest.approx(
        CategoricalNB(alpha=0.5).fit(X, y).predict_proba(X)
    )


@given(st.lists(st.integers(-100, 100), min_size=3, max_size=3), st.floats(-1e5, 1e5))
def test_units_and_constant_columns_change_nothing(powers, shift):
    rng = np.random.default_rng(3)
    y = np.r_[np.zeros(10), np.ones(10), 2]  # the last class has one row
    X = rng.normal(y[:, None], size=(21, 3))
    X[y == 0, 2] = 0.1  # constant within a class
    moved = np.column_stack([(X + shift) * 10.0 ** np.array(powers), np.full(21, 0.1)])
    model = bs.NaiveBayes().fit(moved, y)
    moved[:, 3] = 7
    assert model.predict_proba(moved) == pytest.approx(
        bs.NaiveBayes().fit(X, y).predict_proba(X), abs=1e-6
    )


def test_thousands_of_features_do_not_underflow():
    X = np.array([-1, 0, 1, -0.95, 0.05, 1.05])[:, None] * np.ones(2000)
    model = bs.NaiveBayes().fit(X, list("AAABBB"))
    posterior = model.predict_proba(np.array([[0.025], [0.03]]) * np.ones(2000))[:, 1]
    assert posterior == pytest.approx([0.5, 1 / (1 + np.exp(-0.5))])


@pytest.mark.parametrize("categorical", [None, ["level"]])
def test_a_rule_takes_finite_features_as_categorical_and_counts_as_numeric(categorical):
    def features(shift, p):
        count, level = pm.Poisson.dist(20 + shift), pm.Categorical.dist(p)
        return {"x": pm.Normal.dist(shift), "count": count, "level": level}

    population = bs.from_distributions(
        {"a": features(0, [0.6, 0.1, 0.3]), "b": features(1, [0.2, 0.6, 0.2])}
    )
    X, y = population.sample(60, rng=1)
    rule = bs.fit(bs.NaiveBayes(categorical=categorical), X, y, bs.Problem(population))
    assert rule.posterior(X) == pytest.approx(
        bs.NaiveBayes(categorical=[2]).fit(X, y).predict_proba(X)
    )


def test_a_gaussian_rule_has_a_quadratic_form():
    population = bs.from_distributions(
        {"a": pm.Normal.dist([0, 0]), "b": pm.Normal.dist([1, 2], 2)}
    )
    X, y = population.sample(40, rng=1)
    form = bs.fit(bs.NaiveBayes(), X, y, bs.Problem(population)).form
    assert softmax(form(X), axis=1) == pytest.approx(bs.NaiveBayes().fit(X, y).predict_proba(X))


@pytest.mark.parametrize(
    ("model", "X", "y", "cause"),
    [
        (bs.NaiveBayes(alpha=-1), [[0], [1]], [0, 1], "alpha is -1"),
        (bs.NaiveBayes(categorical=["z"]), [[0], [1]], [0, 1], "names no column"),
        (bs.NaiveBayes(), [[0], [np.inf]], [0, 1], "Row 1 has an infinite"),
        (bs.NaiveBayes(), [[0], [1], [2]], ["a", "b", None], "2 labels"),
    ],
)
def test_bad_input(model, X, y, cause):
    with pytest.raises(bs.InputError, match=cause):
        model.fit(X, y)
