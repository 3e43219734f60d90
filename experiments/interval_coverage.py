"""How often 95% intervals hold the true ECM: `python experiments/interval_coverage.py [SEEDS]`.

The truth is the analytic value, of the model itself or of its closed-form marginal.
"""

import sys

import numpy as np
import pymc as pm
from joblib import Parallel, delayed

import bayessim as bs


def pair(first, second, priors=None, costs=None) -> bs.Problem:
    return bs.Problem(bs.from_distributions({"a": first, "b": second}, priors), costs)


def gamma_poisson(latents: int) -> bs.Problem:
    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5)
        pm.Poisson("x", pm.Gamma("rate", (3 + 3 * y) / latents, 1, shape=latents).sum())
    return bs.Problem(bs.from_model(model, "y", ["x"]))


def shared_rate() -> bs.Problem:
    """The counts' total is all that matters, and it is negative binomial."""
    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5)
        pm.Poisson("x", pm.Gamma("rate", 3 + 3 * y, 1) / 6, shape=6)
    return bs.Problem(bs.from_model(model, "y", ["x"]))


def hidden_chain() -> bs.Problem:
    with pm.Model() as model:
        stay = pm.math.switch(pm.Bernoulli("y", 0.5), 0.9, 0.6)
        states = [pm.Bernoulli("s0", 0.5)]
        for t in range(1, 10):
            states.append(pm.Bernoulli(f"s{t}", pm.math.switch(states[-1], stay, 1 - stay)))
        pm.Bernoulli("x", 0.1 + 0.8 * pm.math.stack(states))
    return bs.Problem(bs.from_model(model, "y", ["x"]))


def simulator() -> bs.Problem:
    def counts(rng, successes, size=None):
        return rng.negative_binomial(successes, 0.5, size)

    with pm.Model() as model:
        pm.Simulator("x", counts, 3 + 3 * pm.Bernoulli("y", 0.5), epsilon=1)
    return bs.Problem(bs.from_model(model, "y", ["x"]))


def problems() -> dict[str, tuple[bs.Problem, float]]:
    normal, mixture = pm.Normal.dist, pm.NormalMixture.dist
    three = bs.from_distributions({"a": normal(-2, 1), "b": normal(0, 0.7), "c": normal(3, 1.5)})
    reject = {k: {a: float(a != k) for a in "abc"} | {"refer": 0.2} for k in "abc"}
    stated = {
        "two normals": pair(normal(1, 1), normal(3, 1), [0.3, 0.7]),
        "unequal covariances, d=8": pair(
            normal(0, 1, shape=8), normal(0.5, np.linspace(0.5, 2, 8))
        ),
        "three classes with a reject": bs.Problem(three, reject),
        "prior 1e-6, cost 1e5": pair(
            normal(0, 1), normal(4, 1), [1 - 1e-6, 1e-6], {"a": {"b": 1}, "b": {"a": 1e5}}
        ),
        "Gaussian tail, 1e-24": pair(normal([0, 0], 1), normal([30, 0], [2, 3])),
        "narrow spike": pair(normal(0, 1), mixture([0.7, 0.3], [2, -0.7], [1, 1e-4])),
        "overlapping uniforms": pair(pm.Uniform.dist(0, 2), pm.Uniform.dist(1, 5), [0.4, 0.6]),
        "gamma, d=4": pair(pm.Gamma.dist(2, 1, shape=4), pm.Gamma.dist(4, 1, shape=4)),
        "seven yes/no features": pair(*(pm.Bernoulli.dist(p, shape=7) for p in (0.3, 0.6))),
        "Laplace tail, 1e-9": pair(pm.Laplace.dist(0, 1), pm.Laplace.dist(40, 1)),
    }
    cases = {name: (problem, problem) for name, problem in stated.items()}
    marginal = pair(*(pm.NegativeBinomial.dist(n=n, p=0.5) for n in (3, 6)))
    cases["one latent (quadrature)"] = gamma_poisson(1), marginal
    cases["six counts, one latent (rotated points)"] = shared_rate(), marginal
    cases["hidden Markov model (elimination)"] = hidden_chain(), hidden_chain()
    cases["six latents (bracket)"] = gamma_poisson(6), marginal
    cases["a simulator (learned)"] = simulator(), marginal
    return {
        name: (p, bs.risk(same, method="analytic").ecm.value) for name, (p, same) in cases.items()
    }


def settings(problem: bs.Problem, truth: float) -> list[dict]:
    """Count and simulate, each with `draws` and with `tolerance`."""
    if not problem.oracle.is_exact:  # both methods are then the bracket, or the learned rule
        return [{"draws": 4000}, {"tolerance": 1e-2}]
    if problem.population.density_cost > 1:
        budgets = [{"draws": 4000}, {"tolerance": 4e-3}, {"draws": 2**14}, {"tolerance": 4e-3}]
    else:
        budgets = [
            {"draws": 10_000},
            {"tolerance": 1e-3},
            {"draws": 2**15},
            {"tolerance": truth / 1000},
        ]
    methods = ["count", "count", "simulate", "simulate"]
    return [{"method": method, **budget} for method, budget in zip(methods, budgets, strict=True)]


def coverage(problem: bs.Problem, truth: float, seeds: int, **options) -> float:
    intervals = (bs.risk(problem, rng=seed, **options).ecm.interval for seed in range(seeds))
    return float(np.mean([low <= truth <= high for low, high in intervals]))


def coverage_of(name: str, seeds: int, **options) -> float:
    """Workers build the problem themselves, since joblib cannot send a `pm.Model`."""
    return coverage(*problems()[name], seeds, **options)


def main(seeds: int = 1000) -> None:
    print("| problem | count, draws | count, tolerance | simulate, draws | simulate, tolerance |")
    print("|---|---|---|---|---|")
    with Parallel(n_jobs=-1) as parallel:
        for name, (problem, truth) in problems().items():
            runs = (delayed(coverage_of)(name, seeds, **s) for s in settings(problem, truth))
            shares = [f"{share:.1%}" for share in parallel(runs)]
            print(f"| {name} | {' | '.join(shares * (4 // len(shares)))} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
