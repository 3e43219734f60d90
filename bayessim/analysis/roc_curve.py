"""The likelihood-ratio tests of one side against the other: all of them, or the best at a level."""

import heapq
import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from bayessim.analysis.checks import probability
from bayessim.analysis.finding import Finding, derived, quoted
from bayessim.analysis.positive_classes import Positive, PositiveClasses
from bayessim.core import Confusion, Estimate, ExactConfusion, Population, Problem
from bayessim.core.checks import whole_number
from bayessim.core.limits import check_limit
from bayessim.evaluation.scorer import Scorer
from bayessim.numerics.arrays import log
from bayessim.numerics.decision import TIE

POINTS = 100
_STRICT = (1e2, 1e3, 1e4, 1e5, 1e6)  # these add little area, but rare classes are decided there
_MOST_STEPS = 100
_LOG_RANGE = 690.0  # of thresholds that a float can hold


@dataclass(frozen=True, eq=False)
class _Test:
    threshold: float  # also the slope of the curve here
    table: Confusion
    false_alarm: Estimate
    power: Estimate
    miss: Estimate  # 1 - power, with the digits that a power near 1 loses

    def __lt__(self, other: "_Test") -> bool:
        return self.threshold > other.threshold


def _test(scorer: Scorer, sides: PositiveClasses, threshold: float) -> _Test:
    if 0 < threshold < math.inf:
        table = scorer.bayes_table(sides.ratio_test(threshold))
    else:
        cells = np.zeros(sides.misses.shape)
        cells[:, sides.positive.argmin() if threshold else sides.positive.argmax()] = 1
        table = ExactConfusion(scorer.population.priors, log(cells), log(0 * cells))
    rates = (sides.false_alarms, sides.detections, sides.misses)
    return _Test(threshold, table, *map(table.total, rates))


def _step(strict: _Test, lax: _Test) -> tuple[float, float]:
    """The false alarms and the power that the laxer test adds."""
    run = lax.false_alarm.value - strict.false_alarm.value
    if lax.power.value < 0.5:
        return run, lax.power.value - strict.power.value
    return run, strict.miss.value - lax.miss.value


def _room(strict: _Test, lax: _Test) -> float:
    """The area between the chord and the two tangents, which holds the concave curve."""
    run, rise = _step(strict, lax)
    if run <= 0 or rise <= 0:
        return 0.0
    below, above = rise - lax.threshold * run, run - rise / strict.threshold
    if below <= 1e-11 * rise or above <= 1e-11 * run:
        return 0.0
    return below * above / (2 * (1 - lax.threshold / strict.threshold))


def _trace(scorer: Scorer, sides: PositiveClasses, points: int) -> list[_Test]:
    """Split the roomiest chord at its own slope. This finds every corner of a discrete curve."""
    tests = [_test(scorer, sides, t) for t in (math.inf, *_STRICT[: points // 10][::-1], 0.0)]
    chords = sorted((-_room(*pair), *pair) for pair in pairwise(tests))
    while len(tests) < points and chords[0][0] < 0:
        _, strict, lax = heapq.heappop(chords)
        run, rise = _step(strict, lax)
        tests.append(_test(scorer, sides, min(rise / run, math.exp(_LOG_RANGE))))
        for pair in pairwise([strict, tests[-1], lax]):
            heapq.heappush(chords, (-_room(*pair), *pair))
    return sorted(tests)


def _area(tests: list[_Test], sides: PositiveClasses) -> Estimate:
    steps = np.array([_step(*pair) for pair in pairwise(tests)])
    misses = np.array([test.miss.value for test in tests])
    above_chords = steps[:, 0] @ (misses[1:] + misses[:-1]) / 2
    # A parabola fills two thirds of the room between its chord and its tangents.
    bulge = 2 / 3 * sum(_room(*pair) for pair in pairwise(tests))
    padded = np.pad(np.abs(steps), ((1, 1), (0, 0)))
    reaches = (padded[1:] + padded[:-1]) / 2
    shifts = [
        test.table.total(run * sides.misses + rise * sides.false_alarms)
        for test, (run, rise) in zip(tests, reaches, strict=True)
    ]
    return derived(1 - above_chords + bulge, bulge + sum(s.error for s in shifts), shifts)


def roc(
    problem: Problem | Population, positive: Positive = None, points: int = POINTS, **options: Any
) -> Finding:
    """The best power at each false-alarm rate, and `auc`, the area under that curve.

    Columns: `likelihood_ratio` (the threshold), `false_alarm` and `power`. `oracle_false_alarm`
    and `oracle_power` are the Bayes rule's operating point. The error of `auc` falls as 1/points².

    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> round(bs.analysis.roc(population).auc.value, 5)
    0.92135
    """
    scorer = Scorer(problem, **options)
    sides = PositiveClasses.of(scorer.problem, positive)
    check_limit("curve points", whole_number(points, "points", least=3))
    tests = _trace(scorer, sides, int(points))
    auc, oracle = _area(tests, sides), scorer.bayes_table(scorer.problem.costs.matrix)
    false_alarm, power = oracle.total(sides.false_alarms), oracle.total(sides.detections)
    summary = (
        f"The best possible ROC curve for {sides.name} has an area of {quoted(auc)}. The Bayes "
        f"rule detects {quoted(power)} of these cases at a false-alarm rate of "
        f"{quoted(false_alarm)}."
    )
    if scorer.problem.costs.rejects.any():
        summary += " Only naming a positive class counts as an alarm."
    facts = {"auc": auc, "oracle_false_alarm": false_alarm, "oracle_power": power}
    rows = [
        {
            "likelihood_ratio": test.threshold,
            "false_alarm": test.false_alarm,
            "power": test.power,
        }
        for test in (tests[0], *(lax for strict, lax in pairwise(tests) if any(_step(strict, lax))))
    ]
    return Finding.of(summary, facts, rows)


def _bracket(scorer: Scorer, sides: PositiveClasses, level: float) -> tuple[_Test, _Test]:
    """Neighbouring tests with false-alarm rates at most `level`, and above it."""
    strict, lax = _test(scorer, sides, math.inf), _test(scorer, sides, 0.0)
    for _ in range(_MOST_STEPS):
        run, rise = _step(strict, lax)
        if not _room(strict, lax) or run <= 1e-9 * level + lax.false_alarm.error / 10:
            break
        test = _test(scorer, sides, min(rise / run, math.exp(_LOG_RANGE)))
        within = test.false_alarm.value <= level * (1 + TIE)
        strict, lax = (test, lax) if within else (strict, test)
    return strict, lax


def neyman_pearson(
    problem: Problem | Population, false_alarm: float, positive: Positive = None, **options: Any
) -> Finding:
    """The most powerful likelihood-ratio test whose false-alarm rate is at most `false_alarm`.

    `rule` names the first positive class where f(x | positive) / f(x | negative) is above
    `likelihood_ratio`, and has the rates `false_alarm` and `power`. On discrete features it may
    fall short of the level; alarming by lot on a share `tie_share` of the cases at that
    ratio uses the level in full, for a power of `randomised_power`.

    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> round(bs.analysis.neyman_pearson(population, 0.05).power.value, 5)
    0.63876
    """
    level, scorer = probability(false_alarm, "false_alarm"), Scorer(problem, **options)
    sides = PositiveClasses.of(scorer.problem, positive)
    strict, lax = _bracket(scorer, sides, level)
    (run, rise), power = _step(strict, lax), strict.power
    spare = level - strict.false_alarm.value
    tied = rise > 0 and spare > 1e-6 * level + 2 * strict.false_alarm.error
    # Just above the ratio of the tied cases, so that rounding cannot let them in.
    threshold = rise / run * (1 + 1e-9) if tied else strict.threshold
    ends = [power, lax.power]
    error = max(end.error for end in ends) + strict.false_alarm.error * rise / run
    randomised = derived(power.value + rise * spare / run, error, ends)
    summary = (
        f"Held to a false-alarm rate of {level:g}, the best test for {sides.name} alarms where the "
        f"likelihood ratio is above {threshold:.6g}. Its power is {quoted(power)} at a "
        f"false-alarm rate of {quoted(strict.false_alarm)}."
    )
    if tied:
        summary += f" Settling ties by lot raises the power to {quoted(randomised)}."
    facts = {
        "level": level,
        "likelihood_ratio": threshold,
        "false_alarm": strict.false_alarm,
        "power": power,
        "tie_share": spare / run if tied else 0.0,
        "randomised_power": randomised,
    }
    return Finding.of(summary, facts, rule=scorer.bayes_rule(sides.ratio_test(threshold)))
