"""With two classes, a rule cuts the difference T of their scores into bands, one an action."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bayessim.analytic.tails import Tails
from bayessim.numerics.arrays import Floats
from bayessim.numerics.decision import TIE


@dataclass(frozen=True, eq=False)
class Bands:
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


def bands(loss: Floats) -> Bands:
    """The lower envelope over T of the expected losses loss[0, a] + exp(T) loss[1, a]."""
    return _envelope(*map(tuple, loss.tolist()))


@lru_cache(maxsize=64)
def _envelope(first: tuple[float, ...], second: tuple[float, ...]) -> Bands:
    every = range(len(first))
    actions, thresholds = [min(every, key=lambda a: (first[a], second[a]))], []
    while rivals := [a for a in every if second[a] < second[actions[-1]]]:
        now = actions[-1]
        odds = {a: (first[a] - first[now]) / (second[now] - second[a]) for a in rivals}
        soonest = min(odds.values())
        tied = (a for a in rivals if odds[a] <= soonest * (1 + TIE))
        actions.append(min(tied, key=lambda a: second[a]))
        thresholds.append(math.log(soonest))
    return Bands(np.array(thresholds), actions, len(first))
