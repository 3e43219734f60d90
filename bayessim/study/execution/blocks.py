"""A block of replications of one classifier at one size, as a task."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from bayessim.core import Problem
from bayessim.replication.draws import training_sets
from bayessim.replication.replications import Arrays, joined, score_replications
from bayessim.replication.risks import risk_shapes
from bayessim.replication.training import Training
from bayessim.replication.yardstick import yardstick_for
from bayessim.study.execution.tasks import Attempt, Groups, Lost, Task

type Given = tuple[Problem, Any, Training, int]  # the problem, estimator, training and root seed


def block_task(given: Given, block: range, called: str) -> Task:
    """`called` says which classifier and size these are."""
    span = f"replications {block[0]} to {block[-1]}" if block[1:] else f"replication {block[0]}"
    salvage = partial(_one_by_one, called)
    return Task(_scores, (*given, block), name=f"{called}, {span}", salvage=salvage)


def joined_blocks(blocks: Sequence[Groups]) -> Arrays:
    """A lost fit cannot tell which measures its classifier has, so it gains NaN for the others'."""
    parts = [
        {str(name): variable.values for name, variable in block["scores"].variables.items()}
        for block in blocks
    ]
    fullest = max(parts, key=len)
    blanks = [
        {
            name: np.full((len(part["seed"]), *values.shape[1:]), np.nan, values.dtype)
            for name, values in fullest.items()
            if name not in part
        }
        for part in parts
    ]
    whole = joined([part | blank for part, blank in zip(parts, blanks, strict=True)])
    return {name: whole[name] for name in fullest}


def _scores(
    problem: Problem, estimator: Any, training: Training, seed: int, block: range
) -> Groups:
    (n,) = training.sizes
    arrays = score_replications(problem, {"": estimator}, training, n, block, seed)
    return _as_groups(arrays[""])


def _one_by_one(called: str, task: Task, attempt: Attempt) -> Groups:
    """Only a replication that is lost again, when it runs alone, counts as failed."""
    problem, estimator, training, seed, block = task.arguments
    shapes = risk_shapes(yardstick_for(problem, training, seed))
    blank: Arrays = {
        name: np.full((1, *shape), np.nan, np.float32 if shape else float)
        for name, shape in shapes.items()
    }
    found = []
    for number in block:
        alone = range(number, number + 1)
        try:
            found.append(attempt(block_task((problem, estimator, training, seed), alone, called)))
        except Lost as lost:
            _, samples = next(training_sets(problem, training, training.sizes[0], alone, seed))
            failed = {"seed": samples.seeds, "failure": np.array([str(lost)])}
            found.append(_as_groups(blank | failed))
    return _as_groups(joined_blocks(found))


def _as_groups(arrays: Arrays) -> Groups:
    dims = {
        name: ["draw", *(f"{name}_{i}" for i in range(1, a.ndim))] for name, a in arrays.items()
    }
    return {"scores": xr.Dataset({name: (dims[name], values) for name, values in arrays.items()})}
