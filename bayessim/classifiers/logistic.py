"""Logistic regression by maximum likelihood, with no penalty."""

from typing import Any

import numpy as np

from bayessim.classifiers.base import Classifier
from bayessim.classifiers.fits import Fits
from bayessim.classifiers.forms import Forms
from bayessim.classifiers.samples import Samples
from bayessim.core.limits import check_limit
from bayessim.numerics.arrays import Bools, Floats

_ROWS_PER_CHUNK = 2048
_MOST_STEPS = 200
_MOST_HALVINGS = 40
_LEAST_GAIN = 1e-9  # of log likelihood that a Newton step promises
# Near a maximum the last step hardly moves a logit. Under separation it moves some by about 1.
_STILL_MOVING = 0.2
_RANK_TOLERANCE = 1e-12
_RIDGE = 1e-14  # steadies the step and leaves the maximum where it is


class Logistic(Classifier):
    """Multinomial logistic regression: log τ_k(x) = a_k + b_k·x up to a constant.

    Where a plane separates some classes, the likelihood has no maximum. The fit then stops once
    the likelihood no longer rises, which leaves a usable rule, and `separated_` is True.

    >>> X, y = [[0]] * 4 + [[1]] * 4, [0, 0, 0, 1, 0, 1, 1, 1]
    >>> Logistic().fit(X, y).predict_proba([[1]]).round(6)
    array([[0.25, 0.75]])
    """

    def fit_many(self, samples: Samples) -> Fits:
        sets, _, width = samples.rows.shape
        check_limit("logistic coefficients", (width + 1) * (len(samples.classes) - 1))
        origin, basis = _basis(samples)
        design = np.ones((sets, width + 1, samples.rows.shape[1]))
        design[:, 1:] = basis.mT @ (samples.rows - origin).mT
        coefficients, separated, converged = _maximise(design, samples)
        coefficients = np.concatenate([np.zeros((sets, 1, width + 1)), coefficients], axis=1)
        forms = Forms(origin[:, 0], coefficients[..., 0], coefficients[..., 1:] @ basis.mT)
        failures = np.where(converged, "", "The likelihood did not converge.").tolist()
        return Fits.of(samples, forms, failures, separated=separated)  # type: ignore[arg-type]


def _basis(samples: Samples) -> tuple[Floats, Floats]:
    """An origin, and maps (M, d, d) to standardised features; redundant directions map to 0."""
    mean, scale = samples.standardisation()
    standard = (samples.rows - mean) * scale
    variances, axes = np.linalg.eigh(standard.mT @ standard / standard.shape[1])
    kept = (variances > _RANK_TOLERANCE * variances[:, -1:])[:, None]
    # A mean or a rotation would let one far outlier swamp the rows that decide the fit.
    basis = np.where(kept.all(axis=2, keepdims=True), np.eye(len(scale.T)), axes * kept)
    some = samples.rows[:, :: max(samples.rows.shape[1] // 16, 1)]
    return np.sort(some, axis=1)[:, some.shape[1] // 2, None], scale.mT * basis


def _maximise(design: Floats, samples: Samples) -> tuple[Floats, Bools, Bools]:
    """Newton's method on designs (M, p, n). Each set stops by itself; class 0 has logit 0."""
    targets = (samples.labels[:, None] == np.arange(1, len(samples.classes))[:, None]).astype(float)
    coefficients = np.zeros((*targets.shape[:2], design.shape[1]))
    coefficients[..., 0] = np.log(samples.proportions[:, 1:] / samples.proportions[:, :1])
    separated, converged = np.zeros((2, len(design)), dtype=bool)
    active, logits = np.arange(len(design)), coefficients @ design
    chances, likelihood = _evaluate(logits, targets)
    for _ in range(_MOST_STEPS):
        step, gain = _newton_step(design, targets, chances)
        change = step @ design
        done = gain < _LEAST_GAIN
        moving = np.abs(change[done]) > _STILL_MOVING * (1 + np.abs(logits[done]) / 100)
        separated[active[done]] = moving.any(axis=(1, 2))
        length, chances, likelihood = _line_search(logits, change, targets, likelihood)
        coefficients[active] += length * step
        logits += length * change
        converged[active[done]] = True
        if done.all():
            break
        if done.any():
            state: tuple[Any, ...] = (active, design, targets, logits, chances, likelihood)
            active, design, targets, logits, chances, likelihood = (v[~done] for v in state)
    return coefficients, separated, converged


def _evaluate(logits: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Probabilities (M, K - 1, n) and log likelihoods (M,)."""
    peak = np.maximum(logits.max(axis=1, keepdims=True), 0)
    weights = np.exp(logits - peak)
    total = np.exp(-peak) + weights.sum(axis=1, keepdims=True)
    own = (targets * logits).sum(axis=1, keepdims=True) - peak - np.log(total)
    return weights / total, own[:, 0].sum(axis=1)


def _newton_step(design: Floats, targets: Floats, chances: Floats) -> tuple[Floats, Floats]:
    sets, free, width = len(design), targets.shape[1], design.shape[1]
    gradient = ((targets - chances) @ design.mT).reshape(sets, -1, 1)
    hessian = np.zeros((sets, free * width, free * width))
    for start in range(0, design.shape[2], _ROWS_PER_CHUNK) if free > 1 else ():
        rows = slice(start, start + _ROWS_PER_CHUNK)
        spread = (chances[:, :, None, rows] * design[:, None, :, rows]).reshape(
            sets, free * width, -1
        )
        hessian -= spread @ spread.mT
    for k in range(free):  # taken as p - p², these blocks would cancel where p is near 1
        own, weights = slice(k * width, (k + 1) * width), chances[:, k] * (1 - chances[:, k])
        hessian[:, own, own] = (design * weights[:, None]) @ design.mT
    diagonal = np.einsum("mii->mi", hessian)
    diagonal += _RIDGE * diagonal + 1e-100
    step = np.linalg.solve(hessian, gradient)
    return step.reshape(sets, free, width), np.abs((step * gradient).sum(axis=(1, 2)))


def _line_search(
    logits: Floats, change: Floats, targets: Floats, before: Floats
) -> tuple[Floats, Floats, Floats]:
    """Halve each step until the likelihood does not fall by more than rounding."""
    length, floor = np.ones((len(logits), 1, 1)), before * (1 + 1e-12) - 1e-12
    chances, likelihood = _evaluate(logits + change, targets)
    for halving in range(_MOST_HALVINGS, -1, -1):
        worse = np.flatnonzero(~(likelihood >= floor))
        if not len(worse):
            break
        length[worse] *= 0.5 if halving else 0
        moved = logits[worse] + length[worse] * change[worse]
        chances[worse], likelihood[worse] = _evaluate(moved, targets[worse])
    return length, chances, likelihood
