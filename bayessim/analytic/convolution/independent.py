"""Two classes with independent features, by convolution.

The difference T of the two scores is a sum of independent contributions, and `inversion` finds
its tails. Two kinds of outcome are counted exactly instead: those in which one feature makes T
infinite, and those in which every contribution is a point mass (by meeting in the middle).
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from bayessim.analytic.cells import Cells, score_factors
from bayessim.analytic.convolution.contributions import Contribution, contributions, differences
from bayessim.analytic.convolution.inversion import Sum, Tail, one_tail
from bayessim.analytic.query import Answer, Inapplicable, Query
from bayessim.analytic.score_intervals import ScoreIntervals, score_intervals
from bayessim.analytic.tails import Tails
from bayessim.core import Declined
from bayessim.numerics.arrays import Floats, log, log_sum
from bayessim.numerics.decision import TIE, least_loss
from bayessim.numerics.log_sums import log_difference

ACCURACY = 1e-5
_ROUNDING = 1e-9
_LARGEST_HALF = 2**17  # the point masses of a sum are listed as two halves of at most this many
_MOST_QUICK_PARTS = 16  # each takes about 5 ms


def independent(query: Query) -> Answer:
    if query.class_count != 2 or query.rule_count > 1 or query.regression:
        raise Inapplicable
    if query.form is not None and not query.form.separable:
        raise Declined("the rule multiplies features together, and they are not all Gaussian")
    parts = contributions(query)
    counts = [part.count for part in parts]
    cost = len(parts) * (1 + query.density_cost / 3)  # of one point of a lattice
    halves = _point_mass_halves(parts)
    tolerance = max(query.accuracy, ACCURACY) / 2
    intervals = score_intervals(query.loss)
    thresholds = intervals.thresholds - differences(query.offsets[0])
    tails = np.empty((4, 2, len(thresholds)))  # the fields of `Tails`, under each class
    for k in range(2):
        total = Sum([part.terms[k] for part in parts], counts, cost)
        for i, threshold in enumerate(thresholds):
            # A point mass on the threshold goes to the earlier of the two actions.
            split = threshold + math.copysign(TIE, intervals.actions[i + 1] - intervals.actions[i])
            discrete_tail = partial(_discrete_tail, halves, k, split) if halves else None
            tail = one_tail(total, threshold, discrete_tail, tolerance)
            tails[:, k, i] = _both_tails(parts, k, tail, total.log_mgf(0))
    table = intervals.table(Tails(*tails))
    _break_ties_at_infinity(table, parts, intervals, query.loss)
    log_values, log_errors = table[:, None]
    detail = "convolution of independent features"
    return Answer(log_values, log_errors, detail, ACCURACY, slow=len(parts) > _MOST_QUICK_PARTS)


def _both_tails(parts: Sequence[Contribution], k: int, tail: Tail, log_finite: float) -> Floats:
    """The fields of `Tails`, with the outcomes in which one feature settles the matter."""
    rest = log_difference(np.array(log_finite), np.array(tail.log_mass))
    finite = np.array([rest, tail.log_mass] if tail.above else [tail.log_mass, rest])
    masses = np.logaddexp(finite, _log_infinite(parts, k))
    # Mass that quadrature missed is in a sliver, which is as likely as the rest to be misjudged.
    lost_mass = 4 * sum(part.count * part.lost_mass[k] for part in parts)
    return np.append(masses, np.logaddexp(tail.log_error, masses + log(lost_mass + _ROUNDING)))


def _log_infinite(parts: Sequence[Contribution], k: int) -> Floats:
    """The log masses, under class k, of T = -inf and of T = inf."""
    chances = np.minimum([part.infinite[k] for part in parts], 1)
    log_never = [part.count for part in parts] @ np.log1p(-chances)
    return log_difference(np.zeros(2), log_never)


def _break_ties_at_infinity(
    table: Floats, parts: Sequence[Contribution], intervals: ScoreIntervals, loss: Floats
) -> None:
    """Where a class is certain, the outermost interval's action may tie with an earlier one."""
    log_values, log_errors = table
    when_certain = least_loss(log(np.eye(2)), loss)
    for k, outermost in enumerate([intervals.actions[0], intervals.actions[-1]]):
        chosen = when_certain[k]
        if chosen == outermost:
            continue
        moved = _log_infinite(parts, k)[k]
        log_values[k, outermost] = log_difference(log_values[k, outermost], moved)
        log_values[k, chosen] = np.logaddexp(log_values[k, chosen], moved)
        both = [outermost, chosen]
        log_errors[k, both] = np.logaddexp(log_errors[k, both], moved + log(_ROUNDING))


def _point_mass_halves(parts: Sequence[Contribution]) -> list[Cells]:
    """Two factors of the outcomes in which every contribution is a point mass.

    The list is empty if there are no such outcomes, or too many to list.
    """
    if not all(len(part.point_masses) for part in parts):
        return []
    each_feature = [part.point_masses for part in parts for _ in range(part.count)]
    try:
        factors = score_factors(each_feature, _LARGEST_HALF**2, _LARGEST_HALF)
    except Declined:
        return []
    while len(factors) < 2:
        factors.append(Cells.certain(2))
    return factors if len(factors) == 2 else []


def _discrete_tail(halves: Sequence[Cells], k: int, split: float, above: bool) -> float:
    """The log mass, under class k, of the pairs from the halves that add up to beyond `split`."""
    sign = -1 if above else 1
    first, second = halves
    second_values = sign * differences(second.keys)
    order = np.argsort(second_values)
    log_below = np.logaddexp.accumulate(np.append(-np.inf, second.log_mass[order, k]))
    reached = np.searchsorted(second_values[order], sign * (split - differences(first.keys)))
    return float(log_sum(first.log_mass[:, k] + log_below[reached]))
