"""Logistic regression by maximum likelihood, fitted to many training sets by Newton's method.

Where a plane separates classes the likelihood has no maximum. The fit is then the limit of ridge
fits as the penalty vanishes, which is the maximum-margin rule (Rosset, Zhu and Hastie, 2004).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayessim.classifiers.base import Classifier
from bayessim.classifiers.fits import Fits
from bayessim.classifiers.samples import Samples
from bayessim.core import Scores
from bayessim.core.limits import check_limit
from bayessim.numerics.arrays import Bools, Floats, Ints

_ROWS_PER_CHUNK = 2048
_MOST_STEPS = 200
_MOST_HALVINGS = 40
_LEAST_GAIN = 1e-9  # of log likelihood that a Newton step promises
# Near a maximum the last step hardly moves a logit. Under separation it moves some by about 1.
_STILL_MOVING = 0.2
_RANK_TOLERANCE = 1e-12
_DAMPING = 1e-14  # steadies the step and leaves the maximum where it is
# What the ridge takes from the log likelihood of a separated fit, and the gain that ends that fit.
_VANISHING_PENALTY, _LEAST_PENALISED_GAIN = 1e-7, 1e-11


class Logistic(Classifier):
    """Multinomial logistic regression: log τ_k(x) = a_k + b_k·x up to a constant.

    Where a plane separates some classes, the likelihood has no maximum and `separated_` is True.
    Their boundary is then the one with the widest margin on standardised features.

    >>> X, y = [[0]] * 4 + [[1]] * 4, [0, 0, 0, 1, 0, 1, 1, 1]
    >>> Logistic().fit(X, y).predict_proba([[1]]).round(6)
    array([[0.25, 0.75]])
    """

    def fit_many(self, samples: Samples) -> Fits:
        sets, size, width = samples.rows.shape
        free_classes, directions = len(samples.classes) - 1, min(size, width)
        check_limit("logistic coefficients", (directions + 1) * free_classes)
        origin, basis = _basis(samples)
        design = np.ones((sets, directions + 1, size))
        design[:, 1:] = basis.mT @ (samples.rows - origin).mT
        targets = samples.labels[:, None] == np.arange(1, free_classes + 1)[:, None]
        likelihood = _Likelihood(design, targets.astype(float))

        start = np.zeros((sets, free_classes, directions + 1))
        start[..., 0] = np.log(samples.proportions[:, 1:] / samples.proportions[:, :1])
        coefficients, separated, converged = _maximise(likelihood, start, _LEAST_GAIN)
        if separated.any():
            coefficients[separated] = _widest_margin(likelihood[separated], coefficients[separated])

        coefficients = np.pad(coefficients, ((0, 0), (1, 0), (0, 0)))  # the first class has logit 0
        forms = Scores(coefficients[..., 0], origin[:, 0], coefficients[..., 1:] @ basis.mT)
        failures = np.where(converged, "", "The likelihood did not converge.").tolist()
        return Fits.of(samples, forms, failures, separated=separated)  # type: ignore[arg-type]


def _basis(samples: Samples) -> tuple[Floats, Floats]:
    """An origin, and maps (M, d, min(n, d)) to standardised features or a rotation of them.

    Redundant directions map to 0.
    """
    _, size, width = samples.rows.shape
    mean, scale = samples.standardisation()
    standard = (samples.rows - mean) * scale
    if width > size:
        axes, lengths, _ = np.linalg.svd(standard.mT, full_matrices=False)
        basis = axes * (lengths**2 > _RANK_TOLERANCE * lengths[:, :1] ** 2)[:, None]
    else:
        variances, axes = np.linalg.eigh(standard.mT @ standard / size)
        kept = (variances > _RANK_TOLERANCE * variances[:, -1:])[:, None]
        # A mean or a rotation would let one far outlier swamp the rows that decide the fit.
        basis = np.where(kept.all(axis=2, keepdims=True), np.eye(width), axes * kept)
    some = samples.rows[:, :: max(size // 16, 1)]
    median = np.sort(some, axis=1)[:, some.shape[1] // 2, None]
    return median, scale.mT * basis


@dataclass(frozen=True, eq=False)
class _Likelihood:
    """The log likelihood of M training sets, as a function of coefficients (M, K - 1, p)."""

    design: Floats  # (M, p, n); the first of the p rows is the intercept's
    targets: Floats  # (M, K - 1, n) indicators of every class but the first
    ridge: Floats | None = None  # (M,) half of this times the squared slopes is taken off

    def __getitem__(self, sets: Bools | Ints) -> Self:
        ridge = None if self.ridge is None else self.ridge[sets]
        return type(self)(self.design[sets], self.targets[sets], ridge)

    def evaluate(self, coefficients: Floats, logits: Floats) -> tuple[Floats, Floats]:
        """Probabilities (M, K - 1, n) and log likelihoods (M,)."""
        peak = np.maximum(logits.max(axis=1, keepdims=True), 0)
        weights = np.exp(logits - peak)
        total = np.exp(-peak) + weights.sum(axis=1, keepdims=True)
        by_row = (self.targets * logits).sum(axis=1, keepdims=True) - peak - np.log(total)
        value = by_row[:, 0].sum(axis=1)
        if self.ridge is not None:
            value -= self.ridge * _squared_slopes(coefficients) / 2
        return weights / total, value

    def newton_step(self, coefficients: Floats, chances: Floats) -> tuple[Floats, Floats]:
        """The step, and twice the gain (M,) that it promises."""
        sets, free_classes, width = coefficients.shape
        gradient = (self.targets - chances) @ self.design.mT
        information = _information(self.design, chances)
        if self.ridge is not None:
            ridge = self.ridge[:, None, None]
            gradient -= ridge * _centred_slopes(coefficients)
            units = np.eye(free_classes * width).reshape(-1, free_classes, width)
            information += ridge * _centred_slopes(units).reshape(len(units), -1)
        diagonal = np.einsum("mii->mi", information)
        diagonal += _DAMPING * diagonal + 1e-100
        step = np.linalg.solve(information, gradient.reshape(sets, -1, 1)).reshape(gradient.shape)
        return step, np.abs((step * gradient).sum(axis=(1, 2)))


def _centred_slopes(coefficients: Floats) -> Floats:
    """Slopes less their mean over all K classes, so that the first class is not special."""
    classes = coefficients.shape[1] + 1
    centred = coefficients - coefficients.sum(axis=1, keepdims=True) / classes
    centred[..., 0] = 0
    return centred


def _squared_slopes(coefficients: Floats) -> Floats:
    return (coefficients * _centred_slopes(coefficients)).sum(axis=(1, 2))


def _information(design: Floats, chances: Floats) -> Floats:
    """Minus the Hessian of the log likelihood, (M, (K - 1) p, (K - 1) p)."""
    (sets, width, size), free_classes = design.shape, chances.shape[1]
    information = np.zeros((sets, free_classes * width, free_classes * width))
    if free_classes > 1:
        for start in range(0, size, _ROWS_PER_CHUNK):
            rows = slice(start, start + _ROWS_PER_CHUNK)
            weighted = chances[:, :, None, rows] * design[:, None, :, rows]
            weighted = weighted.reshape(sets, free_classes * width, -1)
            information -= weighted @ weighted.mT
    for k in range(free_classes):  # taken as p - p², these blocks would cancel where p is near 1
        block = slice(k * width, (k + 1) * width)
        variances = chances[:, k] * (1 - chances[:, k])
        information[:, block, block] = (design * variances[:, None]) @ design.mT
    return information


def _widest_margin(likelihood: _Likelihood, separating: Floats) -> Floats:
    """Turn coefficients that separate the classes towards the maximum-margin ones."""
    ridge = _VANISHING_PENALTY / np.maximum(_squared_slopes(separating), 1)
    penalised = _Likelihood(likelihood.design, likelihood.targets, ridge)
    return _maximise(penalised, separating, _LEAST_PENALISED_GAIN)[0]


def _maximise(
    likelihood: _Likelihood, start: Floats, least_gain: float
) -> tuple[Floats, Bools, Bools]:
    """Coefficients, and which sets are separated and which converged. Each set stops by itself."""
    coefficients = start.copy()
    separated, converged = np.zeros((2, len(start)), dtype=bool)
    active, logits = np.arange(len(start)), start @ likelihood.design
    chances, value = likelihood.evaluate(start, logits)
    for _ in range(_MOST_STEPS):
        current = coefficients[active]
        step, gain = likelihood.newton_step(current, chances)
        change = step @ likelihood.design
        done = gain < least_gain
        moving = np.abs(change[done]) > _STILL_MOVING * (1 + np.abs(logits[done]) / 100)
        separated[active[done]] = moving.any(axis=(1, 2))
        converged[active[done]] = True

        # Halve each step until the likelihood does not fall by more than rounding.
        length, floor = np.ones((len(active), 1, 1)), value * (1 + 1e-12) - 1e-12
        chances, value = likelihood.evaluate(current + step, logits + change)
        for halvings_left in range(_MOST_HALVINGS, -1, -1):
            worse = np.flatnonzero(~(value >= floor))
            if not len(worse):
                break
            length[worse] *= 0.5 if halvings_left else 0
            chances[worse], value[worse] = likelihood[worse].evaluate(
                current[worse] + length[worse] * step[worse],
                logits[worse] + length[worse] * change[worse],
            )
        coefficients[active] += length * step
        logits += length * change

        if done.all():
            break
        if done.any():
            active, likelihood = active[~done], likelihood[~done]
            logits, chances, value = logits[~done], chances[~done], value[~done]
    return coefficients, separated, converged
