"""How near predicted probabilities are to the classes, and to the true posterior."""

from dataclasses import replace
from functools import partial

import numpy as np

from bayessim.evaluation.assessment import Assessment, positions_in
from bayessim.evaluation.forecasts import Forecasts, ForecastStatistic
from bayessim.evaluation.measured import Measured
from bayessim.evaluation.measures.measure import averaged_over, events_of
from bayessim.numerics.arrays import Floats

# Past this many columns, a quadrature is quicker than even one replicate of the points.
_MOST_COLUMNS_IN_TURN = 40


def brier(assessment: Assessment, event: str | None = None) -> Measured:
    """E (predicted risk - outcome)²; with more than two classes and no event, summed over them."""
    events = events_of(assessment.problem, event)
    return assessment.of_forecasts(partial(_brier_sum, events=events))


def log_loss(assessment: Assessment) -> Measured:
    """-E log(the predicted probability of the true class)."""
    return assessment.of_forecasts(_log_loss)


def mape(assessment: Assessment, event: str | None = None) -> Measured:
    """The mean absolute prediction error, E |predicted risk - true risk|."""
    statistic = averaged_over(events_of(assessment.problem, event), _distance)
    return assessment.gathered(assessment.on_points(statistic, np.arange(len(assessment.which))))


def excess_log_loss(assessment: Assessment, in_turn: bool = False) -> Measured:
    """E Σ_k τ_k log(τ_k / τ̂_k): the log loss less the true posterior's."""
    return _excess(assessment, _log_loss, _excess_log_loss, in_turn)


def excess_brier(assessment: Assessment, in_turn: bool = False) -> Measured:
    """E Σ_k (τ̂_k - τ_k)², over all classes even if there are two."""
    return _excess(assessment, partial(_brier_sum, events=[0, 1]), _excess_brier, in_turn)


def _excess(
    assessment: Assessment, loss: ForecastStatistic, by_case: ForecastStatistic, in_turn: bool
) -> Measured:
    """The `loss` less the oracle's where both have a quadrature, and otherwise `by_case`."""
    is_narrow = len(assessment.problem.population.columns) <= _MOST_COLUMNS_IN_TURN
    oracle = None if in_turn and is_narrow else assessment.scorer.oracle_quadrature
    parts = []
    if oracle is not None:
        for at, quadrature in assessment.quadratures:
            excess = quadrature.measured(loss) - oracle.measured(loss)
            parts.append((at, replace(excess, values=np.maximum(excess.values, 0))))
    rest = assessment.others_than(positions_in(parts))
    on_points = assessment.in_turn if in_turn else assessment.on_points
    return assessment.gathered(parts + on_points(by_case, rest))


def _brier_sum(forecasts: Forecasts, events: list[int]) -> Floats:
    return np.sum([_brier(forecasts, event) for event in events], axis=0)


def _brier(forecasts: Forecasts, event: int) -> Floats:
    predicted, true = forecasts.predicted[event], forecasts.cases.truth[event]
    return forecasts.cases.mean((predicted - true) ** 2 + true * (1 - true))


def _log_loss(forecasts: Forecasts) -> Floats:
    logs, cases = forecasts.log_predicted, forecasts.cases
    if np.isneginf(logs.min()):  # 0 log 0 is 0, and any other multiple of log 0 is infinite
        logs = np.where(cases.truth > 0, logs, 0.0)
    return -cases.mean(np.einsum("k...,k...->...", logs, cases.truth))


def _distance(forecasts: Forecasts, event: int) -> Floats:
    return forecasts.cases.mean(np.abs(forecasts.predicted[event] - forecasts.cases.truth[event]))


def _excess_log_loss(forecasts: Forecasts) -> Floats:
    assert forecasts.cases.entropy is not None
    return np.maximum(_log_loss(forecasts) - forecasts.cases.entropy, 0)


def _excess_brier(forecasts: Forecasts) -> Floats:
    gaps = forecasts.predicted - forecasts.cases.truth
    return forecasts.cases.mean(np.einsum("k...,k...->...", gaps, gaps))
