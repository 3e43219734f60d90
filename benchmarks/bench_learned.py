"""The learned oracle beside the exact one, on models that have both."""

import time

import numpy as np
import pymc as pm

import bayessim as bs
from bayessim.models.learning import LearnedPosterior
from benchmarks import scipy_loops
from benchmarks.measure import print_table

_CASES = 100_000


def epidemic():
    """Three generations of a Reed-Frost epidemic among 20 people."""
    with pm.Model() as model:
        escape = 0.95 - 0.07 * pm.Bernoulli("y", 0.5)
        susceptible, infected = 19, 1
        for generation in "abc":
            infected = pm.Binomial(generation, susceptible, 1 - escape**infected)
            susceptible = susceptible - infected
    return bs.from_model(model, "y", list("abc"))


def volatility():
    with pm.Model() as model:
        shift = 0.25 * pm.Bernoulli("y", 0.5)
        pm.GARCH11("x", 0.2, 0.05 + shift, 0.75 - shift, initial_vol=1.0, shape=100)
    return bs.from_model(model, "y", ["x"])


def compare(name, population):
    """Both rules are scored by the exact posterior, so their difference has little noise."""
    rows, _ = population.sample(_CASES, rng=1)
    learned = LearnedPosterior()
    start = time.process_time()
    learned.scores(rows[:1], population)
    seconds = time.process_time() - start
    posterior = population.posterior(rows)
    right = posterior[np.arange(_CASES), learned.scores(rows, population).argmax(axis=1)]
    best = posterior.max(axis=1)
    return name, 1 - best.mean(), (best - right).mean(), seconds


def main():
    populations = {
        "an epidemic, 3 counts": epidemic(),
        "3 Gaussian classes, d = 10": scipy_loops.gaussians(10, 3).population,
        "GARCH, 100 steps": volatility(),
    }
    header = ["model", "Bayes error", "learned, excess error", "seconds to learn"]
    print_table("The learned oracle", header, (compare(*each) for each in populations.items()))


if __name__ == "__main__":
    main()
