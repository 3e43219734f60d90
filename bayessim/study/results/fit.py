"""The groups that a population fitted to data adds to a study."""

from dataclasses import asdict
from typing import Any

import numpy as np
import xarray as xr

from bayessim.core import Problem
from bayessim.study.execution.tasks import Groups
from bayessim.study.settings import CHAINS


def is_fitted(problem: Problem) -> bool:
    # An isinstance test would make every study load scikit-learn.
    return hasattr(problem.population, "assess")


def fit_groups(problem: Problem, seed: np.random.SeedSequence) -> Groups:
    """True posterior draws, which take the place of the counted batches, and the check."""
    population: Any = problem.population
    found = population.assess(problem.costs, rng=seed, chains=CHAINS)
    numbers = {name: value for name, value in asdict(found.check).items() if name != "family"}
    words = {"message": str(found.check), "notes": " ".join(population.notes)}
    fit = xr.Dataset({"passed": int(found.check.passed), **words, **numbers})
    return {"posterior": found.posterior, "fit": fit}
