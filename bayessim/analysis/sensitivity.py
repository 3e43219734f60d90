"""What wrong priors or wrong costs would do."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit, logit

from bayessim.analysis.checks import grid, positive_number, probability
from bayessim.analysis.finding import Finding, quoted
from bayessim.analysis.positive_classes import Positive, PositiveClasses
from bayessim.core import InputError, Population, Problem
from bayessim.core.estimate import difference
from bayessim.evaluation.scorer import Scorer
from bayessim.montecarlo.replicates import ReplicatedConfusion
from bayessim.numerics.arrays import Floats

_DOUBLINGS = np.arange(-20, 21) / 4  # the stated value, and up to 32 times more or less


def prevalence(
    problem: Problem | Population, values: Any = None, positive: Positive = None, **options: Any
) -> Finding:
    """The ECM at each true prevalence of the positive classes, which keep their proportions.

    Columns: `prevalence`; `best`, the ECM of the Bayes rule for that prevalence; `kept`, the ECM
    of the rule built for the `stated` one; and `regret`, their difference.

    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> bs.analysis.prevalence(population, [0.05]).regret.round(4)
    array([0.1182])
    """
    scorer = Scorer(problem, **options)
    sides = PositiveClasses.of(scorer.problem, positive)
    stated = sides.prevalence

    def costs_at(value: float) -> Floats:
        scales = np.where(sides.positive, value / stated, (1 - value) / (1 - stated))
        return scorer.problem.costs.matrix * scales[:, None]

    around = expit(logit(stated) + np.log(2) * _DOUBLINGS)
    values = around if values is None else grid(values, "prevalence", probability)
    doubled = 2 * stated / (1 + stated)
    what = f"prevalence of {sides.name}"
    return _compare(scorer, costs_at, "prevalence", values, what, stated, doubled)


def cost_ratio(
    problem: Problem | Population, values: Any = None, positive: Positive = None, **options: Any
) -> Finding:
    """The ECM at each true ratio of the cost of a miss to the cost of a false alarm.

    The costs of calling a positive case negative are scaled and all others stay. With several
    classes on a side, the ratio is of mean costs. Columns: `cost_ratio` and those of `prevalence`.

    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> bs.analysis.cost_ratio(population, [9]).best.round(6)
    array([0.350303])
    """
    scorer = Scorer(problem, **options)
    sides = PositiveClasses.of(scorer.problem, positive)
    costs, misses, stated = scorer.problem.costs.matrix, _miss_cells(sides), stated_ratio(sides)

    def costs_at(value: float) -> Floats:
        return np.where(misses, costs * value / stated, costs)

    around = stated * 2**_DOUBLINGS
    values = around if values is None else grid(values, "cost_ratio", positive_number)
    what = f"cost of missing {sides.name}, relative to a false alarm,"
    return _compare(scorer, costs_at, "cost_ratio", values, what, stated, 2 * stated)


def stated_ratio(sides: PositiveClasses) -> float:
    costs = sides.problem.costs.matrix
    priors = sides.problem.population.priors[:, None]
    miss, false_alarm = (
        np.average(costs, weights=priors * cells)
        for cells in (_miss_cells(sides), sides.false_alarms)
    )
    if not miss or not false_alarm:
        message = f"A miss costs {miss:g} and a false alarm {false_alarm:g}, which has no ratio"
        raise InputError(f"{message}; make both positive.", ("analysis", "cost_ratio"))
    return float(miss / false_alarm)


def _miss_cells(sides: PositiveClasses) -> Floats:
    return (sides.misses > 0) * (1 - sides.problem.costs.rejects)


def _compare(
    scorer: Scorer,
    costs_at: Callable[[float], Floats],
    name: str,
    values: Floats,
    what: str,
    stated: float,
    example: float,
) -> Finding:
    kept_table = scorer.bayes_table(scorer.problem.costs.matrix)

    def row(value: float) -> dict[str, Any]:
        costs = costs_at(value)
        table = scorer.bayes_table(costs)
        best, kept = table.total(costs), kept_table.total(costs)
        if isinstance(table, ReplicatedConfusion) and isinstance(kept_table, ReplicatedConfusion):
            regret = kept_table.excess_over(table, costs)
        else:
            regret = difference(kept, best)
        return {name: value, "best": best, "kept": kept, "regret": regret}

    shown = row(example)
    summary = (
        f"The {what} is stated as {stated:.4g}. Were it {example:.4g}, the best rule would cost "
        f"{quoted(shown['best'])}, and the present rule {quoted(shown['regret'])} more."
    )
    return Finding.of(summary, {"stated": stated}, list(map(row, values)))
