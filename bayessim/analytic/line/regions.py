"""The intervals of a line on which rules take each action."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.log_sums import log_sum_by


@dataclass(frozen=True, eq=False)
class Regions:
    """Rule `rule[i]` takes `action[i]` from `start[i]` up to its next start, or for ever.

    Sorted by rule and start; each rule's first start is -inf. `slack` bounds a start's error.
    """

    rule: Ints
    start: Floats
    action: Ints
    slack: Floats

    @classmethod
    def tidy(cls, rule: Ints, start: Floats, action: Ints, slack: Floats) -> Self:
        """From changes in any order, some perhaps found twice."""
        order = np.lexsort([start, rule])
        repeat = (np.diff(rule[order]) == 0) & (np.diff(action[order]) == 0)
        kept = order[np.append(True, ~repeat)]
        return cls(rule[kept], start[kept], action[kept], slack[kept])

    @property
    def end(self) -> Floats:
        following = np.append(self.start[1:], -np.inf)
        return np.where(np.isneginf(following), np.inf, following)

    def by_action(self, log_masses: Floats, actions: int) -> Floats:
        """Sums in logs: (regions, ...) to (rules, actions, ...)."""
        rules = int(self.rule[-1]) + 1
        sums = log_sum_by(log_masses, self.rule * actions + self.action, rules * actions)
        return sums.reshape(rules, actions, *log_masses.shape[1:])
