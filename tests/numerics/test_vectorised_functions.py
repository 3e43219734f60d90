"""Our vectorised forms of library functions, against the libraries."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

from bayessim.numerics.counts import count_quantiles
from bayessim.numerics.exponentials import (
    exponentiate,
    normalise_pair,
    quick_exp,
    quick_log,
    quick_log1p,
)
from bayessim.numerics.normals import normal_cdf
from bayessim.numerics.whole_numbers import as_integers, sum_of_lookups


@given(st.integers(0, 10**6), st.sampled_from([1e-3, 1, 300]))
def test_exponentials_below_each_columns_peak(seed, spread):
    logs = np.random.default_rng(seed).normal(5, spread, (7, 37))
    logs[0, 0] = logs[:, 1] = -np.inf
    table = logs.copy()
    peaks = exponentiate(table, -1e200)
    np.testing.assert_array_equal(peaks, np.maximum(logs.max(axis=0), -1e200))
    np.testing.assert_allclose(table, np.exp(logs - peaks), rtol=1e-13, atol=1e-304)


QUICK_FUNCTIONS = [(quick_exp, np.exp), (quick_log, np.log), (quick_log1p, np.log1p)]
EDGES = [0, 1, -1, np.inf, -np.inf, np.nan, 1e-310, 700, -700, 709.7, 710, -740, -746]


@pytest.mark.parametrize(("ours", "numpys"), QUICK_FUNCTIONS)
@given(st.lists(st.floats() | st.floats(-2, 2) | st.floats(-800, 800), min_size=1, max_size=40))
def test_exponentials_and_logs_of_any_float(ours, numpys, values):
    values = np.array(values + EDGES)
    with np.errstate(all="ignore"):
        np.testing.assert_allclose(ours(values), numpys(values), rtol=1e-13, atol=1e-320)


@pytest.mark.parametrize(("ours", "numpys"), QUICK_FUNCTIONS)
def test_exponentials_and_logs_in_any_layout(ours, numpys):
    cube = np.random.default_rng(0).uniform(0, 3, (4, 5, 6))
    whole = np.arange(1, 4)
    for values in (cube, cube.T, cube[:, ::2], cube.swapaxes(0, 1), cube[:0], 2.0, whole):
        np.testing.assert_allclose(ours(values), numpys(values), rtol=2e-15, strict=True)


def test_the_normal_cdf_keeps_its_digits_in_the_tail():
    scores = np.append(np.linspace(-30, 9, 4001), [-np.inf, np.inf, np.nan])
    np.testing.assert_allclose(normal_cdf(scores), special.ndtr(scores), rtol=5e-13)


@pytest.mark.parametrize(
    ("law", "a", "b"),
    [
        (stats.poisson(0.01), 0, 0.01),
        (stats.poisson(300), 0, 300),
        (stats.binom(30, 0.9), -9, 31 * 9),
        (stats.nbinom(0.6, 0.04), 0.96, -0.4 * 0.96),  # a long tail
    ],
)
def test_count_quantiles_in_both_far_tails(law, a, b):
    scores = np.linspace(-8, 8, 321)
    counts = count_quantiles(scores, np.full(321, float(a)), np.full(321, float(b)))
    low, high = counts[scores < 0], counts[scores >= 0]
    lower_tails, upper_tails = special.ndtr(scores[scores < 0]), special.ndtr(-scores[scores >= 0])
    assert ((law.cdf(low - 1) < lower_tails) & (lower_tails <= law.cdf(low))).all()
    assert ((law.sf(high) <= upper_tails) & (upper_tails < law.sf(high - 1))).all()


def test_whether_a_count_is_left_to_a_sampler_does_not_depend_on_its_score():
    means = np.tile([0, 3, 1e4, np.nan], 3)
    counts = count_quantiles(np.repeat([-7.0, 0, 7], 4), np.zeros(12), means)
    np.testing.assert_array_equal(np.isnan(counts), np.tile([False, False, True, True], 3))


def test_only_whole_numbers_pass_as_integers():
    integers, is_whole = as_integers(np.array([[3, -2, 0.5, np.nan, np.inf, 1e30]]))
    assert integers[0, :2].tolist() == [3, -2]
    assert is_whole.tolist() == [True, True, False, False, False, False]


def test_a_sum_of_lookups():
    rng = np.random.default_rng(0)
    table, counts = rng.random((5, 4)), rng.integers(4, size=(5, 50))
    expected = np.take_along_axis(table, counts, axis=1).sum(axis=0)
    np.testing.assert_allclose(sum_of_lookups(table, counts), expected)


@given(st.lists(st.tuples(*[st.floats(-1e6, 1e6) | st.just(-np.inf)] * 2), max_size=40))
def test_two_scores_become_chances_as_in_scipy(pairs):
    scores = np.array([*pairs, (0, np.nan), (3, 3)], dtype=float).T.copy()
    logs = scores.copy()
    chances = normalise_pair(logs)
    with np.errstate(invalid="ignore"):
        gaps = scores - scores[::-1]
    np.testing.assert_allclose(logs, special.log_expit(gaps), rtol=1e-12, atol=1e-300)
    np.testing.assert_allclose(chances, special.expit(gaps), rtol=1e-12, atol=1e-300)
