"""The one Gaussian fit behind LDA, QDA, naive Bayes and their regularised and Bayesian kin."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy.sparse import csc_array

from bayessim.classifiers.fits import Each, Fits, missing_classes
from bayessim.classifiers.samples import Samples
from bayessim.core import Scores
from bayessim.core.limits import check_limit
from bayessim.numerics.arrays import Bools, Floats, Ints

type Covariance = Literal["pooled", "per_class", "diagonal"]

# A feature is redundant when the others explain all but this share of its variance.
_LEAST_OWN_VARIANCE = 1e-11
# Of the size of rounding; it lets one call invert a stack that holds singular matrices.
_JITTER = 3e-15


@dataclass(frozen=True, eq=False)
class GaussianFit:
    """Class means and covariances for M training sets."""

    samples: Samples
    means: Floats  # (M, K, d)
    covariances: Floats  # pooled (M, 1, d, d), per class (M, K, d, d), or variances (M, K, d)

    @property
    def counts(self) -> Ints:
        return self.samples.counts

    @property
    def variances(self) -> Floats:
        return self.covariances if self.covariances.ndim == 3 else diagonals(self.covariances)

    @cached_property
    def inverse(self) -> tuple[Floats, Floats, Bools]:
        """Precisions, log determinants, and the features (M, K or 1, d) that make them singular.

        Inverting correlations, not covariances, makes all three independent of the units.
        """
        flat = ~((self.variances > 0) & np.isfinite(self.variances))
        variances = np.where(flat, 1.0, self.variances)
        log_determinants = np.log(variances).sum(axis=2)
        if self.covariances.ndim == 3:
            return 1 / variances, log_determinants, flat
        scale, identity = variances**-0.5, np.eye(variances.shape[2])
        scales = scale[..., None] * scale[..., None, :]
        correlations = self.covariances * scales + _JITTER * identity
        correlations[flat.any(axis=2)] = identity
        inverse = np.linalg.inv(correlations)
        redundant = ~(np.abs(diagonals(inverse)) < 1 / _LEAST_OWN_VARIANCE)
        if correlations.shape[1] > 1:  # a pooled determinant is the same for every class
            log_determinants += np.linalg.slogdet(correlations).logabsdet
        return (inverse + inverse.mT) * (scales / 2), log_determinants, flat | redundant

    @cached_property
    def failures(self) -> list[str]:
        causes, singular = missing_classes(self.samples), self.inverse[2]
        for m in np.flatnonzero(singular.any(axis=(1, 2))):
            k = singular[m].any(axis=1).argmax()
            causes[m] = causes[m] or self._cause(int(m), k, np.flatnonzero(singular[m, k])[-1])
        return causes

    def _cause(self, m: int, k: int, j: int) -> str:
        kind: Covariance = "per_class"
        if self.covariances.ndim == 3:
            kind = "diagonal"
        elif self.covariances.shape[1] == 1:
            kind = "pooled"
        column = self.samples.columns[j]
        rows = self.counts[m].sum() if kind == "pooled" else self.counts[m, k]
        if rows < (needed := _rows_needed(self.samples, kind)):
            why = f"it needs {needed} rows or more"
        elif self.variances[m, k, j] > 0:
            why = f"{column!r} is a linear function of other features"
        else:
            why = f"{column!r} does not vary"
        return _singular(self.samples, kind, k, why)

    def fits(self, **diagnostics: Floats) -> Fits:
        """score_k(x) = log p_k - ½ log|Σ_k| - ½ (x - μ_k)ᵀ Σ_k⁻¹ (x - μ_k)."""
        precisions, log_determinants, _ = self.inverse
        priors = self.samples.proportions
        origin = (priors[..., None] * self.means).sum(axis=1)
        centred = self.means - origin[:, None]
        if precisions.ndim == 3:
            linear = precisions * centred
        else:
            linear = (precisions @ centred[..., None])[..., 0]
        constant = np.log(priors) - (linear * centred).sum(axis=2) / 2
        if precisions.shape[1] == 1:
            forms = Scores(constant, origin, linear)
        else:
            forms = Scores(constant - log_determinants / 2, origin, linear, precisions / -2)
        return Fits(forms, self.failures, priors, diagnostics)


def discriminant_fits(samples: Samples, covariance: Covariance) -> Fits:
    """LDA or QDA. Sets too small for any fit fail before a d × d matrix is formed."""
    needed = _rows_needed(samples, covariance)
    rows = samples.counts.sum(axis=1, keepdims=True) if covariance == "pooled" else samples.counts
    too_few = rows < needed
    if not too_few.any(axis=1).all():
        return fit_gaussians(samples, covariance).fits()
    why = f"it needs {needed} rows or more"
    causes = [_singular(samples, covariance, k, why) for k in too_few.argmax(axis=1)]
    return Fits.of(samples, Each({}), causes)


def _rows_needed(samples: Samples, covariance: Covariance) -> int:
    """For a covariance that is not singular: in all if it is pooled, or else in each class."""
    if covariance == "diagonal":
        return 2
    return len(samples.columns) + (len(samples.classes) if covariance == "pooled" else 1)


def _singular(samples: Samples, covariance: Covariance, k: int, why: str) -> str:
    if covariance == "pooled":
        return f"The pooled covariance is singular: {why}."
    return f"The covariance of class {samples.classes[k]!r} is singular: {why}."


def fit_gaussians(samples: Samples, covariance: Covariance) -> GaussianFit:
    """With the unbiased divisors: n - K when pooled, and n_k - 1 otherwise."""
    means, scatter = class_scatter(samples, covariance)
    freedom = degrees_of_freedom(samples, covariance)
    divisors = np.maximum(freedom, 1).reshape(*freedom.shape, *[1] * (scatter.ndim - 2))
    return GaussianFit(samples, means, scatter / divisors)


def degrees_of_freedom(samples: Samples, covariance: Covariance) -> Ints:
    """Of each scatter matrix, (M, K) or pooled (M, 1)."""
    freedom = np.maximum(samples.counts - 1, 0)
    return freedom.sum(axis=1, keepdims=True) if covariance == "pooled" else freedom


def class_scatter(samples: Samples, covariance: Covariance) -> tuple[Floats, Floats]:
    """Class means, and sums of products of deviations from them, shaped as the covariances."""
    (sets, _, width), slots = samples.rows.shape, samples.slots.ravel()
    rows, counts = samples.rows.reshape(-1, width), np.maximum(samples.counts, 1).reshape(-1, 1)
    positions = np.arange(len(slots) + 1)
    by_class = csc_array((np.ones(len(slots)), slots, positions), (len(counts), len(slots)))
    # Measured from one of its own rows, a class's constant feature has a variance of exactly 0.
    member = np.repeat(positions[: -1 : len(slots) // sets], len(samples.classes))
    member[slots] = positions[:-1]
    anchors = rows[member]
    deviations = rows - anchors.take(slots, axis=0)
    shifts = by_class @ deviations / counts
    deviations -= shifts.take(slots, axis=0)
    means = (anchors + shifts).reshape(sets, -1, width)
    if covariance == "diagonal" or width == 1:
        squares = (by_class @ deviations**2).reshape(means.shape)
        squares = squares.sum(axis=1, keepdims=True) if covariance == "pooled" else squares
        return means, squares if covariance == "diagonal" else squares[..., None]
    matrices = 1 if covariance == "pooled" else len(samples.classes)
    check_limit("values in fitted covariance matrices", matrices * width**2)
    deviations = deviations.reshape(samples.rows.shape)
    if covariance == "pooled":
        return means, (deviations.mT @ deviations)[:, None]
    columns = np.ascontiguousarray(deviations.mT)
    members = ((samples.labels == k)[:, None] for k in range(len(samples.classes)))
    return means, np.stack([(columns * member) @ deviations for member in members], axis=1)


def diagonals(matrices: Floats) -> Floats:
    return np.diagonal(matrices, axis1=-2, axis2=-1)
