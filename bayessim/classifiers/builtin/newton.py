"""Newton's method with step halving, for the logistic likelihoods of many training sets at once.

Each set stops by itself, so its coefficients never depend on the other sets.
"""

from dataclasses import dataclass

import numpy as np

from bayessim.classifiers.builtin.logistic_likelihoods import Likelihood
from bayessim.numerics.arrays import Bools, Floats

_MOST_STEPS = 1000
_SHORTER_STEPS = (*(0.5**halvings for halvings in range(1, 41)), 0.0)  # the last stays put
_ROUNDING = 1e-12
_LOST_IN_ROUNDING = 1e-9  # a step that promises less and gains nothing ends the fit
# Near a maximum the last step hardly moves a logit. Under separation it moves some by about 1.
_STILL_MOVING = 0.2
_LARGE_LOGIT = 100  # past this, a move is judged in proportion to the logit


@dataclass(frozen=True, eq=False)
class Maximum:
    coefficients: Floats  # (M, K - 1, p)
    converged: Bools  # (M,) the likelihood has stopped rising
    diverging: Bools  # (M,) it has stopped, but the coefficients have not: classes are separated


@dataclass(frozen=True, eq=False)
class _Point:
    """Coefficients of some sets, with what the likelihood makes of them."""

    coefficients: Floats  # (m, K - 1, p)
    logits: Floats  # (m, K - 1, n)
    chances: Floats  # (m, K - 1, n)
    value: Floats  # (m,)

    def __getitem__(self, sets: Bools) -> "_Point":
        return _Point(
            self.coefficients[sets], self.logits[sets], self.chances[sets], self.value[sets]
        )


def maximise(likelihood: Likelihood, start: Floats) -> Maximum:
    """Climb from `start` (M, K - 1, p). `likelihood` and `point` keep only the `active` sets."""
    coefficients = start.copy()
    converged, diverging = np.zeros((2, len(start)), dtype=bool)
    active = np.arange(len(start))
    logits = start @ likelihood.design
    point = _Point(start, logits, *likelihood.evaluate(start, logits))
    for _ in range(_MOST_STEPS):
        gradient, curvature = likelihood.derivatives(point.coefficients, point.chances)
        step = np.linalg.solve(curvature, gradient.reshape(len(active), -1, 1))
        step = step.reshape(gradient.shape)
        logit_step = step @ likelihood.design

        gain = np.abs((step * gradient).sum(axis=(1, 2)))
        advanced = _advanced(likelihood, point, step, logit_step)
        stalled = (advanced.value <= point.value) & (gain < _LOST_IN_ROUNDING)
        done = (gain < likelihood.least_gain) | stalled
        small_move = _STILL_MOVING * (1 + np.abs(point.logits[done]) / _LARGE_LOGIT)
        diverging[active[done]] = (np.abs(logit_step[done]) > small_move).any(axis=(1, 2))
        converged[active[done]] = True

        point = advanced
        coefficients[active] = point.coefficients
        if done.all():
            break
        if done.any():
            active, likelihood, point = active[~done], likelihood[~done], point[~done]
    return Maximum(coefficients, converged, diverging)


def _advanced(likelihood: Likelihood, point: _Point, step: Floats, logit_step: Floats) -> _Point:
    """Take each set's step, halved until the likelihood does not fall by more than rounding."""
    floor = point.value - _ROUNDING * (1 + np.abs(point.value))
    coefficients, logits = point.coefficients + step, point.logits + logit_step
    chances, value = likelihood.evaluate(coefficients, logits)
    for length in _SHORTER_STEPS:
        worse = np.flatnonzero(~(value >= floor))  # NaN is worse too
        if not len(worse):
            break
        coefficients[worse] = point.coefficients[worse] + length * step[worse]
        logits[worse] = point.logits[worse] + length * logit_step[worse]
        shorter = likelihood[worse].evaluate(coefficients[worse], logits[worse])
        chances[worse], value[worse] = shorter
    return _Point(coefficients, logits, chances, value)
