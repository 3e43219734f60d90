"""The classifiers of one cell: their tasks, and the groups that summarise them."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from itertools import combinations, product
from typing import Any

import numpy as np
import xarray as xr

from bayessim.core import Estimate, Problem
from bayessim.study import scoring
from bayessim.study.design import Cell
from bayessim.study.figures import mean_operating_points
from bayessim.study.layout import joined
from bayessim.study.scoring.replications import Arrays
from bayessim.study.tasks import Groups, Task
from bayessim.study.training import Training

_NOT_DRAWS = ("failure", "seed", "analytic")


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

    def groups(self, results: Mapping[str, Groups]) -> Groups:
        arrays = {
            at: scoring.joined([_arrays(results[task.key]) for task in tasks])
            for at, tasks in self._blocks.items()
        }
        limits = {name: results[task.key].get("limit") for name, task in self._limits.items()}
        summaries = [_performance(each, limits[name]) for (name, _), each in arrays.items()]
        groups = {
            "classifiers": joined(list(map(_draws, arrays.values())), self._axes),
            "performance": joined(summaries, self._axes),
            "differences": self._differences(arrays),
            "failures": _failures(arrays),
        }
        if self._cell.analysis.roc:
            names, n = self._axes["classifier"], max(self._axes["n_train"])
            tables = {name: scoring.mean_confusion(arrays[name, n]) for name in names}
            groups["operating_points"] = mean_operating_points(self._cell, tables)
        if self._searches:
            found = [results[task.key]["sample_size"] for task in self._searches.values()]
            groups["sample_size"] = joined(found, {"classifier": list(self._searches)})
        return groups

    def _differences(self, arrays: dict[tuple[str, int], Arrays]) -> xr.Dataset:
        names, sizes = self._axes.values()
        shape = len(names), len(names), len(sizes)
        value, error, failed = np.full((3, *shape), np.nan)
        method = np.full(shape, "", dtype=object)
        for (i, j), k in product(combinations(range(len(names)), 2), range(len(sizes))):
            pair = arrays[names[i], sizes[k]], arrays[names[j], sizes[k]]
            gap, both = scoring.paired_differences(*pair)["ecm"], ([i, j], [j, i], k)
            value[both] = gap.value, -gap.value
            error[both], failed[both], method[both] = gap.error, gap.failed, gap.method
        coords = {"classifier": names, "against": names, "n_train": sizes}
        fields = {"value": value, "error": error, "failed": failed, "method": method}
        return xr.Dataset({name: (list(coords), each) for name, each in fields.items()}, coords)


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


def _draws(arrays: Arrays) -> xr.Dataset:
    kept = {n: a for n, a in arrays.items() if n[0] != "_" and n not in _NOT_DRAWS}
    kept["failed"] = (arrays["failure"] != "").astype(np.int8)
    coords = {"chain": [0], "draw": np.arange(len(kept["failed"]))}
    return xr.Dataset({name: (list(coords), values[None]) for name, values in kept.items()}, coords)


def _performance(arrays: Arrays, limit: xr.Dataset | None) -> xr.Dataset:
    found = scoring.summarise(arrays)
    if limit is not None:
        value, error = float(limit["value"]), float(limit["error"])
        floor = Estimate(
            value, error, (value - 2 * error, value + 2 * error), limit["method"].item()
        )
        found |= scoring.split_regret(found["regret"], floor)
    fields = {
        "value": "value",
        "error": "error",
        "sd": "spread",
        "method": "method",
        "unscored": "failed",
    }
    variables: dict[str, Any] = {
        name: ("quantity", [getattr(summary, field) for summary in found.values()])
        for name, field in fields.items()
    }
    variables |= {"failed": (arrays["failure"] != "").sum(), "replications": len(arrays["failure"])}
    return xr.Dataset(variables, {"quantity": list(found)})


def _failures(arrays: dict[tuple[str, int], Arrays]) -> xr.Dataset:
    """The seed is text, because a sweep pads numbers with NaN, and a float would round it."""
    failed = [
        (name, n, at, str(each["seed"][at]), str(each["failure"][at]))
        for (name, n), each in arrays.items()
        for at in np.flatnonzero(each["failure"] != "")
    ]
    kinds = {
        "classifier": object,
        "n_train": int,
        "replication": int,
        "seed": object,
        "cause": object,
    }
    columns: dict[str, np.ndarray] = {
        name: np.array([row[i] for row in failed], kinds[name]) for i, name in enumerate(kinds)
    }
    return xr.Dataset(
        {name: ("failure", values) for name, values in columns.items()} if failed else {}
    )
