"""Features that cut, censor or mask other variables, against SciPy's distributions."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor.tensor as pt
import pytest
from scipy import stats

import bayessim as bs
from tests.models.two_classes import population_of

POINTS = np.array([0.0, 0.3, 1.0, 2.5])
normal = stats.norm


def assert_posterior(population, rows, likelihood, rtol=1e-9):
    first, second = likelihood(0), likelihood(1)
    np.testing.assert_allclose(population.posterior(rows)[:, 1], second / (first + second), rtol)


def censored(mean):
    return pm.Censored.dist(pm.Normal.dist(mean), lower=0, upper=None)


def half_censored(x, y, share):
    mass, density = share * normal.cdf(-y), share * normal.pdf(x, y) + (1 - share) * normal.pdf(x)
    return np.where(x == 0, mass, density)


def positive_part(y):
    z = pm.Normal("z", y)
    return pt.switch(z > 0, z, 0)


def randomly_mixed(y):
    share = pm.Beta("share", 2 + 4 * y, 2)
    return pm.Mixture("z", pt.stack([share, 1 - share]), [censored(y), pm.Normal.dist()])


# A feature, and its mass (at 0) or density (elsewhere) given the label.
LIKELIHOODS = {
    "spike and slab": (
        lambda y: pm.Bernoulli("on", 0.3 + 0.4 * y) * pm.Normal("z", y),
        lambda x, y: np.where(x == 0, 0.7 - 0.4 * y, (0.3 + 0.4 * y) * normal.pdf(x, y)),
    ),
    "a mass has no Jacobian": (
        lambda y: (1 + 4 * y) * pt.maximum(pm.Normal("z", y), 0),
        lambda x, y: np.where(x == 0, normal.cdf(-y), normal.pdf(x, 5 * y, 1 + 4 * y)),
    ),
    "switched by itself": (
        positive_part,
        lambda x, y: np.where(x == 0, normal.cdf(-y), normal.pdf(x, y)),
    ),
    "switched by a latent": (
        lambda y: pt.switch(pm.Normal("s", y) > 0, pm.Normal("z", y, 0.5), 0.0),
        lambda x, y: np.where(x == 0, normal.cdf(-y), normal.cdf(y) * normal.pdf(x, y, 0.5)),
    ),
    "censored part with a random weight": (
        randomly_mixed,
        lambda x, y: half_censored(x, y, 0.5 + y / 4),
    ),
    "the earlier of two times": (
        lambda y: pt.minimum(pm.Exponential("t", 1 + y), pm.Exponential("c", 1)),
        lambda x, y: stats.expon.pdf(x, scale=1 / (2 + y)),
    ),
    "censored at a latent limit": (
        lambda y: pm.Censored("z", pm.Normal.dist(y), lower=pm.Normal("limit"), upper=None),
        lambda x, y: normal.pdf(x, y) * normal.cdf(x) + normal.pdf(x) * normal.cdf(x, y),
    ),
}


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_posterior_of_a_derived_feature(name):
    build, likelihood = LIKELIHOODS[name]
    assert_posterior(population_of(build), POINTS, lambda y: likelihood(POINTS, y))


def test_a_vector_mixture_with_a_censored_part():
    population = population_of(
        lambda y: pm.Mixture("z", [0.3, 0.7], [censored(y), pm.Normal.dist()], shape=2)
    )
    rows = POINTS.reshape(2, 2)
    assert_posterior(population, rows, lambda y: half_censored(rows, y, 0.3).prod(axis=1))


def test_masked_elements_are_points():
    population = population_of(lambda y: pt.stack([y, 1.0]) * pm.Gamma("z", 2, 1, shape=2))
    np.testing.assert_array_equal(population.posterior([[0, 1.5], [0.1, 1.5]]), np.eye(2))


def test_a_survival_time_and_its_event_flag():
    def build(y):
        time, dropout = pm.Weibull("t", 2, 1 + y), pm.Uniform("c", 0, 3)
        return {"seen": pt.minimum(time, dropout), "event": time <= dropout}

    x, event = POINTS[1:], np.array([1, 0, 1])

    def likelihood(y):
        time = stats.weibull_min(2, scale=1 + y)
        return np.where(event, time.pdf(x), time.sf(x))

    assert_posterior(population_of(build), np.column_stack([x, event]), likelihood)


def test_a_mass_that_a_latent_smears_is_refused():
    population = population_of(
        lambda y: pt.maximum(pm.Normal("a") + y + 1, 0) + pt.maximum(2 * pm.Normal("b"), 0)
    )
    with pytest.raises(bs.InputError, match="No density can be derived for 'x'"):
        population.posterior([1.0])


@pytest.mark.parametrize(("scale", "slack"), [(None, 1e-8), (2, 5e-3)])
def test_a_label_that_is_a_threshold_on_the_measured_quantity(scale, slack):
    with pm.Model() as model:
        truth = pm.Normal("truth")
        pm.Normal("x", truth, 1)
        pm.Deterministic("y", truth > 1 if scale is None else scale * truth > scale)
    posterior = bs.from_model(model, "y", ["x"]).posterior(POINTS)[:, 1]
    np.testing.assert_allclose(posterior, normal.sf(1, POINTS / 2, 0.5**0.5), atol=slack)


def test_two_thresholds_on_one_latent():
    def build(y):
        z = pm.Normal("z", y)
        return {"low": z > 0, "high": z > 1}

    masses = np.diff([normal.cdf([-np.inf, 0, 1, np.inf], y) for y in (0, 1)])
    error = bs.bayes_error(population_of(build), method="analytic")
    assert error.value == pytest.approx(masses.min(axis=0).sum() / 2, rel=1e-12)


@pytest.mark.parametrize("packed", [True, False])
def test_random_correlations_follow_their_beta_law(packed):
    def build(y):
        if packed:
            return pm.LKJCholeskyCov("c", n=4, eta=2, sd_dist=pm.Gamma.dist(5, 5))[1]
        factor = pm.LKJCorr("c", n=4, eta=2)
        return factor @ factor.T

    draws = population_of(build).sample(4000, rng=0)[0].reshape(-1, 4, 4)
    for i, j in zip(*np.tril_indices(4, -1), strict=True):
        assert stats.kstest(draws[:, i, j], stats.beta(3, 3, -1, 2).cdf).pvalue > 1e-4


def test_a_censored_latent_leaves_no_kink_to_integrate():
    def likelihood(y):
        above = normal.pdf(POINTS, y, 2**0.5) * normal.cdf((POINTS + y) / 2**0.5)
        return normal.cdf(-y) * normal.pdf(POINTS) + above

    population = population_of(lambda y: pm.Normal("z", pt.maximum(pm.Normal("level", y), 0)))
    assert_posterior(population, POINTS, likelihood, rtol=1e-8)


def three_classes(transform):
    covariance = np.eye(3) + 0.5
    draws = [pm.MvNormal.dist(np.full(3, k), covariance) for k in range(3)]
    return bs.from_distributions(dict(enumerate(map(transform, draws))))


@pytest.mark.parametrize("shared", [pt.sigmoid, lambda z: z**3, lambda z: 1 + pt.exp(z / 2)])
def test_a_one_to_one_map_shared_by_the_classes_keeps_the_analytic_value(shared):
    error = bs.bayes_error(three_classes(shared), method="analytic")
    assert error.value == pytest.approx(4 / 3 * normal.cdf(-(1.2**0.5) / 2), rel=1e-9)


def test_other_maps_are_not_undone():
    powers = iter([1, 3, 3])
    for transform in (lambda z: z**2, lambda z: z ** next(powers)):
        population = three_classes(transform)
        assert population.untransformed is population


def test_part_of_an_autoregression_is_gaussian():
    start = pm.Normal.dist(0, 1)
    series = {k: pm.AR.dist([k, 0.5], 1, constant=True, init_dist=start, shape=3) for k in (0, 1)}
    error = bs.bayes_error(bs.from_distributions(series).select(["x[2]"]), method="analytic")
    assert error.value == pytest.approx(normal.cdf(-0.75 / np.sqrt(1.25 + 1 / 16)), rel=1e-9)


def test_a_count_between_two_features_can_be_left_out():
    with pm.Model() as model:
        rate = pm.Gamma("rate", 4, 4)
        pm.Normal("x", pm.Poisson("count", rate * (1 + pm.Bernoulli("y", 0.5))))
    population, counts = bs.from_model(model, "y", ["rate", "x"]), np.arange(60)[:, None]
    rows = np.column_stack([np.full(4, 1.5), POINTS])
    assert_posterior(
        population,
        rows,
        lambda y: (stats.poisson.pmf(counts, 1.5 + 1.5 * y) * normal.pdf(POINTS, counts)).sum(0),
    )


def test_the_elements_of_a_normal_mixture_are_independent():
    weights = {"a": [0.2, 0.8], "b": [0.7, 0.3]}
    whole = {k: pm.NormalMixture.dist(w, [0, 3], 1, shape=2) for k, w in weights.items()}
    apart = {
        k: {name: pm.NormalMixture.dist(w, [0, 3], 1) for name in "uv"} for k, w in weights.items()
    }
    first, second = (
        bs.bayes_error(bs.from_distributions(classes), method="analytic")
        for classes in (whole, apart)
    )
    assert abs(first.value - second.value) <= first.error + second.error


def test_a_model_written_with_named_axes():
    with pm.Model(coords={"axis": ["u", "v"]}) as model:
        mean = pmd.as_xtensor(2.0 * pm.Bernoulli("y", 0.5), dims=())
        pmd.Normal("x", mean, 1, dims=("axis",))
    population = bs.from_model(model, "y", ["x"])
    assert population.columns == ("x[u]", "x[v]")
    assert bs.bayes_error(population).value == pytest.approx(normal.cdf(-(2**0.5)))


FAULTS = {
    "sigma = -": lambda y: pm.Normal("z", y, pm.Normal("s", 1, 1)),
    "valid range": lambda y: pm.Bernoulli("z", pm.Normal("s", 0.5 + 0.3 * y, 0.2)),
    "out of bounds": lambda y: pm.Normal("z", pt.as_tensor([0.0, 1.0])[pm.Poisson("k", 1 + y)]),
    "cannot be drawn": lambda y: pm.CustomDist("z", y, logp=lambda x, m: -abs(x - m) - np.log(2)),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_faulty_model_gets_a_message(message):
    with pytest.raises(bs.InputError, match=message):
        bs.risk(population_of(FAULTS[message]))


def floored(y, shape):
    return pm.Censored("z", pm.Normal.dist(), lower=-1.0 * y, upper=None, shape=shape)


@pytest.mark.parametrize(
    ("build", "row"),
    [
        (lambda y: floored(y, 3)[0], [0]),
        (lambda y: floored(y, (2, 2)).T, [1, 0, 1, 1]),
        (lambda y: pt.concatenate([pm.Normal("w", shape=1), floored(y, 2)]), [1, 1, 0]),
    ],
)
def test_a_mass_outweighs_a_density_after_rearranging(build, row):
    np.testing.assert_array_equal(population_of(build).posterior([row]), [[1, 0]])


@pytest.mark.parametrize(
    "build", [lambda y: floored(y, 2).cumsum(), lambda y: pt.sinh(pt.round(pm.Normal("z", y)))]
)
def test_a_mass_that_cannot_be_followed_is_refused(build):
    population = population_of(build)
    with pytest.raises(bs.InputError, match="No density"):
        population.posterior(population.draw(1, np.random.default_rng(0))[0])
