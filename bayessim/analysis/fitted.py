"""Fitted classifiers and stated rules, measured against the truth."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayessim.analysis.finding import Finding, with_interval
from bayessim.analysis.positive_classes import Positive, PositiveClasses
from bayessim.core import InputError, Population, Problem, Rule, Seed
from bayessim.evaluation.points import SharedPoints
from bayessim.evaluation.risks import as_problem, checked_rule, risk
from bayessim.evaluation.scorer import Scorer
from bayessim.numerics.arrays import Floats
from bayessim.numerics.tallies import tally

type Rules = Rule | Mapping[str, Rule]

_BINS = 12
_FEWEST_POINTS = 30


def by_name(rules: Rules) -> Mapping[str, Rule]:
    named = rules if isinstance(rules, Mapping) else {"fitted": rules}
    if not named or not all(isinstance(rule, Rule) for rule in named.values()):
        remedy = "make one with fit(estimator, X, y, problem) or as_rule(function, problem)"
        raise InputError(f"Expected a rule or {{name: rule}}; {remedy}.")
    return {str(name): rule for name, rule in named.items()}


def operating_points(
    problem: Problem | Population,
    rules: Rules,
    positive: Positive = None,
    *,
    method: str = "auto",
    draws: int | None = None,
    tolerance: float | None = None,
    rng: Seed = None,
    workers: int = 1,
) -> Finding:
    """Where rules stand on the ROC plane.

    Parameters
    ----------
    problem : Problem or Population
        A population alone has zero-one costs.
    rules : Rule or mapping of str to Rule
        From `fit` or `as_rule`.
    positive : str or list of str, optional
        The classes that should raise an alarm, with the default of `roc`.
    method, draws, tolerance, rng, workers : optional
        As in `bayessim.risk`.

    Returns
    -------
    Finding
        The columns are `classifier`, `false_alarm` and `power`.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> bs.analysis.operating_points(population, bs.Problem(population).oracle).power.round(4)
    array([0.8413])
    """
    problem = as_problem(problem)
    positives = PositiveClasses.of(problem, positive)
    rows = []
    for name, rule in by_name(rules).items():
        table = risk(
            problem, rule, method=method, draws=draws, tolerance=tolerance, rng=rng, workers=workers
        ).table
        false_alarm = positives.false_alarm_of(table)
        power = positives.power_of(table)
        rows.append({"classifier": name, "false_alarm": false_alarm, "power": power})
    return Finding.of(f"False-alarm rates and powers for {positives.name}.", {}, rows)


def calibration(
    problem: Problem | Population, rules: Rules, *, draws: int = 2**14, rng: Seed = None
) -> Finding:
    """Among cases to which a rule gives a probability, the true share of the class.

    The probability is that of the second class, or with more classes, those of all pooled.

    Parameters
    ----------
    problem : Problem or Population
        A population alone has zero-one costs.
    rules : Rule or mapping of str to Rule
        From `fit` or `as_rule`.
    draws : int
        The points of the simulation.
    rng : int or numpy.random.Generator, optional
        Seeds it.

    Returns
    -------
    Finding
        The columns are `classifier`, `predicted` and `true`, a row for each bin of predictions.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> found = bs.analysis.calibration(population, bs.Problem(population).oracle, rng=1)
    >>> bool(abs(found.predicted - found.true).max() < 1e-9)
    True
    """
    problem = as_problem(problem)
    points = Scorer(problem, "simulate", draws, rng).points
    rows = []
    for name, rule in by_name(rules).items():
        if not checked_rule(rule, problem).has_probabilities:
            raise InputError(f"The rule {name!r} gives only labels, so it has no calibration.")
        for row in _bins(points, rule.probabilities(points.rows)):
            rows.append({"classifier": name, **row})
    return Finding.of("True against predicted probabilities.", {}, rows)


def _bins(points: SharedPoints, probabilities: Floats) -> list[dict[str, Any]]:
    """The mean prediction and the true share in each bin that has enough points."""
    shown = slice(1, 2) if probabilities.shape[1] == 2 else slice(None)
    predicted = probabilities.T[shown]
    masses = np.broadcast_to(points.weights.sum(axis=0), predicted.shape)
    bins = np.minimum(predicted * _BINS, _BINS - 1).astype(int).ravel()
    weights = np.reshape([masses, masses * predicted, points.weights[shown]], (3, -1))
    replicate = np.tile(points.replicate, len(predicted))
    sums = tally(weights, bins, replicate, (_BINS, points.replicates))
    rows = []
    for mass, claimed, true in sums[np.bincount(bins, minlength=_BINS) >= _FEWEST_POINTS]:
        share = true.sum() / mass.sum()
        error = (true - share * mass).std(ddof=1) * np.sqrt(points.replicates) / mass.sum()
        estimate = with_interval(share, error, "simulate")
        rows.append({"predicted": claimed.sum() / mass.sum(), "true": estimate})
    return rows
