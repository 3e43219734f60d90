import numpy as np
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from bayessim.analytic.gaussian.few_directions import few_directions
from bayessim.analytic.methods import query_for
from bayessim.core import Declined
from tests.analytic import kit

SEEDS = st.integers(0, 10**6)


def random_classes(rng, classes, d, spread=0.7):
    covariances = np.array([kit.covariance(rng, d, spread) for _ in range(classes)])
    return rng.normal(0, 1.5, (classes, d)), covariances, rng.dirichlet(np.full(classes, 3))


def embedded(rng, means, covariances, d):
    """The same classes with noise features, all mixed together."""
    rank, mixing = means.shape[1], kit.covariance(rng, d, 0.4) * 10 ** rng.uniform(-3, 3, (d, 1))
    padded = np.array([np.eye(d)] * len(means))
    padded[:, :rank, :rank] = covariances
    return np.pad(means, [(0, 0), (0, d - rank)]) @ mixing.T, mixing @ padded @ mixing.T


def check_plane(seed):
    rng = np.random.default_rng(seed)
    means, covariances, priors = random_classes(
        rng, rng.integers(3, 6), 2, rng.choice([0, 0.3, 1.5])
    )
    risk = kit.solve(kit.gaussians(*embedded(rng, means, covariances, 7), priors=priors))

    def agrees(means, covariances):
        truth = kit.plane_truth(means, covariances, *kit.log_densities(means, covariances, priors))
        return (np.abs(risk.table.values - truth) <= risk.table.errors + 1e-11).all()

    # QUADPACK now and then steps over a small region, but not along both axes.
    assert agrees(means, covariances) or agrees(means[:, ::-1], covariances[:, ::-1, ::-1])
    assert risk.tpm.error <= 1e-8 * risk.tpm.value


@settings(max_examples=3)
@given(SEEDS)
def test_two_directions_hidden_among_noise(seed):
    check_plane(seed)


def check_mixtures(seed, d, accuracy):
    """Naming the classes in another order changes every line and plane of the quadrature."""
    rng = np.random.default_rng(seed)
    means, covariances, _ = random_classes(rng, 4, d)
    parts = [
        pm.MvNormal.dist(m, cov=(c + c.T) / 2) for m, c in zip(means, covariances, strict=True)
    ]
    classes = [pm.Mixture.dist([0.4, 0.6], parts[:2]), *parts[2:]]
    costs = np.column_stack(
        [rng.uniform(1, 2, (3, 3)) * (1 - np.eye(3)), [rng.uniform(0.4, 0.9)] * 3]
    )
    back = np.ix_([2, 1, 0], [2, 1, 0, 3])
    first, second = (
        kit.problem(*classes, costs=costs),
        kit.problem(*classes[::-1], costs=costs[back]),
    )
    one, other = (kit.solve(each, accuracy=accuracy) for each in (first, second))
    gaps = np.abs(one.table.values - other.table.values[back])
    assert (gaps <= one.table.errors + other.table.errors[back]).all()
    assert one.ecm.error <= accuracy * one.ecm.value
    return first


@settings(max_examples=10)
@given(SEEDS)
def test_mixtures_with_costs_and_a_reject_action_in_a_plane(seed):
    kit.assert_matches_draws(check_mixtures(seed, 2, 1e-8), draws=10_000)


def test_mixtures_in_three_directions():
    check_mixtures(0, 3, 1e-3)


def test_three_directions_against_nested_balls():
    sds = np.array([1.0, 2, 4])
    problem = kit.problem(*(pm.Normal.dist(np.zeros(3), sd) for sd in sds))
    squares = 6 * np.log(2) / (sds[:-1] ** -2 - sds[1:] ** -2)
    truth = np.diff([stats.chi2(3).cdf([0, *squares / sd**2, np.inf]) for sd in sds])
    kit.assert_table(kit.solve(problem), truth, 1e-6)


def test_an_island_between_the_lines_of_the_grid_is_found():
    # The narrow class wins only within about 0.02 of its mean.
    priors = np.array([4 / 1.0002, 1, 1e-3]) / (4 / 1.0002 + 1.001)
    classes = [
        pm.Normal.dist([0.0, 0.0], 2),
        pm.Normal.dist([0.0, 0.0], 1),
        pm.Normal.dist([40.0, 7], 1),
    ]
    square = 8 / 3 * np.log(1.0002)
    risk = kit.solve(kit.problem(*classes, priors=priors))
    assert risk.table.values[:2, 1] == pytest.approx(
        -np.expm1(-square / 2 / np.array([4, 1])), 1e-7
    )


@pytest.mark.parametrize("costs", [None, [[0, 1, 2], [1, 0, 1], [2, 1, 0]]])
@pytest.mark.parametrize("gap", [20, 60])
def test_far_tails_in_a_plane(gap, costs):
    means = np.array([[0, 0], [gap, 0], [gap, 3 * gap]], dtype=float)
    error = kit.solve(kit.gaussians(means, [np.eye(2)] * 3, costs=costs)).tpm
    truth = 2 / 3 * stats.norm.sf(gap / 2)
    assert abs(error.value - truth) <= error.error + 1e-13 * truth <= 1e-8 * truth


@pytest.mark.parametrize(("classes", "distance"), [(4, 1), (7, 3), (10, 2), (6, 14), (64, 4)])
def test_equidistant_classes_against_a_single_integral(classes, distance):
    def wrong(z):
        return stats.norm.pdf(z) * -np.expm1((classes - 1) * stats.norm.logcdf(z + distance))

    truth = integrate.quad(wrong, -20, 10, points=[-distance / 2, 0], epsabs=0, epsrel=1e-12)[0]
    error = kit.solve(kit.problem(*(pm.Normal.dist(row) for row in distance * np.eye(classes)))).tpm
    assert abs(error.value - truth) <= error.error + 1e-12 * truth <= 1e-5 * truth


@pytest.mark.parametrize("shape", [(3, 3), (2, 2, 2), (2, 2, 2, 2), (5, 4)])
def test_classes_on_a_grid_meet_in_degenerate_corners(shape):
    means = 2.0 * np.indices(shape).reshape(len(shape), -1).T
    right = np.prod([1 - 2 * (n - 1) / n * stats.norm.sf(1) for n in shape])
    error = kit.solve(kit.problem(*(pm.Normal.dist(mean) for mean in means))).tpm
    assert abs(error.value - (1 - right)) <= error.error < 1e-6


def test_identical_classes_tie_in_favour_of_the_first():
    means = np.array([[0.0, 0], [2, 0], [2, 0], [0, 2]])
    for covariances in ([np.eye(2)] * 4, [np.eye(2) * s for s in (1, 2, 2, 3)]):
        kit.assert_matches_draws(kit.gaussians(means, covariances))


def check_linear_rule(seed):
    rng = np.random.default_rng(seed)
    means, covariances, _ = random_classes(rng, classes := rng.integers(3, 8), 2)
    problem = kit.gaussians(means, covariances)
    rule = kit.rule(
        problem, rng.normal(size=classes), rng.normal(size=(classes, 2)) * 10 ** rng.uniform(-1, 1)
    )
    risk = kit.solve(problem, rule)
    with np.errstate(all="ignore"):
        other = few_directions(query_for(problem.population, rule))
    gap = np.abs(risk.table.values - np.exp(other.log_values[0]))
    assert "faces" in risk.detail
    assert (gap <= risk.table.errors + np.exp(other.log_errors[0])).all()


@given(SEEDS)
def test_the_recursion_and_the_quadrature_agree_on_linear_rules(seed):
    check_linear_rule(seed)


@pytest.mark.parametrize("scale", [1e-6, 1e9])
def test_only_the_order_of_the_scores_matters(scale):
    rng = np.random.default_rng(6)
    problem = kit.gaussians(*random_classes(rng, 3, 2)[:2])
    form = kit.log_densities(*random_classes(rng, 3, 2))
    for parts in (form, form[:2]):
        plain, scaled = (kit.rule(problem, *(s * part for part in parts)) for s in (1, scale))
        kit.assert_agree(kit.solve(problem, plain).tpm, kit.solve(problem, scaled).tpm)


def test_a_fitted_class_far_narrower_than_any_true_one_is_found():
    problem = kit.problem(*(pm.Normal.dist([0.0, 0.0], sd) for sd in (1, 2, 3)))
    # The third action wins within 0.01 of (0.37, 0.21), and the second beyond x = 2.
    centre, quadratic = np.array([0.37, 0.21]), [[0, 0], [0, 0], [-1e5, -1e5]]
    rule = kit.rule(
        problem, [0, -2, 10 - 1e5 * centre @ centre], [[0, 0], [1, 0], 2e5 * centre], quadratic
    )
    disc = stats.ncx2(2, centre @ centre).cdf(1e-4)
    assert kit.solve(problem, rule).table.values[0, 2] == pytest.approx(disc, rel=1e-7)


def test_shared_covariance_in_five_directions_against_genz():
    rng = np.random.default_rng(3)
    means, shared = rng.normal(size=(6, 8)), kit.covariance(rng, 8)
    constant, linear, _ = kit.log_densities(means, np.array([shared] * 6), np.full(6, 1 / 6))
    table = kit.solve(kit.gaussians(means, [shared] * 6)).table
    for action in (0, 3):
        slopes, gaps = (np.delete(v - v[action], action, axis=0) for v in (linear, constant))
        law = stats.multivariate_normal(
            slopes @ means[0] + gaps, slopes @ shared @ slopes.T, seed=0
        )
        assert table.values[0, action] == pytest.approx(law.cdf(np.zeros(5)), abs=3e-5)


@pytest.mark.parametrize("curved", [False, True])
def test_batches_of_fitted_rules_on_three_classes(curved):
    rng = np.random.default_rng(4)
    means, covariances, priors = random_classes(rng, 3, 2)
    problem = kit.gaussians(means, covariances, priors=priors)
    forms = [kit.log_densities(*random_classes(rng, 3, 2)) for _ in range(6)]
    rules = [kit.rule(problem, c, b, a if curved else None) for c, b, a in forms]
    values, errors = kit.solve_forms(problem, rules, 1e-4)
    truth = kit.plane_truth(means, covariances, *forms[0][:2], curved * forms[0][2])
    assert (np.abs(values[0] - truth) <= errors[0] + 1e-11).all()
    assert errors.max() < 1e-4
    for rule, table in zip(rules, values, strict=True):
        assert (kit.solve(problem, rule, accuracy=1e-4).table.values == table).all()


def test_a_batch_marks_what_it_cannot_solve():
    rng = np.random.default_rng(5)
    means, covariances, priors = random_classes(rng, 3, 6)
    problem = kit.gaussians(means, covariances)
    constant, linear, quadratic = kit.log_densities(means, covariances, priors)
    rules = [kit.rule(problem, constant, linear, share * quadratic) for share in (1, 0, 1)]
    assert np.isnan(kit.solve_forms(problem, rules)).any(axis=(0, 2, 3)).tolist() == [
        True,
        False,
        True,
    ]
    with pytest.raises(Declined, match="directions"):
        kit.solve(problem, rules[0])


def test_log_normals_are_their_gaussians():
    laws = [([0.0, 0], 1), ([1.0, 0], 0.5), ([0.0, 2], 2)]
    plain, logged = (
        kit.solve(kit.problem(*(family.dist(*law) for law in laws)))
        for family in (pm.Normal, pm.LogNormal)
    )
    kit.assert_agree(plain.tpm, logged.tpm)
