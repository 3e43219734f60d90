"""The classifiers of one cell: their tasks, and the groups made from the results."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise, product
from typing import Any

import xarray as xr

from bayessim.core import Estimate, Problem
from bayessim.replication.limit import approximation
from bayessim.replication.replications import task_size
from bayessim.replication.sample_size_goal import SampleSizeGoal
from bayessim.replication.scorers import scorer_for
from bayessim.replication.search import SampleSize, search
from bayessim.replication.training import Training
from bayessim.study.design import Cell
from bayessim.study.execution.blocks import Design, block_task, joined_blocks
from bayessim.study.execution.isolation import needs_own_process
from bayessim.study.execution.store import FinishedTasks
from bayessim.study.execution.tasks import Attempt, Groups, Lost, Task
from bayessim.study.execution.user_code import holds_foreign_code
from bayessim.study.results.classifier_groups import (
    ClassifierAtSize,
    differences,
    failures,
    sample_size_group,
)
from bayessim.study.results.figures import figure_task, mean_operating_points
from bayessim.study.results.layout import joined
from bayessim.study.results.population_words import training_design
from bayessim.study.sweep import cell_name

_CANARY_FITS = 3  # replications


class ClassifierTasks:
    """For each classifier: blocks of replications, its limit, and any search for a sample size."""

    def __init__(self, cell: Cell) -> None:
        self._cell = cell
        self._names, self._sizes = list(cell.classifiers), list(cell.training.sizes)
        has_own_measures = holds_foreign_code(cell.training.listed)
        self._is_foreign = {
            name: has_own_measures or holds_foreign_code(estimator)
            for name, estimator in cell.classifiers.items()
        }
        self._is_isolated = {
            name: needs_own_process(estimator) for name, estimator in cell.classifiers.items()
        }
        self._blocks = {
            (name, n): self._block_tasks(name, n) for name, n in product(self._names, self._sizes)
        }
        self._limits = {name: self._limit_task(name) for name in self._names}
        searched = self._names if cell.sample_size else []
        self._searches = {name: self._search_task(name) for name in searched}
        blocks = [task for tasks in self._blocks.values() for task in tasks]
        self.tasks = [*blocks, *self._limits.values(), *self._searches.values()]

    def figure_task(self) -> Task:
        salvage = partial(_salvaged_figures, figure_task(self._cell, with_classifiers=False))
        task = replace(figure_task(self._cell, with_classifiers=True), salvage=salvage)
        return self._for_classifiers(task, self._names, "the fits for the figures")

    def groups(self, results: FinishedTasks) -> Groups:
        axes: dict[str, list[Any]] = {"classifier": self._names, "n_train": self._sizes}
        found = {(name, n): self._result(name, n, results) for name, n in self._blocks}
        groups = {
            "classifiers": joined([each.draws for each in found.values()], axes),
            "performance": joined([each.performance for each in found.values()], axes),
            **differences(found, self._names, self._sizes),
            "failures": failures(found),
        }
        design = training_design(self._cell.training)
        if design:
            groups["training"] = xr.Dataset({"design": design})
        bands = [each.prediction_bands or xr.Dataset() for each in found.values()]
        if any(bands):
            groups["instability"] = joined(bands, axes)
        if self._cell.analysis.roc:
            tables = {name: found[name, max(self._sizes)].confusion for name in self._names}
            groups["operating_points"] = mean_operating_points(self._cell, tables)
        if self._searches:
            sizes = [results[task.key]["sample_size"] for task in self._searches.values()]
            groups["sample_size"] = joined(sizes, {"classifier": self._names})
        return groups

    def _design(self, name: str, n: int) -> Design:
        """Without what cannot change a replication, so that a wider study finds the same keys."""
        cell = self._cell
        training = replace(cell.training, sizes=(n,), replications=Training.replications)
        return Design(cell.problem, cell.classifiers[name], training, cell.seed)

    def _block_tasks(self, name: str, n: int) -> list[Task]:
        """The first block of a foreign classifier is a short one, and a canary for the rest."""
        design, count = self._design(name, n), self._cell.training.replications
        step = task_size(design.estimator, n, design.problem, design.training)
        edges = {*range(0, count, step), count}
        if self._is_foreign[name]:
            edges.add(min(_CANARY_FITS, count))
        label = f"{self._label([name])}, n_train {n}"
        tasks: list[Task] = []
        for start, stop in pairwise(sorted(edges)):
            canaries = tuple(tasks[:1]) if self._is_foreign[name] else ()
            task = block_task(design, range(start, stop), label)
            tasks.append(replace(task, isolated=self._is_isolated[name], canaries=canaries))
        return tasks

    def _limit_task(self, name: str) -> Task:
        design = self._design(name, max(self._sizes))
        design = design._replace(training=replace(design.training, measures=()))
        task = Task(_limit_groups, tuple(design), salvage=_salvaged_limit)
        return self._for_classifiers(task, [name], "the fits to large sets")

    def _search_task(self, name: str) -> Task:
        arguments = (*self._design(name, max(self._sizes)), self._cell.sample_size)
        task = Task(_sample_size_groups, arguments, salvage=_salvaged_sample_size)
        return self._for_classifiers(task, [name], "the search for a sample size")

    def _for_classifiers(self, task: Task, names: list[str], work: str) -> Task:
        """With the name, isolation and canaries that follow from the classifiers that it fits."""
        foreign = [name for name in names if self._is_foreign[name]]
        return replace(
            task,
            name=f"{self._label(names)}, {work}",
            isolated=any(self._is_isolated[name] for name in names),
            canaries=tuple(self._blocks[name, max(self._sizes)][0] for name in foreign),
        )

    def _label(self, names: list[str]) -> str:
        where = f" (where {cell_name(self._cell.values)})" if self._cell.values else ""
        return f"Classifier {' or '.join(map(repr, names))}{where}"

    def _result(self, name: str, n: int, results: FinishedTasks) -> ClassifierAtSize:
        cell = self._cell
        return ClassifierAtSize.of(
            scorer_for(cell.problem, cell.training, cell.seed),
            joined_blocks([results[task.key] for task in self._blocks[name, n]]),
            limit=_limit_in(results[self._limits[name].key]),
            listed=[measure.name for measure in cell.training.listed],
        )


def _limit_groups(problem: Problem, estimator: Any, training: Training, seed: int) -> Groups:
    limit = approximation(problem, estimator, training, seed)
    if limit is None:
        return {}
    fields = {"value": limit.value, "error": limit.error, "method": limit.method}
    return {"limit": xr.Dataset(fields | {"interval": ("end", list(limit.interval))})}


def _limit_in(groups: Groups) -> Estimate | None:
    if "limit" not in groups:
        return None
    return Estimate(**{str(name): each.values.tolist() for name, each in groups["limit"].items()})


def _sample_size_groups(
    problem: Problem, estimator: Any, training: Training, seed: int, goal: SampleSizeGoal
) -> Groups:
    return {"sample_size": sample_size_group(search(problem, estimator, training, seed, goal))}


def _salvaged_limit(task: Task, attempt: Attempt) -> Groups:
    with suppress(Lost):
        return attempt(task)
    return {}


def _salvaged_sample_size(task: Task, attempt: Attempt) -> Groups:
    try:
        return attempt(task)
    except Lost as lost:
        reason = f"a fit cut the search short ({str(lost).rstrip('.')})"
    return {"sample_size": sample_size_group(SampleSize(goal=task.arguments[-1], reason=reason))}


def _salvaged_figures(without_classifiers: Task, task: Task, attempt: Attempt) -> Groups:
    with suppress(Lost):
        return attempt(task)
    return attempt(without_classifiers)
