"""How near predicted probabilities are to the classes, and to the true posterior."""

from dataclasses import replace
from functools import partial

import numpy as np

from bayessim.evaluation.assessment import Assessment
from bayessim.evaluation.forecasts import Forecasts, ForecastStatistic
from bayessim.evaluation.measured import Measured
from bayessim.evaluation.measures.measure import averaged_over, events_of
from bayessim.numerics.arrays import Floats, Ints

# Past this many columns, a quadrature is quicker than even one replicate of the points.
_MOST_COLUMNS_FOR_ONE_REPLICATE = 40
EXCESS_LOSSES = ("excess_log_loss", "excess_brier")


def brier(assessment: Assessment, event: str | None = None) -> Measured:
    """E (predicted risk - outcome)²; with more than two classes and no event, summed over them."""
    events = events_of(assessment.problem, event)
    return assessment.of_forecasts(partial(_brier_sum, events=events))


def log_loss(assessment: Assessment) -> Measured:
    """-E log(the predicted probability of the true class)."""
    return assessment.of_forecasts(_log_loss)


def mape(assessment: Assessment, event: str | None = None) -> Measured:
    """The mean absolute prediction error, E |predicted risk - true risk|."""
    statistic = averaged_over(events_of(assessment.problem, event), _absolute_error)
    return assessment.gathered(assessment.on_points(statistic, np.arange(len(assessment.which))))


def excess_log_loss(assessment: Assessment) -> Measured:
    """E Σ_k τ_k log(τ_k / τ̂_k): the log loss less the true posterior's."""
    parts = _excess_by_quadrature(assessment, _log_loss)
    parts += assessment.on_points(_excess_log_loss, assessment.remaining(parts))
    return assessment.gathered(parts)


def excess_brier(assessment: Assessment) -> Measured:
    """E Σ_k (τ̂_k - τ_k)², over all classes even if there are two."""
    parts = _excess_by_quadrature(assessment, _brier_of_both_classes)
    parts += assessment.on_points(_excess_brier, assessment.remaining(parts))
    return assessment.gathered(parts)


def quick_excess_losses(assessment: Assessment) -> dict[str, Measured]:
    """Both excess losses, for a study that needs only their means over many fits to be precise."""
    if assessment.scorer.is_exhaustive:
        both = excess_log_loss(assessment), excess_brier(assessment)
        return dict(zip(EXCESS_LOSSES, both, strict=True))
    log_losses, briers = [], []
    if len(assessment.problem.population.columns) > _MOST_COLUMNS_FOR_ONE_REPLICATE:
        log_losses = _excess_by_quadrature(assessment, _log_loss)
        briers = _excess_by_quadrature(assessment, _brier_of_both_classes)
    rest = assessment.remaining(log_losses)
    if len(rest):
        sampled = assessment.on_one_replicate([_excess_log_loss, _excess_brier], rest)
        log_losses.append((rest, sampled[0]))
        briers.append((rest, sampled[1]))
    return dict(zip(EXCESS_LOSSES, map(assessment.gathered, (log_losses, briers)), strict=True))


def _excess_by_quadrature(
    assessment: Assessment, loss: ForecastStatistic
) -> list[tuple[Ints, Measured]]:
    """The `loss` less the oracle's, for the rules where both have a quadrature."""
    oracle = assessment.scorer.oracle_quadrature
    if oracle is None:
        return []
    parts = []
    for at, quadrature in assessment.quadratures:
        excess = quadrature.measured(loss) - oracle.measured(loss)
        parts.append((at, replace(excess, values=np.maximum(excess.values, 0))))
    return parts


def _brier_of_both_classes(forecasts: Forecasts) -> Floats:
    return _brier_sum(forecasts, events=[0, 1])


def _brier_sum(forecasts: Forecasts, events: list[int]) -> Floats:
    return np.sum([_brier(forecasts, event) for event in events], axis=0)


def _brier(forecasts: Forecasts, event: int) -> Floats:
    predicted, true = forecasts.predicted[event], forecasts.cases.truth[event]
    gaps = predicted - true
    return forecasts.cases.mean(np.square(gaps, out=gaps)) + forecasts.cases.mean(true * (1 - true))


def _log_loss(forecasts: Forecasts) -> Floats:
    logs, cases = forecasts.log_predicted, forecasts.cases
    if np.isneginf(logs.min()):  # 0 log 0 is 0, and any other multiple of log 0 is infinite
        logs = np.where(cases.truth > 0, logs, 0.0)
    return -np.vecdot(logs, cases.truth * cases.shares).sum(axis=0)


def _absolute_error(forecasts: Forecasts, event: int) -> Floats:
    return forecasts.cases.mean(np.abs(forecasts.predicted[event] - forecasts.cases.truth[event]))


def _excess_log_loss(forecasts: Forecasts) -> Floats:
    assert forecasts.cases.entropy is not None
    return np.maximum(_log_loss(forecasts) - forecasts.cases.entropy, 0)


def _excess_brier(forecasts: Forecasts) -> Floats:
    predicted, truth = forecasts.predicted, forecasts.cases.truth
    if len(truth) == 2:  # the two gaps have the same size
        return 2 * forecasts.cases.mean((predicted[0] - truth[0]) ** 2)
    gaps = predicted - truth
    return forecasts.cases.mean(np.square(gaps, out=gaps)).sum(axis=0)
