"""The calibration intercept and slope: Cox's logistic recalibration, on the whole population.

The event is regressed on the predicted log odds by maximum likelihood, with Newton's method. The
intercept is fitted with the slope held at 1, which is calibration-in-the-large. A case with a
predicted risk of exactly 0 or 1 has no log odds, and is left out.
"""

import math
from functools import partial

import numpy as np

from bayessim.evaluation.assessment import Assessment
from bayessim.evaluation.forecasts import Forecasts
from bayessim.evaluation.measured import Measured
from bayessim.evaluation.measures.measure import averaged_over, events_of
from bayessim.numerics.arrays import Floats
from bayessim.numerics.exponentials import exp_within_range
from bayessim.numerics.jit import kernel, simd_kernel

_MOST_STEPS = 200
# The fit ends with the first step that promises less log likelihood than this, as a share of the
# rarer class. What that step leaves is about as small.
_LEAST_GAIN = 1e-12
_LEAST_GAIN_OF_ONE_POINT = 100.0  # a sample needs no more than this over its size squared
_LOOSEST_GAIN = 1e-4
_LEAST_DEVIATION = 1e-9  # of the log odds; a constant prediction has no slope
_PLAUSIBLE_LOG_ODDS = 5.0  # predictions that spread no further are a good start for the fit
_LONGEST_STEP = 10.0  # in log odds, beyond their own spread
_MOST_OVERSHOOT = 0.5
_LARGEST_EXPONENT = 300.0


def calibration_intercept(assessment: Assessment, event: str | None = None) -> Measured:
    intercept = partial(_coefficient, free_slope=False)
    return assessment.of_forecasts(averaged_over(events_of(assessment.problem, event), intercept))


def calibration_slope(assessment: Assessment, event: str | None = None) -> Measured:
    slope = partial(_coefficient, free_slope=True)
    return assessment.of_forecasts(averaged_over(events_of(assessment.problem, event), slope))


def _coefficient(forecasts: Forecasts, event: int, free_slope: bool) -> Floats:
    least_gain = _LEAST_GAIN
    if forecasts.cases.kind == "sample":
        least_gain = min(_LEAST_GAIN_OF_ONE_POINT / forecasts.cases.count**2, _LOOSEST_GAIN)
    fit = partial(_recalibrate_each, free_slope=free_slope, least_gain=least_gain)
    return forecasts.by_row(event, fit)


@kernel
def _recalibrate_each(
    log_odds: Floats, events: Floats, others: Floats, free_slope: bool, least_gain: float
) -> Floats:
    found = np.empty(len(log_odds))
    for row in range(len(log_odds)):
        cases = row % len(events)
        found[row] = _recalibrate(
            log_odds[row], events[cases], others[cases], free_slope, least_gain
        )
    return found


@kernel
def _recalibrate(
    log_odds: Floats, events: Floats, others: Floats, free_slope: bool, least_gain: float
) -> float:
    """The slope, or the intercept with the slope held at 1."""
    event_mass, other_mass, centre, deviation = _moments(log_odds, events, others)
    if not (event_mass > 0 and other_mass > 0) or (free_slope and deviation < _LEAST_DEVIATION):
        return math.nan
    # The model is intercept + slope × (log odds - centre).
    intercept, slope = centre, 1.0
    if max(deviation, abs(centre) / 2) > _PLAUSIBLE_LOG_ODDS:
        intercept = math.log(event_mass / other_mass)
        slope = 0.0 if free_slope else 1.0
    intercept_step = slope_step = promised = 0.0
    for _ in range(_MOST_STEPS):
        gradient, information = _derivatives(
            log_odds, events, others, centre, intercept + intercept_step, slope + slope_step
        )
        # A step has gone too far if the likelihood falls at its end nearly as fast as it rose at
        # its start. This is Wolfe's condition on curvature, which needs no logarithms.
        at_end = gradient[0] * intercept_step + gradient[1] * slope_step
        if not at_end >= -_MOST_OVERSHOOT * promised:
            intercept_step, slope_step, promised = intercept_step / 2, slope_step / 2, promised / 2
            continue
        intercept, slope = intercept + intercept_step, slope + slope_step
        intercept_step, slope_step = _newton_step(gradient, information, free_slope)
        gain = gradient[0] * intercept_step + gradient[1] * slope_step
        length = abs(intercept_step) + abs(slope_step) * deviation
        shortening = max(length / (_LONGEST_STEP + abs(slope) * deviation), 1.0)
        intercept_step, slope_step = intercept_step / shortening, slope_step / shortening
        promised = gain / shortening
        if gain < least_gain * min(event_mass, other_mass):
            return slope + slope_step if free_slope else intercept + intercept_step - centre
    return math.nan


@simd_kernel
def _moments(log_odds: Floats, events: Floats, others: Floats) -> tuple[float, float, float, float]:
    """Among cases with finite log odds: both masses, and the mean and deviation of the log odds."""
    event_mass = other_mass = total = squares = 0.0
    for i in range(len(log_odds)):
        x, event, other = _case(log_odds[i], events[i], others[i])
        event_mass += event
        other_mass += other
        total += (event + other) * x
    centre = total / (event_mass + other_mass)
    for i in range(len(log_odds)):
        x, event, other = _case(log_odds[i], events[i], others[i])
        squares += (event + other) * (x - centre) ** 2
    return event_mass, other_mass, centre, math.sqrt(squares / (event_mass + other_mass))


@simd_kernel
def _derivatives(
    log_odds: Floats, events: Floats, others: Floats, centre: float, intercept: float, slope: float
) -> tuple[tuple[float, float], tuple[float, float, float]]:
    """The log likelihood's gradient, and the three entries of its information matrix."""
    lesser_odds = np.empty(len(log_odds))
    for i in range(len(log_odds)):  # apart from the sums, which would each wait for it
        fitted = intercept + slope * (log_odds[i] - centre)
        exponent = -abs(fitted) if abs(fitted) < _LARGEST_EXPONENT else -_LARGEST_EXPONENT
        lesser_odds[i] = exp_within_range(exponent)
    by_intercept = by_slope = intercepts = mixed = slopes = 0.0
    for i in range(len(log_odds)):
        x, event, other = _case(log_odds[i], events[i], others[i])
        x -= centre
        fitted = intercept + slope * x
        greater = 1 / (1 + lesser_odds[i])  # the likelier outcome's probability
        lesser = lesser_odds[i] * greater
        risk, no_risk = (greater, lesser) if fitted > 0 else (lesser, greater)
        residual = event * no_risk - other * risk
        variance = (event + other) * greater * lesser
        by_intercept += residual
        by_slope += residual * x
        intercepts += variance
        mixed += variance * x
        slopes += variance * x * x
    return (by_intercept, by_slope), (intercepts, mixed, slopes)


@simd_kernel
def _case(log_odds: float, event: float, other: float) -> tuple[float, float, float]:
    """A case without finite log odds gets no mass."""
    return (log_odds, event, other) if abs(log_odds) < math.inf else (0.0, 0.0, 0.0)


@kernel
def _newton_step(
    gradient: tuple[float, float], information: tuple[float, float, float], free_slope: bool
) -> tuple[float, float]:
    """The steps in the intercept and the slope. The floors keep a flat likelihood's finite."""
    intercepts, mixed, slopes = information
    if not free_slope:
        return gradient[0] / (intercepts + 1e-100), 0.0
    determinant = max(intercepts * slopes - mixed**2, 1e-14 * intercepts * slopes) + 1e-200
    return (
        (slopes * gradient[0] - mixed * gradient[1]) / determinant,
        (intercepts * gradient[1] - mixed * gradient[0]) / determinant,
    )
