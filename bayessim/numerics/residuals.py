"""Whether yes/no events happen as often as their stated chances say, wherever one looks.

Cases are sorted by many functions of their features. In each range of each function, the events
are counted and their chances summed. Bennett's inequality bounds the probability of so large a
gap, and Bonferroni's covers all the ranges. The bound holds at every sample size, provided that
the events are independent given the features. It also holds when a fixed number of events falls
at random among the cases (Hoeffding's comparison of sampling with and without replacement).
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from bayessim.numerics.arrays import HUGE, Bools, Floats, nearest_quantiles
from bayessim.numerics.jit import kernel, simd_kernel

# Ranges end at these quantiles, which crowd into the tails.
_LOWER_CUTS = np.array([1 / 256, 1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 4, 3 / 8])
_CUTS = np.concatenate([_LOWER_CUTS, [1 / 2], 1 - _LOWER_CUTS[::-1]])
_MOST_COLUMNS = 48
_MOST_PAIRS = 48
_KEPT_BITS, _BITS_OF_A_FLOAT = 16, 53
_ROWS_FOR_SCALE, _CASES_FOR_CUTS = 1024, 4096
_VALUES_IN_CACHE = 2**15
_SUMMARIES = (
    "the mean of the features",
    "the spread of the features",
    "the size of the features",
    "the steps between features",
)


@dataclass(frozen=True)
class Departure:
    """The range in which the events are furthest from their chances."""

    function: str
    event: int
    observed: int
    expected: float
    p_value: float  # an upper bound, which allows for every range that was tried


def feature_functions(rows: Floats, names: Sequence[str]) -> dict[str, Floats]:
    """Functions (n,) by name: columns, products that show dependence, and summaries of a row."""
    columns = _evenly_spaced(len(names), _MOST_COLUMNS)
    functions = {names[at]: coarse(rows[:, at]) for at in columns}
    if len(names) == 1:
        return functions
    centre, scale = _centre_and_scale(coarse(rows[:_ROWS_FOR_SCALE]))
    step = max(_VALUES_IN_CACHE // len(names), 1)
    chosen_scores, summaries = [], []
    for start in range(0, len(rows), step):
        scores = _squashed(coarse(np.ascontiguousarray(rows[start : start + step])), centre, scale)
        chosen_scores.append(scores[:, columns])
        summaries.append(_summaries(scores))
    by_column = dict(zip(columns, np.concatenate(chosen_scores).T, strict=True))
    pairs = list(combinations(columns, 2))
    for at in _evenly_spaced(len(pairs), _MOST_PAIRS):
        first, second = pairs[at]
        functions[f"{names[first]} × {names[second]}"] = by_column[first] * by_column[second]
    return functions | dict(zip(_SUMMARIES, np.hstack(summaries), strict=True))


@simd_kernel
def _summaries(scores: Floats) -> Floats:
    """The `_SUMMARIES` (4, n), as sums: only their order among the rows is ever used."""
    summaries, width = np.empty((len(_SUMMARIES), len(scores))), scores.shape[1]
    for i, row in enumerate(scores):
        total = squares = spread = steps = 0.0
        for j in range(width):
            total += row[j]
            squares += row[j] ** 2
        for j in range(width):
            spread += (row[j] - total / width) ** 2
        for j in range(width - 1):
            steps += (row[j + 1] - row[j]) ** 2
        summaries[:, i] = total, spread, squares, steps
    return summaries


def coarse(values: Floats) -> Floats:
    """Without the last digits, whose rounding can betray how a value was computed.

    Values that are equal but for rounding would otherwise be sorted by class, or by sampler.
    """
    dropped = _BITS_OF_A_FLOAT - _KEPT_BITS
    bits = np.asarray(values, dtype=float).view(np.int64)
    return ((bits + (1 << dropped - 1)) & -(1 << dropped)).view(float)  # rounded to the nearest


def largest_departure(
    functions: Mapping[str, Floats], events: Bools, chances: Floats, excused: int = 0
) -> Departure:
    """`events` and `chances` are (n, E). Up to `excused` cases may have had other chances."""
    places = np.array([_bins(values) for values in functions.values()])
    terms = np.hstack([events, chances, chances * (1 - chances)])
    observed, expected, variance = np.split(_range_sums(_bin_sums(places, terms)), 3, axis=2)
    variance = np.maximum(variance, 1e-9)
    gap = np.maximum(np.abs(observed - expected) - excused, 0)
    exponent = (variance + gap) * np.log1p(gap / variance) - gap
    worst = np.unravel_index(exponent.argmax(), exponent.shape)
    p_value = min(2 * exponent.size * float(np.exp(-exponent[worst])), 1.0)
    function, _, event = worst
    name = list(functions)[function]
    return Departure(name, int(event), int(observed[worst]), float(expected[worst]), p_value)


def _evenly_spaced(count: int, most: int) -> list[int]:
    """Up to `most` positions, evenly spaced among `count`."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


def _centre_and_scale(some_rows: Floats) -> tuple[Floats, Floats]:
    finite = np.clip(np.where(np.isnan(some_rows), 0.0, some_rows), -HUGE, HUGE)
    low, high = nearest_quantiles(finite, [0.1, 0.9])
    return (low + high) / 2, np.where(high > low, high - low, 1)


@kernel
def _squashed(rows: Floats, centre: Floats, scale: Floats) -> Floats:
    """Each column centred, scaled and squashed into (-1, 1), so that no heavy tail dominates."""
    scores = np.empty(rows.shape)
    for i in range(len(rows)):
        for j in range(len(centre)):
            finite = 0.0 if math.isnan(rows[i, j]) else min(max(rows[i, j], -HUGE), HUGE)
            scores[i, j] = (finite - centre[j]) / (scale[j] + abs(finite - centre[j]))
    return scores


def _bins(values: Floats) -> NDArray[np.int8]:
    """The bin of each case. Missing values come last, as in a sort."""
    some = np.sort(values[:: 1 + len(values) // _CASES_FOR_CUTS])
    return _cuts_passed(np.ascontiguousarray(values), some[(_CUTS * len(some)).astype(int)])


@kernel
def _cuts_passed(values: Floats, cuts: Floats) -> NDArray[np.int8]:
    """Ties go outwards at each end, so that a rare value of a discrete feature stands alone."""
    bins = np.empty(len(values), dtype=np.int8)
    for i in range(len(values)):
        passed = 0
        for cut in range(len(_CUTS)):
            passed += values[i] >= cuts[cut] if cut < len(_LOWER_CUTS) else values[i] > cuts[cut]
        bins[i] = len(_CUTS) if math.isnan(values[i]) else passed
    return bins


@kernel
def _bin_sums(places: NDArray[np.int8], terms: Floats) -> Floats:
    """Sums (function, bin, T) of terms (n, T), from each case's bins (function, n)."""
    sums = np.zeros((len(places), len(_CUTS) + 1, terms.shape[1]))
    for function in range(len(places)):
        for i in range(len(terms)):
            place = places[function, i]
            for term in range(terms.shape[1]):
                sums[function, place, term] += terms[i, term]
    return sums


def _range_sums(by_bin: Floats) -> Floats:
    """Sums (function, range, T) over every run of neighbouring bins."""
    running = np.pad(by_bin.cumsum(axis=1), ((0, 0), (1, 0), (0, 0)))
    starts, stops = np.triu_indices(running.shape[1], 1)
    return running[:, stops] - running[:, starts]
