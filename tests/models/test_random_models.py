"""Random models: our draws against `pm.draw`, and our densities against `logp` and the draws.

`RANDOM_MODELS=2000 pytest tests/models/test_random_models.py` makes a long run.
"""

import os

import numpy as np
import pytest
from scipy.special import softmax

import bayessim as bs
from tests.models.against_pymc import assert_density_matches_logp, assert_draws_match_pm_draw
from tests.models.random_models import random_model

SEEDS = range(int(os.environ.get("RANDOM_MODELS", "12")))
DRAWS = 4000


def population_with_density(case):
    """None after a refusal that comes from reading the graph."""
    population = bs.from_model(case.model, "y", case.features).unguarded()
    assert_draws_match_pm_draw(case.model, population, count=200)
    try:
        population.log_joint(population.sample(1, rng=0)[0])
    except bs.InputError as error:
        if not str(error).startswith(("No density can be derived", "The latent")):
            raise
        return None
    return population


def assert_density_explains_draws(population):
    """y - P(y = 1 | x) has mean zero against any function of x."""
    rng = np.random.default_rng(1)
    counts = rng.multinomial(DRAWS, population.priors if population.stratified else [1])
    rows, labels, log_joint = population.informed_draws(counts, rng)
    assert np.isneginf(log_joint[np.arange(DRAWS), labels]).mean() < 0.002
    possible = log_joint.max(axis=1) > -np.inf
    rows, labels, chance = rows[possible], labels[possible], softmax(log_joint[possible], 1)[:, 1]
    cuts = np.quantile(rows, [0.2, 0.5, 0.8], axis=0)
    probes = np.column_stack([np.ones(len(rows)), chance - 0.5, *(rows <= cut for cut in cuts)])
    deviations = np.sqrt((chance * (1 - chance)) @ probes**2 + 1)
    assert np.abs((labels - chance) @ probes / deviations).max() < 5.5


# In 249 one scan feeds another; 1241 gives SciPy a view to broadcast.
@pytest.mark.parametrize("seed", sorted({*SEEDS, 249, 1241}))
def test_a_model_of_distributions(seed):
    case = random_model(seed, plain=True)
    print(case.recipe)
    if (population := population_with_density(case)) is not None:
        assert_density_matches_logp(case.model, population)


# In 153 and 582 a switch picks among dependent elements; in 291 two features are one variable.
@pytest.mark.parametrize("seed", sorted({*SEEDS, 153, 291, 582}))
def test_a_model_with_operations_and_latents(seed):
    case = random_model(seed)
    print(case.recipe)
    if (population := population_with_density(case)) is not None:
        assert_density_explains_draws(population)
