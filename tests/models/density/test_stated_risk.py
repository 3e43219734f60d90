"""A label whose probability is stated in terms of the features needs no density of them."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy.integrate import quad
from scipy.special import expit, ndtr
from scipy.stats import norm

import bayessim as bs


def population_of(label):
    """A normal feature c, and a binary one b whose latent normal is correlated with c."""
    with pm.Model() as model:
        z = pm.MvNormal("z", [0, 0], [[1, 0.5], [0.5, 1]])
        label(pm.Deterministic("c", z[0]), pm.Deterministic("b", (z[1] > 0).astype("int64")), z)
    return bs.from_model(model, "y", ["c", "b"])


def test_the_bayes_error_is_exact():
    def least(c):
        chance_of_b, risks = ndtr(0.5 * c / 0.75**0.5), expit([c - 1, c])
        return norm.pdf(c) * np.minimum(risks, 1 - risks) @ [1 - chance_of_b, chance_of_b]

    population = population_of(lambda c, b, z: pm.Bernoulli("y", logit_p=c + b - 1))
    found = bs.bayes_error(population, rng=1)
    assert abs(found.value - quad(least, -9, 9, points=[0, 1])[0]) < 4 * found.error < 1e-3


LABELS = {
    "spelt out again": (lambda c, b, z: pm.Bernoulli("y", logit_p=z[0] + b), expit(1.3)),
    "threshold": (lambda c, b, z: pm.Deterministic("y", pm.Normal("u", c + b, 2) > 0), ndtr(0.65)),
    "no noise": (lambda c, b, z: pm.Deterministic("y", c > b), 0),
    "three classes": (
        lambda c, b, z: pm.Categorical("y", logit_p=pt.stack([0, c, b])),
        np.exp(0.3) / np.exp([0, 0.3, 1]).sum(),
    ),
}


@pytest.mark.parametrize("name", LABELS)
def test_the_posterior_is_the_stated_risk(name):
    label, risk = LABELS[name]
    assert population_of(label).posterior([[0.3, 1]])[0, 1] == pytest.approx(risk)


def test_a_label_that_sees_past_the_features_states_no_risk():
    population = population_of(lambda c, b, z: pm.Bernoulli("y", logit_p=c + z[1]))
    with pytest.raises(bs.InputError, match="No density"):
        population.posterior([[0.3, 1]])
