"""Discrete latents, against sums over every state and against the forward algorithm."""

import itertools

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from scipy import special, stats

import bayessim as bs
from bayessim.models.graph.folding import fold
from bayessim.models.graph.log_densities import log_density_of
from bayessim.models.graph.program import Program
from bayessim.models.graph.scopes import scopes_of
from bayessim.models.inference.elimination.row_terms import _factorised
from tests.models.against_pymc import ROW_BY_ROW


def population_of(build):
    with pm.Model() as model:
        build(pm.Bernoulli("y", 0.5))
    return bs.from_model(model, "y", ["x"])


@pytest.mark.parametrize("seed", range(4))
def test_a_random_network_with_any_label_and_features(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 4, size=9)
    joint, nodes = np.ones(()), []
    with pm.Model() as model:
        for node, size in enumerate(sizes):
            parents = sorted(rng.choice(node, min(node, 2), replace=False).tolist())
            table = rng.dirichlet(np.full(size, 0.5), sizes[parents])
            chances = pt.as_tensor(table)[tuple(nodes[parent] for parent in parents)]
            nodes.append(pm.Categorical(f"n{node}", chances))
            joint = np.einsum(joint, range(node), table, [*parents, node], range(node + 1))
    label, *features = rng.permutation(9)[:5].tolist()
    population = bs.from_model(model, f"n{label}", [f"n{node}" for node in features])
    for count in (4, 2):
        seen = population.select([f"n{node}" for node in features[:count]])
        table = np.einsum(joint, range(9), [label, *features[:count]])
        found = bs.bayes_error(seen, method="analytic")
        assert found.value == pytest.approx(1 - table.max(axis=0).sum(), abs=1e-12)
        np.testing.assert_allclose(seen.priors, np.einsum(joint, range(9), [label]))


def forward(log_emissions, stay):
    """For emissions (rows, steps, 2)."""
    log_moves = np.log([[stay, 1 - stay], [1 - stay, stay]])
    logs = np.log(0.5) + log_emissions[:, 0]
    for step in range(1, log_emissions.shape[1]):
        logs = special.logsumexp(logs[:, :, None] + log_moves, axis=1) + log_emissions[:, step]
    return special.logsumexp(logs, axis=1)


def as_a_loop(stay, steps):
    states = [pm.Bernoulli("s0", 0.5)]
    for step in range(1, steps):
        states.append(pm.Bernoulli(f"s{step}", pt.switch(states[-1], stay, 1 - stay)))
    return pt.stack(states)


def as_a_scan(stay, steps):
    def step(last, rng, stay):
        chance = pt.switch(last, stay, 1 - stay)
        return pm.Bernoulli.dist(chance, rng=rng, return_next_rng=True)[::-1]

    def chain(first, stay, size):
        start = [first, pytensor.shared(np.random.default_rng(0))]
        options = {"non_sequences": [stay], "n_steps": steps, "return_updates": False}
        return pytensor.scan(step, outputs_info=start, **options)[0]

    return pm.CustomDist("s", pm.Bernoulli("first", 0.5), stay, dist=chain)


@pytest.mark.parametrize(
    ("chain", "ours", "theirs"),
    [(as_a_loop, pm.Laplace, stats.laplace), (as_a_scan, pm.Normal, stats.norm)],
)
def test_a_hidden_markov_model(chain, ours, theirs):
    population = population_of(lambda y: ours("x", 2.0 * chain(0.6 + 0.3 * y, 14), 0.7))
    rows = np.vstack([population.sample(20, rng=0)[0], np.tile([-400.0, 400], 7)])
    log_emissions = theirs.logpdf(rows[..., None], [0, 2], 0.7)
    expected = np.column_stack([forward(log_emissions, stay) for stay in (0.6, 0.9)])
    np.testing.assert_allclose(population.log_joint(rows) + np.log(2), expected, rtol=1e-11)
    log_emissions[:, 1::2] = 0
    expected = np.column_stack([forward(log_emissions, stay) for stay in (0.6, 0.9)])
    found = population.select(population.columns[::2]).posterior(rows[:, ::2])
    np.testing.assert_allclose(found, special.softmax(expected, axis=1), rtol=1e-8)


def test_evidence_that_underflows_and_then_wins():
    def build(y):
        kind = pm.Categorical("kind", np.full(12, 1 / 12))
        pm.Laplace("x", 1.0 * kind, 0.01, shape=2)
        pm.Laplace("w", 1.0 * kind + 0.01 * y, 0.005)

    with pm.Model() as model:
        build(pm.Bernoulli("y", 0.5))
    kinds, row = np.arange(12), np.array([0, 0.5, 11.0])
    shared = -np.abs(row[:2, None] - kinds).sum(axis=0) / 0.01
    logs = [shared - np.abs(11 - kinds - 0.01 * y) / 0.005 for y in (0, 1)]
    found = bs.from_model(model, "y", ["x", "w"]).posterior([row])[0]
    np.testing.assert_allclose(found, special.softmax(special.logsumexp(logs, axis=1)), rtol=1e-8)


def test_a_noisy_or():
    rng = np.random.default_rng(0)
    weights = rng.uniform(0.3, 2, (8, 12)) * (rng.random((8, 12)) < 0.25)

    def build(y):
        diseases = pm.Bernoulli("diseases", 0.1 + 0.2 * y, shape=12)
        pm.Bernoulli("x", 1 - pt.exp(-0.05 - weights @ diseases))

    diseases, findings = (np.array([*itertools.product([0, 1], repeat=n)]) for n in (12, 8))
    chances = 1 - np.exp(-0.05 - diseases @ weights.T)
    given = np.exp(findings @ np.log(chances).T + (1 - findings) @ np.log1p(-chances).T)
    masses = [given @ stats.bernoulli.pmf(diseases, p).prod(axis=1) for p in (0.1, 0.3)]
    found = bs.bayes_error(population_of(build), method="analytic")
    assert found.value == pytest.approx(np.minimum(*masses).sum() / 2, abs=1e-12)


def test_an_index_into_many_draws():
    means = np.random.default_rng(0).normal(size=3000)
    population = population_of(
        lambda y: pm.Logistic("x", pt.as_tensor(means)[pm.DiscreteUniform("i", 0, 2999)] + y, 1)
    )
    rows = np.array([[-1.0], [0.5], [9.0]])
    expected = [stats.logistic.pdf(rows, means + y).mean(axis=1) / 2 for y in (0, 1)]
    np.testing.assert_allclose(np.exp(population.log_joint(rows)).T, expected, rtol=1e-10)


def test_hidden_counts_that_share_a_parent():
    def build(y):
        animals = pm.Poisson("animals", 2 + 2 * y + 3 * pm.Bernoulli("good", 0.5), shape=3)
        pm.Binomial("x", animals, 0.5)

    rows = np.array([[0, 1, 2], [5, 3, 4], [60, 1, 1]])
    masses = [
        sum(stats.poisson.pmf(rows, 1 + y + 1.5 * good).prod(axis=1) for good in (0, 1))
        for y in (0, 1)
    ]
    found = population_of(build).posterior(rows)
    np.testing.assert_allclose(found.T, masses / np.sum(masses, axis=0), rtol=1e-6)


@pytest.mark.parametrize(
    ("draw", "values"),
    [
        (lambda: pm.Normal.dist([0, 1], 2), [[0.5, -3]]),
        (lambda: pm.LogNormal.dist([0, 1], 2), [[0.5, 300], [0, -1]]),
        (lambda: pm.StudentT.dist([1, 7.5], mu=1, sigma=2), [[0.5, -3], [1e9, 1]]),
        (lambda: pm.NegativeBinomial.dist(n=[0.5, 3], p=[0.9, 0.2]), [[0, 30], [2, -1]]),
        (lambda: pm.Bernoulli.dist([0, 1e-30, 0.3]), [[0, 1, 0], [1, 0, 1], [-1, 2, 1]]),
        (lambda: pm.Categorical.dist([[0, 1], [0.2, 0.8]]), [[0, 1], [1, 0], [-1, 2]]),
        (lambda: pm.Poisson.dist([0, 2.5]), [[0, 3], [1, -1], [0, 10**6]]),
        (lambda: pm.Binomial.dist(4, [0, 0.3, 1]), [[0, 2, 4], [1, 5, 3], [0, -1, 4]]),
        (lambda: pm.Multinomial.dist(3, [0, 0.4, 0.6]), [[0, 1, 2], [1, 1, 1], [0, 1, 1]]),
        (lambda: pm.DirichletMultinomial.dist(3, [1, 2.5]), [[1, 2], [0, 3], [4, -1], [0, 0]]),
    ],
)
def test_our_formulas_are_pymcs(draw, values):
    (folded,) = fold([draw()])
    value = folded.type()
    (ours,) = Program([log_density_of(folded, value)], [value])(np.array(values).T)
    with np.errstate(all="ignore"):
        theirs = [pm.logp(draw(), each).eval(mode=ROW_BY_ROW) for each in values]
    np.testing.assert_allclose(np.fmax(ours.T, -np.inf), theirs, rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize(
    "graph",
    [
        lambda s: pt.as_tensor(np.arange(12.0).reshape(3, 4))[s[1:], s[:-1]],
        lambda s: pt.as_tensor(np.arange(12.0).reshape(3, 4))[:, s],
        lambda s: np.triu(np.ones((4, 4)), 1) @ s.astype(float),
        lambda s: pt.concatenate([s[::2], s.cumsum()]).reshape((2, 3)).T,
        lambda s: pt.prod(np.array([[1, 2.0, 1, 3], [2, 1, 1, 1]]) ** s, axis=1),
        lambda s: pt.set_subtensor(s[1], s[3]) * np.array([0, 1, 1, 1]),
    ],
)
def test_a_scope_holds_just_the_inputs_that_matter(graph):
    states = pt.tensor(dtype="int64", shape=(4,))
    (result,) = fold([graph(states)])
    program = Program([result], [states])
    (base,), (moved,) = program(np.ones((4, 4), dtype=int)), program(1 + np.eye(4, dtype=int))
    (scopes,) = scopes_of([result], {states: np.arange(4)})
    expected = [set(np.flatnonzero(row)) for row in (base != moved).reshape(-1, 4)]
    assert list(scopes.flat) == expected


@pytest.mark.parametrize("unit", [1e-3, 1.0, 1e5, 1e8])
def test_low_rank_coefficients_keep_their_digits_in_any_unit(unit):
    rng = np.random.default_rng(0)
    states = np.linspace(-2, 2, 200)[:, None]
    means, deviations = unit * states * rng.normal(size=100), unit * np.exp(0.2 * states)
    x = unit * rng.normal(size=100)
    coefficients = np.hstack([means, np.full(means.shape, -0.5)]) / deviations**2
    logs = np.concatenate([x, x**2])
    for matrix in _factorised(coefficients):
        logs = matrix @ logs
    expected = stats.norm.logpdf(x, means, deviations) - stats.norm.logpdf(0, means, deviations)
    np.testing.assert_allclose(logs, expected.sum(axis=1), atol=1e-6)
