"""Estimates and intervals from held-out posteriors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayessim.core import Estimate
from bayessim.data.folds import Folds
from bayessim.montecarlo.intervals import estimate
from bayessim.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Best:
    estimate: Estimate
    losses: Floats  # (n,) each row's part in the estimate
    paid: Floats  # (n,) what the stack's action really cost
    allowance: float  # how much more the learners might yet gain from more rows


def least_loss_of(posteriors: Sequence[Floats], loss: Floats, labels: Ints, folds: Folds) -> Best:
    """From the posteriors of learners given all the training rows, and given half of them.

    The spread of the expected losses ignores that the posterior was itself fitted, so the error
    is that of losses as they are paid: binomial, for zero-one costs.
    """
    full, half = posteriors
    actions = (full @ loss).argmin(axis=1)
    charges = loss.T[actions]
    expected, paid = (full * charges).sum(axis=1), loss[labels, actions]
    variance = max((full * charges**2).sum(axis=1).mean() - expected.mean() ** 2, 0)
    # Expected losses vary less than paid ones, but are too low where the stack is overconfident.
    losses = 0.75 * expected + 0.25 * paid
    # An excess over the truth that falls as 1 / rows equals the gain from the last doubling.
    # The gain is noisy, so half of it is taken off the value, and half widens the interval.
    gain = min(((half @ loss).min(axis=1).mean() - expected.mean()) / 2, losses.mean() / 2)
    guessing = loss.mean(axis=1).max()  # an action at random costs no more
    losses, allowance = losses - max(gain, losses.mean() - guessing), max(gain, 0)
    deviation = math.sqrt(variance / folds.effective_rows)
    found = _estimate("stack", losses.mean(), deviation, loss, folds)
    low = max(min(found.interval[0] - allowance, paid.mean()), 0)
    high = min(max(found.interval[1] + allowance, paid.mean()), max(guessing, found.value))
    return Best(replace(found, interval=(low, high)), losses, paid, allowance)


def observed(paid: Floats, loss: Floats, folds: Folds) -> Estimate:
    return _estimate("held out", paid.mean(), folds.standard_error(paid), loss, folds)


def gap_between(paid: Floats, best: Best, loss: Floats, folds: Folds) -> Estimate:
    """Paired by row. No rule beats the Bayes rule, so a negative gap counts as none."""
    excess = paid - best.losses
    found = _estimate("held out", excess.mean(), folds.standard_error(excess), loss, folds)
    return replace(found, interval=(found.interval[0], found.interval[1] + best.allowance))


def _estimate(method: str, value: float, deviation: float, loss: Floats, folds: Folds) -> Estimate:
    found = estimate(method, value, deviation, float(np.max(loss)) / folds.effective_rows)
    return replace(found, interval=(found.interval[0], min(found.interval[1], loss.max())))
