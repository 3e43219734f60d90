"""Random models of one case, composed from distributions and operations. A seed names a model."""

import warnings
from dataclasses import dataclass

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt


def positive(effect):
    return 0.5 + 2 * pt.sigmoid(effect)


def share(effect):
    return 0.1 + 0.8 * pt.sigmoid(effect)


def spread(effect):
    return effect * np.array([1.0, 0.0, -0.5])


def autoregression(innovation):
    def dist(effect, size):
        def step(last, rng, effect):
            rng, new = innovation.dist(0.5 * last + effect, 1, rng=rng, return_next_rng=True)
            return new, rng

        start = [pt.zeros((), "float64"), pytensor.shared(np.random.default_rng(0))]
        return pytensor.scan(
            step, outputs_info=start, non_sequences=[effect], n_steps=3, return_updates=False
        )[0]

    return dist


def censored(effect):
    return pm.Censored.dist(pm.Normal.dist(effect), lower=0, upper=None)


def walk(steps):
    return pm.RandomWalk, {"init_dist": pm.Normal.dist(), "innovation_dist": steps, "steps": 2}


COVARIANCE = np.eye(3) + 0.4

# From a real-valued effect to a family and its arguments.
SCALARS = {
    "normal": lambda e: (pm.Normal, {"mu": e}),
    "normal scale": lambda e: (pm.Normal, {"sigma": positive(e)}),
    "laplace": lambda e: (pm.Laplace, {"mu": e, "b": 1}),
    "student": lambda e: (pm.StudentT, {"nu": 5, "mu": e}),
    "gumbel": lambda e: (pm.Gumbel, {"mu": e, "beta": 1}),
    "gamma": lambda e: (pm.Gamma, {"alpha": 1 + positive(e), "beta": 2}),
    "exponential": lambda e: (pm.Exponential, {"lam": positive(e)}),
    "weibull": lambda e: (pm.Weibull, {"alpha": 2, "beta": positive(e)}),
    "lognormal": lambda e: (pm.LogNormal, {"mu": pt.tanh(e), "sigma": 0.4}),
    "logit normal": lambda e: (pm.LogitNormal, {"mu": pt.tanh(e), "sigma": 1}),
    "beta": lambda e: (pm.Beta, {"alpha": 1 + positive(e), "beta": 2}),
    "uniform": lambda e: (pm.Uniform, {"lower": -1, "upper": positive(e)}),
    "bernoulli": lambda e: (pm.Bernoulli, {"p": share(e)}),
    "binomial": lambda e: (pm.Binomial, {"n": 3, "p": share(e)}),
    "poisson": lambda e: (pm.Poisson, {"mu": positive(e)}),
    "zero inflated": lambda e: (pm.ZeroInflatedPoisson, {"psi": share(e), "mu": 2}),
    "hurdle": lambda e: (pm.HurdleGamma, {"psi": share(e), "alpha": 2, "beta": 2}),
    "censored": lambda e: (pm.Censored, {"dist": pm.Normal.dist(e), "lower": -0.5, "upper": 1}),
    "truncated": lambda e: (pm.Truncated, {"dist": pm.Logistic.dist(pt.tanh(e)), "lower": -1}),
    "mixture": lambda e: (
        pm.Mixture,
        {"w": [0.4, 0.6], "comp_dists": [pm.Normal.dist(e), pm.Laplace.dist(-1, 0.5)]},
    ),
}
VECTORS = {
    "mvnormal": lambda e: (pm.MvNormal, {"mu": spread(e), "cov": COVARIANCE}),
    "mvstudent": lambda e: (pm.MvStudentT, {"nu": 6, "mu": spread(e), "scale": COVARIANCE}),
    "dirichlet": lambda e: (pm.Dirichlet, {"a": 1 + positive(spread(e))}),
    "zero sum": lambda e: (pm.ZeroSumNormal, {"sigma": positive(e), "shape": 3}),
    "multinomial": lambda e: (pm.Multinomial, {"n": 3, "p": pm.math.softmax(spread(e))}),
    "walk": lambda e: walk(pm.Laplace.dist(e, 1)),
    "censored walk": lambda e: walk(censored(e)),
    "normal scan": lambda e: (_custom(e), {"dist": autoregression(pm.Normal)}),
    "laplace scan": lambda e: (_custom(e), {"dist": autoregression(pm.Laplace)}),
}
# From a variable, another variable and the label.
OPERATIONS = {
    "shift": lambda a, b, y: a + 0.5 * y,
    "scale": lambda a, b, y: a * (1 + y),
    "negate": lambda a, b, y: (1 - 2 * y) * a,
    "divide": lambda a, b, y: a / (2 + y),
    "exp": lambda a, b, y: pt.exp(a / 4),
    "sigmoid": lambda a, b, y: pt.sigmoid(a / 4),
    "abs": lambda a, b, y: abs(a),
    "square": lambda a, b, y: a**2,
    "cube": lambda a, b, y: a**3,
    "floor": lambda a, b, y: pt.floor(1.0 * a),
    "round": lambda a, b, y: pt.round(1.0 * a),
    "to integer": lambda a, b, y: a.astype("int64"),
    "to float": lambda a, b, y: a.astype("float64"),
    "threshold": lambda a, b, y: a > 0.4,
    "at least": lambda a, b, y: a >= 1,
    "clip": lambda a, b, y: pt.clip(a, 0.25, 1.5),
    "positive part": lambda a, b, y: pt.maximum(a, 0),
    "leaky": lambda a, b, y: pt.switch(a > 0, a, 0.5 * a),
    "sum": lambda a, b, y: a.sum(),
    "largest": lambda a, b, y: a.max(),
    "first": lambda a, b, y: pt.atleast_1d(a)[0],
    "reverse": lambda a, b, y: pt.atleast_1d(a)[::-1],
    "cumsum": lambda a, b, y: pt.atleast_1d(a).cumsum(),
    "sort": lambda a, b, y: pt.sort(pt.atleast_1d(a)),
    "broadcast": lambda a, b, y: a + np.zeros(3),
    "mix elements": lambda a, b, y: (COVARIANCE + y * np.eye(3)) @ (a * np.ones(3)),
    "add": lambda a, b, y: a + b,
    "multiply": lambda a, b, y: a * b,
    "minimum": lambda a, b, y: pt.minimum(a, b),
    "compare": lambda a, b, y: a > b,
    "by class": lambda a, b, y: pt.switch(y, a, b),
    "by sign": lambda a, b, y: pt.switch(b > 0.5, a, -1 * a),
    "stack": lambda a, b, y: pt.stack([a.sum(), b.sum(), a.sum() + b.sum()]),
}


def _custom(effect):
    return lambda name, dist: pm.CustomDist(name, effect, dist=dist)


@dataclass(frozen=True)
class RandomModel:
    model: pm.Model
    features: list
    recipe: str


def random_model(seed, plain=False):
    """In a `plain` model the features are the variables themselves, so PyMC has its density."""
    rng = np.random.default_rng(seed)

    def pick(options):
        return list(options)[rng.integers(len(options))]

    recipe, variables = [], []
    with pm.Model() as model, warnings.catch_warnings(action="ignore"):
        y = pm.Bernoulli("y", 0.5)
        for index in range(rng.integers(1, 4)):
            effect = pt.cast(pick([0.5, 1.0, -1.0]) * y, "float64")
            parent = pick([None, *variables])
            if parent is not None:
                effect = effect + 0.5 * parent.mean()
            kind = pick(SCALARS | VECTORS)
            family, arguments = (SCALARS | VECTORS)[kind](effect)
            if kind in SCALARS and rng.random() < 0.25:
                arguments["shape"] = 3
            variables.append(family(f"v{index}", **arguments))
            recipe.append(f"v{index} ~ {kind}{arguments.get('shape', '')}({parent})")
        features = [v.name for v in variables if plain or rng.random() < 0.25]
        for index in range(0 if plain else rng.integers(0 if features else 1, 3)):
            result = pick(variables)
            text = result.name
            for _ in range(rng.integers(1, 3)):
                name, other = pick(OPERATIONS), pick(variables)
                result = OPERATIONS[name](result, other, y)
                text = f"{name}({text}, {other})"
            features.append(pm.Deterministic(f"x{index}", result).name)
            recipe.append(f"x{index} = {text}")
    return RandomModel(model, features, f"{'; '.join(recipe)}; features {features}")
