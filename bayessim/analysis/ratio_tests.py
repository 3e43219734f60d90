"""Choosing the thresholds of likelihood-ratio tests.

With a true likelihood ratio, a test's threshold is the slope of the ROC curve at its point. The
curve then lies between each chord and the tangents at its ends, and testing at a chord's own slope
finds the point farthest from it: the sandwich algorithm for concave curves. A ratio that is only
estimated has no such tangents, so its thresholds are read from its values on the scorer's points.
"""

import heapq
import math
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from bayessim.analysis.positive_classes import PositiveClasses
from bayessim.core import Confusion, Estimate, ExactConfusion
from bayessim.evaluation.scorer import Scorer
from bayessim.numerics.arrays import Floats, log, log_sum
from bayessim.numerics.decision import TIE

_STRICT = (1e2, 1e3, 1e4, 1e5, 1e6)  # these add little area, but rare classes are decided there
_POINTS_FOR_EACH_STRICT = 10
_MOST_STEPS = 100
_LOG_RANGE = 690.0  # of thresholds that a float can hold
_STRAIGHT = 1e-11  # a tangent this near its chord, relatively, differs only by rounding
_MARGIN = 1e-9  # relative; more than rounding, and less than any difference that matters
_LOG_RATIO_DECIMALS = 4  # estimated ratios that agree this far are tied


@dataclass(frozen=True, eq=False)
class RatioTest:
    """Raises an alarm where the likelihood ratio is above `threshold`."""

    threshold: float
    table: Confusion
    false_alarm: Estimate
    power: Estimate
    miss: Estimate  # 1 - power, with the digits that a power near 1 loses


@dataclass(frozen=True, eq=False)
class Chord:
    """The line between two tests on the ROC plane."""

    strict: RatioTest
    lax: RatioTest

    @property
    def run(self) -> float:
        """The false alarms that the laxer test adds."""
        return self.lax.false_alarm.value - self.strict.false_alarm.value

    @property
    def rise(self) -> float:
        """The power that it adds."""
        if self.lax.power.value < 0.5:
            return self.lax.power.value - self.strict.power.value
        return self.strict.miss.value - self.lax.miss.value

    @cached_property
    def room(self) -> float:
        """The area between the chord and the two tangents, which holds the concave curve."""
        run, rise = self.run, self.rise
        if run <= 0 or rise <= 0:
            return 0.0
        height = rise - self.lax.threshold * run
        width = run - rise / self.strict.threshold
        if height <= _STRAIGHT * rise or width <= _STRAIGHT * run:
            return 0.0
        return height * width / (2 * (1 - self.lax.threshold / self.strict.threshold))

    def __lt__(self, other: "Chord") -> bool:
        """A heap gives the roomiest chord first."""
        return self.room > other.room


class RatioTests:
    """The tests of one split of the classes, by the true likelihood ratio."""

    def __init__(self, scorer: Scorer, positives: PositiveClasses) -> None:
        self.scorer, self.positives = scorer, positives

    def at(self, threshold: float) -> RatioTest:
        positives = self.positives
        if 0 < threshold < math.inf:
            table = self.scorer.bayes_table(positives.ratio_test(threshold))
        else:  # every case raises an alarm, or none does
            action = positives.positive.argmax() if threshold == 0 else positives.positive.argmin()
            cells = np.zeros(positives.misses.shape)
            cells[:, action] = 1
            table = ExactConfusion(self.scorer.population.priors, log(cells), log(0 * cells))
        return RatioTest(
            threshold,
            table,
            false_alarm=positives.false_alarm_of(table),
            power=positives.power_of(table),
            miss=table.total(positives.misses),
        )

    def trace(self, points: int) -> list[RatioTest]:
        """Up to `points` tests, strictest first. They find each corner of a discrete curve."""
        strict = _STRICT[: points // _POINTS_FOR_EACH_STRICT]
        tests = [self.at(threshold) for threshold in (math.inf, *reversed(strict), 0.0)]
        chords = sorted(Chord(*pair) for pair in pairwise(tests))
        while len(tests) < points and chords[0].room > 0:
            chord = heapq.heappop(chords)
            between = self.at(self.slope(chord))
            tests.append(between)
            heapq.heappush(chords, Chord(chord.strict, between))
            heapq.heappush(chords, Chord(between, chord.lax))
        return sorted(tests, key=lambda test: -test.threshold)

    def across(self, level: float) -> Chord:
        """Neighbouring tests with false-alarm rates at most `level`, and above it."""
        chord = Chord(self.at(math.inf), self.at(0.0))
        for _ in range(_MOST_STEPS):
            if not chord.room or chord.run <= _MARGIN * level + chord.lax.false_alarm.error / 10:
                break
            between = self.at(self.slope(chord))
            if between.false_alarm.value <= level * (1 + TIE):
                chord = Chord(between, chord.lax)
            else:
                chord = Chord(chord.strict, between)
        return chord

    def slope(self, chord: Chord) -> float:
        """The likelihood ratio of the cases on which the two tests differ."""
        return min(chord.rise / chord.run, math.exp(_LOG_RANGE))

    def threshold_above(self, chord: Chord) -> float:
        """A threshold that keeps those cases out, whatever the rounding."""
        return self.slope(chord) * (1 + _MARGIN)


class EstimatedRatioTests(RatioTests):
    """The tests of a bounded or learned oracle, with thresholds between its drawn ratios."""

    def __init__(self, scorer: Scorer, positives: PositiveClasses) -> None:
        super().__init__(scorer, positives)
        scorer.problem.oracle.refuse_if_contradicted()
        points, positive = scorer.points, positives.positive
        scores, prevalence = points.oracle_scores, positives.prevalence
        with np.errstate(invalid="ignore"):
            log_odds = log_sum(scores[:, positive], axis=1) - log_sum(scores[:, ~positive], axis=1)
        log_ratios = np.nan_to_num(log_odds) - math.log(prevalence / (1 - prevalence))
        log_ratios = np.clip(log_ratios, -_LOG_RANGE, _LOG_RANGE).round(_LOG_RATIO_DECIMALS)
        negated, rank = np.unique(-log_ratios, return_inverse=True)

        def rates(weights: Floats) -> Floats:
            return np.append(0, np.cumsum(np.bincount(rank, weights.sum(axis=0)))) / weights.sum()

        # Every distinct test, from the one that never alarms to the one that always does.
        between = np.exp(-(negated[1:] + negated[:-1]) / 2)
        self._thresholds = np.array([math.inf, *between, 0.0])
        self._along_curve = rates(points.weights[~positive]) + rates(points.weights[positive])

    def trace(self, points: int) -> list[RatioTest]:
        """At even steps along the curve."""
        along = self._along_curve
        inner = np.searchsorted(along, np.linspace(0, along[-1], points)[1:-1])
        chosen = np.unique([0, *inner, len(along) - 1])
        return [self.at(threshold) for threshold in self._thresholds[chosen].tolist()]

    def across(self, level: float) -> Chord:
        def false_alarm(threshold: float) -> float:
            return self.at(threshold).false_alarm.value

        above = bisect_right(self._thresholds[:-1].tolist(), level, key=false_alarm)
        return Chord(self.at(self._thresholds[above - 1]), self.at(self._thresholds[above]))

    def slope(self, chord: Chord) -> float:
        """The estimated ratio, since the chord may span too few points to measure one."""
        if math.isfinite(chord.strict.threshold):
            return chord.strict.threshold
        return super().slope(chord)

    def threshold_above(self, chord: Chord) -> float:
        return chord.strict.threshold


def ratio_tests_of(scorer: Scorer, positives: PositiveClasses) -> RatioTests:
    if scorer.problem.oracle.is_exact:
        return RatioTests(scorer, positives)
    return EstimatedRatioTests(scorer, positives)
