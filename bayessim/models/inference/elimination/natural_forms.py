"""Exponential families, with their log densities as linear functions of a row's statistics.

Each function takes the shape of the value, and then each parameter with a last axis of states. It
gives None where the form does not hold, or would lose digits.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bayessim.models.graph.internals import Family
from bayessim.models.graph.log_densities import (
    LOG_ROOT_TWO_PI,
    log_factorial,
    log_ways_to_fail,
    sum_over_levels,
)
from bayessim.numerics.arrays import Floats, Ints, log

_MOST_RELATIVE_MEAN = 300  # in deviations; expanding a square costs its square, times 1e-16


class NaturalForm(NamedTuple):
    """log p(x) = Σ coefficients × statistics(x) + constants + base(x), for each element."""

    coefficients: Floats  # (elements, statistics, states)
    constants: Floats  # (elements, states)
    # From the value (..., rows) to the statistics (elements, statistics, rows), and Σ base(x).
    read: Callable[[Any], tuple[Floats, Any]]


def _by_element(array: Floats, shape: tuple[int, ...]) -> Floats:
    return np.broadcast_to(array, (*shape, array.shape[-1])).reshape(math.prod(shape), -1)


def _normal(shape: tuple[int, ...], mean: Floats, deviation: Floats) -> NaturalForm | None:
    mean, deviation = _by_element(mean, shape), _by_element(deviation, shape)
    centre = np.median(mean, axis=1, keepdims=True)
    scores = (mean - centre) / deviation
    if not np.abs(scores).max() < _MOST_RELATIVE_MEAN:
        return None

    def read(value: Floats) -> tuple[Floats, Any]:
        statistics = np.empty((len(centre), 2, value.shape[-1]))
        np.subtract(value.reshape(len(centre), -1), centre, out=statistics[:, 0])
        np.square(statistics[:, 0], out=statistics[:, 1])
        return statistics, 0.0

    coefficients = np.stack([scores / deviation, -0.5 / deviation**2], axis=1)
    return NaturalForm(coefficients, -0.5 * scores**2 - log(deviation) - LOG_ROOT_TWO_PI, read)


def _log_normal(shape: tuple[int, ...], mean: Floats, deviation: Floats) -> NaturalForm | None:
    normal = _normal(shape, mean, deviation)
    if normal is None:
        return None

    def read(value: Floats) -> tuple[Floats, Any]:
        flat = value.reshape(-1, value.shape[-1])
        logs = np.log(np.where(flat > 0, flat, 1.0))
        statistics, _ = normal.read(logs)
        return statistics, np.where((flat > 0).all(axis=0), -logs.sum(axis=0), -np.inf)

    return normal._replace(read=read)


def _multivariate_normal(
    shape: tuple[int, ...], mean: Floats, covariance: Floats
) -> NaturalForm | None:
    width, count = shape[-1], math.prod(shape[:-1])
    mean = _by_element(mean, shape).reshape(count, width, -1)
    centre = np.median(mean, axis=2, keepdims=True)
    by_state = np.moveaxis(covariance, -1, -3)
    signs, log_determinants = np.linalg.slogdet(by_state)
    if not (signs > 0).all():
        return None
    precision = np.moveaxis(np.linalg.inv(by_state), -3, -1)
    precision = _by_element(precision, (*shape, width)).reshape(count, width, width, -1)
    slopes = np.einsum("eijs,ejs->eis", precision, mean - centre)
    distances = (slopes * (mean - centre)).sum(axis=1)
    if not distances.max() < _MOST_RELATIVE_MEAN**2:
        return None
    rows, columns = np.triu_indices(width)

    def read(value: Floats) -> tuple[Floats, Any]:
        centred = value.reshape(count, width, -1) - centre
        return np.concatenate([centred, centred[:, rows] * centred[:, columns]], axis=1), 0.0

    curvatures = precision[:, rows, columns] * np.where(rows == columns, -0.5, -1.0)[:, None]
    constants = -(distances + _by_element(log_determinants, shape[:-1])) / 2
    coefficients = np.concatenate([slopes, curvatures], axis=1)
    return NaturalForm(coefficients, constants - width * LOG_ROOT_TWO_PI, read)


def _sum_of_log_factorials(counts: Ints) -> Floats:
    """Over all but the last axis."""
    flat = counts.reshape(-1, counts.shape[-1])
    return sum_over_levels(lambda count, _: log_factorial(count), flat, np.ones((len(flat), 1)))


def _poisson(shape: tuple[int, ...], mean: Floats) -> NaturalForm:
    mean = _by_element(mean, shape)

    def read(value: Any) -> tuple[Floats, Any]:
        counts = value.reshape(len(mean), 1, -1)
        return np.maximum(counts, 0.0), -_sum_of_log_factorials(counts)

    return NaturalForm(log(mean)[:, None], -mean, read)


def _binomial(shape: tuple[int, ...], trials: Floats, chance: Floats) -> NaturalForm | None:
    if np.ptp(trials, axis=-1).any():
        return None
    trials, chance = _by_element(trials, shape)[:, :1].astype(int), _by_element(chance, shape)

    def read(value: Any) -> tuple[Floats, Any]:
        successes = value.reshape(len(chance), -1)
        counts = np.stack([successes, trials - successes], axis=1)
        log_ways = log_factorial(trials).sum() - _sum_of_log_factorials(counts)
        return np.maximum(counts, 0.0), log_ways

    coefficients = np.stack([log(chance), np.log1p(-chance)], axis=1)
    return NaturalForm(coefficients, np.zeros(chance.shape), read)


def _bernoulli(shape: tuple[int, ...], chance: Floats) -> NaturalForm | None:
    return _binomial(shape, np.ones(chance.shape), chance)


def _negative_binomial(shape: tuple[int, ...], successes: Floats, chance: Floats) -> NaturalForm:
    """Its successes are fixed, or it would have no formula."""
    successes, chance = _by_element(successes, shape)[:, :1], _by_element(chance, shape)

    def read(value: Any) -> tuple[Floats, Any]:
        failures = value.reshape(len(chance), -1)
        log_ways = sum_over_levels(log_ways_to_fail, failures, successes)
        return np.maximum(failures[:, None], 0.0), log_ways

    return NaturalForm(np.log1p(-chance)[:, None], successes * log(chance), read)


def _multinomial(shape: tuple[int, ...], trials: Floats, chances: Floats) -> NaturalForm | None:
    if np.ptp(trials, axis=-1).any():
        return None
    trials = _by_element(trials, shape[:-1])[:, :1].astype(int)
    log_chances = log(_by_element(chances, shape)).reshape(len(trials), shape[-1], -1)

    def read(value: Any) -> tuple[Floats, Any]:
        counts = value.reshape(len(trials), shape[-1], -1)
        log_ways = log_factorial(trials).sum() - _sum_of_log_factorials(counts)
        is_valid = (counts.sum(axis=1) == trials).all(axis=0)
        return np.maximum(counts, 0.0), np.where(is_valid, log_ways, -np.inf)

    return NaturalForm(log_chances, np.zeros((len(trials), log_chances.shape[-1])), read)


NATURAL_FORMS: dict[Family, Callable[..., NaturalForm | None]] = {
    Family.NORMAL: _normal,
    Family.LOG_NORMAL: _log_normal,
    Family.MV_NORMAL: _multivariate_normal,
    Family.POISSON: _poisson,
    Family.BERNOULLI: _bernoulli,
    Family.BINOMIAL: _binomial,
    Family.NEGATIVE_BINOMIAL: _negative_binomial,
    Family.MULTINOMIAL: _multinomial,
}
