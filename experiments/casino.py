"""The occasionally dishonest casino, the textbook hidden Markov model.

A dishonest casino switches unseen between a fair die and one that shows a six half of the time. An
honest one never picks up the loaded die.
"""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt

FAIR = [1 / 6] * 6
LOADED = [0.1] * 5 + [0.5]
KEEPS_LOADED = 0.9


def dice_in_use(picks_up, rolls, size):
    """Whether the die is loaded at each roll. The casino starts with the fair one."""

    def step(loaded, rng, picks_up):
        chance = pt.switch(loaded, KEEPS_LOADED, picks_up)
        rng, loaded = pm.Bernoulli.dist(chance, rng=rng, return_next_rng=True)
        return loaded, rng

    states, _ = pytensor.scan(
        step,
        outputs_info=[pt.constant(0, dtype="int64"), pt.random.shared_rng(np.random.default_rng())],
        non_sequences=[picks_up],
        n_steps=rolls,
        return_updates=False,
    )
    return states


def build(rolls: int = 100) -> pm.Model:
    with pm.Model(coords={"class": ["honest", "dishonest"]}) as model:
        y = pm.Bernoulli("y", 0.5)
        loaded = pm.CustomDist("loaded", 0.05 * y, rolls, dist=dice_in_use)
        pm.Categorical("faces", pt.as_tensor([FAIR, LOADED])[loaded])
    return model
