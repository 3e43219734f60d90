"""The intervals of a line on which rules take each action."""

from collections.abc import Sequence
from dataclasses import dataclass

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

    @staticmethod
    def joined(parts: Sequence["Regions"]) -> "Regions":
        return Regions(
            np.concatenate([part.rule for part in parts]),
            np.concatenate([part.start for part in parts]),
            np.concatenate([part.action for part in parts]),
            np.concatenate([part.slack for part in parts]),
        )

    def tidied(self) -> "Regions":
        """Sorted, and without the changes that were found twice."""
        order = np.lexsort([self.start, self.rule])
        repeats = (np.diff(self.rule[order]) == 0) & (np.diff(self.action[order]) == 0)
        kept = order[np.append(True, ~repeats)]
        return Regions(self.rule[kept], self.start[kept], self.action[kept], self.slack[kept])

    @property
    def end(self) -> Floats:
        following = np.append(self.start[1:], -np.inf)
        return np.where(np.isneginf(following), np.inf, following)

    def by_action(self, log_masses: Floats, actions: int) -> Floats:
        """Sums in logs: (regions, ...) to (rules, actions, ...)."""
        rules = int(self.rule[-1]) + 1
        sums = log_sum_by(log_masses, self.rule * actions + self.action, rules * actions)
        return sums.reshape(rules, actions, *log_masses.shape[1:])
