import numpy as np
import pymc as pm
import pytest
from scipy.stats import norm
from sklearn.svm import LinearSVC

import bayessim as bs
from tests.reference import problem as reference

NORMALS = reference("cover_hart_normals")


def test_against_a_direct_simulation_of_lda():
    """With balanced sets and equal priors, the threshold is N(1, 1 / n)."""
    margin = (norm.sf(1.1) + norm.sf(0.9)) / 2 - norm.sf(1)
    found = bs.sample_size(NORMALS, bs.LDA(), margin, 0.9, training=bs.Training(balanced=True))
    reached = 2 * norm.cdf(0.1 * np.sqrt(found.n)) - 1
    assert abs(reached - 0.9) < 4 * found.probability.error
    assert found.interval[0] < found.n < found.interval[1] < 1.6 * found.interval[0]


def test_failed_fits_are_misses():
    classes = {"a": pm.Normal.dist(0), "b": pm.Normal.dist(3)}
    problem = bs.Problem(bs.from_distributions(classes, priors=[0.98, 0.02]))
    found = bs.sample_size(problem, bs.LDA(), margin=1, probability=0.8)
    assert abs(1 - 0.98**found.n - 0.8) < 4 * found.probability.error
    assert found.failed == round(1000 * (1 - found.probability.value))


def test_a_goal_out_of_reach_says_why():
    assert "unlimited data" in str(bs.sample_size(NORMALS, bs.KNN(1), 0.01))
    capped = bs.sample_size(NORMALS, bs.LDA(), 1e-5, largest=50)
    assert capped.n is None
    assert "n = 50" in capped.reason


@pytest.mark.parametrize("goal", [(0, 0.9), (0.01, 1), (0.01, 0.9999)])
def test_bad_goals(goal):
    with pytest.raises(bs.InputError):
        bs.sample_size(NORMALS, bs.LDA(), *goal)


@pytest.mark.parametrize("probability", [None, 0.8])
def test_any_measure_by_its_mean_or_with_a_probability(probability):
    """LDA's calibration slope is 2 s² / (difference of means), from balanced normal sets."""
    found = bs.sample_size(
        NORMALS,
        bs.LDA(),
        measure="calibration_slope",
        at_least=0.9 if probability else None,
        at_most=None if probability else 1.05,
        probability=probability,
        training=bs.Training(balanced=True),
        replications=500,
    )
    n, rng = found.n, np.random.default_rng(0)
    variances = rng.chisquare(n - 2, 10**5) / (n - 2)
    slopes = 2 * variances / rng.normal(2, np.sqrt(1 / (n // 2) + 1 / (n - n // 2)), 10**5)
    if probability:
        assert abs(np.mean(slopes >= 0.9) - 0.8) < 4 * found.probability.error
    else:
        assert found.mean.value <= 1.05
        assert abs(slopes.mean() - found.mean.value) < 4 * found.mean.error


def test_a_goal_that_no_rule_or_this_classifier_can_meet_is_refused_at_once():
    beyond = bs.sample_size(NORMALS, bs.LDA(), measure="auc", at_least=0.95)
    assert "even the oracle's auc is 0.92135" in beyond.reason and not beyond.tried
    assert "no probabilities" in bs.sample_size(NORMALS, LinearSVC(), 0.01, measure="auc").reason


def test_a_classifier_that_always_fails_is_given_its_cause():
    complete = bs.from_distributions({"a": pm.Normal.dist(0), "b": pm.Normal.dist(2)})
    with_gaps = complete.with_missing({"x": 0.5})
    found = bs.sample_size(with_gaps, bs.LDA(), 0.01, replications=20, largest=64)
    assert "every fit still fails" in found.reason and "missing values" in found.reason


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({}, "needs a goal"),
        ({"margin": 0.1, "at_most": 1}, "either margin"),
        ({"at_least": 1, "at_most": 0.5}, "below at_most"),
        ({"measure": "decision_curve", "at_least": 0}, "one measure"),
        ({"measure": "instability", "margin": 0.1}, "oracle has no"),
        ({"measure": "mape", "at_least": 0.05}, "lower mape is better"),
        ({"measure": "auc", "at_most": 0.8}, "higher auc is better"),
    ],
)
def test_bad_bounds(goal, message):
    with pytest.raises(bs.InputError, match=message):
        bs.sample_size(NORMALS, bs.LDA(), **goal)


def test_the_size_at_which_an_error_estimator_is_precise_enough():
    """With one feature the apparent error is nearly a binomial share of the true one."""
    found = bs.sample_size(NORMALS, bs.LDA(), measure="apparent_error_rmse", at_most=0.02)
    assert found.n == pytest.approx(norm.sf(1) * norm.cdf(1) / 0.02**2, rel=0.2)
    assert "apparent_error_rmse at most 0.02" in str(found)


def test_the_interval_allows_for_the_share_of_fits_that_a_mean_rests_on():
    """Any fit meets this goal, so all that counts is that the rare class is in the set."""
    classes = {"a": pm.Normal.dist(0), "b": pm.Normal.dist(3)}
    problem = bs.Problem(bs.from_distributions(classes, priors=[0.95, 0.05]))
    found = bs.sample_size(problem, bs.LDA(), measure="tpm", at_most=0.5)
    assert found.interval[0] <= np.log(0.05) / np.log(0.95) <= found.interval[1] < 80
