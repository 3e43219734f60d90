"""Analytic values: two Gaussians beside gx2, every other method, and stacks of fitted rules."""

import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import gx2
import mpmath as mp
import numpy as np
import pymc as pm
import scipy.linalg

import bayessim as bs
from bayessim import analytic
from benchmarks.measure import print_table, seconds

PROBLEMS = 20
rng = np.random.default_rng(0)


def covariance(d: int) -> np.ndarray:
    factor = rng.normal(size=(d, 2 * d))
    return factor @ factor.T / (2 * d)


def gaussian(d: int, cov: np.ndarray | None = None) -> Any:
    return pm.MvNormal.dist(
        rng.normal(0, 2 / np.sqrt(d), d), cov=covariance(d) if cov is None else cov
    )


def population(classes: int, distribution: Callable[[int], Any]) -> bs.Population:
    return bs.from_distributions({f"c{k}": distribution(k) for k in range(classes)})


def true_error(means: np.ndarray, covariances: np.ndarray) -> float:
    """∫ min(f_0, f_1) / 2 = ∫ M(s) / (s (1 - s)) ds / 4πi, where M(s) = ∫ f_0^(1-s) f_1^s."""
    variances, axes = scipy.linalg.eigh(covariances[1], covariances[0])
    terms = list(zip(variances.tolist(), (axes.T @ (means[1] - means[0])).tolist(), strict=True))
    drift = sum(-np.log(v) / 2 - m * m / (2 * (v - 1)) for v, m in terms)
    heading = mp.mpc(-0.3 * np.sign(drift), 1)

    def integrand(t: Any) -> Any:
        # Straight up until the terms have decayed, then leaning to where the rest decays.
        s = mp.mpc(0.5, min(t, 60)) + max(t - 60, 0) * heading
        bases = [s + (1 - s) * v for v, _ in terms]
        logs = (
            (1 - s) * mp.log(v) - mp.log(b) - s * (1 - s) * m * m / b
            for (v, m), b in zip(terms, bases, strict=True)
        )
        return (mp.exp(sum(logs) / 2) / (s * (1 - s)) * (heading if t > 60 else 1j)).imag

    with mp.workdps(18):
        return float(
            mp.quad(integrand, [0, 1, 3, *range(6, 61, 6), 100, 300, 3000, 1e5]) / (2 * mp.pi)
        )


def beside_gx2(d: int) -> tuple[float, ...]:
    means = rng.normal(0, 2 / np.sqrt(d), (PROBLEMS + 1, 2, d))
    covariances = np.array([[covariance(d), covariance(d)] for _ in means])
    problems = [
        bs.Problem(population(2, lambda k, m=m, c=c: pm.MvNormal.dist(m[k], cov=c[k])))
        for m, c in zip(means, covariances, strict=True)
    ]
    pairs = [(m[0], c[0], m[1], c[1]) for m, c in zip(means, covariances, strict=True)]
    boundaries = [gx2.norm_class_opt_bd(*pair) for pair in pairs]

    def timed(solve: Callable[[int], float]) -> tuple[float, float]:
        solve(PROBLEMS)  # loads the code; each timed problem is then new
        start = time.process_time()
        values = np.array([solve(i) for i in range(PROBLEMS)])
        return (time.process_time() - start) / PROBLEMS, np.abs(
            values[: len(truth)] / truth - 1
        ).max()

    truth = np.array([true_error(m, c) for m, c in zip(means[:4], covariances, strict=False)])
    ours = timed(lambda i: bs.risk(problems[i]).tpm.value)
    with warnings.catch_warnings(action="ignore"):
        theirs = timed(lambda i: gx2.norm_err(*pairs[i], boundaries[i]))
    return d, ours[0] * 1e3, theirs[0] * 1e3, theirs[0] / ours[0], ours[1], theirs[1]


def mixture(d: int, components: int) -> Any:
    means = rng.normal(0, 2, (components, d))
    return pm.Mixture.dist(np.full(components, 1 / components), pm.MvNormal.dist(means, np.eye(d)))


def shared(classes: int, d: int) -> bs.Population:
    cov = covariance(d)
    return population(classes, lambda _: gaussian(d, cov))


def binary(n: int) -> Any:
    return pm.Bernoulli.dist(rng.uniform(0.3, 0.7, n))


def risk_model(d: int) -> bs.Population:
    return bs.from_risk_model(gaussian(d), rng.normal(size=d), prevalence=0.2, auc=0.8)


ROWS: dict[str, Callable[[], bs.Population]] = {
    "2 Gaussians, d = 1,000": lambda: population(2, lambda _: gaussian(1000)),
    "2 Gaussians, diagonal, d = 10,000": lambda: population(
        2, lambda _: pm.Normal.dist(rng.normal(0, 0.02, 10_000), rng.uniform(1, 1.05, 10_000))
    ),
    "1 feature, 2 gammas": lambda: population(2, lambda k: pm.Gamma.dist(2 + k, 1)),
    "1 feature, 30 Student t": lambda: population(30, lambda k: pm.StudentT.dist(nu=3, mu=k)),
    "1 feature, 2 Poissons near 1e6": lambda: population(
        2, lambda k: pm.Poisson.dist(1e6 + 1e3 * k)
    ),
    "128 cells, 10 classes": lambda: population(10, lambda _: binary(7)),
    "8 million cells, 2 classes": lambda: population(2, lambda _: binary(23)),
    "2 directions, 3 Gaussians": lambda: population(3, lambda _: gaussian(2)),
    "2 directions, 30 Gaussians": lambda: population(30, lambda _: gaussian(2)),
    "2 directions, 2 mixtures of 50": lambda: population(2, lambda _: mixture(2, 50)),
    "3 directions, 3 Gaussians": lambda: population(3, lambda _: gaussian(3)),
    "3 directions, 2 mixtures of 3": lambda: population(2, lambda _: mixture(3, 3)),
    "Shared covariance, 5 classes, d = 20": lambda: shared(5, 20),
    "Shared covariance, 10 classes, d = 20": lambda: shared(10, 20),
    "Shared covariance, 14 classes, d = 20": lambda: shared(14, 20),
    "3 binary and 5 Gaussian features": lambda: population(
        2, lambda _: {"b": binary(3), "x": gaussian(5)}
    ),
    "14 binary and 5 Gaussian features": lambda: population(
        2, lambda _: {"b": binary(14), "x": gaussian(5)}
    ),
    "3 independent gammas": lambda: population(2, lambda _: pm.Gamma.dist(rng.uniform(2, 4, 3), 1)),
    "100 independent gammas": lambda: population(
        2, lambda _: pm.Gamma.dist(rng.uniform(2, 3, 100), 1)
    ),
    "Risk model, d = 12": lambda: risk_model(12),
    "Risk model, d = 1,000": lambda: risk_model(1000),
    "2 Gaussians, d = 6, each column missing": lambda: population(
        2, lambda _: gaussian(6)
    ).with_missing({"x": 0.2}),
    "200 independent binary features": lambda: population(2, lambda _: binary(200)),
}


def other_rows() -> Iterator[tuple[Any, ...]]:
    for d in (2, 3):
        bs.risk(shared(3, d)), bs.risk(population(3, lambda k, d=d: pm.Normal.dist([k] * d, 1 + k)))
    for name, build in ROWS.items():
        built, start = build(), time.process_time()
        error = bs.risk(built, method="analytic").tpm
        first = time.process_time() - start
        again = seconds(lambda built=built: analytic.solve(built, bs.Problem(built).oracle), 1)
        yield name, first * 1e3, again * 1e3, error.error / error.value


def stacked_rules() -> Iterator[tuple[Any, ...]]:
    for classes, d, curved in [
        (2, 5, False),
        (2, 2, True),
        (2, 10, True),
        (3, 10, False),
        (3, 2, True),
    ]:
        problem, count = bs.Problem(population(classes, lambda _, d=d: gaussian(d))), 500
        shape = (count, classes, d)
        quadratic = -np.array([covariance(d) for _ in range(count * classes)]).reshape(*shape, d)
        forms = analytic.Scores(
            rng.normal(size=shape[:2]),
            np.zeros((1, d)),
            rng.normal(size=shape),
            quadratic if curved else None,
        )
        arguments = (problem.population, forms, problem.costs.matrix)
        times = [
            seconds(lambda a=a, rest=arguments: analytic.solve_forms(*rest, a), 2)
            for a in (0, 1e-4)
        ]
        yield classes, d, "quadratic" if curved else "linear", *(t / count * 1e6 for t in times)


def main() -> None:
    rows = [beside_gx2(d) for d in (2, 5, 10, 20)]
    header = ["d", "bs.risk, ms", "gx2.norm_err, ms", "ratio", "our relative error", "gx2's"]
    print_table("Two Gaussians, each problem new", header, rows)
    print(
        f"\nGeometric mean of the ratios: {statistics.geometric_mean(row[3] for row in rows):.0f}"
    )
    header = ["Population", "bs.risk when new, ms", "with its structure read, ms", "relative bound"]
    print_table("Other analytic methods", header, other_rows())
    header = ["Classes", "d", "Rule", "µs a rule", "at accuracy 1e-4"]
    print_table("Stacks of 500 rules on Gaussian classes", header, stacked_rules())
