"""The classifiers of one cell: their tasks, and the groups made from them."""

from dataclasses import asdict, replace
from itertools import product
from typing import Any

import numpy as np
import xarray as xr

from bayessim.core import Problem
from bayessim.study import scoring
from bayessim.study.design import Cell
from bayessim.study.figures import mean_operating_points
from bayessim.study.layout import joined
from bayessim.study.scoring.replications import Arrays
from bayessim.study.store import Results
from bayessim.study.tasks import Groups, Task
from bayessim.study.training import Training
from bayessim.study.trial_groups import Trial, differences, failures


class Trials:
    def __init__(self, cell: Cell) -> None:
        training = cell.training
        self._cell = cell
        self._axes: dict[str, list[Any]] = {
            "classifier": list(cell.classifiers),
            "n_train": list(training.sizes),
        }
        self._blocks = {
            (name, n): _blocks(cell, estimator, training, n)
            for (name, estimator), n in product(cell.classifiers.items(), training.sizes)
        }
        self._limits, self._searches = {}, {}
        for name, estimator in cell.classifiers.items():
            given = cell.problem, estimator, _at_size(training, max(training.sizes)), cell.seed
            self._limits[name] = Task(_approximation, given)
            if cell.sample_size:
                self._searches[name] = Task(_sample_size, (*given, asdict(cell.sample_size)))
        blocks = [task for tasks in self._blocks.values() for task in tasks]
        self.tasks = [*blocks, *self._limits.values(), *self._searches.values()]

    def groups(self, results: Results) -> Groups:
        names, sizes = self._axes.values()
        trials = {(name, n): self._trial(name, n, results) for name, n in self._blocks}
        groups = {
            "classifiers": joined([trial.draws for trial in trials.values()], self._axes),
            "performance": joined([trial.performance for trial in trials.values()], self._axes),
            "differences": differences(trials, names, sizes),
            "failures": failures(trials),
        }
        if self._cell.analysis.roc:
            tables = {name: trials[name, max(sizes)].confusion for name in names}
            groups["operating_points"] = mean_operating_points(self._cell, tables)
        if self._searches:
            found = [results[task.key]["sample_size"] for task in self._searches.values()]
            groups["sample_size"] = joined(found, {"classifier": names})
        return groups

    def _trial(self, name: str, n: int, results: Results) -> Trial:
        arrays = scoring.joined([_arrays(results[task.key]) for task in self._blocks[name, n]])
        return Trial.of(arrays, results[self._limits[name].key].get("limit"))


def _at_size(training: Training, n: int) -> Training:
    """Without what cannot change a replication, so that a wider study finds the same keys."""
    return replace(training, sizes=(n,), replications=Training.replications)


def _blocks(cell: Cell, estimator: Any, training: Training, n: int) -> list[Task]:
    every, size = range(training.replications), scoring.task_size(estimator, n, cell.problem)
    given = cell.problem, estimator, _at_size(training, n), cell.seed
    return [Task(_scores, (*given, every[start : start + size])) for start in every[::size]]


def _scores(
    problem: Problem, estimator: Any, training: Training, seed: int, block: range
) -> Groups:
    (n,) = training.sizes
    arrays = scoring.score_replications(problem, {"": estimator}, training, n, block, seed)[""]
    dims = {
        name: ["draw", *(f"{name}_{i}" for i in range(1, a.ndim))] for name, a in arrays.items()
    }
    return {"scores": xr.Dataset({name: (dims[name], values) for name, values in arrays.items()})}


def _approximation(problem: Problem, estimator: Any, training: Training, seed: int) -> Groups:
    limit = scoring.approximation(problem, estimator, training, seed)
    if limit is None:
        return {}
    return {
        "limit": xr.Dataset({"value": limit.value, "error": limit.error, "method": limit.method})
    }


def _sample_size(
    problem: Problem, estimator: Any, training: Training, seed: int, goal: dict[str, Any]
) -> Groups:
    found = scoring.sample_size(problem, estimator, training=training, rng=seed, **goal)
    ends = np.array([found.n, *(found.interval or (None, None))], dtype=float)
    sizes = dict(zip(("value", "lower", "upper"), ends, strict=True))
    return {
        "sample_size": xr.Dataset(sizes | goal | {"failed": found.failed, "reason": found.reason})
    }


def _arrays(block: Groups) -> Arrays:
    return {str(name): variable.values for name, variable in block["scores"].variables.items()}
