"""The Gaussian fit behind LDA, QDA and their regularised and Bayesian kin.

It takes the sample means and the unbiased covariances of each training set, and inverts them into
discriminant scores. A singular covariance is a failed fit, with the feature that made it so.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayessim.classifiers.builtin.scatter import Covariance, class_scatter, degrees_of_freedom
from bayessim.classifiers.fits import Fits, missing_classes
from bayessim.classifiers.one_by_one import SingleFits
from bayessim.classifiers.samples import Samples
from bayessim.core import Scores
from bayessim.numerics.arrays import Bools, Floats
from bayessim.numerics.small_matrices import invert_correlations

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
        scales = np.einsum("...i,...j->...ij", scale, scale)
        identity = np.eye(variances.shape[2])
        correlations = self.covariances * scales
        correlations += _JITTER * identity
        correlations[constant.any(axis=2)] = identity
        inverse, of_correlations = invert_correlations(correlations)
        redundant = ~(np.abs(diagonals(inverse)) < 1 / _LEAST_OWN_VARIANCE)
        inverse *= scales
        return Inverse(inverse, log_determinants + of_correlations, constant | redundant)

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
        origin = np.vecmat(priors, self.means)
        centred = self.means - origin[:, None]
        linear = np.matvec(precisions, centred)
        constant = np.log(priors) - np.vecdot(linear, centred) / 2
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


def diagonals(matrices: Floats) -> Floats:
    return np.diagonal(matrices, axis1=-2, axis2=-1)
