"""Populations whose Bayes error is known, for `estimate_accuracy.py`.

The learners and constants were chosen on the TUNED ones. Parity is the known failure.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

import bayessim as bs


def twonorm():
    shift = np.full(20, 2 / np.sqrt(20))
    return bs.from_distributions({"a": pm.Normal.dist(shift), "b": pm.Normal.dist(-shift)})


def ringnorm():
    inner, outer = pm.Normal.dist(np.full(20, 1 / np.sqrt(20))), pm.Normal.dist(np.zeros(20), 2)
    return bs.from_distributions({"a": inner, "b": outer})


def waveform():
    waves = np.maximum(6 - np.abs(np.arange(21) - np.array([[6], [14], [10]])), 0)
    starts, ends = pt.as_tensor(waves[[0, 0, 1]]), pt.as_tensor(waves[[1, 2, 2]])
    with pm.Model() as model:
        y, u = pm.Categorical("y", np.full(3, 1 / 3)), pm.Uniform("u")
        pm.Normal("x", u * starts[y] + (1 - u) * ends[y], 1)
    return bs.from_model(model, "y", ["x"])


def blobs(centres, variance):
    parts = [pm.MvNormal.dist(centre, variance * np.eye(len(centre))) for centre in centres]
    return pm.Mixture.dist(np.full(len(parts), 1 / len(parts)), parts)


def ripley():
    lower, upper = [[-0.7, 0.3], [0.3, 0.3]], [[-0.3, 0.7], [0.4, 0.7]]
    return bs.from_distributions({"a": blobs(lower, 0.03), "b": blobs(upper, 0.03)})


def checkerboard():
    """Sixteen blobs on a 4 by 4 board, beside three features of noise."""
    squares = np.array([(i, j) for i in range(4) for j in range(4)])
    colours = {k: blobs(squares[squares.sum(axis=1) % 2 == k], 0.28**2) for k in range(2)}
    return bs.from_distributions(
        {k: {"x": board, "noise": pm.Normal.dist(shape=3)} for k, board in colours.items()}
    )


def laplace():
    """Ten Laplace features: four differ in location, three in scale, and three not at all."""
    mu, b = np.repeat([1.0, 0, 0], [4, 3, 3]), np.repeat([1.0, 2, 1], [4, 3, 3])
    return bs.from_distributions({"a": pm.Laplace.dist(0 * mu, 1), "b": pm.Laplace.dist(mu, b)})


def skewed():
    """Three classes of Gumbel, log-normal and Wald features."""

    def features(k):
        return {
            "peak": pm.Gumbel.dist([1.5 * k, -k], 1),
            "size": pm.LogNormal.dist([k == 1, 0.0], 0.6),
            "delay": pm.Wald.dist(1 + k, 2),
        }

    return bs.from_distributions({k: features(k) for k in range(3)}, [0.5, 0.3, 0.2])


def shell():
    """The risk rises with the distance from the origin in three of eight uniform features."""
    with pm.Model() as model:
        x = pm.Uniform("x", -2, 2, shape=8)
        pm.Bernoulli("y", logit_p=2 * ((x[:3] ** 2).sum() - 4))
    return bs.from_model(model, "y", ["x"])


def symptoms():
    """Four diagnoses and twelve yes-or-no symptoms. Many rows repeat by chance."""
    chances = np.random.default_rng(0).choice([0.1, 0.3, 0.8], size=(4, 12))
    return bs.from_distributions({k: pm.Bernoulli.dist(p) for k, p in enumerate(chances)})


def claims():
    """A rare class, with zero-inflated, Pareto, Cauchy and categorical features."""

    def features(fraud):
        return {
            "claims": pm.ZeroInflatedPoisson.dist(0.3 + 0.5 * fraud, 2 + 3 * fraud),
            "amount": pm.Pareto.dist(3 - 2 * fraud, 1),
            "drift": pm.Cauchy.dist([2 * fraud, 0], 1),
            "channel": pm.Categorical.dist([0.2, 0.2, 0.6] if fraud else [0.6, 0.3, 0.1]),
        }

    return bs.from_distributions({"honest": features(0), "fraud": features(1)}, [0.85, 0.15])


def parity():
    """The sign of a product of four features among twenty, flipped one time in ten."""
    with pm.Model() as model:
        x = pm.Uniform("x", -1, 1, shape=20)
        pm.Bernoulli("y", pt.switch(x[0] * x[1] * x[2] * x[3] > 0, 0.9, 0.1))
    return bs.from_model(model, "y", ["x"])


TUNED = [
    twonorm,
    ringnorm,
    waveform,
    ripley,
    checkerboard,
    laplace,
    skewed,
    shell,
    symptoms,
    claims,
]
POPULATIONS = {build.__name__: build for build in [*TUNED, parity]}
