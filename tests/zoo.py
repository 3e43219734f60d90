"""Models of one case with a label `y`; every other free variable is a feature."""

import warnings

import numpy as np
import pymc as pm
import pytensor.tensor as pt

ZOO = {}
MEANS = np.array([[0.0, 0, 0], [1, 0.5, 0], [0, 1.5, -1]])
COVARIANCE = np.array([[1, 0.5, 0.2], [0.5, 2, -0.3], [0.2, -0.3, 1.5]])
COVARIANCES = np.array([COVARIANCE, np.eye(3), 2 * COVARIANCE])


def build(name):
    model = pm.Model(coords={"site": ["arm", "leg", "ear"]})
    with model, warnings.catch_warnings(action="ignore"):
        ZOO[name]()
    return model


def features(model):
    return [draw.name for draw in model.free_RVs if draw.name != "y"]


def label_first(function):
    """Register a function of a three-class label."""
    ZOO[function.__name__] = lambda: function(pm.Categorical("y", [0.2, 0.5, 0.3]))


def label_last(function):
    ZOO[function.__name__] = function


def single(name, family, arguments):
    ZOO[name] = lambda: family("x", **arguments(pm.Categorical("y", [0.2, 0.5, 0.3])))


def pick(values, y):
    return pt.as_tensor(values)[y]


single("normal", pm.Normal, lambda y: {"mu": y, "sigma": 1 + y / 2})
single("normal_shape", pm.Normal, lambda y: {"sigma": 1 + y, "shape": 3})
single("normal_dims", pm.Normal, lambda y: {"mu": pick(MEANS, y), "dims": "site"})
single("normal_matrix", pm.Normal, lambda y: {"mu": y / 2, "shape": (2, 2)})
single("data", pm.Normal, lambda y: {"mu": pm.Data("means", MEANS)[y]})
single("mvnormal", pm.MvNormal, lambda y: {"mu": pick(MEANS, y), "cov": pick(COVARIANCES, y)})
single("mvstudent", pm.MvStudentT, lambda y: {"nu": 4, "mu": pick(MEANS, y), "scale": COVARIANCE})
single("lognormal", pm.LogNormal, lambda y: {"mu": y, "sigma": 0.8})
single("gamma", pm.Gamma, lambda y: {"alpha": 0.7 + 2 * y, "beta": 3, "shape": 2})
single("beta", pm.Beta, lambda y: {"alpha": 1 + y, "beta": 3 - y})
single("student", pm.StudentT, lambda y: {"nu": 3, "mu": y})
single("half_student", pm.HalfStudentT, lambda y: {"nu": 5, "sigma": 1 + y})
single("weibull", pm.Weibull, lambda y: {"alpha": 1.5, "beta": 1 + y})
single("cauchy", pm.Cauchy, lambda y: {"alpha": 2 * y, "beta": 1})
single("laplace", pm.Laplace, lambda y: {"mu": y, "b": 1})
single("uniform", pm.Uniform, lambda y: {"lower": y, "upper": 2 * y + 2})
single("skew_normal", pm.SkewNormal, lambda y: {"mu": y, "alpha": 3})
single("logit_normal", pm.LogitNormal, lambda y: {"mu": y - 1, "sigma": 1})
single("ex_gaussian", pm.ExGaussian, lambda y: {"mu": y, "sigma": 1, "nu": 2})
single("dirichlet", pm.Dirichlet, lambda y: {"a": 2 + np.array([1, 0, 2]) * y})
single("poisson", pm.Poisson, lambda y: {"mu": 2 + 3 * y})
single("binomial", pm.Binomial, lambda y: {"n": 8, "p": 0.2 + y / 4})
single("negative_binomial", pm.NegativeBinomial, lambda y: {"mu": 2 + 3 * y, "alpha": 2})
single("bernoulli", pm.Bernoulli, lambda y: {"logit_p": pick(MEANS, y)})
single("multinomial", pm.Multinomial, lambda y: {"n": 5, "p": pm.math.softmax(pick(MEANS, y))})
single(
    "ordered", pm.OrderedLogistic, lambda y: {"eta": y, "cutpoints": [0, 1.5], "compute_p": False}
)
single("zero_inflated", pm.ZeroInflatedPoisson, lambda y: {"psi": 0.7, "mu": 1 + 2 * y})
single("hurdle", pm.HurdleGamma, lambda y: {"psi": 0.4 + y / 5, "alpha": 2 + y, "beta": 1})
single(
    "normal_mixture",
    pm.NormalMixture,
    lambda y: {"w": [0.3, 0.7], "mu": y + np.array([-2, 1]), "sigma": 1},
)
single("censored", pm.Censored, lambda y: {"dist": pm.Normal.dist(y), "lower": 0, "upper": 2})
single(
    "truncated", pm.Truncated, lambda y: {"dist": pm.Gamma.dist(2 + y, 1), "lower": 1, "upper": 6}
)
single("censored_below", pm.Censored, lambda y: {"dist": pm.Logistic.dist(y), "lower": 0})
single("censored_counts", pm.Censored, lambda y: {"dist": pm.Poisson.dist(2 + y), "upper": 4})
single("truncated_normal", pm.TruncatedNormal, lambda y: {"mu": y, "sigma": 1, "lower": 0})
single("truncated_counts", pm.Truncated, lambda y: {"dist": pm.Poisson.dist(1 + y), "lower": 1})
single(
    "autoregression",
    pm.AR,
    lambda y: {"rho": [0.4] * y[None], "init_dist": pm.Normal.dist(), "steps": 4},
)
single(
    "random_walk",
    pm.GaussianRandomWalk,
    lambda y: {"mu": y / 2, "init_dist": pm.Normal.dist(), "steps": 3},
)


@label_first
def mixed_families(y):
    pm.Mixture(
        "x", [0.4, 0.6], [pm.Laplace.dist(y, 1), pm.Gamma.dist(2 + y, 1)], default_transform=None
    )


@label_first
def vector_mixture(y):
    parts = [pm.MvNormal.dist(sign * pick(MEANS, y), COVARIANCE) for sign in (1, -1)]
    pm.Mixture("x", [0.5, 0.5], parts)


@label_first
def coordinate_mixture(y):
    pm.Mixture("x", [0.5, 0.5], [pm.Normal.dist([-2, -2], 1 + y), pm.Normal.dist([2, 2], 1)])


@label_first
def gaussian_chain(y):
    first = pm.Normal("first", y, 1)
    pm.Normal("second", 0.5 * first - y, 1 + y)


@label_first
def mixed_chain(y):
    size = pm.Gamma("size", 2 + y, 1)
    flag = pm.Bernoulli("flag", logit_p=size - 3)
    pm.Poisson("spots", size * (1 + flag) + y)
    pm.MvNormal("place", pick(MEANS, flag) * size, COVARIANCE)


@label_first
def discrete_chain(y):
    first = pm.Categorical("first", pm.math.softmax(pick(MEANS, y)))
    pm.Categorical("second", pm.math.softmax(pick(MEANS, first) * (y - 1)))


@label_first
def custom_graph(y):
    pm.CustomDist("x", y, dist=lambda y, size: pt.exp(pm.Laplace.dist(y, 0.5, size=size)))


@label_first
def custom_functions(y):
    pm.CustomDist(
        "x",
        y,
        logp=lambda value, mu: -abs(value - mu) - np.log(2),
        random=lambda mu, rng=None, size=None: rng.laplace(mu, size=size),
    )


single(
    "garch",
    pm.GARCH11,
    lambda y: {"omega": 1, "alpha_1": 0.1 + y / 4, "beta_1": 0.1, "initial_vol": 1, "steps": 3},
)
single("zero_sum", pm.ZeroSumNormal, lambda y: {"sigma": 1 + y, "shape": 3})


@label_last
def logistic_label():
    x = pm.Normal("x", shape=2)
    pm.Bernoulli("y", logit_p=pt.dot(x, np.array([2.0, -1.0])) - 0.5)


@label_last
def softmax_label():
    x = pm.Gamma("x", 2, 2, shape=3)
    y = pm.Categorical("y", pm.math.softmax(pt.dot(MEANS, x)))
    pm.MvNormal("after", pick(MEANS, y), pick(COVARIANCES, y))
