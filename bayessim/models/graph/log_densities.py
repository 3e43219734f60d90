"""The log densities of the commonest families, each as one node of a graph.

PyMC's own graph for a density has some twenty nodes and takes milliseconds to build, which a
network or a chain would pay for every variable. It also checks all of a vector's parameters at
once, where elimination needs each element on its own. Tests hold each formula against PyMC's.

Every array here has a trailing axis of cases, of length one if it does not vary.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from pytensor.graph import Apply, Constant, Op
from pytensor.tensor import TensorType
from scipy.special import gammaln, logit

from bayessim.models.graph import linear_algebra
from bayessim.models.graph.batches import Step, batched_inputs
from bayessim.models.graph.internals import (
    PARAMETER_NAMES,
    Family,
    Variable,
    family,
    parameter,
    support_ndim,
)
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.exponentials import quick_log, quick_log1p
from bayessim.numerics.whole_numbers import sum_of_lookups

LOG_ROOT_TWO_PI = 0.5 * math.log(2 * math.pi)
_TABULATED_FACTORIALS = 4096
_LARGEST_RANDOM_COVARIANCE = 16
_CASES_PER_ENTRY = 16  # that a table of a level's terms must serve, to be worth making
_SHAPE_NAMES = {Family.NEGATIVE_BINOMIAL: "n", Family.STUDENT_T: "nu"}
_LARGEST_SHAPE = 1e4
_OWN_AXES = {
    Family.CATEGORICAL: (1,),
    Family.MULTINOMIAL: (0, 1),
    Family.DIRICHLET_MULTINOMIAL: (0, 1),
    Family.MV_NORMAL: (1, 2),
}
_SUM_TOLERANCE = 1e-5  # probabilities must sum to one as closely as PyMC asks


class LogDensity(Op):
    """The log density of each draw in a batch, from their values and then their parameters."""

    __props__ = ("family",)

    def __init__(self, kind: Family) -> None:
        self.family = kind

    @property
    def own_axes(self) -> tuple[int, ...]:
        """How many last axes of each parameter one draw needs, as for a Categorical's levels."""
        return _OWN_AXES.get(self.family, (0,) * len(PARAMETER_NAMES[self.family]))

    def step_for(self, node: Apply) -> Step:
        formula = LOG_DENSITIES[self.family]

        def step(*values: Any) -> list[Any]:
            flags = batched_inputs(node, values)
            arrays = [
                value if has_cases else np.asarray(value)[..., None]
                for value, has_cases in zip(values, flags, strict=True)
            ]
            logs = formula(*arrays)
            return [logs if any(flags) else logs[..., 0]]

        return step

    def perform(self, node: Apply, inputs: Any, output_storage: Any) -> None:
        output_storage[0][0] = self.step_for(node)(*inputs)[0]


def has_formula(draw: Variable) -> bool:
    if family(draw) is Family.MV_NORMAL:  # PyMC's graph factorises a fixed covariance only once
        is_small = draw.type.shape[-1] <= _LARGEST_RANDOM_COVARIANCE
        return is_small and not isinstance(parameter(draw, "cov"), Constant)
    if family(draw) in _SHAPE_NAMES:  # a huge one would cost these formulas their digits
        shape = parameter(draw, _SHAPE_NAMES[family(draw)])
        return isinstance(shape, Constant) and shape.data.max() < _LARGEST_SHAPE
    return family(draw) in LOG_DENSITIES


def log_density_of(draw: Variable, value: Variable) -> Variable:
    """The log density of a draw that `has_formula`; NaN or -inf where a parameter is invalid."""
    parameters = [parameter(draw, name) for name in PARAMETER_NAMES[family(draw)]]
    result = TensorType("float64", draw.type.shape[: draw.ndim - support_ndim(draw)])()
    Apply(LogDensity(family(draw)), [value, *parameters], [result])
    return result


def log_factorial(counts: Any) -> Floats:
    """Infinite for a negative count."""
    if counts.dtype.kind == "i" and counts.min() >= 0 and counts.max() < _TABULATED_FACTORIALS:
        return _log_factorials().take(counts)
    return gammaln(counts + 1.0)


@cache
def _log_factorials() -> Floats:
    return gammaln(np.arange(_TABULATED_FACTORIALS) + 1.0)


def _times_log(counts: Any, positive: Floats) -> Floats:
    """counts × log(positive), with 0 × log(0) = 0."""
    products = counts * quick_log(positive)
    return products if positive.all() else np.where(counts == 0, 0.0, products)


def _normal(value: Floats, mean: Floats, deviation: Floats) -> Floats:
    logs = (value - mean) * (1 / deviation)
    logs *= logs
    logs *= -0.5
    logs -= quick_log(deviation.astype(float, copy=False)) + LOG_ROOT_TWO_PI
    return logs


def _log_normal(value: Floats, mean: Floats, deviation: Floats) -> Floats:
    log_value = quick_log(value)
    return np.where(value > 0, _normal(log_value, mean, deviation) - log_value, -np.inf)


def _student_t(value: Floats, freedom: Floats, centre: Floats, scale: Floats) -> Floats:
    log_peak = gammaln((freedom + 1) / 2) - gammaln(freedom / 2) - np.log(freedom * math.pi) / 2
    squares = np.square((value - centre) / scale) / freedom
    return log_peak - np.log(scale, dtype=float) - (freedom + 1) / 2 * quick_log1p(squares)


def _multivariate_normal(value: Floats, mean: Floats, covariance: Floats) -> Floats:
    factor = linear_algebra.cholesky(covariance)
    scores = linear_algebra.solve_triangular(factor, (value - mean)[..., None, :], lower=True)
    log_scale = np.log(np.diagonal(factor, axis1=-3, axis2=-2)).sum(axis=-1)
    return (
        -0.5 * np.square(scores).sum(axis=(-3, -2)) - log_scale - value.shape[-2] * LOG_ROOT_TWO_PI
    )


def _bernoulli(value: Ints, chance: Floats) -> Floats:
    is_binary = value.min() >= 0 and value.max() <= 1
    is_uncertain = chance.min() > 0 and chance.max() < 1
    if is_binary and is_uncertain and chance.shape[-1] == 1:  # logs that serve every case
        logs = value * logit(chance.astype(float))
        logs += np.log1p(-chance, dtype=float)
        return logs
    masses = np.abs((1.0 - value) - chance)  # the chance for a one, and the rest for a zero
    if not (is_binary and is_uncertain):
        is_valid = (value >= 0) & (value <= 1) & (chance >= 0) & (chance <= 1)
        masses = np.where(is_valid, masses, 0.0)
    return quick_log(masses)


def _categorical(value: Ints, chances: Floats) -> Floats:
    last = chances.shape[-2] - 1
    levels = np.clip(value, 0, last)[..., None, :]
    chances = chances[(None,) * (levels.ndim - chances.ndim)]
    masses = np.take_along_axis(chances, levels, axis=-2)[..., 0, :]
    is_valid = (value >= 0) & (value <= last) & _sums_to_one(chances)
    return quick_log(np.where(is_valid, masses, 0.0))


def _sums_to_one(chances: Floats) -> Any:
    return np.abs(chances.sum(axis=-2) - 1) < _SUM_TOLERANCE


def _poisson(count: Ints, mean: Floats) -> Floats:
    logs = _times_log(count, mean.astype(float, copy=False))
    logs -= mean
    logs -= log_factorial(count)
    return logs


def _binomial(successes: Ints, trials: Ints, chance: Floats) -> Floats:
    failures = trials - successes
    log_ways = log_factorial(trials) - log_factorial(successes) - log_factorial(failures)
    chance = chance.astype(float, copy=False)
    return log_ways + _times_log(successes, chance) + _times_log(failures, 1 - chance)


def _negative_binomial(failures: Ints, successes: Floats, chance: Floats) -> Floats:
    chance = chance.astype(float, copy=False)
    logs = successes * quick_log(chance) + _times_log(failures, 1 - chance)
    return logs + log_ways_to_fail(failures, successes)


def log_ways_to_fail(failures: Ints, successes: Floats) -> Floats:
    """The negative binomial's coefficient; -inf for a negative count."""
    successes = successes.astype(float)
    rising = gammaln(np.maximum(failures, 0) + successes) - gammaln(successes)
    return rising - log_factorial(failures)


def _multinomial(counts: Ints, trials: Ints, chances: Floats) -> Floats:
    def term(count: Ints, chance: Floats) -> Floats:
        return _times_log(count, chance) - log_factorial(count)

    logs = log_factorial(trials) + sum_over_levels(term, counts, chances)
    return np.where((counts.sum(axis=-2) == trials) & _sums_to_one(chances), logs, -np.inf)


def _dirichlet_multinomial(counts: Ints, trials: Ints, concentrations: Floats) -> Floats:
    def term(count: Ints, concentration: Floats) -> Floats:
        return gammaln(count + concentration) - gammaln(concentration) - log_factorial(count)

    total = concentrations.sum(axis=-2)
    logs = log_factorial(trials) + gammaln(total) - gammaln(total + trials)
    logs = logs + sum_over_levels(term, counts, concentrations)
    is_valid = (counts.sum(axis=-2) == trials) & (concentrations.min(axis=-2) > 0)
    return np.where(is_valid, logs, -np.inf)


def sum_over_levels(term: Callable[[Ints, Floats], Floats], counts: Ints, by_level: Floats) -> Any:
    """Σ term(count, parameter) over the levels, where a count of zero adds nothing."""
    is_one_table = counts.ndim == 2 and by_level.shape == (len(counts), 1)
    if is_one_table and counts.dtype == np.int64:
        largest = int(counts.view(np.uint64).max(initial=0))  # a negative count wraps around
        if largest < counts.shape[1] / _CASES_PER_ENTRY:
            table = np.empty((len(counts), largest + 1))
            table[:] = term(np.arange(largest + 1), by_level.astype(float))
            return sum_of_lookups(table, np.ascontiguousarray(counts))
    # In a text, few of the counts are not zero.
    counts, by_level = np.broadcast_arrays(counts, by_level.astype(float, copy=False))
    *batch, _, cases = counts.shape
    seen = np.unravel_index(np.flatnonzero(counts != 0), counts.shape)
    if not len(seen[0]):
        return np.zeros((*batch, cases))
    owners = np.ravel_multi_index((*seen[:-2], seen[-1]), (*batch, cases))
    sums = np.bincount(owners, term(counts[seen], by_level[seen]), math.prod(batch) * cases)
    return sums.reshape(*batch, cases)


LOG_DENSITIES: dict[Family, Callable[..., Floats]] = {
    Family.NORMAL: _normal,
    Family.LOG_NORMAL: _log_normal,
    Family.STUDENT_T: _student_t,
    Family.MV_NORMAL: _multivariate_normal,
    Family.BERNOULLI: _bernoulli,
    Family.CATEGORICAL: _categorical,
    Family.POISSON: _poisson,
    Family.BINOMIAL: _binomial,
    Family.NEGATIVE_BINOMIAL: _negative_binomial,
    Family.MULTINOMIAL: _multinomial,
    Family.DIRICHLET_MULTINOMIAL: _dirichlet_multinomial,
}
