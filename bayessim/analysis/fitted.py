"""Fitted classifiers, measured against the truth."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bayessim.analysis.finding import Finding, derived
from bayessim.analysis.positive_classes import Positive, PositiveClasses
from bayessim.core import Estimate, InputError, Population, Problem, Rule, Seed
from bayessim.core.checks import generator, whole_number
from bayessim.core.limits import check_limit
from bayessim.evaluation.risks import as_problem, risk
from bayessim.montecarlo import ScoringPoints, scoring_points
from bayessim.numerics.arrays import Floats

type Rules = Rule | Mapping[str, Rule]

_BINS = 12
_FEWEST_POINTS = 30


def by_name(rules: Rules) -> Mapping[str, Any]:
    named = rules if isinstance(rules, Mapping) else {"fitted": rules}
    if not named or not all(isinstance(rule, Rule) for rule in named.values()):
        raise InputError(
            "Expected a rule or {name: rule}; make one with fit(estimator, X, y, problem)."
        )
    return {str(name): rule for name, rule in named.items()}


def operating_points(
    problem: Problem | Population, rules: Rules, positive: Positive = None, **options: Any
) -> Finding:
    """Where rules stand on the ROC plane: the columns `classifier`, `false_alarm` and `power`.

    Options are those of `risk`.
    """
    problem = as_problem(problem)
    sides, rows = PositiveClasses.of(problem, positive), []
    for name, rule in by_name(rules).items():
        table = risk(problem, rule, **options).table
        rates = {"false_alarm": sides.false_alarms, "power": sides.detections}
        rows.append({"classifier": name} | {rate: table.total(w) for rate, w in rates.items()})
    return Finding.of(f"False-alarm rates and powers for {sides.name}.", {}, rows)


def calibration(
    problem: Problem | Population, rules: Rules, *, draws: int = 2**14, rng: Seed = None
) -> Finding:
    """Among cases to which a classifier gives a probability, the mean true posterior.

    Columns: `classifier`, `predicted` and `true`, a row for each bin of predictions. The
    probability is that of the second class, or with more classes, those of all pooled.
    """
    problem = as_problem(problem)
    check_limit("sampled values", whole_number(draws, "draws") * len(problem.population.columns))
    points = scoring_points(problem, int(draws), generator(rng))
    rows = []
    for name, rule in by_name(rules).items():
        predicted = (rule if hasattr(rule, "posterior") else rule.population).posterior(points.rows)
        rows += [{"classifier": name, **found} for found in _bins(points, predicted)]
    return Finding.of("True against predicted probabilities.", {}, rows)


def _bins(points: ScoringPoints, predicted: Floats) -> list[dict[str, Any]]:
    shown = slice(1 if predicted.shape[1] == 2 else 0, None)
    predicted, hits = predicted[:, shown], points.weights[:, shown]
    mass = np.broadcast_to(points.weights.sum(axis=1, keepdims=True), hits.shape)
    copies, bins = points.replicate.max() + 1, np.minimum(predicted * _BINS, _BINS - 1).astype(int)
    cells = (bins * copies + points.replicate[:, None]).ravel()
    sums = [
        np.bincount(cells, weights.ravel(), _BINS * copies).reshape(_BINS, copies)
        for weights in (mass, mass * predicted, hits)
    ]
    rows = []
    for at in np.flatnonzero(np.bincount(bins.ravel()) >= _FEWEST_POINTS):
        total, claimed, true = (each[at] for each in sums)
        share = true.sum() / total.sum()
        error = (true - share * total).std(ddof=1) * np.sqrt(copies) / total.sum()
        estimate = derived(share, error, [Estimate.exact(share, "simulate")])
        rows.append({"predicted": claimed.sum() / total.sum(), "true": estimate})
    return rows
