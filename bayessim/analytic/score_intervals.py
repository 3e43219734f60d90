"""With two classes, a rule cuts the difference T of their scores into intervals, one an action.

The expected loss of action a is proportional to loss[0, a] + exp(T) loss[1, a], a straight line
in the odds exp(T). The intervals are the pieces of the lower envelope of those lines.
"""

from dataclasses import dataclass

import numpy as np

from bayessim.analytic.tails import Tails
from bayessim.numerics.arrays import Floats
from bayessim.numerics.decision import lower_envelope


@dataclass(frozen=True, eq=False)
class ScoreIntervals:
    """The rule takes actions[i] where thresholds[i - 1] < T < thresholds[i]."""

    thresholds: Floats
    actions: list[int]
    action_count: int

    def table(self, tails: Tails) -> Floats:
        """Log masses and errors (2, ..., A), from the tails (..., thresholds) of T."""
        table = np.full((2, *tails.below.shape[:-1], self.action_count), -np.inf)
        if len(self.actions) == 1:
            table[0, ..., self.actions[0]] = 0
            return table
        table[..., self.actions[0]] = tails.below[..., 0], tails.below_error[..., 0]
        table[..., self.actions[-1]] = tails.above[..., -1], tails.above_error[..., -1]
        if len(self.actions) > 2:
            table[..., self.actions[1:-1]] = tails[..., :-1].up_to(tails[..., 1:])
        return table


def score_intervals(loss: Floats) -> ScoreIntervals:
    first, second = loss.tolist()
    actions, thresholds = lower_envelope(tuple(first), tuple(second))
    return ScoreIntervals(np.array(thresholds), list(actions), len(first))
