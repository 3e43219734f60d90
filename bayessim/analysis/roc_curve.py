"""The likelihood-ratio tests of the positive classes: all of them, or the best at one level.

By the Neyman-Pearson lemma these tests trace the best possible ROC curve, which is concave and
has the threshold as its slope.
"""

from itertools import pairwise

import numpy as np

from bayessim.analysis.checks import probability
from bayessim.analysis.finding import Finding, derived, quoted
from bayessim.analysis.positive_classes import Positive, PositiveClasses
from bayessim.analysis.ratio_tests import Chord, RatioTest, ratio_tests_of
from bayessim.core import Estimate, Population, Problem, Seed
from bayessim.core.checks import whole_number
from bayessim.core.estimate import as_greatest
from bayessim.core.limits import check_limit
from bayessim.evaluation.scorer import DRAWS, Scorer

_POINTS = 100
_NEGLIGIBLE_SHARE = 1e-6  # of the level, left unused


def roc(
    problem: Problem | Population,
    positive: Positive = None,
    points: int = _POINTS,
    *,
    method: str = "auto",
    draws: int = DRAWS,
    rng: Seed = None,
) -> Finding:
    """The best power at each false-alarm rate, and the area under that curve.

    Parameters
    ----------
    problem : Problem or Population
        A population alone has zero-one costs.
    positive : str or list of str, optional
        The classes that should raise an alarm. By default all but one: any class that holds 80%
        of cases, or else the first.
    points : int
        The most thresholds to try. The error of the area falls as 1/points².
    method : {"auto", "analytic", "simulate"}
        "auto" is analytic where a method applies, and otherwise simulated.
    draws : int
        The points of a simulation.
    rng : int or numpy.random.Generator, optional
        Seeds a simulation.

    Returns
    -------
    Finding
        The columns are `likelihood_ratio` (the threshold), `false_alarm` and `power`. `auc` is the
        area, and `oracle_false_alarm` and `oracle_power` are the Bayes rule's operating point.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> round(bs.analysis.roc(population).auc.value, 5)
    0.92135
    """
    scorer = Scorer(problem, method, draws, rng)
    positives = PositiveClasses.of(scorer.problem, positive)
    check_limit("curve points", whole_number(points, "points", least=3))
    oracle = scorer.bayes_table(scorer.problem.costs.matrix)
    false_alarm = positives.false_alarm_of(oracle)
    power = positives.power_of(oracle)
    tests = ratio_tests_of(scorer, positives).trace(int(points))
    auc = as_greatest(_area(tests, positives), ceiling=1)
    summary = (
        f"The best possible ROC curve for {positives.name} has an area of {quoted(auc)}. The Bayes "
        f"rule detects {quoted(power)} of these cases at a false-alarm rate of "
        f"{quoted(false_alarm)}."
    )
    if scorer.problem.costs.rejects.any():
        summary += " Only naming a positive class counts as an alarm."
    facts = {"auc": auc, "oracle_false_alarm": false_alarm, "oracle_power": power}
    chords = [Chord(*pair) for pair in pairwise(tests)]
    distinct = [tests[0], *(chord.lax for chord in chords if chord.run or chord.rise)]
    rows = [
        {
            "likelihood_ratio": test.threshold,
            "false_alarm": test.false_alarm,
            "power": as_greatest(test.power, ceiling=1),
        }
        for test in distinct
    ]
    return Finding.of(summary, facts, rows)


def _area(tests: list[RatioTest], positives: PositiveClasses) -> Estimate:
    chords = [Chord(*pair) for pair in pairwise(tests)]
    above_chords = sum(
        chord.run * (chord.strict.miss.value + chord.lax.miss.value) / 2 for chord in chords
    )
    # A parabola fills two thirds of the room between its chord and its tangents.
    bulge = 2 / 3 * sum(chord.room for chord in chords)
    # The area moves with each test's errors, by half the extent of the chords on either side.
    extents = np.pad(np.abs([(chord.run, chord.rise) for chord in chords]), ((1, 1), (0, 0)))
    effects = [
        test.table.total(run * positives.misses + rise * positives.false_alarms)
        for test, (run, rise) in zip(tests, (extents[1:] + extents[:-1]) / 2, strict=True)
    ]
    error = bulge + sum(effect.error for effect in effects)
    return derived(1 - above_chords + bulge, error, effects)


def neyman_pearson(
    problem: Problem | Population,
    false_alarm: float,
    positive: Positive = None,
    *,
    method: str = "auto",
    draws: int = DRAWS,
    rng: Seed = None,
) -> Finding:
    """The most powerful likelihood-ratio test whose false-alarm rate is at most `false_alarm`.

    Parameters
    ----------
    problem : Problem or Population
        A population alone has zero-one costs.
    false_alarm : float
        The level: the share of negative cases that may raise an alarm.
    positive : str or list of str, optional
        The classes that should raise an alarm, with the default of `roc`.
    method, draws, rng : optional
        As in `roc`.

    Returns
    -------
    Finding
        `rule` names the first positive class where f(x | positive) / f(x | negative) is above
        `likelihood_ratio`, and has the rates `false_alarm` and `power`. On discrete features it
        may fall short of the level; alarming by lot on a share `tie_share` of the cases at that
        ratio uses the level in full, for a power of `randomised_power`.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> round(bs.analysis.neyman_pearson(population, 0.05).power.value, 5)
    0.63876
    """
    level = probability(false_alarm, "false_alarm")
    scorer = Scorer(problem, method, draws, rng)
    positives = PositiveClasses.of(scorer.problem, positive)
    tests = ratio_tests_of(scorer, positives)
    chord = tests.across(level)
    strict, slope = chord.strict, tests.slope(chord)
    spare = level - strict.false_alarm.value
    tied = chord.rise > 0 and spare > _NEGLIGIBLE_SHARE * level + 2 * strict.false_alarm.error
    threshold = tests.threshold_above(chord) if tied else strict.threshold

    powers = [strict.power, chord.lax.power]
    error = max(each.error for each in powers) + strict.false_alarm.error * slope
    randomised = derived(strict.power.value + chord.rise * spare / chord.run, error, powers)
    randomised = as_greatest(randomised, ceiling=1)
    power = as_greatest(strict.power, ceiling=1)
    summary = (
        f"Held to a false-alarm rate of {level:g}, the best test for {positives.name} alarms where "
        f"the likelihood ratio is above {threshold:.6g}. Its power is {quoted(power)} at a "
        f"false-alarm rate of {quoted(strict.false_alarm)}."
    )
    if tied:
        summary += f" Settling ties by lot raises the power to {quoted(randomised)}."
    facts = {
        "level": level,
        "likelihood_ratio": threshold,
        "false_alarm": strict.false_alarm,
        "power": power,
        "tie_share": spare / chord.run if tied else 0.0,
        "randomised_power": randomised,
    }
    return Finding.of(summary, facts, rule=scorer.bayes_rule(positives.ratio_test(threshold)))
