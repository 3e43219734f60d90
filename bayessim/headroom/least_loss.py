"""The least loss that any classifier could have, by a plug-in estimate on the learning curve.

The stack's own loss is too high by what it has yet to learn. That excess is read from a second
stack, trained on half the rows, in two parts:

- the gain from doubling the rows;
- the regret of the smaller stack's rule under the larger one's posterior.

Structure that is buried in noise is learnt far more slowly than clear structure, so both count in
proportion to the noise: the stack's loss over that of ignoring the features.

A loss is *paid* against a row's label, and *expected* under the stack's own posterior. The plug-in
estimate is a *blend* of the two.

The constants were set on the tuned tables and populations of `experiments/estimate_accuracy.py`.
Any loss seen on held-out rows bounds the least loss from above, and the result respects them all.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayessim.core import Estimate
from bayessim.headroom.held_out import CrossFit, HeldOutPosterior
from bayessim.headroom.intervals import HeldOutRows, at_most
from bayessim.headroom.measures import Measure
from bayessim.numerics.arrays import Floats, Ints, softmax

# Expected losses vary less than paid ones, but are too low where the stack is overconfident.
_PAID_WEIGHT = 0.25
_EXCESS_WEIGHT = 1.75
# A steep curve may be about to level off, so the value gives up no more than this share of the
# loss. The interval still reaches down by the rest.
_MOST_EXCESS = 0.12


@dataclass(frozen=True, eq=False)
class LeastLoss:
    """One measure, on the rows that the stack did not train on."""

    measure: Measure
    fit: CrossFit
    tested: HeldOutRows
    rivals: Sequence[Floats] = ()  # what other classifiers paid on each of those rows

    @cached_property
    def estimate(self) -> Estimate:
        competitors = [self.baseline, *map(self.observed, self.rivals)]
        seen = [self.held_out, *competitors]
        extrapolated = self._blended_losses.mean() - self.excess
        # What the stack paid is already part of the blend, so it bounds only the interval.
        value = min(extrapolated, *(other.value for other in competitors))
        found = self.tested.around(value, self._paid, self.measure.span, self._floor, "stack")
        low = found.interval[0] - self._reach
        low = min(low, self._best_learners_loss(), *(other.value for other in seen))
        high = min(found.interval[1] + self.excess / 2, *(other.interval[1] for other in seen))
        interval = max(low, self._floor), max(min(high, self.measure.guessing), found.value)
        return Estimate(found.value, found.error, interval, "stack")

    @cached_property
    def excess(self) -> float:
        """How much lower the stack's loss would be with unlimited rows."""
        most = _MOST_EXCESS * (self._blended_losses.mean() - self._floor)
        # Rules also keep changing on pure noise, so this is held to what was surely learnt.
        learnt = max(self._baseline_paid.mean() - self.held_out.interval[1], 0)
        return float(min(self._uncapped_excess, most, learnt))

    @property
    def held_out(self) -> Estimate:
        """What the stack paid."""
        return self.observed(self._paid)

    @property
    def baseline(self) -> Estimate:
        """What is paid by ignoring the features."""
        return self.observed(self._baseline_paid)

    def observed(self, paid: Floats) -> Estimate:
        found = self.tested.mean(paid, self.measure.span, self._floor)
        return at_most(found, self.measure.worst)

    def gap(self, paid: Floats) -> Estimate:
        """Paired by row. No rule beats the Bayes rule, so a negative gap counts as none."""
        value = paid.mean() - self.estimate.value
        found = self.tested.around(value, paid - self._blended_losses, self.measure.span)
        low, high = found.interval
        interval = max(low - self.excess / 2, 0), high + self._reach
        return Estimate(found.value, found.error, interval, found.method)

    def learning_curve(self) -> dict[int, Estimate]:
        """The stack's loss by the number of training rows."""
        curve = {}
        for smaller in (*self.fit.smaller[::-1], self.fit.full):
            shared = self._among_tested(smaller)
            outcomes = self.tested.outcomes[shared]
            # Against the full stack on the same rows, since a smaller one may be tested on fewer.
            smaller_loss = self._blended(smaller.posterior, outcomes).mean()
            rise = smaller_loss - self._blended_losses[shared].mean()
            curve[smaller.training_rows] = self.tested.around(
                self._blended_losses.mean() + rise,
                self._paid,
                self.measure.span,
                self._floor,
                "stack",
            )
        return curve

    @cached_property
    def _paid(self) -> Floats:
        return self.measure.losses(self.fit.full.posterior, self.tested.outcomes)

    @cached_property
    def _blended_losses(self) -> Floats:
        return self._blended(self.fit.full.posterior, self.tested.outcomes)

    @cached_property
    def _baseline_paid(self) -> Floats:
        outcomes = self.tested.outcomes
        return self.measure.losses(np.broadcast_to(outcomes.mean(axis=0), outcomes.shape), outcomes)

    @cached_property
    def _floor(self) -> float:
        """What is paid by knowing every label. Costs may put that above or below 0."""
        return float(self.measure.losses(self.tested.outcomes, self.tested.outcomes).mean())

    @cached_property
    def _last_doubling(self) -> tuple[float, float]:
        """Its gain and its regret."""
        half = self.fit.smaller[0]
        full = self.fit.full.posterior[self._among_tested(half)]
        expected = self.measure.losses(full, full).mean()
        gain = self.measure.losses(half.posterior, half.posterior).mean() - expected
        regret = self.measure.losses(half.posterior, full).mean() - expected
        return float(max(gain, 0)), float(max(regret, 0))

    @cached_property
    def _uncapped_excess(self) -> float:
        posterior = self.fit.full.posterior
        expected = self.measure.losses(posterior, posterior).mean()
        at_stake = self._baseline_paid.mean() - self._floor
        noise = np.clip((expected - self._floor) / at_stake, 0, 1) if at_stake > 0 else 0
        return float(_EXCESS_WEIGHT * noise * sum(self._last_doubling))

    @property
    def _reach(self) -> float:
        """How much further down the interval goes. A loss falling as 1 / rows has a gain to go."""
        gain, _ = self._last_doubling
        return max(self._uncapped_excess / 2, gain)

    def _blended(self, posterior: Floats, outcomes: Floats) -> Floats:
        expected = self.measure.losses(posterior, posterior)
        paid = self.measure.losses(posterior, outcomes)
        return (1 - _PAID_WEIGHT) * expected + _PAID_WEIGHT * paid

    def _best_learners_loss(self) -> float:
        posteriors = (softmax(scores.T) for scores in self.fit.full.learner_scores)
        return min(self.measure.losses(each, self.tested.outcomes).mean() for each in posteriors)

    def _among_tested(self, smaller: HeldOutPosterior) -> Ints:
        return np.searchsorted(self.fit.full.rows, smaller.rows)
