"""Training sets that are drawn as moments must be the model's own, and fit as their rows do."""

from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import bayessim as bs
from bayessim.classifiers.dispatch import fit_samples
from bayessim.classifiers.normal_samples import NormalSamples
from bayessim.classifiers.samples import Samples
from bayessim.numerics.normal_sets import draw_moments, rows_with_moments
from bayessim.replication.draws import training_sets
from bayessim.replication.limit import approximation
from bayessim.replication.replications import score_replications
from bayessim.replication.summary import summarise
from tests.reference import problem as reference

MEANS = {"a": np.array([1.0, -2, 30]), "b": np.array([2.0, 0, 31])}
COVARIANCES = {
    "a": np.array([[4.0, 1, -1], [1, 1, 0.2], [-1, 0.2, 2]]),
    "b": np.array([[1.0, -0.5, 0], [-0.5, 3, 1], [0, 1, 0.5]]),
}
FROM_MOMENTS = [
    bs.LDA(),
    bs.QDA(),
    bs.NaiveBayes(),
    bs.RDA(0.3, 0.1),
    bs.BayesianLDA(),
    bs.BayesianQDA(),
]


def gaussians(names="ab", priors=(0.3, 0.7)):
    classes = {name: pm.MvNormal.dist(MEANS[name], COVARIANCES[name]) for name in names}
    return bs.from_distributions(classes, priors=list(priors))


PROBLEM = bs.Problem(gaussians())


def sets(problem, n, count, **settings):
    return next(training_sets(problem, bs.Training(**settings), n, range(count), 0))[1]


@given(st.lists(st.integers(0, 12), min_size=1, max_size=4), st.integers(1, 6), st.integers(0, 99))
def test_rows_have_the_moments_that_were_drawn(counts, width, seed):
    rng, counts = np.random.default_rng(seed), np.array([[*counts, 1]])
    factors = rng.normal(size=(counts.size, width, 2 * width))
    centres = rng.normal(size=(counts.size, width))
    means, roots = draw_moments(counts, centres, factors @ factors.mT, rng)
    (rows,), (labels,) = rows_with_moments(counts, means, roots, np.array([seed]))
    for k, count in enumerate(counts[0]):
        own = rows[labels == k]
        assert len(own) == count
        if count:
            np.testing.assert_allclose(own.mean(axis=0), means[0, k], atol=1e-9)
            deviations = own - own.mean(axis=0)
            scatter = roots[0, k].T @ roots[0, k]
            np.testing.assert_allclose(deviations.T @ deviations, scatter, atol=1e-8)


@pytest.mark.parametrize("n", [7, 40])  # at 7, a class often has fewer rows than features
def test_every_value_of_a_set_is_an_independent_draw(n):
    samples = sets(PROBLEM, n, 4096)
    assert isinstance(samples, NormalSamples)
    white = np.empty(samples.rows.shape)
    for k, name in enumerate("ab"):
        whiten = np.linalg.inv(np.linalg.cholesky(COVARIANCES[name]))
        white[samples.labels == k] = (samples.rows[samples.labels == k] - MEANS[name]) @ whiten.T
    for j in range(3):
        assert stats.kstest(white[..., j].ravel(), "norm").pvalue > 1e-3
    first = white[:, :7].reshape(4096, -1)
    features = np.hstack([first, first**2, samples.labels[:, :7]])
    correlations = np.corrcoef(features.T) - np.eye(features.shape[1])
    assert np.abs(correlations[:21, 21:42].diagonal()).max() < 5 * 5**0.5 / 64
    correlations[range(21), range(21, 42)] = correlations[range(21, 42), range(21)] = 0
    assert np.abs(correlations).max() < 4.5 / 64
    assert stats.kstest((white**2).sum(axis=(1, 2)), stats.chi2(3 * n).cdf).pvalue > 1e-3
    assert np.abs(samples.labels.mean(axis=0) - 0.7).max() < 4.5 * 0.21**0.5 / 64


def test_a_training_population_may_list_its_classes_in_another_order():
    samples = sets(PROBLEM, 50, 500, population=gaussians("ba", (0.2, 0.8)))
    assert samples.labels.mean() == pytest.approx(0.2, abs=0.01)
    for k, name in enumerate("ab"):
        own = samples.rows[samples.labels == k]
        np.testing.assert_allclose(own.mean(axis=0), MEANS[name], atol=0.1)
        np.testing.assert_allclose(np.cov(own.T), COVARIANCES[name], atol=0.2)


def test_balanced_sets_take_the_classes_in_turn():
    assert (sets(PROBLEM, 51, 9, balanced=True).counts == [26, 25]).all()


@pytest.mark.parametrize(
    ("first", "cdf"),
    [
        (pm.LogNormal.dist(0, 1), stats.lognorm(1).cdf),
        (
            pm.NormalMixture.dist([0.5, 0.5], [-3, 3], 1),
            lambda x: stats.norm.cdf([x - 3, x + 3]).mean(axis=0),
        ),
    ],
)
def test_classes_that_are_only_built_of_normals_keep_their_shape(first, cdf):
    problem = bs.Problem(bs.from_distributions({"a": first, "b": first}))
    assert stats.kstest(sets(problem, 50, 100).rows.ravel(), cdf).pvalue > 1e-3


@pytest.mark.parametrize("estimator", FROM_MOMENTS)
def test_a_fit_to_moments_is_the_fit_to_their_rows(estimator):
    samples = sets(PROBLEM, 12, 200)
    held = Samples.of(PROBLEM.population, samples.rows, samples.labels, samples.seeds)
    quick, plain = fit_samples(estimator, samples), fit_samples(estimator, held)
    assert 0 < len(plain.fitted) < 200
    np.testing.assert_array_equal(quick.fitted, plain.fitted)
    probes = samples.rows[:1]
    found, expected = (each.scores(probes, plain.fitted) for each in (quick, plain))
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("estimator", FROM_MOMENTS)
def test_such_fits_never_draw_the_rows(estimator, monkeypatch):
    monkeypatch.delattr(NormalSamples, "_rows_and_labels")
    found = score_replications(PROBLEM, {"": estimator}, bs.Training(), 10**6, range(300), 0)[""]
    limit = approximation(PROBLEM, estimator, bs.Training(), 0)
    regret = summarise(found.quantities["regret"])
    assert abs(regret.value - limit.value) < 4 * regret.error + 1e-5  # 1e-5 for a finite n


def reading_rows(kind):
    class OnRows(kind):
        def capabilities(self):
            return replace(super().capabilities(), from_moments=False)

    return OnRows()


@pytest.mark.parametrize("kind", [bs.LDA, bs.QDA, bs.NaiveBayes])
@pytest.mark.parametrize(
    ("problem", "training"),
    [
        (reference("ripley_synthetic"), bs.Training()),
        (PROBLEM, bs.Training(label_noise={"a": {"b": 0.2}}, known_priors=True)),
        (PROBLEM, bs.Training(population=gaussians("ba", (0.2, 0.8)), label_noise=0.1)),
    ],
)
def test_the_limit_from_true_moments_is_that_of_fits_to_large_sets(kind, problem, training):
    exact = approximation(problem, kind(), training, 0)
    fitted = approximation(problem, reading_rows(kind), training, 0)
    assert exact.method == "analytic" and exact.error < 1e-8
    assert abs(exact.value - fitted.value) < 4 * fitted.error < 0.02


@pytest.mark.parametrize(("features", "distance"), [(300, 2), (100, 0.2)])
def test_fits_to_too_few_rows_or_to_noise_give_no_limit(features, distance):
    means = {"a": 0, "b": distance / features**0.5}
    classes = {name: pm.Normal.dist(mean, 1, shape=features) for name, mean in means.items()}
    problem, noisy = bs.Problem(bs.from_distributions(classes)), bs.Training(label_noise=0.01)
    assert approximation(problem, reading_rows(bs.QDA), noisy, 0) is None
    assert approximation(problem, bs.QDA(), noisy, 0).value == pytest.approx(0, abs=1e-9)
