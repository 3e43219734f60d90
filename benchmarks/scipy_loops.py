"""Problems stated twice: for bayessim, and as the vectorised SciPy loop a skilled user writes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy import stats

import bayessim as bs


@dataclass
class Pair:
    name: str
    population: Any
    draw: Callable[[int, int, Any], Any]  # (class, n, rng) -> rows
    log_density: Callable[[int, Any], Any]  # (class, rows) -> (n,)

    def count(self, draws: int, chunk: int = 2**13) -> tuple[float, float]:
        """The counted error and its variance: stratified, in chunks that stay in cache."""
        rng, classes = np.random.default_rng(0), range(len(self.population.classes))
        rounds = max(draws // (chunk * len(classes)), 1)
        wrong = np.zeros(len(classes))
        for _ in range(rounds):
            for k in classes:
                rows = self.draw(k, chunk, rng)
                scores = [self.log_density(j, rows) for j in classes]
                wrong[k] += np.count_nonzero(np.argmax(scores, axis=0) != k)
        rates = wrong / (rounds * chunk)
        return rates.mean(), (rates * (1 - rates)).mean() / (rounds * chunk * len(classes))


def gaussians(width: int, classes: int, seed: int = 0) -> Pair:
    """Unequal full covariances, so that no dimension drops out; errors of about 10 to 30%."""
    rng = np.random.default_rng([seed, width, classes])
    means = rng.normal(size=(classes, width)) * 1.4 / np.sqrt(width)
    roots = np.eye(width) + rng.normal(size=(classes, width, width)) * 0.6 / width
    covariances = roots @ roots.swapaxes(1, 2)
    frozen = list(map(stats.multivariate_normal, means, covariances))
    factors = np.linalg.cholesky(covariances)
    return Pair(
        f"d={width}, {classes} classes",
        bs.from_distributions(dict(enumerate(map(pm.MvNormal.dist, means, covariances)))),
        lambda k, n, rng: means[k] + rng.standard_normal((n, width)) @ factors[k].T,
        lambda k, rows: frozen[k].logpdf(rows),
    )


def independent(name: str, ours: list[Any], theirs: list[Any], width: int) -> Pair:
    def log_density(k: int, rows: Any) -> Any:
        return getattr(theirs[k], "logpmf" if rows.dtype.kind == "i" else "logpdf")(rows).sum(
            axis=1
        )

    return Pair(
        name,
        bs.from_distributions(dict(enumerate(ours))),
        lambda k, n, rng: theirs[k].rvs((n, width), random_state=rng),
        log_density,
    )


def multivariate_t() -> Pair:
    means, scale = [np.zeros(4), np.full(4, 1.2)], 0.7 * np.eye(4) + 0.3
    frozen = [stats.multivariate_t(mean, scale, df=4) for mean in means]
    return Pair(
        "multivariate t, d=4",
        bs.from_distributions(
            {k: pm.MvStudentT.dist(4, mu=m, scale=scale) for k, m in enumerate(means)}
        ),
        lambda k, n, rng: frozen[k].rvs(n, random_state=rng),
        lambda k, rows: frozen[k].logpdf(rows),
    )


def chain() -> Pair:
    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5)
        size = pm.Gamma("size", 2 + 2 * y, 1)
        weight = pm.LogNormal("weight", pt.log(size) + y / 2, 0.5)
        pm.Poisson("spots", weight * (1 + y / 2))

    def draw(k: int, n: int, rng: Any) -> Any:
        size = rng.gamma(2 + 2 * k, size=n)
        weight = rng.lognormal(np.log(size) + k / 2, 0.5)
        return size, weight, rng.poisson(weight * (1 + k / 2))

    def log_density(k: int, rows: Any) -> Any:
        size, weight, spots = rows
        first = stats.gamma.logpdf(size, 2 + 2 * k)
        second = stats.lognorm.logpdf(weight, 0.5, scale=size * np.exp(k / 2))
        return first + second + stats.poisson.logpmf(spots, weight * (1 + k / 2))

    population = bs.from_model(model, "y", ["size", "weight", "spots"])
    return Pair("gamma → log-normal → Poisson chain", population, draw, log_density)


def other_families() -> list[Pair]:
    rates = np.array([[2, 3, 4, 1, 6, 2], [3, 2, 6, 2, 4, 4]])
    chances = np.random.default_rng(0).uniform(0.2, 0.8, (3, 12))
    return [
        independent(
            "gamma, d=1", [pm.Gamma.dist(a, 1) for a in (2, 5)], [stats.gamma(a) for a in (2, 5)], 1
        ),
        independent(
            "beta, d=5, 3 classes",
            [pm.Beta.dist(a, 3, shape=5) for a in (2, 3.5, 6)],
            [stats.beta(a, 3) for a in (2, 3.5, 6)],
            5,
        ),
        independent(
            "Student t, d=10",
            [pm.StudentT.dist(4, mu=m, shape=10) for m in (0, 0.8)],
            [stats.t(4, m) for m in (0, 0.8)],
            10,
        ),
        independent(
            "Laplace, d=8",
            [pm.Laplace.dist(m, 1, shape=8) for m in (0, 0.9)],
            [stats.laplace(m) for m in (0, 0.9)],
            8,
        ),
        independent(
            "Poisson, d=6", [*map(pm.Poisson.dist, rates)], [*map(stats.poisson, rates)], 6
        ),
        independent(
            "Bernoulli, d=12, 3 classes",
            [*map(pm.Bernoulli.dist, chances)],
            [*map(stats.bernoulli, chances)],
            12,
        ),
        multivariate_t(),
        chain(),
    ]
