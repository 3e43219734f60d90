"""How near predicted probabilities are to the classes, and to the true posterior."""

import numpy as np

from bayessim.core import Problem
from bayessim.evaluation.assessment import Assessment
from bayessim.evaluation.forecasts import Forecasts, ForecastStatistic
from bayessim.evaluation.measured import Measured
from bayessim.evaluation.measures.measure import averaged_over, events_of
from bayessim.numerics.arrays import Floats


def brier(assessment: Assessment, event: str | None = None) -> Measured:
    """E (predicted risk - outcome)²; with more than two classes and no event, summed over them."""
    events = events_of(assessment.problem, event)
    return assessment.of_forecasts(lambda own: np.sum([_brier(own, k) for k in events], axis=0))


def log_loss(assessment: Assessment) -> Measured:
    """-E log(the predicted probability of the true class)."""
    return assessment.of_forecasts(_log_loss)


def mape(assessment: Assessment, event: str | None = None) -> Measured:
    """The mean absolute prediction error, E |predicted risk - true risk|."""
    return _on_points(assessment, _mape(assessment.problem, event))


def excess_log_loss(assessment: Assessment, in_turn: bool = False) -> Measured:
    """E Σ_k τ_k log(τ_k / τ̂_k): the log loss less the true posterior's."""
    return _on_points(assessment, _excess_log_loss, in_turn)


def excess_brier(assessment: Assessment, in_turn: bool = False) -> Measured:
    """E Σ_k (τ̂_k - τ_k)², over all classes even if there are two."""
    return _on_points(assessment, _excess_brier, in_turn)


def _on_points(
    assessment: Assessment, statistic: ForecastStatistic, in_turn: bool = False
) -> Measured:
    if in_turn:
        return assessment.in_turn(statistic)
    return assessment.gathered(assessment.on_points(statistic, np.arange(len(assessment.which))))


def _brier(forecasts: Forecasts, event: int) -> Floats:
    predicted, true = forecasts.predicted[event], forecasts.cases.truth[event]
    return forecasts.cases.mean((predicted - true) ** 2 + true * (1 - true))


def _log_loss(forecasts: Forecasts) -> Floats:
    logs, cases = forecasts.log_predicted, forecasts.cases
    if np.isneginf(logs.min()):  # 0 log 0 is 0, and any other multiple of log 0 is infinite
        logs = np.where(cases.truth > 0, logs, 0.0)
    return -cases.mean(np.einsum("k...,k...->...", logs, cases.truth))


def _mape(problem: Problem, event: str | None) -> ForecastStatistic:
    def distance(forecasts: Forecasts, k: int) -> Floats:
        return forecasts.cases.mean(np.abs(forecasts.predicted[k] - forecasts.cases.truth[k]))

    return averaged_over(events_of(problem, event), distance)


def _excess_log_loss(forecasts: Forecasts) -> Floats:
    assert forecasts.cases.entropy is not None
    return np.maximum(_log_loss(forecasts) - forecasts.cases.entropy, 0)


def _excess_brier(forecasts: Forecasts) -> Floats:
    gaps = forecasts.predicted - forecasts.cases.truth
    return forecasts.cases.mean(np.einsum("k...,k...->...", gaps, gaps))
