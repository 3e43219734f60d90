"""The tasks of a study, and the tree that their results make."""

import json
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Any

import xarray as xr

from bayessim import analysis
from bayessim.core.seeds import seed_for
from bayessim.study.design import Cell, Study
from bayessim.study.execution.keys import versions
from bayessim.study.execution.store import FinishedTasks
from bayessim.study.execution.tasks import Task
from bayessim.study.execution.user_code import holds_foreign_code
from bayessim.study.results import layout
from bayessim.study.results.among_best import among_best
from bayessim.study.results.figures import figure_task, with_stated_rules
from bayessim.study.results.fit import fit_groups, is_fitted
from bayessim.study.results.netcdf import FORMAT_VERSION
from bayessim.study.results.oracle import oracle_groups
from bayessim.study.results.oracle_measures import oracle_measure_groups
from bayessim.study.results.rules import rule_groups
from bayessim.study.results.verdict import verdicts

if TYPE_CHECKING:
    from bayessim.study.classifier_tasks import ClassifierTasks


class Plan:
    """`tasks` holds each distinct task once, however many cells need it."""

    def __init__(self, study: Study, report: bool = True) -> None:
        self.study = study
        self._direct = [_direct_tasks(cell) for cell in study.cells]
        self._classifiers = [_classifier_tasks(cell) for cell in study.cells]
        if self._classifiers[0] and report:
            self._figures = self._classifiers[0].figure_task()
        else:
            self._figures = figure_task(study.cells[0], with_classifiers=False)
        tasks = []
        for direct, classifiers in zip(self._direct, self._classifiers, strict=True):
            fits = classifiers.tasks if classifiers else []
            tasks += _shuffled(direct + fits)
        self.tasks = list({task.key: task for task in [*tasks, self._figures]}.values())

    def tree(self, results: FinishedTasks) -> xr.DataTree:
        """The whole study, from the result under each task's key."""
        cells = [
            {name: group for task in tasks for name, group in results[task.key].items()}
            for tasks in self._direct
        ]
        judged = [groups for groups in cells if "oracle" in groups]
        for groups, verdict in zip(judged, verdicts([g["oracle"] for g in judged]), strict=True):
            groups["verdict"] = verdict
            groups["oracle"] = groups["oracle"].drop_vars("wide_interval")
        for groups, classifiers in zip(cells, self._classifiers, strict=True):
            if classifiers:
                groups.update(classifiers.groups(results))
                groups["performance"]["among_best"] = among_best(groups, len(cells))
        for groups, cell in zip(cells, self.study.cells, strict=True):
            if cell.rules and cell.analysis.roc:
                groups["operating_points"] = with_stated_rules(cell, groups)
        stacked = layout.stack(cells, self.study.axes) | results[self._figures.key]
        tree = xr.DataTree(xr.Dataset(attrs=_attributes(self.study)))
        tree.children = {name: xr.DataTree(group) for name, group in stacked.items()}
        return tree


def _shuffled(tasks: list[Task]) -> list[Task]:
    """Threaded ones, then the rest by hash, so that a few tell how long the others will take."""
    return sorted(tasks, key=lambda task: (not task.threaded, task.key))


def _direct_tasks(cell: Cell) -> list[Task]:
    """Tasks whose groups go into the tree as they are."""
    problem = cell.problem
    seed = partial(seed_for, cell.seed, problem.population)
    tasks = [Task(oracle_groups, (problem, cell.simulation, seed("oracle")), threaded=True)]
    if is_fitted(problem):
        tasks.append(Task(fit_groups, (problem, seed("fit"))))
    measures = cell.training.listed
    if cell.training.measures:
        arguments = (problem, measures, seed("measures"))
        tasks.append(
            Task(oracle_measure_groups, arguments, always_runs=holds_foreign_code(measures))
        )
    if cell.rules:
        stated = (problem, cell.rules, measures, cell.simulation, seed("rules"))
        tasks.append(
            Task(rule_groups, stated, always_runs=holds_foreign_code((cell.rules, measures)))
        )
    if cell.analysis != analysis.Analysis():
        tasks.append(Task(analysis.groups, (problem, cell.analysis, seed("analysis"))))
    return tasks


def _classifier_tasks(cell: Cell) -> "ClassifierTasks | None":
    if not cell.classifiers:
        return None
    from bayessim.study.classifier_tasks import ClassifierTasks  # loads scikit-learn

    return ClassifierTasks(cell)


def _attributes(study: Study) -> dict[str, str]:
    """All text, since netCDF has no room for mappings or for a 128-bit seed."""
    return {
        "format_version": str(FORMAT_VERSION),
        "name": study.name,
        "description": study.description,
        "seed": ", ".join(dict.fromkeys(str(cell.seed) for cell in study.cells)),
        "config": json.dumps(_resolved(study), ensure_ascii=False, default=repr),
        "sweep": json.dumps(study.axes, ensure_ascii=False),
        "versions": json.dumps(versions()),
        "sources": json.dumps(dict(study.sources), ensure_ascii=False),
    }


def _resolved(study: Study) -> dict[str, Any]:
    """The config with its defaults filled in; from Python, the first cell and the sweep."""
    first = study.cells[0]
    described = {"problem": first.problem, "classifiers": first.classifiers, "sweep": study.axes}
    config = dict(study.config or described)
    defaults = {"simulation": _as_section(first.simulation)}
    if first.classifiers:
        defaults["training"] = _as_section(first.training)
    if first.sample_size:
        defaults["sample_size"] = _as_section(first.sample_size)
    for name, settings in defaults.items():
        given = config.get(name) or {}
        if isinstance(given, dict):  # and not a `$name`
            config[name] = settings | given
    return config | {"seed": config.get("seed") or first.seed}


def _as_section(settings: Any) -> dict[str, Any]:
    """The fields of a dataclass. `asdict` would copy a population among them."""
    return {field.name: getattr(settings, field.name) for field in fields(settings) if field.init}
