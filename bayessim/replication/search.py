"""The smallest training set that is good enough."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.stats import binomtest

from bayessim.classifiers import check_classifier
from bayessim.core import Estimate, Problem, Seed
from bayessim.core.checks import generator
from bayessim.replication.limit import approximation
from bayessim.replication.replications import score_replications
from bayessim.replication.sample_size_goal import SampleSizeGoal
from bayessim.replication.training import Training

_RESOLUTION = 1.01  # sizes closer than this differ by less than the simulation can tell
_FIRST_LOOK = 64
_CLEAR = 0.9999  # confidence at which a size is settled before all its replications have run


@dataclass(frozen=True)
class SampleSize:
    """`n` is None when no size will do, and `reason` then says why."""

    n: int | None
    interval: tuple[int, int | None] | None  # sizes that the simulation cannot rule out, at 95%
    probability: Estimate | None  # of being within the margin, at n
    failed: int  # fits at n that failed, all counted as misses
    tried: dict[int, Estimate]  # the probability at each size that was simulated
    reason: str = ""

    def __str__(self) -> str:
        if self.n is None or self.interval is None:
            return f"No training size will do: {self.reason}."
        low, high = self.interval
        span = f"{low:,} or more" if high is None else f"{low:,} to {high:,}"
        reached = f"within the margin with probability {self.probability}"
        return f"n = {self.n:,} (95% interval {span}): {reached}; {self.failed} fits failed"

    __repr__ = __str__


def sample_size(
    problem: Problem,
    estimator: Any,
    margin: float,
    probability: float = 0.9,
    *,
    training: Training | None = None,
    replications: int = 1000,
    largest: int = 100_000,
    rng: Seed = 0,
) -> SampleSize:
    """The smallest n at which P(ECM ≤ the oracle's + margin) reaches `probability`.

    A failed fit is a miss. `training` gives the design; its sizes and replications are not used.
    The search doubles n and then bisects, so it takes the probability to rise with n.

    >>> import bayessim as bs, pymc as pm
    >>> classes = {"a": pm.Normal.dist(0), "b": pm.Normal.dist(2)}
    >>> 55 < sample_size(bs.Problem(bs.from_distributions(classes)), bs.LDA(), 0.01).n < 80
    True
    """
    check_classifier(estimator)
    goal = SampleSizeGoal(margin, probability, replications, largest)
    goal.check(problem)
    least = len(problem.classes)
    extras: dict[str, Any] = {"calibration": False, "apparent": False, "cross_validation": 0}
    training = replace(training or Training(), sizes=[least], **extras)
    training.check(problem)
    seed = rng if isinstance(rng, int) and rng >= 0 else int(generator(rng).integers(2**62))
    limit = approximation(problem, estimator, training, seed)
    if limit is not None and limit.value - 4 * limit.error > margin:
        reason = f"even with unlimited data the regret is {limit}, above the margin of {margin:g}"
        return SampleSize(None, None, None, 0, {}, reason)
    return _Trials(problem, estimator, training, goal, seed).search(least, goal.largest)


class _Trials:
    """The chance of meeting the margin at each size, simulated once."""

    def __init__(
        self, problem: Problem, estimator: Any, training: Training, goal: SampleSizeGoal, seed: int
    ) -> None:
        self._regrets: Callable[[int, range], Any] = lambda n, numbers: score_replications(
            problem, {"": estimator}, training, n, numbers, seed
        )[""]["regret"]
        self._margin, self._target, self._replications = (
            goal.margin,
            goal.probability,
            goal.replications,
        )
        self._seen: dict[int, Any] = {}

    def search(self, least: int, largest: int) -> SampleSize:
        def first(bound: Callable[[Estimate], float]) -> int | None:
            return _first(lambda n: bound(self._chance(n)) >= self._target, least, largest)

        n = first(lambda chance: chance.value)
        if n is None:
            reason = f"at n = {largest:,} the probability is still {self._chance(largest)}"
            return SampleSize(None, None, None, 0, self._tried(), reason)
        low = first(lambda chance: chance.interval[1])
        # With too few replications, not even a clean sweep would show that the target is met.
        provable = _proportion(self._replications, self._replications).interval[0] >= self._target
        high = first(lambda chance: chance.interval[0]) if provable else None
        interval = (min(low or n, n), high and max(high, n))
        failed = int(np.isnan(self._seen[n]).sum())
        return SampleSize(n, interval, self._chance(n), failed, self._tried())

    def _tried(self) -> dict[int, Estimate]:
        return {n: self._chance(n) for n in sorted(self._seen)}

    def _chance(self, n: int) -> Estimate:
        regrets = self._seen.get(n, np.empty(0))
        while len(regrets) < self._replications and not self._settled(regrets):
            more = range(len(regrets), min(max(4 * len(regrets), _FIRST_LOOK), self._replications))
            regrets = self._seen[n] = np.append(regrets, self._regrets(n, more))
        return _proportion(int((regrets <= self._margin).sum()), len(regrets))

    def _settled(self, regrets: Any) -> bool:
        if not len(regrets):
            return False
        low, high = _proportion(int((regrets <= self._margin).sum()), len(regrets), _CLEAR).interval
        return not low <= self._target <= high


def _proportion(hits: int, count: int, level: float = 0.95) -> Estimate:
    low, high = binomtest(hits, count).proportion_ci(level, "wilson")
    smoothed = (hits + 0.5) / (count + 1)  # so that a clean sweep still has an error
    error = math.sqrt(smoothed * (1 - smoothed) / count)
    return Estimate(hits / count, error, (float(low), float(high)), "count")


def _first(holds: Callable[[int], bool], least: int, largest: int) -> int | None:
    """The least size at which `holds` turns true, by doubling and then bisection."""
    low, high = least - 1, least
    while not holds(high):
        if high == largest:
            return None
        low, high = high, min(2 * high, largest)
    while high > max(low + 1, low * _RESOLUTION):
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
