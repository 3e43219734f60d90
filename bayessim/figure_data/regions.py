"""Decision regions on two features, or on the two directions that best separate the classes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from scipy.sparse import coo_array

from bayessim.core import InputError, Population, Problem, Rule, Seed
from bayessim.core.checks import generator
from bayessim.core.errors import suggest
from bayessim.figure_data.cases import Cases, affordable_rows
from bayessim.figure_data.planes import Axis, discriminant_axes, feature_axis
from bayessim.figure_data.voting import NO_ACTION, majority_actions
from bayessim.numerics.arrays import Floats, Ints

_CASES, _SHOWN_CASES, _SHOWN_PATTERNS = 40_000, 600, 400
_EXACT_SIDE, _VOTED_SIDE = 240, 120
_MOST_HELD = 3  # discrete columns, beside two continuous ones
_JITTER = 0.35  # of the gap between a discrete feature's values


def region_data(
    problem: Problem,
    rules: Mapping[str, Rule] | None = None,
    features: Sequence[str] | None = None,
    given: Mapping[str, Any] | None = None,
    rng: Seed = None,
) -> xr.Dataset:
    """The action of the oracle and of each rule over a plane, and some cases.

    Where the two `features` and the discrete values `given` settle every column, the regions are
    `exact`. Elsewhere a place shows the action most often taken on the cases that land near it.
    Discrete axes have no regions, but an action for each `pattern` of values.
    The cases of a fitted population are `observed` ones: the rows of its table.
    """
    population, stream, rules = problem.population, generator(rng), rules or {}
    if len(population.columns) < 2:
        raise InputError("Regions need two features; draw one with densities().")
    missing = population.missing
    if missing is not None and not missing.has_complete_cases:
        raise InputError("Regions are those of complete cases, and every case here has a gap.")
    complete = population if missing is None else missing.complete
    cases = Cases.draw(complete, affordable_rows(population, _CASES), stream)
    pair = _named_pair(population, features) if features is not None else _usual_pair(population)
    if given is None and features is None:
        held = _commonest_values(cases, pair)
    else:
        held = _given_values(population, given or {})
    cases = _matching(cases, held)
    if not len(cases.rows):
        raise InputError(f"No drawn case has {given}; give likelier values of discrete features.")
    if pair:
        axes = [feature_axis(population, cases, column) for column in pair]
    else:
        axes = discriminant_axes(cases)
    exact = bool(pair) and len(held) + 2 == len(population.columns)
    as_patterns = population.discrete[pair].all() if pair else population.discrete.all()
    side = int(affordable_rows(population, _EXACT_SIDE**2) ** 0.5) if exact else _VOTED_SIDE
    grids = [axis.grid(cases, side) for axis in axes]
    positions = [axis.position(cases.rows) for axis in axes]

    def regions(rule: Rule) -> Ints:
        if as_patterns:
            return np.full((side, side), NO_ACTION)
        if not exact:
            return majority_actions(rule.decide(cases.rows), cases.weights, positions, grids)
        rows = np.tile(cases.rows[0], (side, side, 1))
        values = [axis.nearest_values(grid) for axis, grid in zip(axes, grids, strict=True)]
        rows[..., pair] = np.dstack(np.meshgrid(*values))
        return _actions(rule, population, rows.reshape(side**2, -1)).reshape(side, side)

    oracle = regions(problem.oracle)
    fitted = np.reshape([regions(rule) for rule in rules.values()], (-1, side, side))
    observed = population.observed
    shown = cases if observed is None else _matching(Cases.unweighted(*observed), held)
    settings = [_setting(population, column, value) for column, value in held.items()]
    if missing is not None:
        settings.append("no value missing")
    variables: dict[str, Any] = {
        "oracle": (("row", "column"), oracle.astype(np.int16)),
        "fitted": (("rule", "row", "column"), fitted.astype(np.int16)),
        "exact": int(exact),
        "observed": int(observed is not None),
        "given": ", ".join(settings),
        **_axis_variables(axes, grids),
        **_case_variables(shown, axes, stream),
    }
    if as_patterns:
        variables |= _pattern_variables([problem.oracle, *rules.values()], cases, positions, stream)
    names = {"true": problem.classes, "action": problem.actions, "rule": tuple(rules)}
    return xr.Dataset(variables, {dim: np.array(each, dtype=str) for dim, each in names.items()})


def _axis_variables(axes: list[Axis], grids: list[Floats]) -> dict[str, Any]:
    variables: dict[str, Any] = {}
    for name, dim, axis, grid in zip("xy", ("column", "row"), axes, grids, strict=True):
        variables[name] = (dim, axis.in_units(grid))
        variables[f"{name}_label"] = axis.label
        variables[f"{name}_scale"] = "log" if axis.logged else "linear"
        if axis.steps is not None:
            variables[f"{name}_step"] = (f"{name}_value", axis.steps)
            variables[f"{name}_level"] = (f"{name}_code", np.array(axis.levels, dtype=str))
    return variables


def _case_variables(cases: Cases, axes: list[Axis], rng: np.random.Generator) -> dict[str, Any]:
    shown = cases.at(rng.permutation(len(cases.rows))[:_SHOWN_CASES])
    variables: dict[str, Any] = {"case_class": ("case", shown.labels)}
    for name, axis in zip("xy", axes, strict=True):
        jitter = axis.step_width * rng.uniform(-_JITTER, _JITTER, len(shown.rows))
        variables[f"case_{name}"] = ("case", axis.in_units(axis.position(shown.rows) + jitter))
    return variables


def _pattern_variables(
    rules: list[Rule], cases: Cases, positions: list[Floats], rng: np.random.Generator
) -> dict[str, Any]:
    """The places where cases land, their chances, and each rule's usual action there.

    Of too many places, some are drawn by their counts: the commonest alone may all lie in one
    corner. The oracle is the first of the `rules`.
    """
    places, landed_at, counts = np.unique(
        np.column_stack(positions).round(9), axis=0, return_inverse=True, return_counts=True
    )
    drawn = np.argsort(rng.exponential(1 / counts))[:_SHOWN_PATTERNS]
    shown = drawn[np.argsort(-counts[drawn], kind="stable")]
    usual = np.empty((len(rules), len(shown)), dtype=np.int16)
    for index, rule in enumerate(rules):
        votes = coo_array((cases.weights, (landed_at, rule.decide(cases.rows)))).tocsr()
        usual[index] = votes[shown].toarray().argmax(axis=1)
    return {
        "pattern_x": ("pattern", places[shown, 0]),
        "pattern_y": ("pattern", places[shown, 1]),
        "pattern_chance": ("pattern", np.bincount(landed_at, cases.weights)[shown]),
        "pattern_oracle": ("pattern", usual[0]),
        "pattern_fitted": (("rule", "pattern"), usual[1:]),
    }


def _actions(rule: Rule, population: Population, rows: Floats) -> Ints:
    """With no action where no class can produce the row."""
    impossible = np.isneginf(population.best_posterior.scores(rows)).all(axis=1)
    return np.where(impossible, NO_ACTION, rule.decide(rows))


def _column(population: Population, name: str) -> int:
    if name not in population.columns:
        raise InputError(f"There is no column {name!r}. {suggest(name, population.columns)}")
    return population.columns.index(name)


def _named_pair(population: Population, features: Sequence[str]) -> list[int]:
    if isinstance(features, str) or len(set(features)) != 2 or len(features) != 2:
        raise InputError(f"features is {features!r}; name two different columns.")
    return [_column(population, name) for name in features]


def _usual_pair(population: Population) -> list[int]:
    """The two columns to draw, or none where a projection is needed."""
    if len(population.columns) == 2:
        return [0, 1]
    continuous = np.flatnonzero(~population.discrete).tolist()
    return continuous if len(continuous) == 2 and population.discrete.sum() <= _MOST_HELD else []


def _commonest_values(cases: Cases, pair: list[int]) -> dict[int, float]:
    """The likeliest values of the columns outside the pair. A projection holds none still."""
    if not pair or cases.rows.shape[1] == 2:
        return {}
    others = [column for column in range(cases.rows.shape[1]) if column not in pair]
    patterns, which = np.unique(cases.rows[:, others], axis=0, return_inverse=True)
    return dict(zip(others, patterns[np.bincount(which, cases.weights).argmax()], strict=True))


def _given_values(population: Population, given: Mapping[str, Any]) -> dict[int, float]:
    """By column, with the names of levels turned into their codes."""
    held = {}
    for name, value in given.items():
        column, levels = _column(population, name), population.levels.get(name, ())
        if isinstance(value, str) and value not in levels:
            raise InputError(f"{name!r} has no level {value!r}. {suggest(value, levels)}")
        held[column] = levels.index(value) if isinstance(value, str) else value
    return held


def _matching(cases: Cases, held: Mapping[int, float]) -> Cases:
    if not held:
        return cases
    return cases.where((cases.rows[:, list(held)] == list(held.values())).all(axis=1))


def _setting(population: Population, column: int, value: float) -> str:
    name = population.columns[column]
    levels = population.levels.get(name)
    return f"{name} = {levels[int(value)]}" if levels else f"{name} = {value:g}"
