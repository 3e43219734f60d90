from fractions import Fraction
from itertools import product

import numpy as np
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import bayessim as bs
from bayessim.core import Declined
from tests.analytic import kit


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_tables_with_zeros_and_ties_against_rational_arithmetic(seed):
    rng = np.random.default_rng(seed)
    counts = rng.multinomial(6, [1 / 3] * 3, size=(3, 3))  # class, feature, level
    costs = np.column_stack([rng.integers(2, 5, (3, 3)) * (1 - np.eye(3, dtype=int)), [1] * 3])
    truth = np.zeros((3, 4), dtype=object)
    for cell in product(range(3), repeat=3):
        masses = counts[:, range(3), cell].prod(axis=1)
        truth[:, (masses @ costs).argmin()] += [Fraction(int(mass), 216) for mass in masses]
    classes = [{f"f{j}": pm.Categorical.dist(n / 6) for j, n in enumerate(rows)} for rows in counts]
    kit.assert_table(kit.solve(kit.problem(*classes, costs=costs)), truth, 1e-12, slack=0)


def test_eight_million_cells():
    chances = np.random.default_rng(0).uniform(0.3, 0.7, (2, 23))
    masses = np.ones((2, 1))
    for p in chances.T:
        masses = np.hstack([masses * p[:, None], masses * (1 - p[:, None])])
    error = kit.solve(kit.problem(*map(pm.Bernoulli.dist, chances))).tpm
    assert error.value == pytest.approx(masses.min(axis=0).sum() / 2, rel=1e-13)


def test_features_that_are_alike_merge_and_tails_do_not_underflow():
    problem = kit.problem(pm.Bernoulli.dist([2**-30] * 101), pm.Bernoulli.dist([1 - 2**-30] * 101))
    log_truth = np.logaddexp.reduce(stats.binom(101, 2**-30).logpmf(np.arange(51, 102)))
    assert kit.solve(problem).tpm.log10 == pytest.approx(log_truth / np.log(10), abs=1e-10)


def test_any_rule_can_be_scored_on_cells_but_not_on_measurements():
    class Parity(bs.Rule):
        loss, actions = 1 - np.eye(2), ("0", "1")

        def scores(self, rows):
            return np.eye(2)[rows.sum(axis=1).astype(int) % 2]

    problem = kit.problem(pm.Bernoulli.dist([0.1, 0.2]), pm.Bernoulli.dist([0.5, 0.9]))
    kit.assert_table(kit.solve(problem, Parity()), [[0.74, 0.26], [0.5, 0.5]], 1e-12)
    with pytest.raises(Declined, match="neither linear nor quadratic"):
        kit.solve(kit.problem(pm.Normal.dist(0), pm.Normal.dist(1)), Parity())


def test_several_unbounded_counts_and_three_classes():
    rates = np.array([[1, 6], [3, 3], [7, 2]])
    masses = np.array([np.outer(*stats.poisson.pmf(np.arange(80), row[:, None])) for row in rates])
    error = kit.solve(kit.problem(*map(pm.Poisson.dist, rates))).tpm
    assert abs(error.value - (1 - masses.max(axis=0).sum() / 3)) <= error.error < 1e-11


CONTINUOUS = {
    "two quadratic": lambda k: pm.Normal.dist([k, 0.0], [1, 1 + k]),
    "three in a line": lambda k: pm.Normal.dist(k, 1 + k),
    "three in a plane": lambda k: pm.Normal.dist([k, k % 2], [1, 1 + k]),
    "three linear": lambda k: pm.Normal.dist([k, k % 2]),
    "three gamma": lambda k: pm.Gamma.dist(1 + 2 * k, 1),
}


@pytest.mark.parametrize("name", CONTINUOUS)
def test_a_discrete_feature_is_a_change_of_priors_in_each_cell(name):
    classes = range(2 if name.startswith("two") else 3)
    chances = np.array([[0.5, 0.3, 0.2], [0.1, 0.3, 0.6], [0.3, 0.6, 0.1]])[classes]
    features = [{"x": CONTINUOUS[name](k), "c": pm.Categorical.dist(chances[k])} for k in classes]
    truth = 0
    for cell in chances.T:
        alone = kit.problem(*map(CONTINUOUS[name], classes), priors=cell / cell.sum())
        truth += cell[:, None] * kit.solve(alone).table.values
    kit.assert_table(kit.solve(kit.problem(*features)), truth, 1e-8, slack=1e-9)


@pytest.mark.parametrize("name", CONTINUOUS)
def test_cells_that_rule_classes_out_counts_and_rules_with_cross_terms(name):
    classes = range(2 if name.startswith("two") else 3)
    features = [
        {"b": pm.Bernoulli.dist(k / 2), "x": CONTINUOUS[name](k), "n": pm.Poisson.dist(1 + k)}
        for k in classes
    ]
    problem, rng = kit.problem(*features), np.random.default_rng(0)
    shape = (len(classes), len(problem.population.columns))
    quadratic = rng.normal(0, 0.1, (*shape, shape[1]))
    kit.assert_matches_draws(problem)
    for curve in (None, quadratic + quadratic.mT):
        kit.assert_matches_draws(
            problem, kit.rule(problem, [0] * shape[0], rng.normal(size=shape), curve)
        )


def test_noise_of_any_family_changes_nothing():
    noise = {
        "t": lambda: pm.Cauchy.dist(0, 1),
        "z": pm.Normal.dist,
        "b": lambda: pm.Bernoulli.dist(0.3),
    }
    for signal in (CONTINUOUS["three gamma"], CONTINUOUS["three in a plane"]):
        noisy = [
            {"x": signal(k), **{name: make() for name, make in noise.items()}} for k in range(3)
        ]
        plain = kit.solve(kit.problem(*map(signal, range(3)))).tpm
        kit.assert_agree(plain, found := kit.solve(kit.problem(*noisy)).tpm)
        assert found.error < 1e-8 * found.value
