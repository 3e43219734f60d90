"""Measures of a rule's actions: risks, the rates of a diagnostic test, and net benefit.

Net benefit is that of decision curve analysis (Vickers and Elkin, 2006): true positives less false
positives times the odds of the threshold, per case.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayessim.evaluation.assessment import Assessment
from bayessim.evaluation.forecasts import Forecasts
from bayessim.evaluation.measured import Measured
from bayessim.evaluation.measures.measure import events_of
from bayessim.evaluation.tables import largest_change
from bayessim.numerics.arrays import Floats
from bayessim.numerics.decision import TIE


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Shares of all cases, for one class as the event. A rejected case is neither call."""

    true_positives: Floats
    false_positives: Floats
    true_negatives: Floats
    false_negatives: Floats
    events: Floats
    non_events: Floats

    @classmethod
    def from_table(cls, joint: Floats, event: int) -> Self:
        """From P(class, action), (..., K, A)."""
        others = np.delete(np.arange(joint.shape[-2]), event)
        events, non_events = joint[..., event, :], joint[..., others, :].sum(axis=-2)
        return cls(
            true_positives=events[..., event],
            false_positives=non_events[..., event],
            true_negatives=non_events[..., others].sum(axis=-1),
            false_negatives=events[..., others].sum(axis=-1),
            events=events.sum(axis=-1),
            non_events=non_events.sum(axis=-1),
        )

    @classmethod
    def at_threshold(cls, forecasts: Forecasts, event: int, threshold: float) -> Self:
        """A case is positive where its predicted risk is at least the threshold."""
        positive = (forecasts.predicted[event] >= threshold * (1 - TIE)).astype(float)
        events, non_events = forecasts.cases.events_and_others(event)
        return cls(
            true_positives=np.vecdot(positive, events),
            false_positives=np.vecdot(positive, non_events),
            true_negatives=np.vecdot(1 - positive, non_events),
            false_negatives=np.vecdot(1 - positive, events),
            events=events.sum(axis=-1),
            non_events=non_events.sum(axis=-1),
        )


type Rate = Callable[[Outcomes], Floats]


def ecm(assessment: Assessment) -> Measured:
    return assessment.total(assessment.problem.costs.matrix)


def tpm(assessment: Assessment) -> Measured:
    return assessment.total(assessment.problem.costs.wrong)


def reject_rate(assessment: Assessment) -> Measured:
    return assessment.total(assessment.problem.costs.rejects)


def regret(assessment: Assessment) -> Measured:
    return assessment.regret()


def balanced_error(assessment: Assessment, threshold: float | None = None) -> Measured:
    """The mean over the classes of the chance of naming a wrong one."""
    problem = assessment.problem
    if threshold is not None:
        return rate(_mean_of_both_errors, assessment, threshold=threshold)
    wrong = problem.costs.wrong
    return assessment.of_tables(
        lambda joint: ((joint * wrong).sum(axis=-1) / joint.sum(axis=-1)).mean(axis=-1)
    )


def _mean_of_both_errors(outcomes: Outcomes) -> Floats:
    missed = outcomes.false_negatives / outcomes.events
    return (missed + outcomes.false_positives / outcomes.non_events) / 2


def sensitivity(outcomes: Outcomes) -> Floats:
    return outcomes.true_positives / outcomes.events


def specificity(outcomes: Outcomes) -> Floats:
    return outcomes.true_negatives / outcomes.non_events


def ppv(outcomes: Outcomes) -> Floats:
    return outcomes.true_positives / (outcomes.true_positives + outcomes.false_positives)


def npv(outcomes: Outcomes) -> Floats:
    return outcomes.true_negatives / (outcomes.true_negatives + outcomes.false_negatives)


def f1(outcomes: Outcomes) -> Floats:
    positives = outcomes.true_positives + outcomes.false_positives
    return 2 * outcomes.true_positives / (outcomes.events + positives)


def net_benefit(assessment: Assessment, threshold: float, event: str | None = None) -> Measured:
    """A rule that gives only actions treats where it names the event, at every threshold."""
    odds = threshold / (1 - threshold)

    def benefit(outcomes: Outcomes) -> Floats:
        return outcomes.true_positives - odds * outcomes.false_positives

    has_risks = assessment.rules.posteriors is not None
    return rate(benefit, assessment, event, threshold if has_risks else None)


def benefit_of_treating_all(prevalence: float, threshold: float) -> float:
    return prevalence - (1 - prevalence) * threshold / (1 - threshold)


def rate(
    of_outcomes: Rate,
    assessment: Assessment,
    event: str | None = None,
    threshold: float | None = None,
) -> Measured:
    """A rate of the rules' own actions, or of their predicted risks cut at a threshold."""
    events = events_of(assessment.problem, event)

    def of_table(joint: Floats) -> Floats:
        return np.mean([of_outcomes(Outcomes.from_table(joint, k)) for k in events], axis=0)

    if threshold is None:
        return assessment.of_tables(of_table)

    def of_forecasts(forecasts: Forecasts) -> Floats:
        outcomes = [Outcomes.at_threshold(forecasts, k, threshold) for k in events]
        return np.mean([of_outcomes(each) for each in outcomes], axis=0)

    # With two classes, cutting the risks is the best action under a loss, which formulas take.
    posteriors = assessment.rules.posteriors
    solved = []
    if len(assessment.problem.classes) == 2 and posteriors is not None:
        solved = assessment.formula_tables(posteriors, _threshold_loss(events[0], threshold))
    parts = [(at, tables.measured(of_table)) for at, tables in solved]
    for at, sampled in assessment.on_points(of_forecasts, assessment.remaining(solved)):
        cases, priors = assessment.cases.pooled, assessment.problem.population.priors
        guessing = np.outer(priors, np.full(len(priors), 1 / len(priors)))
        one_point = largest_change(of_table, guessing, cases.truth[:, 0] * cases.shares)
        parts.append((at, sampled.with_unseen(one_point)))
    return assessment.gathered(parts)


def _threshold_loss(event: int, threshold: float) -> Floats:
    """The loss (2, 2) whose best action is the event where its risk passes the threshold."""
    loss = np.zeros((2, 2))
    loss[event, 1 - event] = 1 - threshold
    loss[1 - event, event] = threshold
    return loss
