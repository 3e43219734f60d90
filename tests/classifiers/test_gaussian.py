import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

import bayessim as bs

RNG = np.random.default_rng(0)
Y = RNG.choice(3, 50, p=[0.5, 0.3, 0.2])
X = RNG.normal(size=(50, 3)) @ RNG.normal(size=(3, 3)) + np.eye(3)[Y]
QUERIES = RNG.normal(size=(10, 3))
GROUPS = [X[k == Y] for k in range(3)]
SCATTERS = [np.cov(group.T) * (len(group) - 1) for group in GROUPS]


def posterior(distributions):
    logs = [d.logpdf(QUERIES) + np.log(len(g)) for d, g in zip(distributions, GROUPS, strict=True)]
    return softmax(logs, axis=0).T


def normal_posterior(covariances):
    return posterior(map(stats.multivariate_normal, (g.mean(axis=0) for g in GROUPS), covariances))


def test_worked_examples():
    lda = bs.LDA().fit([[-1], [1], [3], [5]], list("AABB"))
    assert lda.predict_proba([[1]])[0, 0] == pytest.approx(0.880797, abs=5e-7)
    for unit in (1, 0.001):
        qda = bs.QDA().fit(np.c_[[-1, 0, 1, 2, 4, 6]] * unit, list("AAABBB"))
        assert qda.predict_proba([[1.5 * unit]])[0, 0] == pytest.approx(0.586471, abs=5e-7)


@pytest.mark.parametrize(
    ("estimator", "covariances"),
    [
        (bs.LDA(), [sum(SCATTERS) / 47] * 3),
        (bs.RDA(1, 0), [sum(SCATTERS) / 47] * 3),
        (bs.RDA(1, 1), [np.diag(np.diag(sum(SCATTERS))) / 47] * 3),
        (bs.QDA(), [np.cov(group.T) for group in GROUPS]),
        (bs.RDA(0, 0), [np.cov(group.T) for group in GROUPS]),
    ],
)
def test_against_scipy(estimator, covariances):
    found = estimator.fit(X, Y).predict_proba(QUERIES)
    np.testing.assert_allclose(found, normal_posterior(covariances), atol=1e-10)


def test_regularisation_is_friedmans_on_standardised_features():
    sd, covariances = np.sqrt(np.diag(sum(SCATTERS))), []
    for group, scatter in zip(GROUPS, SCATTERS, strict=True):
        blend = (0.6 * scatter + 0.4 * sum(SCATTERS)) / (0.6 * (len(group) - 1) + 0.4 * 47)
        blend /= np.outer(sd, sd)
        covariances.append((0.7 * blend + 0.3 * np.trace(blend) / 3 * np.eye(3)) * np.outer(sd, sd))
    found = bs.RDA(0.4, 0.3).fit(X, Y).predict_proba(QUERIES)
    np.testing.assert_allclose(found, normal_posterior(covariances), atol=1e-10)


def test_cross_validation_regularises_only_when_that_helps():
    rng, y = np.random.default_rng(1), np.arange(600) % 2
    wide = bs.RDA().fit(rng.normal(size=(30, 40)) + 0.5 * y[:30, None], y[:30])
    z = rng.normal(size=(600, 2))
    crossed = bs.RDA().fit(np.c_[z[:, 0], (2 * y - 1) * z[:, 0] + 0.2 * z[:, 1]], y)
    assert wide.shrinkage_ >= 0.75
    assert (crossed.pooling_, crossed.shrinkage_) == (0, 0)


@pytest.mark.parametrize("pooled", [True, False])
def test_the_predictive_is_the_average_density_over_the_posterior(pooled):
    rng, draws, densities = np.random.default_rng(2), 40_000, []
    prior = 2 * np.diag(np.diag(sum(SCATTERS))) / 47
    for group, own in zip(GROUPS, SCATTERS, strict=True):
        scatter, freedom = (sum(SCATTERS), 47) if pooled else (own, len(group) - 1)
        covariances = stats.invwishart(3 + 1 + 2 + freedom, scatter + prior).rvs(draws, rng)
        roots = np.linalg.cholesky(covariances)
        means = (
            group.mean(axis=0)[:, None] + roots @ rng.normal(size=(draws, 3, 1)) / len(group) ** 0.5
        )
        squares = (np.linalg.solve(roots, X[:5].T - means) ** 2).sum(axis=1)
        densities.append(len(group) * np.exp(-squares / 2) / np.linalg.det(roots)[:, None])
    mean, error = np.mean(densities, axis=1), np.std(densities, axis=1) / draws**0.5
    fitted = (bs.BayesianLDA if pooled else bs.BayesianQDA)(prior_weight=2).fit(X, Y)
    logs, relative = fitted.predict_log_proba(X[:5]).T - np.log(mean), error / mean
    assert (np.abs(logs - logs[0]) <= 4 * np.hypot(relative, relative[0])).all()


@pytest.mark.parametrize(
    ("estimator", "first", "cause"),
    [
        (bs.QDA(), [[0, 0], [1, 1], [2, 2]], "class 'A' is singular: 'x.1.' is a linear function"),
        (bs.QDA(), [[0, 0.1], [1, 0.1], [2, 0.1]], "class 'A' is singular: 'x.1.' does not vary"),
        (bs.QDA(), [[0, 0], [1, 3]], "class 'A' is singular: it needs 3 rows"),
    ],
)
def test_a_singular_covariance_names_its_class(estimator, first, cause):
    with pytest.raises(bs.FitFailed, match=cause):
        estimator.fit([*first, [5, 1], [6, 3], [8, 2]], ["A"] * len(first) + ["B"] * 3)


@pytest.mark.parametrize("width", [5, 30, 200])
def test_singularity_is_found_whatever_the_rounding(width):
    rng, y = np.random.default_rng(width), np.arange(2 * width) % 2
    for _ in range(10):
        rows = rng.normal(size=(2 * width, width))
        assert bs.LDA().fit(rows, y).score(rows, y) > 0.5
        with pytest.raises(bs.FitFailed, match="pooled covariance is singular"):
            bs.LDA().fit(np.c_[rows, rows @ rng.normal(size=width)], y)
        with pytest.raises(bs.FitFailed, match="needs"):
            bs.QDA().fit(rows, y)


@pytest.mark.parametrize(
    ("classifier", "cause"),
    [
        (bs.LDA(), "needs 100002 rows"),
        (bs.QDA(), "needs 100001 rows"),
        (bs.RDA(), "covariance matrices is past the limit"),
        (bs.BayesianLDA(), "covariance matrices is past the limit"),
    ],
)
def test_a_covariance_too_large_to_hold_is_never_formed(classifier, cause):
    X = np.random.default_rng(0).normal(size=(10, 100_000))
    with pytest.raises(bs.InputError, match=cause):
        classifier.fit(X, np.arange(10) % 2)
