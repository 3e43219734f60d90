"""The classifiers of one cell: their tasks, and the groups made from them."""

from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from itertools import pairwise, product
from typing import Any

import numpy as np
import xarray as xr

from bayessim.core import Problem
from bayessim.replication.limit import approximation
from bayessim.replication.replications import task_size
from bayessim.replication.search import SampleSize, sample_size
from bayessim.replication.training import Training
from bayessim.study.design import Cell
from bayessim.study.execution.blocks import block_task, joined_blocks
from bayessim.study.execution.store import Results
from bayessim.study.execution.tasks import Attempt, Groups, Lost, Task
from bayessim.study.execution.user_code import definitions_in, is_foreign, package_of
from bayessim.study.results.figures import figure_task, mean_operating_points
from bayessim.study.results.layout import joined
from bayessim.study.results.trial_groups import Trial, differences, failures
from bayessim.study.sweep import cell_name

_CANARY_FITS = 3  # replications


class Trials:
    def __init__(self, cell: Cell) -> None:
        training = cell.training
        self._cell = cell
        self._axes: dict[str, list[Any]] = {
            "classifier": list(cell.classifiers),
            "n_train": list(training.sizes),
        }
        self._foreign = {
            name: any(map(is_foreign, definitions_in(estimator)))
            for name, estimator in cell.classifiers.items()
        }
        self._blocks = {at: self._block_tasks(*at) for at in product(*self._axes.values())}
        self._limits, self._searches = {}, {}
        for name, estimator in cell.classifiers.items():
            given = cell.problem, estimator, _at_size(training, max(training.sizes)), cell.seed
            limit = Task(_approximation, given, salvage=_salvaged_approximation)
            self._limits[name] = self._marked(limit, [name], "the fits to large sets")
            if cell.sample_size:
                arguments = *given, asdict(cell.sample_size)
                search = Task(_sample_size, arguments, salvage=_salvaged_sample_size)
                self._searches[name] = self._marked(search, [name], "the search for a sample size")
        blocks = [task for tasks in self._blocks.values() for task in tasks]
        self.tasks = [*blocks, *self._limits.values(), *self._searches.values()]

    def figure_task(self) -> Task:
        salvage = partial(_salvaged_figures, figure_task(self._cell, with_classifiers=False))
        task = replace(figure_task(self._cell, with_classifiers=True), salvage=salvage)
        return self._marked(task, list(self._cell.classifiers), "the fits for the figures")

    def _marked(self, task: Task, names: list[str], work: str) -> Task:
        """With what follows from the classifiers that it fits."""
        largest = max(self._cell.training.sizes)
        canaries = tuple(self._blocks[name, largest][0] for name in names if self._foreign[name])
        label = f"{self._called(names)}, {work}"
        isolated = any(map(self._is_isolated, names))
        return replace(task, name=label, isolated=isolated, canaries=canaries)

    def _is_isolated(self, name: str) -> bool:
        return self._foreign[name] or package_of(type(self._cell.classifiers[name])) != "bayessim"

    def _block_tasks(self, name: str, n: int) -> list[Task]:
        """The first block of a foreign classifier is a short one, and a canary for the rest."""
        cell, foreign = self._cell, self._foreign[name]
        estimator, count = cell.classifiers[name], cell.training.replications
        given = cell.problem, estimator, _at_size(cell.training, n), cell.seed
        edges = {*range(0, count, task_size(estimator, n, cell.problem)), count}
        if foreign:
            edges.add(min(_CANARY_FITS, count))
        called = f"{self._called([name])}, n_train {n}"
        tasks: list[Task] = []
        for start, stop in pairwise(sorted(edges)):
            canaries = tuple(tasks[:1]) if foreign else ()
            task = block_task(given, range(start, stop), called)
            tasks.append(replace(task, isolated=self._is_isolated(name), canaries=canaries))
        return tasks

    def _called(self, names: list[str]) -> str:
        where = f" (where {cell_name(self._cell.values)})" if self._cell.values else ""
        return f"Classifier {' or '.join(map(repr, names))}{where}"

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
        arrays = joined_blocks([results[task.key] for task in self._blocks[name, n]])
        return Trial.of(arrays, results[self._limits[name].key].get("limit"))


def _at_size(training: Training, n: int) -> Training:
    """Without what cannot change a replication, so that a wider study finds the same keys."""
    return replace(training, sizes=(n,), replications=Training.replications)


def _approximation(problem: Problem, estimator: Any, training: Training, seed: int) -> Groups:
    limit = approximation(problem, estimator, training, seed)
    if limit is None:
        return {}
    return {
        "limit": xr.Dataset({"value": limit.value, "error": limit.error, "method": limit.method})
    }


def _sample_size(
    problem: Problem, estimator: Any, training: Training, seed: int, goal: dict[str, Any]
) -> Groups:
    found = sample_size(problem, estimator, training=training, rng=seed, **goal)
    return _sample_size_groups(found, goal)


def _sample_size_groups(found: SampleSize, goal: dict[str, Any]) -> Groups:
    ends = np.array([found.n, *(found.interval or (None, None))], dtype=float)
    sizes = dict(zip(("value", "lower", "upper"), ends, strict=True))
    return {
        "sample_size": xr.Dataset(sizes | goal | {"failed": found.failed, "reason": found.reason})
    }


def _salvaged_approximation(task: Task, attempt: Attempt) -> Groups:
    with suppress(Lost):
        return attempt(task)
    return {}


def _salvaged_sample_size(task: Task, attempt: Attempt) -> Groups:
    try:
        return attempt(task)
    except Lost as lost:
        reason = f"a fit cut the search short ({str(lost).rstrip('.')})"
    unknown = SampleSize(None, None, None, 0, {}, reason)
    return _sample_size_groups(unknown, goal=task.arguments[-1])


def _salvaged_figures(without_classifiers: Task, task: Task, attempt: Attempt) -> Groups:
    with suppress(Lost):
        return attempt(task)
    return attempt(without_classifiers)
