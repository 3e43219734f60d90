"""Continuous latents, against closed forms and against fine grids written for each model."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import bayessim as bs
from bayessim.core import OracleKind
from bayessim.models.graph.folding import fold
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.inference.rewrites.betas import from_betas
from bayessim.numerics import urns
from bayessim.numerics.envelopes import Envelope

SCORES = np.linspace(-9, 9, 241)
WEIGHTS = special.softmax(-(SCORES**2) / 2)


def population_of(build):
    with pm.Model() as model:
        build(pm.Bernoulli("y", 0.5))
    return bs.from_model(model, "y", ["x"])


def assert_posterior(population, rows, log_likelihood, tolerance):
    expected = special.softmax([log_likelihood(np.array(rows), y) for y in (0, 1)], axis=0)
    np.testing.assert_allclose(population.posterior(rows), expected.T, atol=tolerance)


CONJUGATE = {
    "beta-binomial": (
        lambda y: pm.Binomial("x", 9, pm.Beta("p", 0.2 + y, 2, shape=3)),
        lambda x, y: stats.betabinom.logpmf(x, 9, 0.2 + y, 2).sum(axis=1),
    ),
    "gamma-Poisson": (
        lambda y: pm.Poisson("x", np.arange(1, 4) * pm.Gamma("rate", 1 + y, 2, shape=3)),
        lambda x, y: stats.nbinom.logpmf(x, 1 + y, 2 / np.arange(3, 6)).sum(axis=1),
    ),
    "Dirichlet under Categoricals": (
        lambda y: pm.Categorical("x", pm.Dirichlet("p", 0.3 + y * np.arange(8)), shape=5),
        lambda x, y: stats.dirichlet_multinomial.logpmf(
            (x[..., None] == np.arange(8)).sum(axis=1), 0.3 + y * np.arange(8), 5
        ),
    ),
    "Dirichlet-multinomial": (
        lambda y: pm.Multinomial("x", 5, pm.Dirichlet("p", 0.3 + y * np.arange(8))),
        lambda x, y: stats.dirichlet_multinomial.logpmf(x, 0.3 + y * np.arange(8), 5),
    ),
}


@pytest.mark.parametrize("name", CONJUGATE)
def test_a_conjugate_pair_is_exact(name):
    build, log_likelihood = CONJUGATE[name]
    population = population_of(build)
    assert_posterior(population, population.sample(20, rng=0)[0], log_likelihood, 1e-12)


def test_groups_with_a_random_spread():
    def build(y):
        effects = 0.5 * y + pm.HalfNormal("spread", 0.7) * pm.Normal("z", shape=4)
        pm.Poisson("x", pt.exp(effects[np.repeat(np.arange(4), 2)]))

    def log_likelihood(rows, y):
        rates = np.exp(0.5 * y + 0.7 * np.abs(SCORES)[:, None] * SCORES)
        by_group = stats.poisson.pmf(rows.reshape(-1, 4, 2, 1, 1), rates).prod(axis=2) @ WEIGHTS
        return np.log(by_group.prod(axis=1) @ WEIGHTS)

    population = population_of(build)
    assert population.best_posterior.kind is OracleKind.EXACT
    assert_posterior(population, population.sample(4, rng=0)[0], log_likelihood, 1e-3)


@pytest.mark.parametrize("response", ["counts", "yes or no"])
def test_many_groups_that_share_a_mean_and_a_spread(response):
    doses = np.array([-0.3, 0, 0.4])

    def build(y):
        effects = pm.Normal("mean", 0.5 * y, 0.4) + pm.HalfNormal("spread", 0.5) * pm.Normal(
            "z", shape=(15, 1)
        )
        if response == "counts":
            pm.Poisson("x", pt.exp(effects + doses))
        else:
            pm.Bernoulli("x", logit_p=effects + doses)

    def log_likelihood(rows, y):
        scores, weights = SCORES[60:-60:2], WEIGHTS[60:-60:2]
        means, spreads = 0.5 * y + 0.4 * scores[:, None, None], 0.5 * np.abs(scores)[:, None]
        predictors = (means + spreads * scores)[..., None] + doses
        cumulants = np.exp(predictors) if response == "counts" else np.logaddexp(0, predictors)
        totals = rows.reshape(-1, 15, 3).sum(axis=2).astype(int)  # they are sufficient
        by_total = np.array(
            [
                np.exp(total * predictors[..., 1] - cumulants.sum(axis=-1)) @ weights
                for total in range(totals.max() + 1)
            ]
        )
        logs = np.log(by_total)[totals].sum(axis=1)
        return special.logsumexp(logs, axis=(1, 2), b=np.outer(weights, weights))

    population = population_of(build)
    assert population.best_posterior.kind is OracleKind.EXACT
    assert_posterior(population, population.sample(6, rng=0)[0], log_likelihood, 1e-3)


RESPONSES = {
    "log-normal": (
        lambda level: pm.LogNormal("x", level, 0.8, shape=5),
        lambda x, level: stats.lognorm.logpdf(x, 0.8, scale=np.exp(level)),
    ),
    "negative binomial": (
        lambda level: pm.NegativeBinomial("x", mu=pt.exp(level), alpha=2.5, shape=5),
        lambda x, level: stats.nbinom.logpmf(x, 2.5, 2.5 / (2.5 + np.exp(level))),
    ),
    "censored Weibull": (
        lambda level: pm.Censored("x", pm.Weibull.dist(1.5, pt.exp(level)), None, 2, shape=5),
        lambda x, level: np.where(
            x == 2,
            stats.weibull_min.logsf(2, 1.5, scale=np.exp(level)),
            stats.weibull_min.logpdf(x, 1.5, scale=np.exp(level)),
        ),
    ),
}


@pytest.mark.parametrize("name", RESPONSES)
def test_responses_that_share_one_latent(name):
    respond, log_density = RESPONSES[name]

    def log_likelihood(rows, y):
        logs = log_density(rows[..., None], y + 0.5 * SCORES).sum(axis=1)
        return special.logsumexp(logs, axis=1, b=WEIGHTS)

    population = population_of(lambda y: respond(pm.Normal("level", y, 0.5)))
    assert_posterior(population, population.sample(100, rng=0)[0], log_likelihood, 1e-6)


@pytest.mark.parametrize(
    ("family", "law"),
    [
        (lambda s: pm.StudentT("x", 3, mu=s, sigma=2 * s), lambda s: stats.t(3, s, 2 * s)),
        (lambda s: pm.Laplace("x", s, 2 * s), lambda s: stats.laplace(s, 2 * s)),
        (lambda s: pm.Gamma("x", 2.5, s), lambda s: stats.gamma(2.5, scale=1 / s)),
        (lambda s: pm.InverseGamma("x", 2.5, s), lambda s: stats.invgamma(2.5, scale=s)),
        (lambda s: pm.HalfNormal("x", s), lambda s: stats.halfnorm(scale=s)),
    ],
)
def test_a_random_location_and_scale_move_one_table_of_quantiles(family, law):
    with pm.Model() as model:
        family(pm.Uniform("s", 1, 2 + pm.Bernoulli("y", 0.5)))
    rng = np.random.default_rng(0)
    normals = rng.normal(0, 1.5, (200, 2))
    rows, _ = bs.from_model(model, "y", ["s", "x"]).sources[0].transport(normals, rng)
    expected = law(rows[:, 0]).ppf(special.ndtr(normals[:, 1]))
    np.testing.assert_allclose(rows[:, 1], expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(
    "walk",
    [
        lambda step: pt.cumsum(step * pm.Normal("noise", shape=6)),
        lambda step: pm.AR("h", [1.0], step, init_dist=pm.Normal.dist(0, step), shape=6),
        lambda step: pm.GaussianRandomWalk(
            "h", 0, step, init_dist=pm.Normal.dist(0, step), shape=6
        ),
    ],
)
def test_a_hidden_walk_however_it_is_written(walk):
    def log_likelihood(rows, y):
        moves = special.softmax(-(((SCORES[:, None] - SCORES) / (0.2 + 0.2 * y)) ** 2) / 2, axis=1)
        state = np.eye(len(SCORES))[len(SCORES) // 2]
        for counts in rows.T:
            state = (state @ moves) * stats.poisson.pmf(counts[:, None], np.exp(SCORES))
        return np.log(state.sum(axis=1))

    population = population_of(lambda y: pm.Poisson("x", pt.exp(walk(0.2 + 0.2 * y))))
    assert population.best_posterior.kind is OracleKind.EXACT
    assert_posterior(population, population.sample(10, rng=0)[0], log_likelihood, 1e-4)


@pytest.mark.parametrize("count", [3, 40, 400])
def test_an_outlier_under_a_gamma_latent(count):
    population = population_of(
        lambda y: pm.Poisson("x", pm.Gamma("z", 3 - y, 1 - y / 200), shape=4)
    )

    def log_likelihood(rows, y):
        shape, rate, total = 3 - y, 1 - y / 200, rows.sum(axis=1)
        log_ratio = special.gammaln(shape + total) - special.gammaln(shape)
        return log_ratio + shape * np.log(rate) - (shape + total) * np.log(rate + 4)

    log_odds = np.diff(np.log(population.posterior([[count] * 4])))[0, 0]
    rows = np.full((1, 4), count)
    assert log_odds == pytest.approx(
        (log_likelihood(rows, 1) - log_likelihood(rows, 0))[0], abs=0.03
    )


def test_some_items_of_a_test():
    cuts = np.linspace(-1, 1, 6)
    population = population_of(lambda y: pm.Bernoulli("x", logit_p=pm.Normal("skill", y) - cuts))

    def log_likelihood(rows, y):
        chances = special.expit(SCORES + y - cuts[[1, 4], None])
        return np.log(stats.bernoulli.pmf(rows[..., None], chances).prod(axis=1) @ WEIGHTS)

    assert_posterior(population.select(["x[1]", "x[4]"]), [[0, 1], [1, 1]], log_likelihood, 1e-9)


ROTATION = stats.ortho_group.rvs(5, random_state=0)


@pytest.fixture(scope="module")
def rotated():
    """Five independent problems, in coordinates that hide it."""

    def build(y):
        factors = pm.Logistic("factors", 0.6 * y, 0.5, shape=5)
        pm.Normal("x", ROTATION @ factors, 0.5)

    def log_likelihood(rows, y):
        prior = special.softmax(stats.logistic.logpdf(SCORES, 0.6 * y, 0.5))
        grid = np.linspace(-8, 8, 3201)
        table = np.log(stats.norm.pdf(grid[:, None], SCORES, 0.5) @ prior)
        return np.interp(rows @ ROTATION, grid, table).sum(axis=1)

    return population_of(build), log_likelihood


def test_the_bracket_holds_the_truth(rotated):
    population, log_likelihood = rotated
    rows = population.sample(200_000, rng=0)[0]
    losses = special.expit(-np.abs(log_likelihood(rows, 1) - log_likelihood(rows, 0)))
    risk = bs.risk(population, draws=16_000, rng=1)
    assert population.best_posterior.kind is OracleKind.BOUNDED
    assert abs(risk.tpm.value - losses.mean()) < 4 * np.hypot(risk.tpm.error, 3.3e-4) < 0.006


def test_a_sampled_posterior_near_and_far(rotated):
    population, log_likelihood = rotated
    rows = np.vstack([population.sample(4, rng=0)[0], ROTATION @ [6.5, -6, 6, -5.5, 0.3]])
    assert_posterior(population, rows, log_likelihood, 0.01)


def test_the_informed_posterior_is_exact_with_a_poor_proposal(monkeypatch):
    monkeypatch.setattr("bayessim.models.inference.sampling.choice._LAPLACE_DRAWS", (2, 2))
    monkeypatch.setattr("bayessim.models.inference.sampling.choice._PRIOR_DRAWS", (2, 2))
    monkeypatch.setattr("bayessim.models.inference.sampling.choice._USELESS", np.inf)
    population = population_of(
        lambda y: pm.Normal("x", pt.sum(pm.Normal("z", shape=6) ** 2) + 2 * y, 0.5)
    )
    _, labels, log_joint = population.informed_draws([4000, 4000], np.random.default_rng(0))
    chances = special.softmax(log_joint, axis=1)[:, 1]
    for chosen in (chances < 0.2, chances > 0.8):
        spread = np.sqrt((chances * (1 - chances))[chosen].sum())
        assert abs((labels - chances)[chosen].sum()) < 4.5 * spread


def test_latents_beyond_reach_get_a_learned_oracle_and_the_reason():
    mixing = np.random.default_rng(0).normal(size=(30, 30))
    population = population_of(
        lambda y: pm.Normal("x", pt.sin(mixing @ pm.Normal("z", 0.1 * y, shape=30)), 0.01)
    )
    assert population.best_posterior.kind is OracleKind.LEARNED
    assert "cannot be integrated out" in population.best_posterior.reason


def test_an_equation_is_solved_for_all_cases_at_once():
    times = np.arange(1.0, 4)
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        ode = pm.ode.DifferentialEquation(
            lambda u, t, p: [u[1], -(p[0] ** 2) * u[0]], times, n_states=2, n_theta=1
        )
    speed = pt.tensor(dtype="float64", shape=())
    speeds = np.array([0.5, 1, 3])
    (solution,) = Program([ode(y0=[1.0, 0], theta=[speed])], [speed])(speeds)
    np.testing.assert_allclose(solution[:, 0], np.cos(times[:, None] * speeds), atol=1e-6)


def test_a_stiff_equation_is_solved_too():
    times = np.array([0.5, 2.0])
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        ode = pm.ode.DifferentialEquation(
            lambda u, t, p: [-p[0] * u[0], 1e5 * (u[0] - u[1])], times, n_states=2, n_theta=1
        )
    rate = pt.tensor(dtype="float64", shape=())
    rates = np.array([0.5, 2])
    (solution,) = Program([ode(y0=[1.0, 0], theta=[rate])], [rate])(rates)
    expected = np.exp(-times[:, None] * rates) / (1 - rates / 1e5)
    np.testing.assert_allclose(solution[:, 1], expected, atol=1e-7)


def test_a_vine_of_betas_has_lkj_correlations():
    (factors,) = Program(from_betas(fold([pm.LKJCorr.dist(n=4, eta=2)])))(
        noise=Noise(4000, np.random.default_rng(0))
    )
    correlations = np.einsum("ikn,jkn->ijn", factors, factors)[np.tril_indices(4, -1)]
    assert min(stats.kstest(r, stats.beta(3, 3, -1, 2).cdf).pvalue for r in correlations) > 1e-4


def test_urns_have_the_right_counts():
    rng, weights = np.random.default_rng(0), np.array([0.5, 0, 2, 1, 0.5]) + 1e-9
    plain = urns.multinomial(3, weights[:, None] / 4, 20_000, rng)
    compound = urns.dirichlet_multinomial(3, weights, 20_000, rng)
    expected = stats.binom(3, weights / 4), stats.betabinom(3, weights, 4 - weights)
    for counts, margins in zip((plain, compound), expected, strict=True):
        assert (counts.sum(axis=0) == 3).all()
        for value in range(4):
            np.testing.assert_allclose(
                (counts == value).mean(axis=1), margins.pmf(value), atol=0.015
            )


def test_an_envelope_factor_is_choleskys():
    envelope, rng = Envelope(np.array([0, 0, 2, 2, 0])), np.random.default_rng(0)
    is_stored = np.tril(np.arange(5) >= envelope.first[:, None])
    factor = is_stored * rng.normal(size=(5, 5))
    np.fill_diagonal(factor, 2)
    found = envelope.factorise((factor @ factor.T)[is_stored][:, None])
    np.testing.assert_allclose(found[:, 0], factor[is_stored])
    right = rng.normal(size=(5, 1, 1))
    solved = envelope.solve_transposed(found, right)
    np.testing.assert_allclose(factor.T @ solved[:, 0], right[:, 0])
    np.testing.assert_allclose(envelope.times_transposed(found, solved), right)
    np.testing.assert_allclose(factor @ envelope.solve(found, right[:, 0]), right[:, 0])
