"""Decision regions on two features, or on the two directions that best separate the classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from scipy.linalg import eigh
from scipy.ndimage import gaussian_filter

from bayessim.core import InputError, Population, Problem, Rule, Seed
from bayessim.core.checks import generator
from bayessim.core.errors import suggest
from bayessim.figure_data.cases import Cases, affordable
from bayessim.numerics.arrays import Floats, Ints

NO_ACTION = -1
_CASES, _SHOWN_CASES = 40_000, 600
_EXACT_CELLS, _VOTED_SIDE = 240**2, 120
_MOST_PROJECTED = 200


@dataclass(frozen=True, eq=False)
class _Axis:
    label: str
    values: Floats  # of each case, in logs where `logged`
    logged: bool = False

    def grid(self, cases: Cases, side: int) -> Floats:
        spans = cases.spans(self.values, tail=0.003)
        margin = np.ptp(spans) / 25 or 1.0
        return np.linspace(spans.min() - margin, spans.max() + margin, side)

    def units(self, values: Floats) -> Floats:
        return np.exp(values) if self.logged else values


def plane_view(
    problem: Problem,
    rules: Mapping[str, Rule] | None = None,
    features: Sequence[str] | None = None,
    given: Mapping[str, Any] | None = None,
    rng: Seed = None,
) -> xr.Dataset:
    """The action of the oracle and of each rule over a grid, and some cases.

    Where the two `features` and the discrete values `given` settle every column, the regions are
    exact. Elsewhere a cell shows the action most often taken on the cases that land near it.
    """
    population, stream = problem.population, generator(rng)
    if len(population.columns) < 2:
        raise InputError("Regions need two features; draw one with densities().")
    cases = Cases.draw(population, affordable(population, _CASES), stream)
    pair = _pair(population, features)
    fixed = _fixed(population, cases, pair, {} if given is None and features else given)
    cases = cases.where((cases.rows[:, list(fixed)] == list(fixed.values())).all(axis=1))
    if not len(cases.rows):
        raise InputError(f"No drawn case has {given}; give likelier values of discrete features.")
    axes = [_feature_axis(population, cases, at, stream) for at in pair] or _projected(cases)
    exact = bool(pair) and len(fixed) + 2 == len(population.columns)
    exact = exact and not population.discrete[pair].any()
    side = int(affordable(population, _EXACT_CELLS) ** 0.5) if exact else _VOTED_SIDE
    grids = [axis.grid(cases, side) for axis in axes]

    def regions(rule: Rule) -> Ints:
        if not exact:
            return _voted(rule.decide(cases.rows), cases.weights, axes, grids)
        rows = np.tile(cases.rows[0], (side, side, 1))
        rows[..., pair] = np.dstack(np.meshgrid(*map(_Axis.units, axes, grids)))
        return _decided(rule, population, rows.reshape(side**2, -1)).reshape(side, side)

    oracle = regions(problem.oracle)
    fitted = np.reshape([regions(rule) for rule in (rules or {}).values()], (-1, side, side))
    shown = stream.permutation(len(cases.rows))[:_SHOWN_CASES]
    variables: dict[str, Any] = {
        "oracle": (("row", "column"), oracle.astype(np.int16)),
        "fitted": (("rule", "row", "column"), fitted.astype(np.int16)),
        "case_class": ("case", cases.labels[shown]),
        "exact": int(exact),
        "given": ", ".join(_setting(population, at, value) for at, value in fixed.items()),
    }
    for name, dim, axis, grid in zip("xy", ("column", "row"), axes, grids, strict=True):
        variables[name] = (dim, axis.units(grid))
        variables[f"case_{name}"] = ("case", axis.units(axis.values[shown]))
        variables[f"{name}_label"] = axis.label
        variables[f"{name}_scale"] = "log" if axis.logged else "linear"
    names = {"true": problem.classes, "action": problem.actions, "rule": rules or ()}
    return xr.Dataset(variables, {dim: np.array(list(n), dtype=str) for dim, n in names.items()})


def _column(population: Population, name: str) -> int:
    if name not in population.columns:
        raise InputError(f"There is no column {name!r}. {suggest(name, population.columns)}")
    return population.columns.index(name)


def _pair(population: Population, features: Sequence[str] | None) -> list[int]:
    """The two columns to draw, or none where a projection is needed."""
    if features is not None:
        if isinstance(features, str) or len(set(features)) != 2 or len(features) != 2:
            raise InputError(f"features is {features!r}; name two different columns.")
        return [_column(population, name) for name in features]
    continuous = np.flatnonzero(~population.discrete).tolist()
    if len(population.columns) == 2:
        return [0, 1]
    return continuous if len(continuous) == 2 and population.discrete.sum() <= 3 else []


def _fixed(
    population: Population, cases: Cases, pair: list[int], given: Mapping[str, Any] | None
) -> dict[int, float]:
    """The values of the columns held still: those given, or else the commonest."""
    if given is None:
        others = [at for at in range(len(population.columns)) if pair and at not in pair]
        if not others:
            return {}
        values, kinds = np.unique(cases.rows[:, others], axis=0, return_inverse=True)
        return dict(zip(others, values[np.bincount(kinds, cases.weights).argmax()], strict=True))
    fixed = {}
    for name, value in given.items():
        at, levels = _column(population, name), population.levels.get(name, ())
        if isinstance(value, str) and value not in levels:
            raise InputError(f"{name!r} has no level {value!r}. {suggest(value, levels)}")
        fixed[at] = levels.index(value) if isinstance(value, str) else value
    return fixed


def _setting(population: Population, column: int, value: float) -> str:
    levels = population.levels.get(name := population.columns[column])
    return f"{name} = {levels[int(value)] if levels else format(value, 'g')}"


def _feature_axis(
    population: Population, cases: Cases, column: int, rng: np.random.Generator
) -> _Axis:
    name, values = population.columns[column], cases.rows[:, column]
    if population.discrete[column]:
        gap = np.diff(np.unique(values)).min(initial=1.0)
        return _Axis(f"{name} (jittered)", values + gap * rng.uniform(-0.4, 0.4, len(values)))
    logged = cases.looks_log_normal(values)
    return _Axis(name, np.log(values) if logged else values, logged)


def _projected(cases: Cases) -> list[_Axis]:
    """Fisher's directions, completed by those along which the classes differ in spread."""
    rows = np.column_stack([_tamed(cases, values) for values in _telling(cases).T])
    groups = [own for own in cases.by_class(rows) if len(own) > 1]
    covariances = np.array([np.cov(own.T) for own in groups])
    within = covariances.mean(axis=0) + 1e-6 * np.eye(rows.shape[1])
    offsets = np.array([own.mean(axis=0) for own in groups])
    unlike = covariances - within
    spread = (unlike @ np.linalg.solve(within, unlike)).mean(axis=0)
    directions = eigh(offsets.T @ offsets / len(groups) + spread / 10, within)[1][:, :-3:-1]
    directions *= np.where(offsets[-1] @ directions < offsets[0] @ directions, -1, 1)
    return [_Axis(f"discriminant {i + 1}", each) for i, each in enumerate((rows @ directions).T)]


def _telling(cases: Cases) -> Floats:
    """The columns whose quartiles differ most between classes, where there are very many."""
    if cases.rows.shape[1] <= _MOST_PROJECTED:
        return cases.rows
    quartiles = [np.quantile(own[:500], [0.25, 0.75], axis=0) for own in cases.by_class(cases.rows)]
    contrast = np.std(quartiles, axis=0).sum(axis=0) / np.maximum(cases.rows.std(axis=0), 1e-300)
    return cases.rows[:, np.argsort(contrast)[-_MOST_PROJECTED:]]


def _tamed(cases: Cases, values: Floats) -> Floats:
    """Standardised, in logs if skewed, and with wild values drawn in."""
    values = np.log(values) if cases.looks_log_normal(values) else values
    spans = cases.spans(values)
    values = np.clip(values, spans.min(), spans.max())
    return (values - values.mean()) / (values.std() or 1.0)


def _decided(rule: Rule, population: Population, rows: Floats) -> Ints:
    possible = ~np.isneginf(population.best_posterior.scores(rows)).all(axis=1)
    return np.where(possible, rule.decide(rows), NO_ACTION)


def _voted(actions: Ints, weights: Floats, axes: list[_Axis], grids: list[Floats]) -> Ints:
    def smoothed(votes: Floats) -> Floats:
        ranges = [(grid[0], grid[-1]) for grid in grids]
        counts = np.histogram2d(axes[0].values, axes[1].values, _VOTED_SIDE, ranges, weights=votes)
        # The wide kernel speaks only where cases are too few for the narrow one.
        return gaussian_filter(counts[0].T, width) + gaussian_filter(counts[0].T, 3 * width) / 2

    taken = np.unique(actions)
    width = 3 * max(1e4 * len(taken) / len(actions), 1) ** 0.25  # in cells; wider for fewer cases
    winners = taken[np.argmax([smoothed(weights * (actions == a)) for a in taken], axis=0)]
    return np.where(smoothed(np.ones(len(actions))) > 0.06 / width**2, winners, NO_ACTION)
