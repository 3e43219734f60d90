"""What the figures of a run need beyond its numbers. Pictures are of the first cell of a sweep."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from bayessim import analysis
from bayessim.analysis.positive_classes import PositiveClasses
from bayessim.core import InputError, NoDensity, Problem, Rule
from bayessim.core.seeds import seed_for
from bayessim.figure_data import line_view, plane_view
from bayessim.numerics.arrays import Floats
from bayessim.study.design import Cell
from bayessim.study.execution.tasks import Groups, Task

_DRAWS = 2**13


def figure_task(cell: Cell, with_classifiers: bool) -> Task:
    """Pictures of the problem are cheap. Those of classifiers need one more fit of each."""
    estimators, training = {}, None
    if with_classifiers and cell.classifiers:
        estimators = dict(cell.classifiers)
        training = replace(cell.training, sizes=(max(cell.training.sizes),), replications=1)
    return Task(_figure_groups, (cell.problem, estimators, training, cell.seed))


def _figure_groups(
    problem: Problem, estimators: Mapping[str, Any], training: Any, seed: int
) -> Groups:
    population, groups = problem.population, {}
    rng = int(seed_for(seed, population, "figures").generate_state(1)[0])
    rules = _first_fits(problem, estimators, training, seed) if estimators else {}
    if len(population.columns) > 1:
        groups["regions"] = plane_view(problem, rules, rng=rng)
    if len(population.columns) == 1 or len(problem.classes) == 2:
        with suppress(NoDensity):
            groups["densities"] = line_view(problem, rng=rng)
    if probabilistic := {name: rule for name, rule in rules.items() if _has_posterior(rule)}:
        found = analysis.calibration(problem, probabilistic, draws=_DRAWS, rng=rng)
        groups["calibration"] = found.data.drop_vars("summary")
    return groups


def mean_operating_points(cell: Cell, tables: Mapping[str, Floats | None]) -> xr.Dataset:
    """Where each classifier's mean confusion table, if it has one, stands on the ROC plane."""
    sides = PositiveClasses.of(cell.problem, cell.analysis.positive)
    priors = cell.problem.population.priors[:, None]
    joint = {name: priors * table for name, table in tables.items() if table is not None}
    columns = {
        "classifier": np.array(list(joint), dtype=str),
        "false_alarm": np.array([(each * sides.false_alarms).sum() for each in joint.values()]),
        "power": np.array([(each * sides.detections).sum() for each in joint.values()]),
    }
    return xr.Dataset({name: ("row", values) for name, values in columns.items()})


def _first_fits(
    problem: Problem, estimators: Mapping[str, Any], training: Any, seed: int
) -> dict[str, Rule]:
    from bayessim.replication.replications import replay  # loads scikit-learn

    (n,) = training.sizes
    fits = {name: replay(problem, each, training, n, 0, seed) for name, each in estimators.items()}
    return {name: fit.rule for name, fit in fits.items() if fit.rule is not None}


def _has_posterior(rule: Any) -> bool:
    with suppress(InputError):
        rule.posterior(rule.population.sample(1, rng=0)[0])
        return True
    return False
