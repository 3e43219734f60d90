"""The Gaussian fit behind LDA, QDA and their regularised and Bayesian kin.

It takes the sample means and the unbiased covariances of each training set, and inverts them into
discriminant scores. A singular covariance is a failed fit, with the feature that made it so.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from bayessim.classifiers.fits import Fits, missing_classes
from bayessim.classifiers.one_by_one import SingleFits
from bayessim.classifiers.samples import Samples
from bayessim.core import Scores
from bayessim.core.limits import check_limit
from bayessim.numerics.arrays import Bools, Floats, Ints
from bayessim.numerics.jit import simd_kernel

type Covariance = Literal["pooled", "per_class", "diagonal"]

# A feature is redundant when the others explain all but this share of its variance.
_LEAST_OWN_VARIANCE = 1e-11
# Of the size of rounding; it lets one call invert a stack that holds singular matrices.
_JITTER = 3e-15


@dataclass(frozen=True, eq=False)
class Inverse:
    """Of a stack of covariances, whose second axis has length K, or 1 if they are pooled."""

    precisions: Floats  # shaped as the covariances
    log_determinants: Floats  # (M, K or 1)
    singular: Bools  # (M, K or 1, d) the features that are constant or redundant


@dataclass(frozen=True, eq=False)
class GaussianFit:
    """Class means and covariances for M training sets."""

    samples: Samples
    kind: Covariance
    means: Floats  # (M, K, d)
    covariances: Floats  # pooled (M, 1, d, d), per class (M, K, d, d), or diagonal (M, K, d)

    @property
    def variances(self) -> Floats:
        return self.covariances if self.kind == "diagonal" else diagonals(self.covariances)

    @cached_property
    def inverse(self) -> Inverse:
        """Found from the correlations, which makes it independent of the units."""
        constant = ~((self.variances > 0) & np.isfinite(self.variances))
        variances = np.where(constant, 1.0, self.variances)
        log_determinants = np.log(variances).sum(axis=2)
        if self.kind == "diagonal":
            return Inverse(1 / variances, log_determinants, constant)

        scale = variances**-0.5
        scales = scale[..., None] * scale[..., None, :]
        identity = np.eye(variances.shape[2])
        correlations = self.covariances * scales + _JITTER * identity
        correlations[constant.any(axis=2)] = identity
        inverse = np.linalg.inv(correlations)
        redundant = ~(np.abs(diagonals(inverse)) < 1 / _LEAST_OWN_VARIANCE)
        if self.kind == "per_class":  # a pooled determinant is the same for every class
            log_determinants += np.linalg.slogdet(correlations).logabsdet
        precisions = (inverse + inverse.mT) * (scales / 2)
        return Inverse(precisions, log_determinants, constant | redundant)

    @cached_property
    def failures(self) -> list[str]:
        causes = missing_classes(self.samples)
        for m in np.flatnonzero(self.inverse.singular.any(axis=(1, 2))):
            causes[m] = causes[m] or self._why_singular(int(m))
        return causes

    def _why_singular(self, m: int) -> str:
        """It blames the last singular feature j of the first singular covariance k."""
        singular, counts = self.inverse.singular[m], self.samples.counts[m]
        k = int(singular.any(axis=1).argmax())
        j = np.flatnonzero(singular[k])[-1]
        rows = counts.sum() if self.kind == "pooled" else counts[k]
        needed = _rows_needed(self.samples, self.kind)
        if rows < needed:
            why = f"it needs {needed} rows or more"
        elif self.variances[m, k, j] > 0:
            why = f"{self.samples.columns[j]!r} is a linear function of other features"
        else:
            why = f"{self.samples.columns[j]!r} does not vary"
        return _singular_message(self.samples, self.kind, k, why)

    def fits(self, diagnostics: dict[str, Floats] | None = None) -> Fits:
        """score_k(x) = log p_k - ½ log|Σ_k| - ½ (x - μ_k)ᵀ Σ_k⁻¹ (x - μ_k), for full matrices."""
        precisions, priors = self.inverse.precisions, self.samples.proportions
        origin = (priors[..., None] * self.means).sum(axis=1)
        centred = self.means - origin[:, None]
        linear = (precisions @ centred[..., None])[..., 0]
        constant = np.log(priors) - (linear * centred).sum(axis=2) / 2
        if self.kind == "pooled":
            forms = Scores(constant, origin, linear)
        else:
            constant -= self.inverse.log_determinants / 2
            forms = Scores(constant, origin, linear, precisions / -2)
        return Fits(forms, self.failures, priors, diagnostics or {})


def discriminant_fits(samples: Samples, kind: Covariance) -> Fits:
    """LDA or QDA. If every set is too small, they fail before a d × d matrix is formed."""
    needed = _rows_needed(samples, kind)
    rows = samples.counts.sum(axis=1, keepdims=True) if kind == "pooled" else samples.counts
    too_few = rows < needed
    if not too_few.any(axis=1).all():
        return fit_gaussians(samples, kind).fits()
    why = f"it needs {needed} rows or more"
    causes = [_singular_message(samples, kind, k, why) for k in too_few.argmax(axis=1)]
    no_model = SingleFits({})
    return Fits.of(samples, no_model, causes)


def _rows_needed(samples: Samples, kind: Covariance) -> int:
    """For a covariance that is not singular: in all if it is pooled, or else in each class."""
    if kind == "diagonal":
        return 2
    means_estimated = len(samples.classes) if kind == "pooled" else 1
    return len(samples.columns) + means_estimated


def _singular_message(samples: Samples, kind: Covariance, k: int, why: str) -> str:
    if kind == "pooled":
        return f"The pooled covariance is singular: {why}."
    return f"The covariance of class {samples.classes[k]!r} is singular: {why}."


def fit_gaussians(samples: Samples, kind: Covariance) -> GaussianFit:
    """With the unbiased divisors: n - K when pooled, and n_k - 1 otherwise."""
    means, scatter = class_scatter(samples, kind)
    divisors = np.maximum(degrees_of_freedom(samples, kind), 1)[..., None]
    if kind != "diagonal":
        divisors = divisors[..., None]
    return GaussianFit(samples, kind, means, scatter / divisors)


def degrees_of_freedom(samples: Samples, kind: Covariance) -> Ints:
    """Of each scatter matrix, (M, K) or pooled (M, 1)."""
    freedom = np.maximum(samples.counts - 1, 0)
    return freedom.sum(axis=1, keepdims=True) if kind == "pooled" else freedom


def class_scatter(samples: Samples, kind: Covariance) -> tuple[Floats, Floats]:
    """Class means, and sums of products of deviations from them, shaped as the covariances."""
    sets, _, width = samples.rows.shape
    classes = len(samples.classes)
    matrices = 1 if kind == "pooled" else classes
    if kind != "diagonal":
        check_limit("values in fitted covariance matrices", matrices * width**2)

    rows = np.ascontiguousarray(samples.rows, dtype=float)
    labels = np.ascontiguousarray(samples.labels, dtype=np.intp)
    means = np.zeros((sets, classes, width))
    scatter = np.zeros((sets, matrices, 1 if kind == "diagonal" else width, width))
    _fill_scatter(rows, labels, samples.counts, means, scatter)
    return means, scatter[:, :, 0] if kind == "diagonal" else scatter


@simd_kernel
def _fill_scatter(rows: Floats, labels: Ints, counts: Ints, means: Floats, scatter: Floats) -> None:
    """Fill `means` (M, K, d) and `scatter` (M, K or 1, d or 1, d), which start at 0."""
    deviations = np.empty(rows.shape[1:])
    for m in range(len(rows)):
        stops = _sort_by_class(rows[m], labels[m], counts[m], deviations)
        for k, stop in enumerate(stops):
            own = deviations[stop - counts[m, k] : stop]
            if len(own):
                _centre(own, means[m, k])
                if scatter.shape[1] > 1:
                    _fill_products(own, scatter[m, k])
        if scatter.shape[1] == 1:
            _fill_products(deviations, scatter[m, 0])


@simd_kernel
def _sort_by_class(rows: Floats, labels: Ints, counts: Ints, out: Floats) -> Ints:
    """Copy the rows to `out`, one class after another, and give the end of each class."""
    places = np.cumsum(counts) - counts
    for i, k in enumerate(labels):
        place = places[k]
        places[k] += 1
        for j in range(rows.shape[1]):
            out[place, j] = rows[i, j]
    return places


@simd_kernel
def _centre(rows: Floats, mean: Floats) -> None:
    """Find the mean, and take it from the rows.

    They are first measured from one of their own, so a constant has a variance of exactly 0.
    """
    for i in range(len(rows)):
        for j in range(len(mean)):
            mean[j] += rows[i, j] - rows[0, j]
    for j in range(len(mean)):
        mean[j] = rows[0, j] + mean[j] / len(rows)
    for i in range(len(rows)):
        for j in range(len(mean)):
            rows[i, j] -= mean[j]


@simd_kernel
def _fill_products(rows: Floats, total: Floats) -> None:
    """rows.T @ rows, in a `total` that is (d, d); or just its diagonal, in one that is (1, d)."""
    if len(total) > 1:
        np.dot(rows.T, rows, total)
        return
    for i in range(len(rows)):
        for j in range(rows.shape[1]):
            total[0, j] += rows[i, j] ** 2


def diagonals(matrices: Floats) -> Floats:
    return np.diagonal(matrices, axis1=-2, axis2=-1)
