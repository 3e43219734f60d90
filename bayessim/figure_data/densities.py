"""The classes along one axis: a feature, or the log odds."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from scipy.ndimage import gaussian_filter1d

from bayessim.core import Declined, InputError, Problem, Seed
from bayessim.core.checks import generator
from bayessim.figure_data.cases import Cases, affordable_rows
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.decision import least_loss

_POINTS, _POINTS_A_CLASS = 240, 60
_MOST_STEPS = 400
_CASES_FOR_THE_RANGE = 8000
_CASES_FOR_LOG_ODDS, _BINS = 2**16, 90
_WIDEST_LOG_ODDS = 1e6
_MARGIN = 0.04  # of a class's range, on each side
_BISECTIONS = 24


@dataclass(frozen=True)
class _Curves:
    x: Floats  # (n,)
    heights: Floats  # (n, K)
    actions: Ints  # (n,)
    thresholds: Floats
    y_label: str
    x_scale: str = "linear"
    levels: tuple[str, ...] = ()  # names for the values 0, 1, ...


def density_data(problem: Problem, feature: str | None = None, rng: Seed = None) -> xr.Dataset:
    """p_k f_k along `x`, the Bayes rule's action there, and its thresholds.

    Two classes with several features are seen through the log odds, which loses nothing.
    Otherwise the rule is the best one for `feature` alone, by default the first.
    """
    population, stream = problem.population, generator(rng)
    has_several = len(population.columns) > 1
    if has_several and feature is None and len(problem.classes) == 2:
        x_label = f"log odds of {problem.classes[1]} against {problem.classes[0]}"
        cases = Cases.draw(population, affordable_rows(population, _CASES_FOR_LOG_ODDS), stream)
        curves = _along_log_odds(problem, cases)
    else:
        name = population.columns[0] if feature is None else feature
        x_label = f"{name} alone" if has_several else name
        alone = _seen_through(problem, name) if has_several or feature else problem
        cases = Cases.draw(alone.population, _CASES_FOR_THE_RANGE, stream)
        cases = cases.where(~np.isnan(cases.rows[:, 0]))
        if not len(cases.rows):
            raise Declined(f"{name!r} is nearly always missing, so it has no density to draw.")
        along = _along_discrete if alone.population.discrete[0] else _along_continuous
        curves = along(alone, cases)
    variables: dict[str, Any] = {
        "x": ("point", curves.x),
        "weighted": (("point", "true"), curves.heights),
        "decision": ("point", curves.actions),
        "threshold": ("cut", curves.thresholds),
        "level": ("code", np.array(curves.levels, dtype=str)),
        "x_label": x_label,
        "y_label": curves.y_label,
        "x_scale": curves.x_scale,
    }
    return xr.Dataset(variables, {"true": list(problem.classes), "action": list(problem.actions)})


def _seen_through(problem: Problem, name: str) -> Problem:
    population = problem.population.select([name])
    if len(population.columns) > 1:
        raise InputError(f"{name!r} is a vector; name one column, as {population.columns[0]!r}.")
    return Problem(population, problem.costs)


def _along_continuous(problem: Problem, cases: Cases) -> _Curves:
    values = cases.rows[:, 0]
    logged = cases.needs_log_scale(values)
    x = _grid(cases, values, logged)

    distinct, counts = np.unique(values, return_counts=True)
    point_masses = distinct[counts > 2]
    x = np.setdiff1d(x, point_masses)
    # The margins may stray outside the support, but a gap within it belongs in the picture.
    possible = ~np.isneginf(problem.population.log_joint(x[:, None])).all(axis=1)
    x = x[possible | ((values.min() < x) & (x < values.max()))]

    x, actions, thresholds = _with_thresholds(x, lambda at: problem.oracle.decide(at[:, None]))
    heights = np.exp(problem.population.log_joint(x[:, None]))
    label = "prior × density"
    if logged:
        heights *= x[:, None]
        label += " of the log"
    if len(point_masses):
        label += ", no point masses"
    return _Curves(x, heights, actions, thresholds, label, "log" if logged else "linear")


def _grid(cases: Cases, values: Floats, logged: bool) -> Floats:
    """Even points over all classes, and more within each, so that a narrow one is smooth too."""
    spans = cases.spans(np.log(values) if logged else values)
    spans = spans + np.diff(spans) * [-_MARGIN, _MARGIN]
    overall = np.linspace(spans.min(), spans.max(), _POINTS)
    within_classes = np.linspace(spans[:, 0], spans[:, 1], _POINTS_A_CLASS)
    grid = np.union1d(overall, within_classes)
    return np.exp(grid) if logged else grid


def _along_discrete(problem: Problem, cases: Cases) -> _Curves:
    """Each value is a step, given by a point at each of its edges."""
    values = np.unique(cases.rows[:, 0])
    if (values == values.round()).all():
        spans = cases.spans(cases.rows[:, 0], tail=0)
        values = np.unique(np.linspace(spans.min(), spans.max(), _MOST_STEPS).round())
    half_gaps = np.diff(values) / 2
    margin = half_gaps.min() if len(half_gaps) else 0.5
    inner_edges = values[:-1] + half_gaps
    x = np.concatenate([values[:1] - margin, inner_edges.repeat(2), values[-1:] + margin])
    actions = problem.oracle.decide(values[:, None])
    masses = np.exp(problem.population.log_joint(values[:, None]))
    thresholds = inner_edges[np.diff(actions) != 0]
    heights = masses.repeat(2, axis=0)
    levels = problem.population.levels.get(problem.population.columns[0], ())
    return _Curves(x, heights, actions.repeat(2), thresholds, "prior × probability", levels=levels)


def _along_log_odds(problem: Problem, cases: Cases) -> _Curves:
    """A smoothed histogram of each class's log odds."""
    log_odds = np.diff(problem.oracle.scores(cases.rows))[:, 0]
    finite = np.abs(log_odds) < _WIDEST_LOG_ODDS
    spans = cases.where(finite).spans(log_odds[finite]) if finite.any() else np.zeros(1)
    low, high = 1.1 * min(spans.min(), -1.0), 1.1 * max(spans.max(), 1.0)
    # Cases that only one class can produce stand at the ends.
    log_odds = np.where(finite, log_odds, np.clip(log_odds, low, high))

    edges = np.linspace(low, high, _BINS + 1)
    centres, bin_width = (edges[1:] + edges[:-1]) / 2, edges[1] - edges[0]
    bandwidth = (_CASES_FOR_LOG_ODDS / len(log_odds)) ** 0.3  # in bins; wider for fewer cases

    def decide(at: Floats) -> Ints:
        return least_loss(np.column_stack([np.zeros_like(at), at]), problem.costs.matrix)

    x, actions, thresholds = _with_thresholds(centres, decide)
    heights = np.empty((len(x), 2))
    for k in (0, 1):
        own = cases.labels == k
        masses, _ = np.histogram(log_odds[own], _BINS, (low, high), weights=cases.weights[own])
        heights[:, k] = np.interp(x, centres, gaussian_filter1d(masses, bandwidth) / bin_width)
    return _Curves(x, heights, actions, thresholds, "prior × density (simulated)")


def _with_thresholds(x: Floats, decide: Callable[[Floats], Ints]) -> tuple[Floats, Ints, Floats]:
    """Finds each change of action by bisection.

    Gives the grid with a point on either side of each change, its actions, and the thresholds.
    """
    actions = decide(x)
    changes = np.flatnonzero(np.diff(actions))
    if not len(changes):
        return x, actions, np.empty(0)
    low, high = x[changes], x[changes + 1]
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        unchanged = decide(middle) == actions[changes]
        low, high = np.where(unchanged, middle, low), np.where(unchanged, high, middle)
    at_zero = np.abs(low) <= 2 * (high - low)  # so that it is not printed as 3e-10
    x = np.unique(np.concatenate([x, low, high]))
    return x, decide(x), np.where(at_zero, 0.0, (low + high) / 2)
