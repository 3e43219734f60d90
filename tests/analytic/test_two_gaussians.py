import mpmath as mp
import numpy as np
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.analytic import kit

SEEDS = st.integers(0, 10**6)


def spherical_log_misses(d, distance, variance, log_odds):
    """N(0, I) against N(μ, v I): the region is a ball, so its mass is a noncentral chi-square."""

    def log_mass(radius2, offset2, inside):
        def term(j):
            ends = (0, radius2 / 2) if inside else (radius2 / 2, mp.inf)
            return (
                mp.gammainc(mp.mpf(d) / 2 + j, *ends, regularized=True)
                * (offset2 / 2) ** j
                / mp.factorial(j)
            )

        total, j = term(0), 1
        while (last := term(j)) > total * 1e-22:
            total, j = total + last, j + 1
        return float(mp.log(total) - offset2 / 2)

    with mp.workdps(30):
        m, v = mp.mpf(distance), mp.mpf(variance)
        centre = m / (v - 1)
        radius2 = centre**2 * v + (d * mp.log(v) - 2 * log_odds) * v / (v - 1)
        return log_mass(radius2, centre**2, v < 1), log_mass(
            radius2 / v, (centre + m) ** 2 / v, v > 1
        )


@pytest.mark.parametrize(
    ("d", "distance", "variance"),
    [
        (1, 0, 4),
        (2, 3, 0.3),
        (5, 20, 3),
        (3, 1, 1e6),
        (1000, 2, 1.5),
        (10_000, 0, 1.1),
        (10_000, 5, 4),
    ],
)
def test_spherical_classes_in_any_tail(d, distance, variance):
    mean, sd = np.eye(1, d)[0] * distance, np.sqrt(variance)
    table = kit.solve(kit.problem(pm.Normal.dist(0 * mean), pm.Normal.dist(mean, sd))).table
    misses = table.log_values[[0, 1], [1, 0]]
    bounds = np.exp(table.log_errors[[0, 1], [1, 0]] - misses)
    assert (np.abs(misses - spherical_log_misses(d, distance, sd**2, 0)) <= bounds).all()
    assert (bounds < 1e-9).all()


def check_one_dimension(seed):
    rng = np.random.default_rng(seed)
    mean = 10 ** rng.uniform(-3, 2)
    sd = rng.choice([1 + rng.normal() * 10 ** rng.uniform(-12, -2), 10 ** rng.uniform(-6, 6)])
    prior = rng.choice([0.5, rng.uniform(0.01, 0.99)])
    problem = kit.problem(pm.Normal.dist(0, 1), pm.Normal.dist(mean, sd), priors=[prior, 1 - prior])
    table = kit.solve(problem).table
    with mp.workdps(120):
        m, v, (p, q) = mp.mpf(mean), mp.mpf(sd * sd), map(mp.mpf, problem.population.priors)
        a, b, c = (1 - 1 / v) / 2, m / v, mp.log(q / p) - mp.log(v) / 2 - m * m / v / 2
        root = mp.sqrt(max(b * b - 4 * a * c, 0))
        ends = sorted([(-b - root) / a / 2, (-b + root) / a / 2])
        for k, (low, high) in enumerate([ends, [(x - m) / mp.sqrt(v) for x in ends]]):
            inside = mp.ncdf(-low) - mp.ncdf(-high) if low > 0 else mp.ncdf(high) - mp.ncdf(low)
            masses = [inside, mp.ncdf(low) + mp.ncdf(-high)][:: 1 if a > 0 else -1]
            for value, error, truth in zip(
                table.log_values[k], table.log_errors[k], masses, strict=True
            ):
                assert abs(mp.exp(value) - truth) <= mp.exp(error) + 1e-15 * truth
    ecm = table.total(problem.costs.matrix)
    assert ecm.error <= 1e-9 * ecm.value


@settings(max_examples=100)
@given(SEEDS)
def test_one_dimension_from_nearly_equal_to_utterly_unlike_variances(seed):
    check_one_dimension(seed)


@settings(max_examples=3)
@given(SEEDS)
def test_any_quadratic_rule_in_a_plane(seed):
    rng = np.random.default_rng(seed)
    means, covariances = rng.normal(size=(2, 2)), np.array([kit.covariance(rng, 2) for _ in "ab"])
    quadratic = rng.normal(0, 0.3, (2, 2, 2))
    form = rng.normal(size=2), rng.normal(size=(2, 2)), quadratic + quadratic.mT
    problem = kit.gaussians(means, covariances)
    risk = kit.solve(problem, kit.rule(problem, *form))
    assert np.abs(risk.table.values - kit.plane_truth(means, covariances, *form)).max() < 1e-11


def check_invariance(seed):
    rng = np.random.default_rng(seed)
    d = rng.integers(1, 9)
    means, first = rng.normal(0, 10 ** rng.uniform(-1, 1), (2, d)), kit.covariance(rng, d)
    covariances = np.array([first, first + 10 ** rng.uniform(-10, 0.5) * kit.covariance(rng, d)])
    priors, costs = rng.dirichlet([3, 3]), np.array([[0, 1, 0.3], [rng.uniform(1, 5), 0, 0.3]])
    plain = kit.solve(kit.gaussians(means, covariances, priors=priors, costs=costs)).ecm
    assert plain.error <= 1e-9 * plain.value
    swapped = kit.gaussians(
        means[::-1], covariances[::-1], priors=priors[::-1], costs=costs[::-1, [1, 0, 2]]
    )
    kit.assert_agree(plain, kit.solve(swapped).ecm)
    padded = np.array([np.eye(d + 3)] * 2)
    padded[:, :d, :d] = covariances
    mixing = 10 ** rng.uniform(-6, 6, (d + 3, 1)) * kit.covariance(rng, d + 3, 0.4)
    moved = (np.pad(means, [(0, 0), (0, 3)]) + rng.normal(size=d + 3)) @ mixing.T
    mapped = kit.gaussians(moved, mixing @ padded @ mixing.T, priors=priors, costs=costs)
    kit.assert_agree(plain, kit.solve(mapped).ecm)


@given(SEEDS)
def test_relabelling_noise_and_badly_scaled_affine_maps_change_nothing(seed):
    check_invariance(seed)


@pytest.mark.parametrize("scale", [1e2, 1e6])
def test_correlated_classes_on_utterly_unlike_scales(scale):
    # A needle along y, far longer and thinner than the round class: given y, a normal interval.
    thin = np.array([[scale**-2, 0.5], [0.5, scale**2]])
    table = kit.solve(kit.gaussians(np.zeros((2, 2)), [thin, np.eye(2)])).table
    with mp.workdps(40):
        (a, b), (_, c) = (mp.matrix(thin.tolist()) ** -1 - mp.eye(2)).tolist()
        level = -mp.log(mp.det(mp.matrix(thin.tolist())))

        def needle_wins(y):
            half = mp.sqrt((b * y) ** 2 - a * (c * y * y - level))
            return mp.npdf(y) * (mp.ncdf((half - b * y) / a) - mp.ncdf((-half - b * y) / a))

        truth = 2 * mp.quad(needle_wins, [0, 1, 3, 6, 14])
    assert abs(table.values[1, 0] - truth) <= table.errors[1, 0] <= 1e-9 * truth


def test_a_thousand_correlated_features():
    rng = np.random.default_rng(0)
    mixing = np.eye(1000) + rng.normal(0, 0.01, (1000, 1000))
    shape = mixing @ mixing.T
    problem = kit.gaussians([np.zeros(1000), 2 * mixing[:, 0]], [shape, 1.5 * shape])
    truth = np.exp(spherical_log_misses(1000, 2, 1.5, 0)).mean()
    error = kit.solve(problem).tpm
    assert abs(error.value - truth) <= error.error <= 1e-9 * truth


def test_the_oracle_written_as_a_fitted_rule_is_the_oracle():
    rng = np.random.default_rng(1)
    means, covariances = rng.normal(size=(2, 6)), np.array([kit.covariance(rng, 6) for _ in "ab"])
    problem = kit.gaussians(means, covariances, priors=[0.2, 0.8], costs=[[0, 4, 0.5], [1, 0, 0.3]])
    rule = kit.rule(problem, *kit.log_densities(means, covariances, [0.2, 0.8]))
    kit.assert_table(kit.solve(problem, rule), kit.solve(problem).table.values, 1e-9, 1e-11)


@pytest.mark.parametrize("kind", ["linear", "diagonal", "full"])
def test_a_batch_gives_what_each_rule_gives_alone(kind):
    rng = np.random.default_rng(2)
    clusters = [pm.MvNormal.dist(rng.normal(size=3), cov=kit.covariance(rng, 3)) for _ in range(3)]
    problem = kit.problem(pm.Mixture.dist([0.3, 0.7], clusters[:2]), clusters[2])
    quadratics = {
        "linear": lambda: None,
        "diagonal": lambda: rng.normal(size=(2, 3)),
        "full": lambda: [kit.covariance(rng, 3), kit.covariance(rng, 3)],
    }
    rules = [
        kit.rule(problem, [0, c], rng.normal(size=(2, 3)), quadratics[kind]())
        for c in (0, 1, -np.inf)
    ]
    for rule, table in zip(rules, kit.solve_forms(problem, rules)[0], strict=True):
        assert (kit.solve(problem, rule).table.values == table).all()
        kit.assert_matches_draws(problem, rule)
    kit.assert_matches_draws(problem, kit.rule(problem, [0, 0], np.ones((2, 3))))
