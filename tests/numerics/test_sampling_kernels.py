import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from bayessim.numerics import normals, quantiles, sobol, variates
from bayessim.numerics.mixtures import GaussianMixture
from bayessim.numerics.variates import standard_gammas, standard_normals


def test_normal_quantiles_in_the_centre_and_both_tails():
    edges = 2 ** np.arange(normals.BITS)
    random = np.random.default_rng(1).integers(2**normals.BITS, size=10**4)
    digits = np.concatenate([[0], edges, 2**normals.BITS - edges, random])
    found = np.empty(len(digits))
    normals.quantiles(digits, 0, normals.polynomial(), np.empty((3, len(digits))), found)
    np.testing.assert_allclose(found, special.ndtri((digits + 0.5) / 2**normals.BITS), atol=2e-12)


def test_many_normals_at_once_are_normal_and_independent():
    rng = np.random.default_rng(0)
    first, second = (standard_normals((2**18,), rng) for _ in range(2))
    assert stats.kstest(first, "norm").pvalue > 1e-3
    for other in (second, *(np.roll(first, lag) for lag in (1, 2, 64, 128, 1024))):
        assert abs(np.mean(first * other)) < 4 / 2**9
        assert abs(np.mean((first**2 - 1) * (other**2 - 1))) < 8 / 2**9


def test_many_uniforms_at_once_are_uniform_and_independent():
    rng = np.random.default_rng(0)
    first, second = (variates.standard_uniforms((2**18,), rng) for _ in range(2))
    assert stats.kstest(first, "uniform").pvalue > 1e-3
    for other in (second, *(np.roll(first, lag) for lag in (1, 2, 64, 128))):
        assert abs(np.corrcoef(first, other)[0, 1]) < 4 / 2**9


def test_each_lane_is_numpys_sfc64():
    generators = variates.generators_from(7)
    theirs = np.random.SFC64()
    theirs.state = theirs.state | {"state": {"state": generators[:, 5].copy()}}
    ours = variates._next_uniforms(generators, 100 * generators.shape[1]).reshape(100, -1)
    np.testing.assert_array_equal(ours[:, 5], ((theirs.random_raw(100) >> 12) + 0.5) / 2**52)


def test_many_normals_at_once_have_normal_tails_and_any_shape():
    values = standard_normals((3, 2**20 + 1), np.random.default_rng(1))
    assert values.shape == (3, 2**20 + 1)
    edges = np.concatenate([[-np.inf], np.linspace(-4.25, 4.25, 69), [np.inf]])
    counts, _ = np.histogram(values, edges)
    assert stats.chisquare(counts, values.size * np.diff(special.ndtr(edges))).pvalue > 1e-3


@pytest.mark.parametrize("alphas", [[1.0, 1.5], [2.0, 40.0], [0.3, 3.0], [1e9, 1.0]])
def test_many_gammas_at_once_have_their_own_distributions(alphas):
    values = standard_gammas(np.array(alphas)[:, None], (2, 2**18 + 3), np.random.default_rng(2))
    levels = np.array([0, 1e-4, 1e-3, *np.linspace(0.01, 0.99, 30), 0.999, 0.9999, 1])
    for row, alpha in zip(values, alphas, strict=True):
        counts, _ = np.histogram(row, stats.gamma.ppf(levels, alpha))
        assert stats.chisquare(counts, len(row) * np.diff(levels)).pvalue > 1e-3


@given(st.lists(st.floats(0, 1), min_size=1, max_size=30).filter(lambda each: sum(each) > 0.01))
def test_counts_are_looked_up_as_by_a_binary_search(weights):
    masses = np.array(weights) / sum(weights)
    scores = np.append(4 * np.random.default_rng(0).standard_normal(300), [-40, -9, 0, 9, 40])
    found = np.empty(len(scores))
    quantiles.count_lookup(3, masses)(scores, found)
    assert (found == 3 + np.searchsorted(quantiles.edge_scores(masses), scores)).all()


def test_direction_numbers_give_scipys_points():
    ours = sobol._span(sobol._directions(30)[:, :10]).T / 2**normals.BITS
    theirs = stats.qmc.Sobol(30, scramble=False).random(1024)
    assert set(map(tuple, ours)) == set(map(tuple, theirs))


@given(st.integers(0, 10**6), st.integers(0, 700), st.integers(1, 600))
def test_sobol_points_are_stratified_and_can_be_taken_in_pieces(seed, start, count):
    rng = np.random.default_rng(seed)
    sequence = sobol.SobolNormals(5, rng)
    shifts = sequence.shifts(2, rng)
    whole = sequence.normals(shifts, 0, 2048).reshape(5, 2, -1)
    assert (np.sort((special.ndtr(whole) * 2048).astype(int)) == np.arange(2048)).all()
    piece = sequence.normals(shifts, start, count).reshape(5, 2, -1)
    np.testing.assert_allclose(piece, whole[:, :, start : start + count], rtol=1e-13)


def test_coordinates_past_the_sobol_ones_are_normal():
    points = sobol.sobol_normals(1100, 64, np.random.default_rng(1))
    assert stats.kstest(points[1024:].ravel(), "norm").pvalue > 1e-4


@pytest.mark.parametrize(
    "law",
    [
        stats.gamma(0.5),
        stats.gamma(1e4),
        stats.beta(2, 30),
        stats.cauchy(5, 1e-3),
        stats.skewnorm(4),
    ],
)
def test_tabulated_quantiles(law):
    table = quantiles.continuous_table(law.logpdf, law.rvs(256, random_state=1))
    scores = np.linspace(-6, 6, 101) + 0.003
    found = np.empty(len(scores))
    quantiles.interpolate(table, scores, found)
    tails = np.where(scores < 0, law.cdf(found), law.sf(found))
    np.testing.assert_allclose(tails, special.ndtr(-abs(scores)), rtol=1e-6)


def test_a_density_that_does_not_integrate_to_one_gets_no_table():
    draws = np.random.default_rng(1).normal(size=256)
    assert quantiles.continuous_table(lambda x: -(x**2), draws) is None


@given(
    st.integers(0, 10**6),
    st.sampled_from([1, 2, 6]),
    st.sampled_from(["diagonal", "shared", "full"]),
    st.sampled_from([1, 1e4]),
)
def test_mixture_densities(seed, count, kind, spread):
    rng = np.random.default_rng(seed)
    means, weights = 1e3 + spread * rng.normal(size=(count, 3)), rng.dirichlet([1] * count)
    roots = rng.normal(size=(1 if kind == "shared" else count, 3, 3))
    covariances = np.broadcast_to(roots @ roots.swapaxes(1, 2) + np.eye(3), (count, 3, 3))
    covariances = np.einsum("cii->ci", covariances) if kind == "diagonal" else covariances
    points = means[rng.integers(count, size=20)] + rng.normal(size=(20, 3))
    logs = [
        stats.multivariate_normal(m, c).logpdf(points)
        for m, c in zip(means, covariances, strict=True)
    ]
    expected = special.logsumexp(logs, b=weights[:, None], axis=0)
    logged = np.zeros(means.shape[1], dtype=bool)
    found = GaussianMixture(np.log(weights), means, covariances, logged).log_density(points.T)
    np.testing.assert_allclose(found, expected, atol=1e-10)
