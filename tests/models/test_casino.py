"""The shipped hidden Markov model, against the forward algorithm."""

import numpy as np

import bayessim as bs
from experiments import casino


def test_the_posterior_of_some_rolls():
    faces = [5, 0, 5, 5, 2, 5, 5, 1]
    emissions = np.array([casino.FAIR, casino.LOADED])
    moves = np.array([[0.95, 0.05], [1 - casino.KEEPS_LOADED, casino.KEEPS_LOADED]])
    forward = np.array([1.0, 0.0])
    for face in faces:
        forward = forward @ moves * emissions[:, face]
    likelihoods = np.array([6.0 ** -len(faces), forward.sum()])
    found = bs.from_model(casino.build(len(faces))).posterior([faces])
    np.testing.assert_allclose(found[0], likelihoods / likelihoods.sum(), rtol=1e-6)
