"""One model of each kind, in PyMC and as a NumPy program written for it alone.

Each has two equally likely classes. A program draws rows of a class, and gives their log
likelihood under a class, up to a function of the row.
"""

from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from scipy import stats
from scipy.special import expit, softmax


def normal_grid(count, reach=6):
    scores = np.linspace(-reach, reach, count)
    return scores, softmax(-(scores**2) / 2)


def log_average(logs, weights):
    peaks = logs.max(axis=1)
    return peaks + np.log(np.exp(logs - peaks[:, None]) @ weights)


@dataclass
class HiddenMarkov:
    """By the forward algorithm."""

    steps: int = 100

    def stay(self, y):
        return 0.8 + y / np.sqrt(self.steps)

    def build(self, y):
        def step(last, rng, stay):
            chance = pt.switch(last, stay, 1 - stay)
            rng, state = pm.Bernoulli.dist(chance, rng=rng, return_next_rng=True)
            return state, rng

        def chain(first, stay, size):
            start = [first, pytensor.shared(np.random.default_rng(0))]
            options = {"non_sequences": [stay], "n_steps": self.steps, "return_updates": False}
            return pytensor.scan(step, outputs_info=start, **options)[0]

        states = pm.CustomDist("states", pm.Bernoulli("first", 0.5), self.stay(y), dist=chain)
        pm.Normal("x", 2.0 * states, 0.7)

    def draw(self, y, n, rng):
        switches = np.cumsum(rng.random((self.steps, n)) > self.stay(y), axis=0)
        x = rng.normal(2 * ((rng.integers(2, size=n) + switches) % 2), 0.7)
        return np.exp((2 * x - 2) / 0.7**2)  # each step's likelihood ratio

    def log_likelihood(self, ratios, y):
        chance, total = 0.5, 0.0
        for ratio in ratios:
            evidence = chance * ratio + 1 - chance
            total = total + np.log(evidence)
            chance = 1 - self.stay(y) + (2 * self.stay(y) - 1) * chance * ratio / evidence
        return total


@dataclass
class RandomEffects:
    """By nested quadrature, tabulated for each count."""

    groups: int = 12

    def __post_init__(self):
        outer, self.weights = normal_grid(61)
        inner, inner_weights = normal_grid(81)
        logits = [0.8 * y - 1 + 0.4 * outer[:, None] + 0.7 * inner for y in (0, 1)]
        counts = np.arange(21)[:, None, None]
        self.tables = [
            np.log(stats.binom.pmf(counts, 20, expit(z)) @ inner_weights) for z in logits
        ]

    def build(self, y):
        effects = pm.Normal("effects", pm.Normal("mean", 0.8 * y - 1, 0.4), 0.7, shape=self.groups)
        pm.Binomial("x", 20, pm.math.invlogit(effects))

    def draw(self, y, n, rng):
        effects = rng.normal(rng.normal(0.8 * y - 1, 0.4, (n, 1)), 0.7, (n, self.groups))
        return (rng.binomial(20, expit(effects))[..., None] == np.arange(21)).sum(axis=1)

    def log_likelihood(self, tallies, y):
        return log_average(tallies @ self.tables[y], self.weights)


class ItemResponse:
    """By a grid over the ability."""

    slopes = 1.3 + 0.7 * np.sin(np.arange(40))
    difficulties = np.linspace(-2, 2.5, 40)

    def build(self, y):
        pm.Bernoulli("x", logit_p=self.slopes * (pm.Normal("ability", 1.5 * y) - self.difficulties))

    def draw(self, y, n, rng):
        logits = self.slopes * (rng.normal(1.5 * y, 1, (n, 1)) - self.difficulties)
        return (rng.random(logits.shape) < expit(logits)) @ self.slopes

    def log_likelihood(self, totals, y):
        scores, weights = normal_grid(101)
        abilities = scores + 1.5 * y
        logits = self.slopes * (abilities[:, None] - self.difficulties)
        return log_average(
            totals[:, None] * abilities - np.logaddexp(0, logits).sum(axis=1), weights
        )


class StochasticVolatility:
    """By a filter on 48 states."""

    def build(self, y):
        start = pm.Normal.dist(0, 0.5)
        levels = pm.AR("levels", [0.9], 0.1 + 0.3 * y, init_dist=start, shape=50)
        pm.Normal("x", 0, pt.exp(levels / 2))

    def draw(self, y, n, rng):
        levels = [rng.normal(0, 0.5, n)]
        for _ in range(49):
            levels.append(rng.normal(0.9 * levels[-1], 0.1 + 0.3 * y))
        return np.exp(levels) * rng.standard_normal((50, n)) ** 2

    def log_likelihood(self, squares, y):
        grid = np.linspace(-1, 1, 48) * (2.3, 5.5)[y]
        moves = softmax(stats.norm.logpdf(grid, 0.9 * grid[:, None], 0.1 + 0.3 * y), axis=1)
        state, total = softmax(-2 * grid**2), 0.0
        for square in squares:
            state = state * np.exp(-(grid + square[:, None] * np.exp(-grid)) / 2)
            evidence = state.sum(axis=1)
            total = total + np.log(evidence)
            state = state / evidence[:, None] @ moves
        return total


class SmoothCounts:
    """Twelve basis functions under 20 counts, by 32 draws around each row's Laplace fit."""

    frequencies = np.pi * np.arange(1, 13) / 4
    basis = np.sin(frequencies * np.linspace(1, 3, 20)[:, None])

    def loadings(self, y):
        length = 0.6 - 0.35 * y
        return self.basis * np.sqrt(0.45 * length * np.exp(-((length * self.frequencies) ** 2) / 2))

    def build(self, y):
        loadings = pt.as_tensor(np.array([self.loadings(0), self.loadings(1)]))[y]
        pm.Poisson("x", pt.exp(2 + loadings @ pm.Normal("weights", shape=12)))

    def draw(self, y, n, rng):
        return rng.poisson(np.exp(2 + rng.standard_normal((n, 12)) @ self.loadings(y).T))

    def log_likelihood(self, counts, y):
        loadings = self.loadings(y)
        products = np.einsum("ti,tj->tij", loadings, loadings).reshape(20, -1)
        rates = counts + 0.5
        slope = (rates * (np.log(rates) - 2)) @ loadings
        mode = 0.0
        for _ in range(5):
            precision = (rates @ products).reshape(-1, 12, 12) + np.eye(12)
            mode = mode + np.linalg.solve(precision, slope[..., None])[..., 0]
            rates = np.exp(2 + mode @ loadings.T)
            slope = (counts - rates) @ loadings - mode
        root = np.linalg.cholesky(precision)
        normals = np.random.default_rng(counts[0]).standard_normal((len(counts), 16, 12))
        normals = np.concatenate([normals, -normals], axis=1)
        weights = mode[:, None] + normals @ np.linalg.inv(root)
        log_rates = 2 + weights @ loadings.T
        logs = (counts[:, None] * log_rates - np.exp(log_rates)).sum(axis=2)
        logs += (normals**2 - weights**2).sum(axis=2) / 2
        return log_average(logs, np.full(32, 1 / 32)) - np.log(np.einsum("nii->ni", root)).sum(
            axis=1
        )
