import numpy as np
import pymc as pm
import pytest
from scipy.special import ndtr

import bayessim as bs
from bayessim.core import Declined, QuadraticScores
from tests.analytic import kit


@pytest.mark.parametrize(
    ("healthy", "sick", "text"),
    [
        (
            pm.Normal.dist(0, 1),
            pm.Normal.dist(0, 2),
            "b below -1.359556, a from -1.359556 to 1.359556, b above",
        ),
        (pm.Normal.dist(1), pm.Normal.dist(-1), "b below 0, a above"),
        (pm.Normal.dist(0), pm.Normal.dist(0), "always a"),
        (pm.Logistic.dist(-1, 1), pm.Logistic.dist(1, 1), "a below 0, b above"),
        (pm.LogNormal.dist(0), pm.LogNormal.dist(2), "a below 2.718282, b above"),
        (pm.Uniform.dist(0, 0.3), pm.Uniform.dist(0, 1), "a below 0.3, b above"),
        (pm.Poisson.dist(2), pm.Poisson.dist(5), "a below 3.5, b above"),
        (pm.Bernoulli.dist(0.2), pm.Bernoulli.dist(0.6), "a below 0.5, b above"),
        (pm.Normal.dist(), pm.DiracDelta.dist(1.5), "always a; b at exactly 1.5"),
    ],
)
def test_one_feature_reads_as_a_sentence(healthy, sick, text):
    assert str(bs.boundary(bs.from_distributions({"a": healthy, "b": sick}))) == text


def test_levels_are_named():
    classes = {
        "a": {"size": pm.Categorical.dist([0.5, 0.1, 0.4])},
        "b": {"size": pm.Categorical.dist([0.2, 0.6, 0.2])},
    }
    population = bs.from_distributions(classes, levels={"size": ["small", "medium", "large"]})
    assert str(bs.boundary(population)) == "a for small, large; b for medium"


def test_a_plane_reads_as_a_formula():
    classes = {"a": pm.Normal.dist([0.0, 0]), "b": pm.Normal.dist([2.0, -1])}
    expected = "a below 0, b above, in the log odds against a: -2.5 + 2 x[0] - 1 x[1]"
    assert str(bs.boundary(bs.from_distributions(classes))) == expected


@pytest.mark.parametrize("classes", [2, 3])
def test_coefficients_give_the_log_odds_and_the_decisions(classes):
    rng = np.random.default_rng(0)
    laws = [
        {
            "b": pm.Bernoulli.dist(0.3 + k / 5),
            "x": pm.MvNormal.dist(rng.normal(size=3), kit.covariance(rng, 3)),
        }
        for k in range(classes)
    ]
    costs = np.column_stack([1 - np.eye(classes), [0.3] * classes])
    problem = kit.problem(*laws, costs=costs)
    found, rows = bs.boundary(problem), problem.population.sample(200, rng=1)[0]
    odds = QuadraticScores(np.zeros(4), found.constant, found.linear, found.quadratic)(rows)
    log_joint = problem.population.log_joint(rows)
    assert odds == pytest.approx(log_joint - log_joint[:, :1], abs=1e-10)
    if classes == 2:
        actions = np.array(found.actions)[np.searchsorted(found.thresholds, odds[:, 1])]
        assert (actions == problem.oracle.predict(rows)).all()


def test_a_boundary_with_no_formula_is_declined():
    with pytest.raises(Declined, match="neither linear nor quadratic"):
        bs.boundary(kit.problem(pm.Gamma.dist([1, 2], 1), pm.Gamma.dist([2, 3], 1)))


def test_hundreds_of_evenly_spaced_normals_are_cut_half_way():
    population = bs.from_distributions({f"c{k}": pm.Normal.dist(k, 1) for k in range(400)})
    assert bs.boundary(population).thresholds == pytest.approx(np.arange(399) + 0.5)
    error = bs.bayes_error(population, method="analytic")
    assert error.value == pytest.approx(2 * 399 / 400 * ndtr(-0.5), rel=1e-10)
