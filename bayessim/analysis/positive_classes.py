"""The classes split in two: those that should raise an alarm, and the rest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from bayessim.core import Confusion, Estimate, InputError, Problem
from bayessim.core.errors import suggest
from bayessim.numerics.arrays import Bools, Floats

type Positive = str | Sequence[str] | None

_COMMON_PRIOR = 0.8 - 1e-9  # no alarm is raised for a class this common


@dataclass(frozen=True, eq=False)
class PositiveClasses:
    """An alarm is an action that names a positive class. Weights are for `Confusion.total`."""

    problem: Problem
    positive: Bools  # (K,)

    @classmethod
    def of(cls, problem: Problem, positive: Positive = None) -> Self:
        """By default one class is negative: any that holds 80% of cases, or else the first."""
        classes = problem.classes
        key = ("analysis", "positive")
        if positive is None:
            negative = (problem.population.priors >= _COMMON_PRIOR).argmax()
            return cls(problem, np.arange(len(classes)) != negative)
        names = [str(name) for name in np.ravel(positive)]
        for name in names:
            if name not in classes:
                raise InputError(
                    f"positive names no class: {name!r}. {suggest(name, classes)}", key
                )
        chosen = np.isin(classes, names)
        if chosen.all() or not chosen.any():
            raise InputError(f"positive is {positive!r}; name some classes, but not all.", key)
        return cls(problem, chosen)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(compress(self.problem.classes, self.positive))

    @property
    def name(self) -> str:
        """As they are called in a sentence."""
        names = self.names
        if len(names) > 3:
            return f"{names[0]} or {len(names) - 1} other classes"
        return " or ".join(names)

    @property
    def prevalence(self) -> float:
        return float(self.problem.population.priors[self.positive].sum())

    @property
    def alarms(self) -> Bools:
        """(A,) the actions that name a positive class."""
        return np.pad(self.positive, (0, len(self.problem.actions) - len(self.positive)))

    @property
    def false_alarms(self) -> Floats:
        """(K, A) weights whose total is P(alarm | negative)."""
        return np.outer(~self.positive, self.alarms) / (1 - self.prevalence)

    @property
    def detections(self) -> Floats:
        """(K, A) weights whose total is P(alarm | positive)."""
        return np.outer(self.positive, self.alarms) / self.prevalence

    @property
    def misses(self) -> Floats:
        """(K, A) weights whose total is P(no alarm | positive)."""
        return np.outer(self.positive, ~self.alarms) / self.prevalence

    def power_of(self, table: Confusion) -> Estimate:
        return _at_most_one(table.total(self.detections))

    def false_alarm_of(self, table: Confusion) -> Estimate:
        return _at_most_one(table.total(self.false_alarms))

    def ratio_test(self, threshold: float) -> Floats:
        """The loss whose Bayes rule alarms where f(x | positive) / f(x | negative) > threshold."""
        if threshold > 1:  # either form keeps the loss finite
            loss = self.misses / threshold + self.false_alarms
        else:
            loss = self.misses + threshold * self.false_alarms
        # One action stands for each side, and the others are made too dear to tie with it.
        spare = np.ones(loss.shape[1], dtype=bool)
        spare[[self.positive.argmax(), self.positive.argmin()]] = False
        loss[:, spare] = 2 * loss.max(axis=1, keepdims=True)
        return loss


def _at_most_one(rate: Estimate) -> Estimate:
    """A class's simulated mass can be a little above the prior that divides it."""
    low, high = rate.interval
    return replace(rate, value=min(rate.value, 1.0), interval=(min(low, 1.0), min(high, 1.0)))
