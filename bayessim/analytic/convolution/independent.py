"""The confusion table of two classes from the distribution of the sum of the shares."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from bayessim.analytic.cells import Cells, score_factors
from bayessim.analytic.convolution.contributions import Share, shares
from bayessim.analytic.convolution.inversion import Sum, Tail, one_tail
from bayessim.analytic.score_intervals import bands
from bayessim.analytic.tails import Tails
from bayessim.analytic.task import Answer, Inapplicable, Task
from bayessim.core import Declined
from bayessim.numerics.arrays import Floats, log, log_sum
from bayessim.numerics.decision import TIE, least_loss
from bayessim.numerics.log_sums import log_difference

ACCURACY = 1e-5
_ROUNDING = 1e-9
_HALF = 2**17  # the atoms of a sum are listed exactly as two halves of at most this many


def independent(task: Task) -> Answer:
    if len(task.loss) != 2 or len(task.offsets) > 1:
        raise Inapplicable
    if task.form is not None and not task.form.separable:
        raise Declined("the rule multiplies features together, and they are not all Gaussian")
    found, cut = shares(task), bands(task.loss)
    halves, tolerance = _atom_halves(found), max(task.accuracy, ACCURACY) / 2
    cost = len(found) * (1 + task.density_cost / 3)
    tails = np.empty((4, 2, len(cut.thresholds)))
    for i, threshold in enumerate(cut.thresholds - (task.offsets[0, 1] - task.offsets[0, 0])):
        # An atom on the threshold goes to the earlier of the two actions.
        split = threshold + math.copysign(TIE, cut.actions[i + 1] - cut.actions[i])
        for k in range(2):
            of_atoms = partial(_atom_tail, halves, k, split) if halves else None
            whole = Sum([share.terms[k] for share in found], [share.count for share in found], cost)
            tail = one_tail(whole, threshold, of_atoms, tolerance)
            tails[:, k, i] = _both_tails(found, k, tail, whole.log_mgf(0))
    table = cut.table(Tails(*tails))
    for k, first in enumerate(least_loss(log(np.eye(2)), task.loss)):
        # Where class k is certain, the outermost band's action may tie with an earlier one.
        if (action := cut.actions[-k]) != first:
            mass = _infinite(found, k)[k]
            table[0, k, action] = log_difference(table[0, k, action], mass)
            table[:, k, first] = np.logaddexp(table[:, k, first], mass + log([1, _ROUNDING]))
            table[1, k, action] = np.logaddexp(table[1, k, action], mass + log(_ROUNDING))
    values, errors = table[:, None]
    return Answer(values, errors, "convolution of independent features", ACCURACY)


def _both_tails(found: Sequence[Share], k: int, tail: Tail, log_finite: float) -> Floats:
    """The fields of `Tails`, with the outcomes in which one feature settles the matter."""
    counts = np.array([share.count for share in found])
    rest = log_difference(np.array(log_finite), np.array(tail.log_mass))
    finite = np.array([rest, tail.log_mass] if tail.above else [tail.log_mass, rest])
    masses = np.logaddexp(finite, _infinite(found, k))
    # Mass that quadrature missed is in a sliver, which is as likely as the rest to be misjudged.
    missing = 4 * (counts @ [share.missing[k] for share in found])
    return np.append(masses, np.logaddexp(tail.log_error, masses + log(missing + _ROUNDING)))


def _infinite(found: Sequence[Share], k: int) -> Floats:
    """The log masses, under class k, of T = -inf and of T = inf."""
    chances = np.minimum([share.infinite[k] for share in found], 1)
    return log_difference(np.zeros(2), [share.count for share in found] @ np.log1p(-chances))


def _atom_halves(found: Sequence[Share]) -> list[Cells]:
    """Two factors of the outcomes in which every share is an atom; none if too many, or none."""
    if not all(len(share.atoms) for share in found):
        return []
    parts = [share.atoms for share in found for _ in range(share.count)]
    try:
        factors = score_factors(parts, _HALF**2, _HALF)
    except Declined:
        return []
    return [*factors, Cells(*np.zeros((2, 1, 2)))][:2] if len(factors) <= 2 else []


def _atom_tail(halves: Sequence[Cells], k: int, split: float, above: bool) -> float:
    sign = -1 if above else 1
    first, second = (sign * (half.keys[:, 1] - half.keys[:, 0]) for half in halves)
    order = np.argsort(second)
    below = np.logaddexp.accumulate(np.append(-np.inf, halves[1].log_mass[order, k]))
    reached = np.searchsorted(second[order], sign * split - first)
    return float(log_sum(halves[0].log_mass[:, k] + below[reached]))
