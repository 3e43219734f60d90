"""Models that are easy to misread. Each gets the right value, or a refusal that names the cause."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.distributions import transforms
from scipy import integrate, stats

import bayessim as bs
from tests.models import two_classes
from tests.models.random_models import autoregression, censored

normal = stats.norm


def population_of(build):
    """Unguarded, so that the reading of the graph is what is tested."""
    return two_classes.population_of(build).unguarded()


def assert_bayes_error(build, truth, most_error, **options):
    found = bs.bayes_error(population_of(build), rng=1, **options)
    assert abs(found.value - truth) <= 4 * found.error + 1e-12
    assert found.error < most_error


def assert_refused(build, cause):
    with pytest.raises(bs.InputError, match=cause):
        population = population_of(build)
        population.log_joint(np.zeros((1, len(population.columns))))


def series():
    return pm.CustomDist("s", 0.0, dist=autoregression(pm.Normal))


SERIES_FACTOR = np.tril(0.5 ** np.subtract.outer(np.arange(3), np.arange(3)))


def test_a_scan_that_two_features_see():
    def build(y):
        level = series()
        return {"a": pm.Normal("u", level + 0.5 * y, 0.3), "b": pm.Normal("v", level, 0.3)}

    covariance = np.kron(np.ones((2, 2)), SERIES_FACTOR @ SERIES_FACTOR.T) + 0.09 * np.eye(6)
    shift = np.repeat([0.5, 0], 3)
    distance = np.sqrt(shift @ np.linalg.solve(covariance, shift))
    assert_bayes_error(build, normal.sf(distance / 2), 1e-10)


def test_a_scan_under_a_count():
    population = population_of(lambda y: pm.Poisson("n", pt.exp(series() + y)))
    levels = np.random.default_rng(0).standard_normal((100_000, 3)) @ SERIES_FACTOR.T
    masses = [stats.poisson.pmf([1, 2, 0], np.exp(levels + y)).prod(1).mean() for y in (0, 1)]
    assert population.posterior([[1, 2, 0]])[0] == pytest.approx(masses / sum(masses), abs=0.02)


def test_a_scaled_zero_sum_normal():
    cut = 8 * np.log(2)  # of the squared length, which is chi-square on three degrees of freedom
    truth = (stats.chi2.sf(cut, 3) + stats.chi2.cdf(cut / 4, 3)) / 2
    assert_bayes_error(
        lambda y: (1 + y) * pm.ZeroSumNormal("z", shape=4), truth, 2e-3, draws=20_000
    )


def test_the_logs_of_shares_keep_their_posterior():
    population = population_of(lambda y: pt.log(pm.Dirichlet("a", pt.stack([2 + y, 2, 3]))))
    shares = np.array([0.2, 0.3, 0.5])
    densities = np.array([stats.dirichlet.pdf(shares, [2 + y, 2, 3]) for y in (0, 1)])
    np.testing.assert_allclose(
        population.posterior([np.log(shares)])[0], densities / sum(densities)
    )


SURFACES = {
    "zero sum": lambda: pm.ZeroSumNormal("a", shape=3),
    "simplex": lambda: pm.Dirichlet("a", [2.0, 2, 2]),
    "percentages": lambda: 100 * pm.Dirichlet("a", [2.0, 2, 2]),
    "sticks": lambda: pm.StickBreakingWeights("a", 2.0, 2),
    "correlations": lambda: pm.LKJCorr("a", n=2, eta=2),
}


@pytest.mark.parametrize("name", SURFACES)
def test_a_surface_is_told_from_the_space_around_it(name):
    def build(y):
        surface = SURFACES[name]()
        return pt.switch(y, surface, pm.Normal("b", 0.3, 10, shape=surface.shape))

    population = population_of(build)
    rows, labels = population.draw(200, np.random.default_rng(1))
    np.testing.assert_array_equal(population.posterior(rows)[:, 1], labels)


def test_shares_of_a_hidden_total_are_refused():
    assert_refused(
        lambda y: pm.Gamma("t", 20, 2 - 0.3 * y) * pm.Dirichlet("a", [2.0, 2, 3]), "subspace"
    )


@pytest.mark.parametrize(
    "options",
    [
        {"transform": transforms.ordered, "shape": 2},
        {"transform": transforms.log},
        {"transform": transforms.Interval(-5, None)},
        {"transform": transforms.ZeroSumTransform([-1]), "shape": 3},
    ],
)
def test_a_transform_that_changes_the_prior_is_refused(options):
    assert_refused(lambda y: pm.Normal("z", y + pm.Normal("mu", **options)), "'mu' has the transf")


def test_a_transform_that_covers_the_support_is_accepted():
    def build(y):
        return pm.Exponential("z", 1 + y, default_transform=transforms.log_exp_m1)

    assert_bayes_error(build, 3 / 8, 1e-9)


def custom(logp, random, **options):
    return lambda y: pm.CustomDist("z", 2.0 + 2 * y, logp=logp, random=random, **options)


def gamma_draws(a, rng=None, size=None):
    return rng.gamma(a, size=size)


def poisson_draws(a, rng=None, size=None):
    return rng.poisson(a, size=size)


def gamma_logp(value, a):
    return pm.logp(pm.Gamma.dist(a, 1), value)


def poisson_logp(value, a):
    return pm.logp(pm.Poisson.dist(a), value)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (custom(lambda v, a: gamma_logp(v, a) + pt.gammaln(a), gamma_draws), "constant"),
        (custom(lambda v, a: gamma_logp(v, a) + 0.01, gamma_draws, shape=3), "constant"),
        (custom(lambda v, a: gamma_logp(v, 1.2 * a), gamma_draws), "draws"),
        (custom(lambda v, a: poisson_logp(v, a) + a, poisson_draws, dtype="int64"), "constant"),
        (custom(poisson_logp, poisson_draws), "dtype"),
    ],
)
def test_a_logp_that_is_not_that_of_the_draws_is_refused(build, cause):
    assert_refused(build, f"The logp of .*{cause}")


@pytest.mark.parametrize("constant", [True, False])
def test_the_logp_of_a_vector_needs_its_constant(constant):
    log_scale = pt.log if constant else pt.zeros_like

    def build(y):
        return pm.CustomDist(
            "z",
            (1.0 + y) * np.ones(2),
            logp=lambda v, s: (-((v / s) ** 2 + np.log(2 * np.pi)) / 2 - log_scale(s)).sum(),
            random=lambda s, rng=None, size=None: s * rng.standard_normal((*(size or ()), 2)),
            signature="(n)->(n)",
        )

    if constant:
        assert population_of(build).posterior([[0, 0]])[0] == pytest.approx([0.8, 0.2])
    else:
        assert_refused(build, "constant")


GAMMA_ERROR = (stats.gamma.sf(6**0.5, 2) + stats.gamma.cdf(6**0.5, 4)) / 2


def test_a_right_logp_is_used():
    assert_bayes_error(custom(gamma_logp, gamma_draws), GAMMA_ERROR, 1e-9)


def test_single_precision_changes_nothing():
    assert_bayes_error(lambda y: pm.Gamma("z", 2 + 2 * y, 1).astype("float32"), GAMMA_ERROR, 1e-9)


def test_a_latent_that_matters_only_in_a_window():
    def build(y):
        return pm.Bernoulli("n", pt.switch(abs(pm.Normal("z") - 0.35) < 0.25, 0.1 + 0.8 * y, 0.1))

    assert_bayes_error(build, 0.5 - 0.4 * (normal.cdf(0.6) - normal.cdf(0.1)), 0.01)


@pytest.mark.parametrize("latents", [1, 2])
def test_a_latent_that_matters_only_at_a_narrow_peak(latents):
    def peak(z):
        return np.exp(-0.5 * ((z - 0.35) / 0.04) ** 2)

    def build(y):
        base = 0.1 if latents == 1 else pm.Beta("base", 10, 90)
        return pm.Bernoulli("n", base + 0.6 * y * peak(pm.Normal("z")))

    gain = 0.6 * integrate.quad(lambda z: peak(z) * normal.pdf(z), 0, 0.7)[0]
    posterior = population_of(build).posterior([1])[0, 1]
    assert posterior == pytest.approx((0.1 + gain) / (0.2 + gain), abs=0.005)


def test_an_outlier_beyond_the_grid_has_its_posterior():
    population = population_of(
        lambda y: pm.Poisson("n", pt.exp(pm.Normal("z", 2.5 * (1 - y), 0.1 + 0.2 * y)), shape=5)
    )
    assert population.posterior(np.full((1, 5), 12.0))[0, 0] == pytest.approx(1)
    assert population.posterior(np.full((1, 5), 100.0))[0, 1] == pytest.approx(1)


def test_draws_that_share_a_generator_are_refused():
    rng = pytensor.shared(np.random.default_rng(0))
    assert_refused(
        lambda y: pt.stack([pm.Normal.dist(y, scale, rng=rng) for scale in (1, 2)]), "generator"
    )


def test_a_nearly_singular_covariance_widens_the_error():
    def build(y):
        return pm.Normal("n", pm.Normal("z") + y * 1e-6 * np.array([1.0, -1]), 1e-6)

    assert_bayes_error(build, normal.sf(0.5**0.5), 5e-3, draws=20_000)


def test_coarse_floats_widen_the_error():
    near = bs.bayes_error(population_of(lambda y: pm.Gumbel("z", y, 1))).value
    assert_bayes_error(lambda y: pm.Gumbel("z", 1e13 + y, 1), near, 5e-3)


def test_draws_that_underflow_onto_a_pole():
    population = population_of(lambda y: pm.Gamma("z", 0.002 * (1 + y), 1))
    assert bs.bayes_error(population).value == pytest.approx(3 / 8, abs=1e-5)
    with pytest.raises(bs.InputError, match="rounded onto it"):
        population.posterior([0.0])
    with pytest.raises(bs.InputError, match="rounded onto the edge"):
        bs.bayes_error(population, method="simulate")


@pytest.mark.parametrize(
    "build",
    [
        lambda y: pm.RandomWalk(
            "z", init_dist=pm.Normal.dist(), innovation_dist=censored(y), steps=2
        ),
        lambda y: pm.MvNormal("z", y * np.ones(2), np.eye(2) + 0.5) ** 2,
    ],
)
def test_a_density_that_pymc_would_get_wrong_is_refused(build):
    assert_refused(build, "No density can be derived for 'x'")


def test_a_rounded_feature_has_no_mass_between_integers():
    population = population_of(lambda y: pt.switch(y, pt.round(pm.Normal("a")), pm.Normal("b")))
    np.testing.assert_array_equal(population.posterior([0.3, 1.0]), np.eye(2))


def test_a_time_censored_at_a_fixed_limit_and_its_event_flag():
    def build(y):
        time = pm.Exponential("t", 1 + y)
        return {"seen": pt.minimum(time, 0.5), "event": time <= 0.5}

    assert_bayes_error(build, (1 - np.exp(-0.5) + np.exp(-1)) / 2, 2e-3, draws=20_000)


def test_a_threshold_that_sits_on_a_point_mass():
    population = population_of(lambda y: pt.minimum(pm.Normal("z", y, shape=2), 1) >= 1)
    masses = normal.sf(1, [0, 1]) * normal.cdf(1, [0, 1])
    assert population.posterior([[1, 0]])[0] == pytest.approx(masses / masses.sum(), abs=0.02)
