"""Summary statistics of sequences.

The log likelihood ratio of two stationary processes is nearly a sum, over time, of one function
of a few neighbouring values. A learner that sees only the raw steps must find that function again
at every position. These averages over time span the usual ones: of level, spread, memory,
volatility and runs. They serve an exchangeable sample too. Longer memory is caught as in
indirect inference, by how well exponential averages of the past forecast the next value.
"""

from itertools import combinations

import numpy as np

from bayessim.numerics.arrays import Floats

SHORTEST_SEQUENCE = 5
_KNOTS = (-1.5, -0.75, 0.0, 0.75, 1.5)
_LAGS = (1, 2, 3, 4, 6, 8, 12)
_WINDOWS = (2, 4, 8, 16)
_MEMORIES = (0.4, 0.65, 0.85)  # the weight of the past in an exponential average
_STEADY_VARIANCES = (0.3, 1.5)  # added to a forecast variance, as the constant of a GARCH is
_TINY = 1e-6


def summaries(sequences: Floats) -> Floats:
    """Statistics (n, S) of standardised sequences (n, length, channels)."""
    channels = np.ascontiguousarray(sequences.T)  # cases last, so that averages add whole rows
    found = [statistic for channel in channels for statistic in _of_one(channel)]
    for first, second in combinations(channels, 2):
        found += _of_pair(first, second)
    return np.column_stack(found)


def _of_one(values: Floats) -> list[Floats]:
    length = len(values)
    centred = values - values.mean(axis=0)
    sizes = np.abs(centred)
    steps = np.diff(values, axis=0)
    found = [*_distribution(values), *_distribution(steps), *_distribution(centred)]
    for lag in _LAGS:
        if lag < length - 1:
            found += [_lagged(series, series, lag) for series in (values, centred, sizes)]
            found.append(np.abs(values[lag:] - values[:-lag]).mean(axis=0))
    pieces = [np.maximum(values, 0), np.minimum(values, 0), np.sign(values), np.square(values)]
    found += [_lagged(earlier, later, 1) for earlier in pieces for later in pieces]
    running = np.cumsum(values, axis=0)
    for window in _WINDOWS:
        if 2 * window <= length:
            found += _distribution((running[window:] - running[:-window]) / window**0.5)
    for memory in _MEMORIES:
        found += _forecast_scores(values, memory)
    return found


def _of_pair(first: Floats, second: Floats) -> list[Floats]:
    """How two channels move together, and how each leads the other."""
    product = _lagged(first, second, 0)
    cosine = product / np.sqrt(_lagged(first, first, 0) * _lagged(second, second, 0) + _TINY)
    dependence = -np.log(np.maximum(1 - cosine**2, _TINY))
    return [product, cosine, dependence, _lagged(first, second, 1), _lagged(second, first, 1)]


def _forecast_scores(values: Floats, memory: float) -> list[Floats]:
    """The terms of Gaussian log likelihoods whose mean, or variance, follows the recent past."""
    squares = np.square(values)
    level = _exponential_average(values, memory)
    found = [_lagged(level, values, 1), _lagged(level, level, 0), np.abs(level).mean(axis=0)]
    found.append(_lagged(np.tanh(2 * level), values, 1))
    volatility = _exponential_average(squares, memory)
    for steady in _STEADY_VARIANCES:
        variance = volatility + steady
        log_variance = np.log(variance[:-1]).mean(axis=0)
        found += [log_variance, log_variance + _lagged((1 + steady) / variance, squares, 1)]
    return found


def _exponential_average(series: Floats, memory: float) -> Floats:
    average = (1 - memory) * series
    average[0] += memory * series.mean(axis=0)
    for time in range(1, len(series)):
        average[time] += memory * average[time - 1]
    return average


def _distribution(series: Floats) -> list[Floats]:
    """The extremes, two moments, and the mean excess over each knot."""
    excesses = [np.maximum(series, knot).mean(axis=0) for knot in _KNOTS]
    moments = [series.mean(axis=0), _lagged(series, series, 0)]
    return [series.min(axis=0), series.max(axis=0), *moments, *excesses]


def _lagged(earlier: Floats, later: Floats, lag: int) -> Floats:
    pairs = len(earlier) - lag
    return np.einsum("tn,tn->n", earlier[:pairs], later[lag:]) / pairs
