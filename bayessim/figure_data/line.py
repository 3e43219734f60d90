"""The classes along one axis: a feature, or the log odds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from scipy.ndimage import gaussian_filter1d

from bayessim.core import InputError, Problem, Seed
from bayessim.core.checks import generator
from bayessim.figure_data.cases import Cases, affordable
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.decision import least_loss

_POINTS, _BINS, _MOST_STEPS = 240, 90, 400
_CASES = 2**16
_WIDEST_LOG_ODDS = 1e6


@dataclass(frozen=True)
class _Curves:
    x: Floats
    heights: Floats  # (n, K)
    actions: Ints  # (n,)
    thresholds: Floats
    height: str
    scale: str = "linear"


def line_view(problem: Problem, feature: str | None = None, rng: Seed = None) -> xr.Dataset:
    """p_k f_k along `x`, the Bayes rule's action there, and its thresholds.

    Two classes with several features are seen through the log odds, which loses nothing.
    Otherwise the rule is the best one for `feature` alone, by default the first.
    """
    population, stream = problem.population, generator(rng)
    several = len(population.columns) > 1
    if several and feature is None and len(problem.classes) == 2:
        name = "log odds of {1} against {0}".format(*problem.classes)
        curves = _log_odds(problem, Cases.draw(population, affordable(population, _CASES), stream))
    else:
        name = population.columns[0] if feature is None else feature
        population = population.select([name]) if several or feature else population
        if len(population.columns) > 1:
            raise InputError(
                f"{name!r} is a vector; name one column, as {population.columns[0]!r}."
            )
        along = _steps if population.discrete[0] else _smooth
        curves = along(Problem(population, problem.costs), Cases.draw(population, 8000, stream))
    variables: dict[str, Any] = {
        "x": ("point", curves.x),
        "weighted": (("point", "true"), curves.heights),
        "decision": ("point", curves.actions),
        "threshold": ("cut", curves.thresholds),
        "level": ("code", np.array(population.levels.get(name, ()), dtype=str)),
        "x_label": f"{name} alone" if several and len(population.columns) == 1 else name,
        "y_label": curves.height,
        "x_scale": curves.scale,
    }
    return xr.Dataset(variables, {"true": list(problem.classes), "action": list(problem.actions)})


def _smooth(problem: Problem, cases: Cases) -> _Curves:
    values = cases.rows[:, 0]
    logged = cases.looks_log_normal(values)
    spans = cases.spans(np.log(values) if logged else values)
    spans = spans + np.diff(spans) * [-0.04, 0.04]
    grids = [
        np.linspace(spans.min(), spans.max(), _POINTS),
        np.linspace(spans[:, 0], spans[:, 1], 60).ravel(),
    ]
    grid = np.unique(np.concatenate(grids))
    atoms = _repeated(values)
    x = np.setdiff1d(np.exp(grid) if logged else grid, atoms)
    x = x[~np.isneginf(problem.population.log_joint(x[:, None])).all(axis=1) | _inner(x, values)]
    x, actions, cuts = _with_thresholds(x, lambda at: problem.oracle.decide(at[:, None]))
    heights = np.exp(problem.population.log_joint(x[:, None])) * (x[:, None] if logged else 1)
    label = "prior × density" + " of the log" * logged + ", atoms left out" * bool(len(atoms))
    return _Curves(x, heights, actions, cuts, label, "log" if logged else "linear")


def _repeated(values: Floats) -> Floats:
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[counts > 2]


def _inner(x: Floats, values: Floats) -> Any:
    return (values.min() < x) & (x < values.max())


def _steps(problem: Problem, cases: Cases) -> _Curves:
    values = np.unique(cases.rows[:, 0])
    spans = cases.spans(cases.rows[:, 0], tail=0)
    if (values == values.round()).all():
        values = np.unique(np.linspace(spans.min(), spans.max(), _MOST_STEPS).round())
    half = np.diff(values) / 2 if len(values) > 1 else np.empty(0)
    margin = half.min() if len(half) else 0.5
    edges = np.concatenate([values[:1] - margin, values[:-1] + half, values[-1:] + margin])
    actions = problem.oracle.decide(values[:, None])
    masses = np.exp(problem.population.log_joint(values[:, None]))
    cuts = edges[1:-1][np.diff(actions) != 0]
    x = edges.repeat(2)[1:-1]
    return _Curves(x, masses.repeat(2, axis=0), actions.repeat(2), cuts, "prior × probability")


def _log_odds(problem: Problem, cases: Cases) -> _Curves:
    odds = np.diff(problem.oracle.scores(cases.rows))[:, 0]
    finite = np.abs(odds) < _WIDEST_LOG_ODDS
    spans = cases.where(finite).spans(odds[finite]) if finite.any() else np.zeros(1)
    low, high = 1.1 * min(spans.min(), -1.0), 1.1 * max(spans.max(), 1.0)
    edges = np.linspace(low, high, _BINS + 1)
    # Cases that only one class can produce stand at the ends.
    odds = np.where(finite, odds, np.clip(odds, low, high))
    counts = [
        np.histogram(odds, edges, weights=cases.weights * (cases.labels == k))[0] for k in (0, 1)
    ]
    smoothed = gaussian_filter1d(np.array(counts), (_CASES / len(odds)) ** 0.3) / (
        edges[1] - edges[0]
    )
    centres = (edges[1:] + edges[:-1]) / 2
    x, actions, cuts = _with_thresholds(
        centres, lambda at: least_loss(np.column_stack([0 * at, at]), problem.costs.matrix)
    )
    heights = np.column_stack([np.interp(x, centres, each) for each in smoothed])
    return _Curves(x, heights, actions, cuts, "prior × density (simulated)")


def _with_thresholds(x: Floats, decide: Callable[[Floats], Ints]) -> tuple[Floats, Ints, Floats]:
    """The grid with a point on either side of each change of action, the actions, the changes."""
    actions = decide(x)
    changes = np.flatnonzero(np.diff(actions))
    low, high = x[changes], x[changes + 1]
    for _ in range(24 if len(changes) else 0):
        middle = (low + high) / 2
        same = decide(middle) == actions[changes]
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    x = np.unique(np.concatenate([x, low, high]))
    return x, decide(x), np.where(np.abs(low) > 2 * (high - low), (low + high) / 2, 0.0)
