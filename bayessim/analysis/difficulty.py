"""Problems and data of a known difficulty."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from bayessim.analysis.checks import probability
from bayessim.analysis.finding import Finding, derived, quoted
from bayessim.core import Estimate, InputError, NoDensity, Population, Problem, Seed
from bayessim.core.checks import generator, number
from bayessim.core.frames import as_frame
from bayessim.evaluation.risks import as_problem
from bayessim.evaluation.risks import bayes_error as least_error
from bayessim.evaluation.scorer import DRAWS

_KEY = ("analysis", "solve")
_SCANNED_VALUES = 9
_LEAST_LOG10 = -1e6  # stands for the log of zero


def solve(
    build: Callable[[float], Problem | Population],
    bayes_error: float,
    between: Sequence[float],
    *,
    method: str = "auto",
    draws: int | None = DRAWS,
    tolerance: float | None = None,
    rng: Seed = None,
    workers: int = 1,
) -> Finding:
    """The value of a parameter at which a problem has a given Bayes error, by Brent's method.

    Parameters
    ----------
    build : callable
        Makes the problem or population for a value of the parameter.
    bayes_error : float
        The target.
    between : pair of float
        The range to search.
    method, draws, tolerance, rng, workers : optional
        As in `bayessim.risk`.

    Returns
    -------
    Finding
        The `parameter`, with the `population` there and its `bayes_error`.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> def build(shift):
    ...     return bs.from_distributions({"a": pm.Normal.dist(0), "b": pm.Normal.dist(shift)})
    >>> round(bs.analysis.solve(build, 0.1, between=(0, 10)).parameter.value, 6)
    2.563103
    """
    target = probability(bayes_error, "bayes_error")
    # One seed for every trial makes a simulated error a smooth function of the parameter.
    seed = int(generator(rng).integers(2**63))

    @cache
    def error_at(value: float) -> Estimate:
        built = build(float(value))
        return least_error(
            built, method=method, draws=draws, tolerance=tolerance, rng=seed, workers=workers
        )

    low, high = _crossing(error_at, target, _ends(between))
    # An oracle that is learned or bounded anew at each value gives a rough function.
    smooth = as_problem(build(low)).oracle.is_exact
    root = _root(error_at, target, low, high, smooth)
    reached = error_at(root)
    miss = abs(reached.value - target)
    if miss > 4 * reached.error + 1e-6 * target:
        message = f"The Bayes error jumps over {target:g} at {root:.6g}; choose another target."
        raise InputError(message, _KEY)

    # The parameter's error is the Bayes error's over its slope, which roughness must not hide.
    step = min(high - low, abs(root) or math.inf) / (100 if smooth else 5)
    left, right = max(root - step, low), min(root + step, high)
    slope = abs(error_at(right).value - error_at(left).value) / (right - left)
    parameter = derived(root, (reached.error + miss) / slope if slope else high - low, [reached])
    claim = f"{reached.bound} {target:g}".lstrip()
    summary = f"The Bayes error is {claim} where the parameter is {quoted(parameter)}."
    facts = {"parameter": parameter, "bayes_error": reached}
    return Finding.of(summary, facts, population=as_problem(build(root)).population)


def _root(
    error_at: Callable[[float], Estimate], target: float, low: float, high: float, smooth: bool
) -> float:
    """Searched in logs, where a tail is nearly straight. Within its error, a rough one will do."""

    def excess(value: float) -> float:
        found = error_at(value)
        if not smooth and abs(found.value - target) <= found.error:
            return 0.0
        return max(found.log10, _LEAST_LOG10) - math.log10(target)

    precision = 1e-12 if error_at(low).method == error_at(high).method == "analytic" else 1e-6
    return brentq(excess, low, high, xtol=precision * (high - low) / 1e3, rtol=precision)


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
    for values in (np.array(ends), np.linspace(ends[0], ends[1], _SCANNED_VALUES)):
        errors = np.array([error_at(value).value for value in values])
        signs = np.sign(errors - target)
        crossings = np.flatnonzero(signs[1:] * signs[:-1] <= 0)
        if len(crossings):
            return values[crossings[0]], values[crossings[0] + 1]
    raise InputError(
        f"From {ends[0]:g} to {ends[1]:g} the Bayes error stays between {errors.min():.4g} and "
        f"{errors.max():.4g}, so it never reaches {target:g}; widen the range or move the target.",
        _KEY,
    )


def benchmark_data(problem: Problem | Population, n: int, rng: Seed = None) -> pd.DataFrame:
    """Cases of a problem, with the truth about each.

    Parameters
    ----------
    problem : Problem or Population
        A population alone has zero-one costs.
    n : int
        How many cases.
    rng : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    pandas.DataFrame
        The features and `label`, then `P(class)` and `bayes_action` unless the oracle is learned.
        A name that a feature already has gets a trailing underscore.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> list(bs.analysis.benchmark_data(population, 5, rng=1))
    ['x', 'label', 'P(a)', 'P(b)', 'bayes_action']
    """
    problem = as_problem(problem)
    population = problem.population
    rows, labels = population.sample(n, rng)
    frame = as_frame(population, rows)
    for name in frame.columns[population.discrete & np.isnan(rows).any(axis=0)]:
        frame[name] = frame[name].convert_dtypes(convert_string=False)  # counts stay whole
    truth = {"label": labels}
    with suppress(NoDensity):  # a learned posterior would be no ground truth
        posterior = population.posterior(rows)
        truth |= {f"P({name})": p for name, p in zip(problem.classes, posterior.T, strict=True)}
        truth["bayes_action"] = problem.oracle.predict(rows)
    for name, values in truth.items():
        while name in frame:
            name += "_"
        frame[name] = values
    return frame
