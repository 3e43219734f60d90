"""What wrong priors or wrong costs would do.

Either change amounts to other costs on the same population, so each value needs one Bayes rule.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import expit, logit

from bayessim.analysis.checks import grid, positive_ratio, probability
from bayessim.analysis.finding import Finding, quoted
from bayessim.analysis.positive_classes import Positive, PositiveClasses
from bayessim.core import Estimate, InputError, Population, Problem, Rule, Seed
from bayessim.core.estimate import difference
from bayessim.evaluation.risks import risk
from bayessim.evaluation.scorer import DRAWS, Scorer
from bayessim.numerics.arrays import Floats

_DOUBLINGS = np.arange(-20, 21) / 4  # the stated value, and up to 32 times more or less


def prevalence(
    problem: Problem | Population,
    values: Sequence[float] | float | None = None,
    positive: Positive = None,
    *,
    rule: Rule | None = None,
    method: str = "auto",
    draws: int = DRAWS,
    rng: Seed = None,
) -> Finding:
    """The ECM at each true prevalence of the positive classes, which keep their proportions.

    Parameters
    ----------
    problem : Problem or Population
        A population alone has zero-one costs.
    values : float or list of float, optional
        The true prevalences. By default the stated odds, and up to 32 times more or less.
    positive : str or list of str, optional
        The classes that should raise an alarm, with the default of `roc`.
    rule : Rule, optional
        The rule that is kept, from `fit` or `as_rule`. By default the Bayes rule as stated.
    method, draws, rng : optional
        As in `roc`.

    Returns
    -------
    Finding
        The columns are `prevalence`; `best`, the ECM of the Bayes rule for that prevalence; `kept`,
        the ECM of the rule built for the `stated` one; and `regret`, their difference.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> bs.analysis.prevalence(population, [0.05]).regret.round(4)
    array([0.1182])
    """
    scorer = Scorer(problem, method, draws, rng)
    positives = PositiveClasses.of(scorer.problem, positive)
    stated = positives.prevalence
    if values is None:
        tried = expit(logit(stated) + np.log(2) * _DOUBLINGS)
    else:
        tried = grid(values, "prevalence", probability)
    kept = _KeptRule(scorer, rule, draws, rng)

    def risks_at(value: float) -> dict[str, Estimate]:
        scales = np.where(positives.positive, value / stated, (1 - value) / (1 - stated))
        return kept.against_best(scorer.problem.costs.matrix * scales[:, None])

    risks = {value: risks_at(value) for value in tried}
    doubled = 2 * stated / (1 + stated)  # in odds
    examples = {doubled: risks_at(doubled)} if values is None else risks
    summary = _summary(f"prevalence of {positives.name}", stated, examples)
    rows = [{"prevalence": value, **risks[value]} for value in tried]
    return Finding.of(summary, {"stated": stated}, rows)


def cost_ratio(
    problem: Problem | Population,
    values: Sequence[float] | float | None = None,
    positive: Positive = None,
    *,
    rule: Rule | None = None,
    method: str = "auto",
    draws: int = DRAWS,
    rng: Seed = None,
) -> Finding:
    """The ECM at each true ratio of the cost of a miss to the cost of a false alarm.

    The costs of calling a positive case negative are scaled and all others stay. With several
    classes on a side, the ratio is of mean costs. A gain that is forgone counts as a cost.

    Parameters
    ----------
    problem : Problem or Population
        A population alone has zero-one costs.
    values : float or list of float, optional
        The true ratios. By default the stated one, and up to 32 times more or less.
    positive : str or list of str, optional
        The classes that should raise an alarm, with the default of `roc`.
    rule : Rule, optional
        The rule that is kept, from `fit` or `as_rule`. By default the Bayes rule as stated.
    method, draws, rng : optional
        As in `roc`.

    Returns
    -------
    Finding
        The columns are `cost_ratio`, and `best`, `kept` and `regret` as in `prevalence`.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> bs.analysis.cost_ratio(population, [9]).best.round(6)
    array([0.350303])
    """
    scorer = Scorer(problem, method, draws, rng)
    positives = PositiveClasses.of(scorer.problem, positive)
    costs, stated = scorer.problem.costs, stated_ratio(positives)
    if values is None:
        tried = stated * 2**_DOUBLINGS
    else:
        tried = grid(values, "cost_ratio", positive_ratio)
    kept = _KeptRule(scorer, rule, draws, rng)

    def risks_at(value: float) -> dict[str, Estimate]:
        loss = np.where(_miss_cells(positives), costs.loss * value / stated, costs.loss)
        gains = costs.loss - costs.matrix
        return kept.against_best(loss - gains)

    subject = f"cost of missing {positives.name}, relative to a false alarm,"
    risks = {value: risks_at(value) for value in tried}
    examples = {2 * stated: risks_at(2 * stated)} if values is None else risks
    summary = _summary(subject, stated, examples)
    rows = [{"cost_ratio": value, **risks[value]} for value in tried]
    return Finding.of(summary, {"stated": stated}, rows)


def stated_ratio(positives: PositiveClasses) -> float:
    """The mean cost of a miss over that of a false alarm."""
    loss = positives.problem.costs.loss
    priors = positives.problem.population.priors[:, None]
    miss = np.average(loss, weights=priors * _miss_cells(positives))
    false_alarm = np.average(loss, weights=priors * positives.false_alarms)
    if not miss or not false_alarm:
        message = f"A miss costs {miss:g} and a false alarm {false_alarm:g}, which has no ratio"
        raise InputError(f"{message}; make both positive.", ("analysis", "cost_ratio"))
    return float(miss / false_alarm)


def _miss_cells(positives: PositiveClasses) -> Floats:
    return (positives.misses > 0) * (1 - positives.problem.costs.rejects)


class _KeptRule:
    """A rule that stays as it is while the costs change; by default the stated Bayes rule."""

    def __init__(self, scorer: Scorer, rule: Rule | None, draws: int, rng: Seed) -> None:
        problem = scorer.problem
        self._scorer, self._is_oracle = scorer, rule is None
        if rule is None:
            self._table = scorer.bayes_table(problem.costs.matrix)
        else:
            self._table = risk(problem, rule, method=scorer.method, draws=draws, rng=rng).table

    def against_best(self, costs: Floats) -> dict[str, Estimate]:
        scorer = self._scorer
        best = scorer.bayes_table(costs).total(costs)
        kept = self._table.total(costs)
        if self._is_oracle and "analytic" not in (best.method, kept.method):
            excess = scorer.points.excess_over_bayes(scorer.points.oracle_actions, costs)
        else:
            excess = difference(kept, best)
        regret = scorer.problem.oracle.as_regret(excess, kept, costs)
        return {"best": best, "kept": kept, "regret": regret}


def _summary(subject: str, stated: float, examples: dict[float, dict[str, Estimate]]) -> str:
    """Of the `examples`, it quotes the one at which the kept rule loses most."""
    example = max(examples, key=lambda value: examples[value]["regret"].value)
    risks = examples[example]
    return (
        f"The {subject} is stated as {stated:.4g}. Were it {example:.4g}, the best rule would cost "
        f"{quoted(risks['best'])}, and the present rule {quoted(risks['regret'])} more."
    )
