"""The log likelihoods of multinomial logistic regression, for M training sets at once.

Coefficients have the shape (M, K - 1, p): the first class has the logit 0, and the first of the p
is the intercept. Each likelihood gives its value, its gradient and a positive curvature.
"""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from bayessim.numerics.arrays import Bools, Floats, Ints
from bayessim.numerics.exponentials import quick_exp, quick_log
from bayessim.numerics.small_matrices import weighted_products

_ROWS_PER_CHUNK = 2048
_DAMPING = 1e-14  # steadies the step and leaves the maximum where it is
_LEAST_CURVATURE = 1e-100  # of a redundant direction, whose row of the design is 0


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The plain log likelihood."""

    design: Floats  # (M, p, n)
    targets: Floats  # (M, K - 1, n) indicators of every class but the first

    least_gain: ClassVar[float] = 1e-9  # a Newton step that promises less ends the fit

    def __getitem__(self, sets: Bools | Ints) -> Self:
        return replace(self, design=self.design[sets], targets=self.targets[sets])

    def evaluate(self, coefficients: Floats, logits: Floats) -> tuple[Floats, Floats]:
        """Probabilities (M, K - 1, n) and values (M,), at coefficients with these logits."""
        peak = np.maximum(logits.max(axis=1, keepdims=True), 0)
        weights = quick_exp(logits - peak)
        total = quick_exp(-peak) + weights.sum(axis=1, keepdims=True)
        by_row = (self.targets * logits).sum(axis=1, keepdims=True) - peak - quick_log(total)
        return weights / total, by_row[:, 0].sum(axis=1)

    def derivatives(self, coefficients: Floats, chances: Floats) -> tuple[Floats, Floats]:
        """The gradient, shaped as the coefficients, and the curvature for a Newton step."""
        return (self.targets - chances) @ self.design.mT, _information(self.design, chances)


@dataclass(frozen=True, eq=False)
class RidgeLikelihood(Likelihood):
    """The log likelihood less half of `ridge` times the squared slopes."""

    ridge: Floats  # (M,)

    least_gain: ClassVar[float] = 1e-11

    def __getitem__(self, sets: Bools | Ints) -> Self:
        return replace(super().__getitem__(sets), ridge=self.ridge[sets])

    def evaluate(self, coefficients: Floats, logits: Floats) -> tuple[Floats, Floats]:
        chances, value = super().evaluate(coefficients, logits)
        return chances, value - self.ridge * squared_slopes(coefficients) / 2

    def derivatives(self, coefficients: Floats, chances: Floats) -> tuple[Floats, Floats]:
        gradient, curvature = super().derivatives(coefficients, chances)
        ridge, size = self.ridge[:, None, None], curvature.shape[1]
        unit_coefficients = np.eye(size).reshape(size, *coefficients.shape[1:])
        gradient -= ridge * _centred_slopes(coefficients)
        curvature += ridge * _centred_slopes(unit_coefficients).reshape(size, size)
        return gradient, curvature


@dataclass(frozen=True, eq=False)
class FirthLikelihood(Likelihood):
    """The log likelihood plus half the log determinant of the information (Firth, 1993).

    The penalty acts as extra fractional rows, in proportion to each row's leverage. Their
    information stands in for the penalty's own curvature, so the steps converge only linearly.
    """

    least_gain: ClassVar[float] = 1e-13

    def evaluate(self, coefficients: Floats, logits: Floats) -> tuple[Floats, Floats]:
        chances, value = super().evaluate(coefficients, logits)
        information = _information(self.design, chances)
        # Redundant directions add the same to every value, and so much that it would cost digits.
        diagonal = np.einsum("mii->mi", information)  # a view that can be written to
        diagonal += np.tile(~self.design.any(axis=2), chances.shape[1])
        return chances, value + np.linalg.slogdet(information).logabsdet / 2

    def derivatives(self, coefficients: Floats, chances: Floats) -> tuple[Floats, Floats]:
        sets, free_classes, width = coefficients.shape
        covariance = np.linalg.inv(_information(self.design, chances))
        blocks = covariance.reshape(sets, free_classes, width, free_classes, width)

        # With H the covariance of one row's logits and p its chances, the penalty changes with
        # those logits as half of tr(H (diag p - p pᵀ)) does, H being held fixed.
        variances = np.zeros(chances.shape)  # diag H
        with_mean_logit = np.zeros(chances.shape)  # H p, each logit's covariance with their mean
        for a, b in np.ndindex(free_classes, free_classes):
            entry = np.einsum("mpn,mpn->mn", blocks[:, a, :, b] @ self.design, self.design)
            with_mean_logit[:, a] += entry * chances[:, b]
            if a == b:
                variances[:, a] = entry
        slopes = variances - 2 * with_mean_logit
        adjustment = chances * (slopes - (chances * slopes).sum(axis=1, keepdims=True)) / 2
        gradient = (self.targets - chances + adjustment) @ self.design.mT

        leverages = np.abs((chances * (variances - with_mean_logit)).sum(axis=1, keepdims=True))
        extra_rows = leverages * (free_classes + 1) / (2 * free_classes)
        return gradient, _information(self.design * np.sqrt(1 + extra_rows), chances)


def squared_slopes(coefficients: Floats) -> Floats:
    """The sum (M,) of the squares of the slopes, about their mean over the classes."""
    return (coefficients * _centred_slopes(coefficients)).sum(axis=(1, 2))


def _centred_slopes(coefficients: Floats) -> Floats:
    """Slopes less their mean over all K classes, so that the first class is not special."""
    classes = coefficients.shape[1] + 1
    centred = coefficients - coefficients.sum(axis=1, keepdims=True) / classes
    centred[..., 0] = 0
    return centred


def _information(design: Floats, chances: Floats) -> Floats:
    """Minus the Hessian of the log likelihood, (M, (K - 1) p, (K - 1) p), kept invertible."""
    sets, width, size = design.shape
    free_classes = chances.shape[1]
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
        information[:, block, block] = weighted_products(design, variances)
    diagonal = np.einsum("mii->mi", information)  # a view that can be written to
    diagonal += _DAMPING * diagonal + _LEAST_CURVATURE
    return information
