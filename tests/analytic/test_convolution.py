import numpy as np
import pymc as pm
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from bayessim.analytic.convolution.independent import independent
from bayessim.analytic.methods import query_for
from bayessim.core import Declined
from tests.analytic import kit
from tests.analytic.test_one_feature import FAMILIES


def check_gammas(seed):
    """With shared shapes the rule thresholds the sum of the features, which is a gamma too."""
    rng = np.random.default_rng(seed)
    shapes, rate = rng.uniform(0.5, 5, rng.choice([2, 3, 6, 20])), 1 + 10 ** rng.uniform(-1, 1.3)
    prior, total = rng.uniform(0.3, 0.5), shapes.sum()
    problem = kit.problem(
        pm.Gamma.dist(shapes, 1), pm.Gamma.dist(shapes, rate), priors=[prior, 1 - prior]
    )
    cut = (total * np.log(rate) + np.log(1 / prior - 1)) / (rate - 1)
    truth = [[stats.gamma(total).sf(x), stats.gamma(total).cdf(x)] for x in (cut, cut * rate)]
    kit.assert_table(kit.solve(problem), truth, 1e-5)


@settings(max_examples=5)
@given(st.integers(0, 10**6))
def test_sums_of_gammas(seed):
    check_gammas(seed)


def test_a_far_tail_of_sixty_features():
    problem = kit.problem(pm.Exponential.dist([1.0] * 60), pm.Exponential.dist([16.0] * 60))
    law, cut = stats.gamma(60), 4 * np.log(16)
    kit.assert_table(kit.solve(problem), [[law.sf(x), law.cdf(x)] for x in (cut, 16 * cut)], 1e-5)


def check_with_a_normal(seed):
    """Given the other feature, the error is a normal tail: one quadrature."""
    rng = np.random.default_rng(seed)
    ours, theirs = zip(
        *(FAMILIES[n](*rng.uniform(0.8, 3, 2)) for n in rng.choice(list(FAMILIES), 2)), strict=True
    )
    shift = 10 ** rng.uniform(-1, 0.7)
    problem = kit.problem(
        *({"x": law, "z": pm.Normal.dist(k * shift)} for k, law in enumerate(ours))
    )

    def miss(u, k):
        x = theirs[k].ppf(u)
        return stats.norm.cdf(
            np.nan_to_num(theirs[1 - k].logpdf(x) - theirs[k].logpdf(x)) / shift - shift / 2
        )

    found = kit.solve(problem)
    for k in range(2):
        kinks = theirs[k].cdf([*theirs[1 - k].support(), *(law.median() for law in theirs)])
        edges = np.unique([*kinks, *np.linspace(0, 1, 200)])
        with np.errstate(all="ignore"):
            truth = integrate.tanhsinh(
                lambda u, k=k: miss(u, k), edges[:-1], edges[1:], atol=1e-14
            ).integral.sum()
        assert abs(found.table.values[k, 1 - k] - truth) <= found.table.errors[k, 1 - k] + 1e-10
    assert found.tpm.error <= 1e-5 * found.tpm.value


@pytest.mark.filterwarnings("ignore:Error in function boost")  # SciPy's beta quantiles near 0
@settings(max_examples=10)
@given(st.integers(0, 10**6))
@example(1208)  # the end of a support lies where the other class is dense
@example(1285)  # the smaller tail of T is heavy
@example(1052)  # T has a logarithmic pole at the edge of a support
def test_any_two_families_beside_a_normal(seed):
    check_with_a_normal(seed)


def test_atoms_on_the_threshold_go_to_the_first_action():
    # T is 0 wherever both features are in the overlap, and infinite elsewhere.
    problem = kit.problem(pm.Uniform.dist([0.0, 0], 2), pm.Uniform.dist([1.0, 1], 3))
    kit.assert_table(kit.solve(problem), [[1, 0], [0.25, 0.75]], 1e-5)


def test_laplace_shifts_have_atoms_and_jumps_at_the_threshold():
    # Each share is clip(2x - 1, -1, 1), so the sum is positive where clip(x, 0, 1) sums past 1.
    law = stats.laplace()
    inner = integrate.quad(lambda x: law.pdf(x) * law.sf(1 - x), 0, 1, epsabs=1e-14)[0]
    alarm, tie = inner + law.sf(1) * law.sf(0), 2 * law.sf(1) * law.cdf(0)
    problem = kit.problem(pm.Laplace.dist([0.0, 0], 1), pm.Laplace.dist([1.0, 1], 1))
    kit.assert_table(kit.solve(problem), [[1 - alarm, alarm], [alarm + tie, 1 - alarm - tie]], 1e-5)


def test_a_linear_rule_on_heavy_tails():
    problem = kit.problem(*(pm.StudentT.dist(nu=3, mu=[mu, mu, mu]) for mu in (0.0, 1.0)))

    def transform(t):
        return (1 + np.sqrt(3) * t) ** 3 * np.exp(-3 * np.sqrt(3) * t) * np.sin(1.5 * t) / t

    miss = 0.5 - integrate.quad(transform, 0, 40, epsabs=1e-14)[0] / np.pi
    risk = kit.solve(problem, kit.rule(problem, [0, -1.5], [[0] * 3, [1] * 3]))
    kit.assert_table(risk, [[1 - miss, miss], [miss, 1 - miss]], 1e-5)


@pytest.mark.parametrize("sizes", [[9, 11, 13], [25, 30, 35, 40, 45, 50, 55]])
def test_many_binary_features_against_binomial_counts(sizes):
    chances = np.random.default_rng(0).uniform(0.35, 0.65, (2, len(sizes)))
    binary = kit.problem(*(pm.Bernoulli.dist(np.repeat(p, sizes)) for p in chances))
    with np.errstate(all="ignore"):
        found = independent(query_for(binary.population, binary.oracle))
    halves = []
    for part in np.array_split(np.arange(len(sizes)), 2):
        logs = np.zeros((1, 2))
        for j in part:
            own = stats.binom.logpmf(np.arange(sizes[j] + 1)[:, None], sizes[j], chances[:, j])
            logs = (logs[:, None] + own).reshape(-1, 2)
        halves.append((logs[:, 1] - logs[:, 0], np.exp(logs[:, 0])))
    (first, first_mass), (second, second_mass) = halves
    order = np.argsort(-second)
    above = np.append(0, second_mass[order].cumsum())[np.searchsorted(-second[order], first)]
    alarm, error = np.exp([found.log_values[0, 0, 1], found.log_errors[0, 0, 1]])
    assert abs(alarm - first_mass @ above) <= error <= 1e-5 * alarm


def test_every_kind_of_feature_at_once_with_a_reject_action():
    classes = [
        {
            "g": pm.MvNormal.dist([k, 0], cov=[[1, 0.5 * k], [0.5 * k, 1]]),
            "w": pm.Weibull.dist(1 + k, 1),
            "c": pm.Censored.dist(pm.Normal.dist(k / 2), lower=0, upper=None),
            "n": pm.Poisson.dist(2 + k),
            "b": pm.Bernoulli.dist(0.2 * k),
        }
        for k in range(2)
    ]
    problem = kit.problem(*classes, costs=[[0, 1, 0.2], [3, 0, 0.2]])
    kit.assert_matches_draws(problem)
    kit.assert_matches_draws(problem, kit.rule(problem, [0, -4], [[0] * 6, [1] * 6]))


def test_what_is_out_of_reach_is_declined_with_the_reason():
    with pytest.raises(Declined, match="three or more classes"):
        kit.solve(kit.problem(*(pm.Gamma.dist([k, k], 1) for k in (1, 2, 3))))
    with pytest.raises(Declined, match="neither Gaussian, finite, nor independent"):
        kit.solve(kit.problem(*(pm.MvStudentT.dist(4, mu=[k, 0], scale=np.eye(2)) for k in (0, 1))))


@pytest.mark.parametrize(
    ("costs", "truth"),
    [
        ([[0, 0], [1, 0]], [[0.75, 0.25], [0, 1]]),
        ([[0, 1, 0.2], [1, 0, 0]], [[0.75, 0, 0.25], [0, 0.75, 0.25]]),
    ],
)
def test_a_tie_where_one_class_is_certain_goes_to_the_first_action(costs, truth):
    squares = (pm.Uniform.dist(low, low + 2, shape=2) for low in (0, 1))
    risk = kit.solve(kit.problem(*squares, costs=costs))
    np.testing.assert_allclose(risk.table.values, truth, atol=1e-8)
