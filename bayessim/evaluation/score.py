"""Any measures of one rule."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayessim.core import (
    BayesRule,
    Declined,
    Estimate,
    InputError,
    OracleKind,
    Population,
    Problem,
    Risk,
    Rule,
    Seed,
)
from bayessim.core.checks import generator
from bayessim.core.estimate import midpoint
from bayessim.evaluation import methods
from bayessim.evaluation.assessment import Assessment
from bayessim.evaluation.forecasts import Forecasts
from bayessim.evaluation.measures import (
    GivenMeasures,
    Measure,
    Needs,
    listed_measures,
    measured_by,
)
from bayessim.evaluation.measures.own import NotFitted
from bayessim.evaluation.risks import as_problem, checked_rule
from bayessim.evaluation.scorer import Scorer
from bayessim.evaluation.stacks import OneRule, RuleStack
from bayessim.evaluation.tables import ExactTables
from bayessim.montecarlo import Budget
from bayessim.numerics.arrays import Floats, Ints, log

_DRAWS = 2**17
_MOST_VALUES = 2**24  # points times columns and classes
_FEWEST_DRAWS = 2**10
_RISKS = ("ecm", "tpm", "reject_rate", "regret")
_BOUND_BY_BEST: dict[str | None, Any] = {"lowest": "at most", "highest": "at least", None: ""}


def score(
    problem: Problem | Population,
    rule: Rule | None = None,
    measures: GivenMeasures = ("ecm", "tpm", "regret"),
    *,
    method: str = "auto",
    draws: int | None = None,
    rng: Seed = None,
) -> dict[str, Estimate]:
    """The true values of measures such as AUC, calibration and net benefit, for one rule.

    Parameters
    ----------
    problem : Problem or Population
        A population alone has zero-one costs. With two classes, the event is the second.
    rule : Rule, optional
        From `fit` or `as_rule`. By default the oracle.
    measures : list of str or callable
        Names, such as "auc", "brier", "calibration_slope", "sensitivity" or "net_benefit@0.2",
        and your own functions of a `ScoredRule`. The manual's page on measures lists them all.
    method : {"auto", "analytic", "simulate"}
        "auto" is analytic where a method applies, and otherwise uses weighted Sobol points.
    draws : int, optional
        The number of those points; by default 131,072, or fewer with many features.
    rng : int or numpy.random.Generator, optional
        Seeds the points.

    Returns
    -------
    dict of str to Estimate
        Each measure's value, method and error. The value is NaN where the measure is undefined,
        as the PPV is for a rule that never calls a case positive.

    Raises
    ------
    Declined
        If `method` is "analytic" and a measure has no analytic value.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> found = bs.score(population, None, ["auc", "sensitivity"])
    >>> round(found["auc"].value, 5), round(found["sensitivity"].value, 5)
    (0.92135, 0.84134)
    """
    problem = as_problem(problem)
    rule, listed = checked_rule(rule, problem), listed_measures(measures)
    for measure in listed:
        measure.check(problem)
        if measure.needs is Needs.TRAINING_SET:
            remedy = f"ask for it in a study, with bs.Training(measures=[{measure.name!r}])"
            raise InputError(f"{measure.name} is a measure of fits to training sets; {remedy}.")
        if measure.needs is not Needs.NOTHING and not rule.has_probabilities:
            raise InputError(
                f"{measure.name} needs probabilities, and this rule gives only actions."
            )
    scoring = _RuleScoring(problem, rule, method, draws, rng)
    found = {name: each for measure in listed for name, each in scoring.estimates(measure).items()}
    sampled = [name for name, estimate in found.items() if estimate.method == "simulate"]
    if method == "analytic" and sampled:
        raise Declined(f"No analytic method gives the {sampled[0]} of this rule.")
    return found


def scores_of(
    problem: Problem, rule: Rule, measures: Sequence[Measure], rng: Seed
) -> dict[str, Estimate]:
    """Those of a study's measures that a rule with no training set, such as the oracle, has."""
    scoring = _RuleScoring(problem, rule, "auto", None, rng)
    found: dict[str, Estimate] = {}
    for measure in measures:
        with suppress(NotFitted):
            found |= scoring.estimates(measure)
    return found


class _RuleScoring:
    """One rule's measures, which share its points and its simulation."""

    def __init__(
        self, problem: Problem, rule: Rule, method: str, draws: int | None, rng: Seed
    ) -> None:
        self._problem, self._rule, self._method = problem, rule, method
        self._budget, self._rng = Budget(draws), generator(rng)
        width = len(problem.population.columns) + len(problem.classes)
        points = draws or min(_DRAWS, max(_MOST_VALUES // width, _FEWEST_DRAWS))
        scorer = Scorer(problem, method, points, self._rng)
        stack = OneRule(rule)
        self._assessment = _OneRuleAssessment(scorer, stack, np.zeros(1, dtype=np.intp))

    def estimates(self, measure: Measure) -> dict[str, Estimate]:
        if measure.name in _RISKS:
            return {measure.name: getattr(self._risk, measure.name)}
        found = measured_by([measure], self._assessment)
        estimates = {name: each.estimate() for name, each in found.items()}
        if self._rule is not self._problem.oracle:
            return estimates
        return {name: self._as_best(each, measure) for name, each in estimates.items()}

    @cached_property
    def _risk(self) -> Risk:
        """One rule's risks get a simulation of their own, which seeks out rare errors."""
        rule = methods.restated_for(self._problem.population, self._rule)
        return methods.risk_by(self._method, self._problem, rule, self._budget, self._rng)

    def _as_best(self, estimate: Estimate, measure: Measure) -> Estimate:
        """The best possible value, from that of an oracle which may fall short of it."""
        oracle = self._problem.oracle
        if measure.needs is Needs.TRUE_RISKS:  # its distance from itself, less the rounding
            return Estimate.exact(0.0)
        if not oracle.is_exact and measure.of_true_risks is not None:
            return Estimate.exact(measure.of_true_risks)
        if oracle.kind is OracleKind.LEARNED:
            return oracle.as_best_measure(estimate, _BOUND_BY_BEST[measure.best])
        if oracle.is_exact or measure.best is None or estimate.method == "analytic":
            return estimate
        own = self._assessment
        informed = _InformedAssessment(own.scorer, own.rules, own.which)
        return midpoint(estimate, measured_by([measure], informed)[measure.name].estimate())


@dataclass(frozen=True, eq=False)
class _OneRuleAssessment(Assessment):
    """One rule can afford any formula, and a Bayes rule has formulas without having a form."""

    rules: OneRule

    def formula_tables(self, rules: RuleStack, loss: Floats) -> list[tuple[Ints, ExactTables]]:
        rule, population = self.rules.rule, self.problem.population
        if self.scorer.method == "simulate" or self.scorer.is_exhaustive:
            return []
        if isinstance(rule, BayesRule):
            rule = BayesRule(rule.population, rule.actions[: loss.shape[1]], loss)
        elif loss is not rule.loss:  # a threshold on its risks, which only a form can be put under
            return super().formula_tables(rules, loss)
        try:
            table = methods.solve(population, rule, patient=self.scorer.method == "analytic").table
        except Declined:
            return []
        values, bounds = table.values[None], table.errors[None]
        return [(self.which, ExactTables.from_conditional(values, bounds, population.priors))]


@dataclass(frozen=True, eq=False)
class _InformedAssessment(Assessment):
    """The other side of a bounded oracle's bracket: the posterior that weights the points.

    It is exact for someone who is told some draws of the latents, so no rule can do better.
    """

    def _forecasts_of(self, at: Ints) -> list[Forecasts]:
        cases = self.cases.pooled
        return [Forecasts(log(cases.truth), cases.truth, cases)]
