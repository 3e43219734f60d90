"""Problems and data of a known difficulty."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from bayessim.analysis.checks import probability
from bayessim.analysis.finding import Finding, derived, quoted
from bayessim.core import Estimate, InputError, Population, Problem, Seed
from bayessim.core.checks import generator, number
from bayessim.evaluation.risks import as_problem
from bayessim.evaluation.risks import bayes_error as least_error
from bayessim.evaluation.scorer import DRAWS

_KEY = ("analysis", "solve")
_SCAN = 9


def solve(
    build: Callable[[float], Problem | Population],
    bayes_error: float,
    between: Sequence[float],
    *,
    rng: Seed = None,
    **options: Any,
) -> Finding:
    """The `parameter`, `between` two values, at which `build(parameter)` has this Bayes error.

    The finding also holds that `population` and its `bayes_error`. Options are those of `risk`.

    >>> import bayessim as bs, pymc as pm
    >>> def build(shift):
    ...     return bs.from_distributions({"a": pm.Normal.dist(0), "b": pm.Normal.dist(shift)})
    >>> round(bs.analysis.solve(build, 0.1, between=(0, 10)).parameter.value, 6)
    2.563103
    """
    target, ends = probability(bayes_error, "bayes_error"), _ends(between)
    # One seed for every trial makes a simulated error a smooth function of the parameter.
    options = {"draws": DRAWS, "rng": int(generator(rng).integers(2**63)), **options}
    error_at = cache(lambda value: least_error(build(float(value)), **options))
    low, high = _crossing(error_at, target, ends)
    precision = 1e-12 if error_at(low).method == error_at(high).method == "analytic" else 1e-6

    def excess(value: float) -> float:
        return max(error_at(value).log10, -1e6) - math.log10(target)

    root = brentq(excess, low, high, xtol=precision * (high - low) / 1e3, rtol=precision)
    reached, step = error_at(root), min(high - low, abs(root) or math.inf) / 100
    left, right = max(root - step, low), min(root + step, high)
    slope = abs(error_at(right).value - error_at(left).value) / (right - left)
    miss = abs(reached.value - target)
    if miss > 4 * reached.error + 1e-6 * target:
        message = f"The Bayes error jumps over {target:g} at {root:.6g}; choose another target."
        raise InputError(message, _KEY)
    parameter = derived(root, (reached.error + miss) / slope if slope else high - low, [reached])
    summary = f"The Bayes error is {target:g} where the parameter is {quoted(parameter)}."
    facts = {"parameter": parameter, "bayes_error": reached}
    return Finding.of(summary, facts, population=as_problem(build(root)).population)


def _ends(between: Any) -> list[float]:
    listed = isinstance(between, list | tuple | np.ndarray)
    ends = sorted({number(end, "An end of between", _KEY) for end in between}) if listed else []
    if len(ends) != 2:
        raise InputError(f"between is {between!r}; give two different numbers.", _KEY)
    return ends


def _crossing(
    error_at: Callable[[float], Estimate], target: float, ends: list[float]
) -> tuple[float, float]:
    """Two values on either side of the target: the ends, or else the first pair of a scan."""
    for values in (np.array(ends), np.linspace(ends[0], ends[1], _SCAN)):
        errors = np.array([error_at(value).value for value in values])
        sides = np.sign(errors - target)
        for at in np.flatnonzero(sides[1:] * sides[:-1] <= 0):
            return values[at], values[at + 1]
    raise InputError(
        f"From {ends[0]:g} to {ends[1]:g} the Bayes error stays between {errors.min():.4g} and "
        f"{errors.max():.4g}, so it never reaches {target:g}; widen the range or move the target.",
        _KEY,
    )


def benchmark_data(problem: Problem | Population, n: int, rng: Seed = None) -> pd.DataFrame:
    """`n` cases: features, `label`, and where there is a density, `P(class)` and `bayes_action`.

    A name that a feature already has gets a trailing underscore.

    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> list(bs.analysis.benchmark_data(population, 5, rng=1))
    ['x', 'label', 'P(a)', 'P(b)', 'bayes_action']
    """
    problem = as_problem(problem)
    population = problem.population
    rows, labels = population.sample(n, rng)
    columns: dict[str, Any] = {}
    for name, values, discrete in zip(population.columns, rows.T, population.discrete, strict=True):
        whole = discrete and (values == values.round()).all()
        columns[name] = values.astype(np.int64) if whole else values
        if name in population.levels:
            columns[name] = np.array(population.levels[name])[columns[name]]
    truth = {"label": labels}
    if problem.oracle.kind != "learned":  # a learned posterior is no ground truth
        posterior = population.posterior(rows)
        truth |= {f"P({name})": p for name, p in zip(problem.classes, posterior.T, strict=True)}
        truth["bayes_action"] = problem.oracle.predict(rows)
    for name, values in truth.items():
        while name in columns:
            name += "_"
        columns[name] = values
    return pd.DataFrame(columns)
