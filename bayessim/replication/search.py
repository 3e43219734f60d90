"""The smallest training set that is good enough, by doubling and then bisection.

Each size is simulated once, and only until it is clear which side of the goal it falls on. The
interval of sizes comes from the same search on the two ends of each size's confidence interval.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.stats import binomtest

from bayessim.classifiers import check_classifier
from bayessim.core import Estimate, Population, Problem, Seed
from bayessim.core.checks import generator
from bayessim.core.confidence import LEVEL
from bayessim.evaluation.measured import Measured
from bayessim.evaluation.risks import as_problem
from bayessim.evaluation.score import scores_of
from bayessim.replication.instability import with_instability
from bayessim.replication.limit import approximation
from bayessim.replication.replications import score_replications
from bayessim.replication.results import Replications
from bayessim.replication.sample_size_goal import SampleSizeGoal
from bayessim.replication.scorers import scorer_for
from bayessim.replication.summary import summarise
from bayessim.replication.training import Training

_RESOLUTION = 1.01  # sizes closer than this differ by less than the simulation can tell
_FIRST_LOOK = 64  # replications
_GROWTH = 4  # of the replications, from one look to the next
_CLEAR = 0.9999  # confidence at which a size is settled before all its replications have run
_CLEAR_ERRORS = 4  # by which a limit must miss the goal, for there to be no search


@dataclass(frozen=True)
class SampleSize:
    """`n` is None when no size will do, and `reason` then says why."""

    goal: SampleSizeGoal
    n: int | None = None
    interval: tuple[int, int | None] | None = None  # sizes that the simulation cannot rule out
    probability: Estimate | None = None  # that one fit to n rows meets the bound
    mean: Estimate | None = None  # of the measure, at n
    failed: int = 0  # fits at n that failed or have no value, all counted as misses
    # The probability at each size that was simulated, or the mean if that is the goal.
    tried: dict[int, Estimate] = field(default_factory=dict)
    reason: str = ""

    def __str__(self) -> str:
        if self.n is None or self.interval is None:
            return f"No training size will do: {self.reason}."
        low, high = self.interval
        span = f"{low:,} or more" if high is None else f"{low:,} to {high:,}"
        return (
            f"n = {self.n:,} (95% interval {span}) for {self.goal}: "
            f"it reaches {self.tried[self.n]}; failed fits: {self.failed:,}"
        )

    __repr__ = __str__


class _Unreachable(Exception):
    """No size will do; the message says why."""


def sample_size(
    problem: Problem | Population,
    estimator: Any,
    margin: float | None = None,
    probability: float | None = None,
    *,
    measure: str | Callable[..., float] = "regret",
    at_least: float | None = None,
    at_most: float | None = None,
    training: Training | None = None,
    replications: int = 1000,
    largest: int = 100_000,
    rng: Seed = 0,
) -> SampleSize:
    """The smallest training set with which a classifier meets a goal on some measure.

    The search takes it that a goal which is met at n and at 2n is met at all larger sizes.

    Parameters
    ----------
    problem : Problem or Population
        A population alone has zero-one costs.
    estimator : classifier
        Any scikit-learn classifier.
    margin : float, optional
        The goal is to be within this of the oracle's value.
    probability : float, optional
        The chance that one fit must have of meeting the goal; a failed fit is a miss. By default
        it is 0.9 for a `margin`, while `at_least` and `at_most` bound the measure's mean.
    measure : str or callable
        Any measure that `Training` takes, if it gives one number.
    at_least, at_most : float, optional
        The goal is one or both of these bounds, in place of a `margin`.
    training : Training, optional
        How training sets are drawn and scored. Its sizes, replications and measures are not used.
    replications : int
        The most training sets to draw at one size.
    largest : int
        The largest size to try.
    rng : int or numpy.random.Generator
        Seeds the training sets.

    Returns
    -------
    SampleSize
        `n`, and the `interval` of sizes that the simulation cannot rule out at 95%. At that size,
        the `probability` of meeting the bound and the measure's `mean`. When no size will do, `n`
        is None and `reason` says why.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0), "b": pm.Normal.dist(2)})
    >>> 55 < bs.sample_size(population, bs.LDA(), margin=0.01).n < 80
    True
    >>> goal = {"measure": "calibration_slope", "at_least": 0.8, "probability": 0.8}
    >>> 35 < bs.sample_size(population, bs.LDA(), replications=256, **goal).n < 60
    True
    """
    check_classifier(estimator)
    goal = SampleSizeGoal(margin, probability, replications, largest, measure, at_least, at_most)
    is_root_seed = isinstance(rng, int) and rng >= 0
    seed = rng if is_root_seed else int(generator(rng).integers(2**62))
    return search(as_problem(problem), estimator, training or Training(), seed, goal)


def search(
    problem: Problem, estimator: Any, training: Training, seed: Any, goal: SampleSizeGoal
) -> SampleSize:
    goal.check(problem)
    training = replace(
        training,
        sizes=[len(problem.classes)],
        measures=[goal.sought],
        calibration=False,
        apparent=False,
        cross_validation=training.cross_validation if goal.sought.name.startswith("cv_") else 0,
    )
    training.check(problem)
    try:
        return _Search(problem, estimator, training, seed, goal).result()
    except _Unreachable as reason:
        return SampleSize(goal, reason=str(reason))


@dataclass(frozen=True)
class _Range:
    """The values that meet a goal."""

    low: float = -math.inf
    high: float = math.inf

    def holds(self, values: Any) -> Any:
        return (self.low <= values) & (values <= self.high)

    def overlaps(self, interval: tuple[float, float]) -> bool:
        return self.low <= interval[1] and interval[0] <= self.high

    def covers(self, interval: tuple[float, float]) -> bool:
        return self.low <= interval[0] and interval[1] <= self.high


_ENOUGH_SCORED = _Range(low=0.95)  # the share of the fits that a mean must rest on


class _Search:
    """One search, which keeps the replications that it has simulated at each size."""

    def __init__(
        self, problem: Problem, estimator: Any, training: Training, seed: int, goal: SampleSizeGoal
    ) -> None:
        self._problem, self._estimator, self._training = problem, estimator, training
        self._seed, self._goal = seed, goal
        self._bounds = self._reachable_bounds()  # on the measure
        # The range for what is estimated at each size: the mean, or the chance of being in bounds.
        self._target = self._bounds if goal.probability is None else _Range(low=goal.probability)
        self._simulated: dict[int, Replications] = {}

    def result(self) -> SampleSize:
        goal = self._goal
        n = self._first_size(lambda found, wanted: wanted.holds(found.value))
        if n is None:
            return SampleSize(goal, tried=self._tried(), reason=self._shortfall())
        low = self._first_size(lambda found, wanted: wanted.overlaps(found.interval))
        # With too few replications, not even a clean sweep would show that the goal is met.
        clean_sweep = _proportion(goal.replications, goal.replications)
        share_wanted = _ENOUGH_SCORED if goal.probability is None else self._target
        high = None
        if share_wanted.covers(clean_sweep.interval):
            high = self._first_size(lambda found, wanted: wanted.covers(found.interval))
        summary = summarise(self._measured(n))
        return SampleSize(
            goal,
            n,
            interval=(min(low or n, n), None if high is None else max(high, n)),
            probability=self._chance(n),
            mean=summary.estimate(),
            failed=summary.unscored,
            tried=self._tried(),
        )

    def _reachable_bounds(self) -> _Range:
        goal, measure = self._goal, self._goal.sought
        bounds = _Range(
            -math.inf if goal.at_least is None else goal.at_least,
            math.inf if goal.at_most is None else goal.at_most,
        )
        if goal.margin is None and measure.best is None:
            return bounds
        oracle = self._oracle_value()
        if goal.margin is not None:
            bounds = _Range(
                -math.inf if measure.best == "lowest" else oracle.value - goal.margin,
                math.inf if measure.best == "highest" else oracle.value + goal.margin,
            )
        elif not oracle.bound and not bounds.overlaps(_no_better_than(oracle, measure.best)):
            raise _Unreachable(f"even the oracle's {measure.name} is {oracle}")
        if measure.name == "regret":
            limit = approximation(self._problem, self._estimator, self._training, self._seed)
            if limit is not None and limit.value - _CLEAR_ERRORS * limit.error > bounds.high:
                remaining = f"even with unlimited data the regret is {limit}"
                raise _Unreachable(f"{remaining}, above the margin of {bounds.high:g}")
        return bounds

    def _oracle_value(self) -> Estimate:
        problem, measure = self._problem, self._goal.sought
        if measure.name == "regret":
            return Estimate.exact(0.0)
        found = scores_of(problem, problem.oracle, [measure], self._seed).get(measure.name)
        if found is None or not math.isfinite(found.value):
            raise _Unreachable(f"the oracle has no {measure.name} to compare with")
        return found

    def _first_size(self, is_met: Callable[[Estimate, _Range], bool]) -> int | None:
        """The least size whose conditions pass, or None if not even the largest does."""
        largest = self._goal.largest

        def holds(n: int) -> bool:
            self._settle(n)
            return all(is_met(*condition) for condition in self._conditions(n))

        low, high = len(self._problem.classes) - 1, len(self._problem.classes)
        # The wild fits to a handful of rows can meet a goal by chance, so twice the size must too.
        while not (holds(high) and holds(min(2 * high, largest))):
            if high == largest:
                return None
            low, high = high, min(2 * high, largest)
        while high > max(low + 1, low * _RESOLUTION):
            middle = (low + high) // 2
            if holds(middle):
                high = middle
            else:
                low = middle
        return high

    def _shortfall(self) -> str:
        largest = self._goal.largest
        self._settle(largest)
        reached = self._estimate(largest)
        failures = self._simulated[largest].failures
        if (failures != "").all():
            return f"at n = {largest:,} every fit still fails. {str(failures[0]).rstrip('.')}"
        if math.isnan(reached.value):
            return f"at n = {largest:,} too many fits fail or have no value"
        kind = "mean" if self._goal.probability is None else "probability"
        return f"at n = {largest:,} the {kind} is still {reached}"

    def _tried(self) -> dict[int, Estimate]:
        return {n: self._estimate(n) for n in sorted(self._simulated)}

    def _settle(self, n: int) -> None:
        """Run as many replications at size n as it takes to tell whether it meets the goal."""
        while not self._is_settled(n):
            earlier = [self._simulated[n]] if n in self._simulated else []
            done = sum(map(len, earlier))
            more = range(done, min(max(_GROWTH * done, _FIRST_LOOK), self._goal.replications))
            (found,) = score_replications(
                self._problem, {"": self._estimator}, self._training, n, more, self._seed
            ).values()
            self._simulated[n] = Replications.joined([*earlier, found])

    def _is_settled(self, n: int) -> bool:
        if n not in self._simulated:
            return False
        conditions = self._conditions(n, _CLEAR)
        is_met = all(wanted.covers(found.interval) for found, wanted in conditions)
        is_missed = not all(wanted.overlaps(found.interval) for found, wanted in conditions)
        return is_met or is_missed or len(self._simulated[n]) == self._goal.replications

    def _conditions(self, n: int, level: float = LEVEL) -> list[tuple[Estimate, _Range]]:
        """What is estimated at size n, each with its range. A mean must rest on most fits."""
        if self._goal.probability is not None:
            return [(self._chance(n, level), self._target)]
        summary = summarise(self._measured(n))
        scored = _proportion(summary.used, len(self._simulated[n]), level)
        return [(summary.estimate(level), self._target), (scored, _ENOUGH_SCORED)]

    def _estimate(self, n: int) -> Estimate:
        """The probability, or the mean if it counts."""
        (sought, _), *further_conditions = self._conditions(n)
        counts = all(wanted.holds(found.value) for found, wanted in further_conditions)
        return sought if counts else Estimate.unknown()

    def _chance(self, n: int, level: float = LEVEL) -> Estimate:
        values = self._measured(n).values
        return _proportion(int(self._bounds.holds(values).sum()), len(values), level)

    def _measured(self, n: int) -> Measured:
        scorer, name = scorer_for(self._problem, self._training, self._seed), self._goal.quantity
        replications = with_instability(scorer, self._simulated[n])
        if name in replications.quantities:
            return replications.quantities[name]
        if np.count_nonzero(replications.failures == "") > 1:
            causes = "the classifier gives no probabilities, or the measure gives several numbers"
            raise _Unreachable(f"its fits have no {name}: {causes}")
        return Measured.missing(len(replications))


def _no_better_than(oracle: Estimate, best: str | None) -> tuple[float, float]:
    """The values that any rule can have."""
    doubt = _CLEAR_ERRORS * oracle.error
    if best == "lowest":
        return oracle.value - doubt, math.inf
    return -math.inf, oracle.value + doubt


def _proportion(hits: int, count: int, level: float = LEVEL) -> Estimate:
    low, high = binomtest(hits, count).proportion_ci(level, "wilson")
    smoothed = (hits + 0.5) / (count + 1)  # so that a clean sweep still has an error
    error = math.sqrt(smoothed * (1 - smoothed) / count)
    return Estimate(hits / count, error, (float(low), float(high)), "count")
