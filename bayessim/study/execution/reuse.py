"""When a stored result may stand in for a task.

No reading of code shows all that a fit depends on: a data file, the environment, a compiled
library. So the first fits that call foreign code are repeated in every run, as canaries, and
their scores are part of the address of its other results. After a change, the old ones are
simply not found, whichever of them this run asks for.
"""

from functools import cache

import numpy as np

from bayessim.core import Population, Problem
from bayessim.replication.training import Training
from bayessim.study.execution.keys import content_key
from bayessim.study.execution.store import FinishedTasks
from bayessim.study.execution.tasks import Task
from bayessim.study.execution.user_code import definitions_in, is_editable
from bayessim.study.plan import Plan


class Reuse:
    """The addresses of a stage are known once the stages before it are in `results`."""

    def __init__(self, plan: Plan, results: FinishedTasks) -> None:
        self._results = results
        self._canaries = {canary.key for task in plan.tasks for canary in task.canaries}
        self.stages = [
            [task for task in plan.tasks if not task.canaries],
            [task for task in plan.tasks if task.canaries],
        ]
        # Before any work, which may leave generated code in a population's caches.
        distinct = {id(each): each for task in plan.tasks for each in _populations(task)}
        self._model_code = {at: _model_code(each) for at, each in distinct.items()}
        self._canary_scores = cache(self._scores_of)

    def address(self, task: Task) -> str | None:
        """Where the task's result is stored; None for one that every run repeats."""
        if task.always_runs or task.key in self._canaries:
            return None
        model_code = [self._model_code[id(each)] for each in _populations(task)]
        scores = [self._canary_scores(canary.key) for canary in task.canaries]
        return content_key(task.key, model_code, scores)

    def _scores_of(self, key: str) -> str:
        """In single precision, since a threaded fit may differ in its last digits."""
        arrays = (variable.values for variable in self._results[key]["scores"].values())
        return content_key([each.astype(np.float32) for each in arrays if each.dtype.kind == "f"])


def _populations(task: Task) -> list[Population]:
    deployed = [each.population for each in task.arguments if isinstance(each, Problem)]
    trained_on = [each.population for each in task.arguments if isinstance(each, Training)]
    return deployed + [each for each in trained_on if each is not None]


def _model_code(population: Population) -> list[str]:
    """The user's functions within a model, such as a `random`, which its graph does not show."""
    return sorted({content_key(each) for each in definitions_in(population) if is_editable(each)})
