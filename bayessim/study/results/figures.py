"""What the figures of a run need beyond its numbers. Pictures are of the first cell of a sweep."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from bayessim import analysis
from bayessim.analysis.positive_classes import PositiveClasses
from bayessim.core import Declined, NoDensity, Problem, Rule
from bayessim.core.seeds import seed_for
from bayessim.figure_data import density_data, region_data, table_fit_data
from bayessim.figure_data.cases import affordable_rows
from bayessim.numerics.arrays import Floats
from bayessim.replication.training import Training
from bayessim.study.design import Cell
from bayessim.study.execution.tasks import Groups, Task
from bayessim.study.execution.user_code import holds_foreign_code
from bayessim.study.stated_rules import rules_for

_CALIBRATION_DRAWS = 2**13
# Past this, so few cases fit in memory that a projection would find separation in their noise.
_MOST_COLUMNS_FOR_REGIONS = 5000


def figure_task(cell: Cell, with_classifiers: bool) -> Task:
    """Pictures of the problem are cheap. Those of classifiers need one more fit of each."""
    estimators, training = {}, Training()
    if with_classifiers and cell.classifiers:
        estimators = dict(cell.classifiers)
        largest = max(cell.training.sizes)
        training = replace(cell.training, sizes=(largest,), replications=1, measures=())
    arguments = (cell.problem, estimators, cell.rules, training, cell.seed)
    return Task(_figure_groups, arguments, always_runs=holds_foreign_code(cell.rules))


def _figure_groups(
    problem: Problem,
    estimators: Mapping[str, Any],
    stated: Mapping[str, Any],
    training: Training,
    seed: int,
) -> Groups:
    population, groups = problem.population, {}
    rng = int(seed_for(seed, population, "figures").generate_state(1)[0])
    rules = _first_fits(problem, estimators, training, seed) if estimators else {}
    rules |= rules_for(problem, stated)
    has_complete_cases = population.missing is None or population.missing.has_complete_cases
    if has_complete_cases and 1 < len(population.columns) <= _MOST_COLUMNS_FOR_REGIONS:
        groups["regions"] = region_data(problem, rules, rng=rng)
    if len(population.columns) == 1 or len(problem.classes) == 2:
        with suppress(NoDensity, Declined):
            groups["densities"] = density_data(problem, rng=rng)
    if population.observed is not None:
        groups["table_fit"] = table_fit_data(population, rng)
    probabilistic = {name: rule for name, rule in rules.items() if rule.has_probabilities}
    if probabilistic:
        draws = affordable_rows(population, _CALIBRATION_DRAWS)
        found = analysis.calibration(problem, probabilistic, draws=draws, rng=rng)
        groups["calibration"] = found.data.drop_vars("summary")
    return groups


def mean_operating_points(cell: Cell, tables: Mapping[str, Floats | None]) -> xr.Dataset:
    """Where each classifier's mean confusion table, if it has one, stands on the ROC plane."""
    positive = PositiveClasses.of(cell.problem, cell.analysis.positive)
    priors = cell.problem.population.priors[:, None]
    joint = {name: priors * table for name, table in tables.items() if table is not None}
    columns = {
        "classifier": np.array(list(joint), dtype=str),
        "false_alarm": np.array([(each * positive.false_alarms).sum() for each in joint.values()]),
        "power": np.array([(each * positive.detections).sum() for each in joint.values()]),
    }
    return xr.Dataset({name: ("row", values) for name, values in columns.items()})


def with_stated_rules(cell: Cell, groups: Groups) -> xr.Dataset:
    """The cell's `operating_points`, with those of its stated rules after the classifiers'."""
    tables = dict(zip(cell.rules, groups["rules"]["confusion"].values, strict=True))
    stated = mean_operating_points(cell, tables)
    if "operating_points" not in groups:
        return stated
    return xr.concat([groups["operating_points"], stated], "row")


def _first_fits(
    problem: Problem, estimators: Mapping[str, Any], training: Training, seed: int
) -> dict[str, Rule]:
    from bayessim.replication.replications import replay  # loads scikit-learn

    (n,) = training.sizes
    fits = {name: replay(problem, each, training, n, 0, seed) for name, each in estimators.items()}
    return {name: fit.rule for name, fit in fits.items() if fit.rule is not None}
