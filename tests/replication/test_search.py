import numpy as np
import pymc as pm
import pytest
from scipy.stats import norm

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
