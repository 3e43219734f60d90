"""Regularised discriminant analysis (Friedman, 1989), tuned by cross-validation on his grids."""

from dataclasses import dataclass
from itertools import product
from typing import Literal, Self

import numpy as np

from bayessim.classifiers.builtin.base import Classifier
from bayessim.classifiers.builtin.gaussian import GaussianFit, diagonals
from bayessim.classifiers.builtin.scatter import Covariance, class_scatter, degrees_of_freedom
from bayessim.classifiers.capabilities import Capabilities
from bayessim.classifiers.fits import Fits
from bayessim.classifiers.samples import Samples
from bayessim.core import InputError
from bayessim.core.checks import number
from bayessim.numerics.arrays import Floats, Ints, softmax

# The most regularised comes first, so that it wins a tie.
_POOLINGS = (1, 0.65, 0.354, 0.125, 0)
_SHRINKAGES = (1, 0.75, 0.5, 0.25, 0)
_FOLDS = 5


class RDA(Classifier):
    """Regularised discriminant analysis.

    It is QDA with each covariance drawn towards the pooled one, and then towards a diagonal.
    With class scatter S_k, S = Σ S_k, pooling λ and shrinkage γ:
    C_k = ((1 - λ) S_k + λ S) / ((1 - λ)(n_k - 1) + λ (n - K)), Σ_k = (1 - γ) C_k + γ c_k D.
    D is the diagonal of S and c_k = tr(D⁻¹ C_k) / d: Friedman's multiple of the identity, taken
    on standardised features so that units do not matter. λ = 1, γ = 0 is LDA; λ = γ = 0 is QDA.

    Parameters
    ----------
    pooling : float or "cv", default "cv"
        λ, from 0 to 1. "cv" picks the least five-fold Brier score, and keeps it as `pooling_`.
    shrinkage : float or "cv", default "cv"
        γ, from 0 to 1. "cv" picks it likewise, and keeps it as `shrinkage_`.

    Examples
    --------
    >>> RDA(1, 0).fit([[-1], [1], [3], [5]], list("AABB")).predict_proba([[1]]).round(6)
    array([[0.880797, 0.119203]])
    """

    def __init__(
        self, pooling: float | Literal["cv"] = "cv", shrinkage: float | Literal["cv"] = "cv"
    ) -> None:
        self.pooling = pooling
        self.shrinkage = shrinkage

    def check_parameters(self) -> None:
        for name, value in self.get_params().items():
            if value == "cv":
                continue
            if isinstance(value, str) or not 0 <= number(value, name, (name,)) <= 1:
                message = f"{name} is {value!r}; give a number from 0 to 1, or 'cv'."
                raise InputError(message, (name,))

    def capabilities(self) -> Capabilities:
        is_tuned = "cv" in (self.pooling, self.shrinkage)
        return Capabilities(limit=self, slow=is_tuned, from_moments=not is_tuned)

    def fit_many(self, samples: Samples) -> Fits:
        poolings = _POOLINGS if self.pooling == "cv" else [self.pooling]
        shrinkages = _SHRINKAGES if self.shrinkage == "cv" else [self.shrinkage]
        grid = np.array(list(product(poolings, shrinkages)), dtype=float)
        pooling, shrinkage = grid[_best_settings(samples, grid)].T  # each (M,)

        chosen = {}
        if self.pooling == "cv":
            chosen["pooling"] = pooling
        if self.shrinkage == "cv":
            chosen["shrinkage"] = shrinkage
        scatter = _Scatter.of(samples, "pooled" if self.pooling == 1 else "per_class")
        return scatter.regularised(pooling, shrinkage).fits(chosen)


@dataclass(frozen=True, eq=False)
class _Scatter:
    """What the fits at every setting share."""

    samples: Samples
    kind: Covariance
    means: Floats  # (M, K, d)
    matrices: Floats  # (M, K or 1, d, d)
    pooled: Floats  # (M, 1, d, d)
    units: Floats  # (M, 1, d) the diagonal that shrinkage leads to, up to a factor

    @classmethod
    def of(cls, samples: Samples, kind: Covariance) -> Self:
        means, matrices = class_scatter(samples, kind)
        pooled = matrices.sum(axis=1, keepdims=True)
        units = diagonals(pooled)
        # A feature with no spread inside any class takes its scale from the gaps between them.
        units = np.where(units > 0, units, np.ptp(means, axis=1, keepdims=True) ** 2)
        return cls(samples, kind, means, matrices, pooled, np.where(units > 0, units, 1.0))

    def regularised(self, pooling: Floats, shrinkage: Floats) -> GaussianFit:
        """The fit at one setting, or at one (M,) for each set."""
        pooling, shrinkage = pooling.reshape(-1, 1, 1, 1), shrinkage.reshape(-1, 1, 1, 1)
        freedom = degrees_of_freedom(self.samples, self.kind)[..., None, None]
        divisor = (1 - pooling) * freedom + pooling * freedom.sum(axis=1, keepdims=True)
        blend = (1 - pooling) * self.matrices + pooling * self.pooled
        blend /= np.where(divisor > 0, divisor, 1)
        size = (diagonals(blend) / self.units).mean(axis=2)[..., None, None]
        target = self.units[..., None] * np.eye(self.means.shape[2])
        covariances = (1 - shrinkage) * blend + shrinkage * size * target
        return GaussianFit(self.samples, self.kind, self.means, covariances)


def _best_settings(samples: Samples, grid: Floats) -> Ints:
    """For each set, the row of `grid` with the least cross-validated Brier score."""
    if len(grid) == 1:
        return np.zeros(len(samples), dtype=int)
    losses = np.zeros((len(grid), len(samples)))
    for kept, held in samples.folds(_FOLDS):
        # A fold that holds a class's only row says nothing about any setting.
        informative = (kept.counts > 0).all(axis=1)
        scatter = _Scatter.of(kept, "per_class")
        for setting, (pooling, shrinkage) in enumerate(grid):
            fits = scatter.regularised(pooling, shrinkage).fits()
            losses[setting] += np.where(informative, _brier_scores(fits, held), 0)
    return losses.round(9).argmin(axis=0)  # settings that differ by rounding alone are tied


def _brier_scores(fits: Fits, held: Samples) -> Floats:
    """Sums (M,) over the held-out rows; infinite where a fit failed."""
    which = fits.fitted
    scores = np.moveaxis(fits.scores(held.rows[which], which), 0, 2)
    outcomes = np.eye(len(held.classes))[held.labels[which]]
    brier = np.full(len(held), np.inf)
    brier[which] = ((softmax(np.ascontiguousarray(scores)) - outcomes) ** 2).sum(axis=(1, 2))
    return brier
