"""Friedman's regularised discriminant analysis."""

from collections.abc import Iterator
from itertools import product
from typing import Any, Literal

import numpy as np

from bayessim.classifiers.base import Classifier
from bayessim.classifiers.fits import Fits
from bayessim.classifiers.gaussian import GaussianFit, class_scatter, degrees_of_freedom, diagonals
from bayessim.classifiers.samples import Samples
from bayessim.core import InputError
from bayessim.core.checks import number
from bayessim.numerics.arrays import Floats, softmax

# Friedman's grids, the most regularised first so that it wins a tie.
_GRIDS = {"pooling": (1, 0.65, 0.354, 0.125, 0), "shrinkage": (1, 0.75, 0.5, 0.25, 0)}
_FOLDS = 5


class RDA(Classifier):
    """QDA with each covariance drawn towards the pooled one, and then towards a diagonal.

    With class scatter S_k, S = Σ S_k, pooling λ and shrinkage γ:
    C_k = ((1 - λ) S_k + λ S) / ((1 - λ)(n_k - 1) + λ (n - K)), Σ_k = (1 - γ) C_k + γ c_k D.
    D is the diagonal of S and c_k = tr(D⁻¹ C_k) / d: Friedman's multiple of the identity, taken
    on standardised features so that units do not matter. λ = 1, γ = 0 is LDA; λ = γ = 0 is QDA.
    "cv" picks the value with the least five-fold Brier score, kept as `pooling_` or `shrinkage_`.

    >>> RDA(1, 0).fit([[-1], [1], [3], [5]], list("AABB")).predict_proba([[1]]).round(6)
    array([[0.880797, 0.119203]])
    """

    def __init__(
        self, pooling: float | Literal["cv"] = "cv", shrinkage: float | Literal["cv"] = "cv"
    ) -> None:
        self.pooling, self.shrinkage = pooling, shrinkage

    def check_parameters(self) -> None:
        for name, value in self.get_params().items():
            if value != "cv" and (
                isinstance(value, str) or not 0 <= number(value, name, (name,)) <= 1
            ):
                raise InputError(
                    f"{name} is {value!r}; give a number from 0 to 1, or 'cv'.", (name,)
                )

    def fit_many(self, samples: Samples) -> Fits:
        given = {name: getattr(self, name) for name in _GRIDS}
        grid = np.array(list(product(*(_GRIDS[n] if v == "cv" else [v] for n, v in given.items()))))
        best = _best(samples, grid) if len(grid) > 1 else np.zeros(len(samples), dtype=int)
        pooling, shrinkage = grid[best].T.astype(float)
        (fit,) = _regularised(samples, [(pooling, shrinkage)], shared=self.pooling == 1)
        chosen = {"pooling": pooling, "shrinkage": shrinkage}
        return fit.fits(**{name: chosen[name] for name in given if given[name] == "cv"})


def _regularised(samples: Samples, settings: Any, shared: bool = False) -> Iterator[GaussianFit]:
    """A fit for each (pooling, shrinkage), which are numbers or arrays (M,)."""
    covariance: Any = "pooled" if shared else "per_class"
    means, scatter = class_scatter(samples, covariance)
    freedom = degrees_of_freedom(samples, covariance)[..., None, None]
    pooled, pooled_freedom = scatter.sum(axis=1, keepdims=True), freedom.sum(axis=1, keepdims=True)
    units = diagonals(pooled)
    # A feature with no spread inside any class takes its scale from the gaps between them.
    units = np.where(units > 0, units, np.ptp(means, axis=1, keepdims=True) ** 2)
    units = np.where(units > 0, units, 1.0)
    target = units[..., None] * np.eye(means.shape[2])
    for setting in settings:
        pooling, shrinkage = (np.reshape(value, (-1, 1, 1, 1)) for value in setting)
        divisor = (1 - pooling) * freedom + pooling * pooled_freedom
        blend = ((1 - pooling) * scatter + pooling * pooled) / np.where(divisor > 0, divisor, 1)
        size = (diagonals(blend) / units).mean(axis=2)[..., None, None]
        yield GaussianFit(samples, means, (1 - shrinkage) * blend + shrinkage * size * target)


def _best(samples: Samples, grid: Floats) -> Any:
    """For each set, the position in `grid` with the least cross-validated Brier score."""
    losses = np.zeros((len(grid), len(samples)))
    for kept, held in samples.folds(_FOLDS):
        # A fold that holds a class's only row says nothing about any setting.
        informative = (kept.counts > 0).all(axis=1)
        truth = np.eye(len(samples.classes))[held.labels]
        for loss, fit in zip(losses, _regularised(kept, grid), strict=True):
            fits, brier = fit.fits(), np.full(len(samples), np.inf)
            which = fits.fitted
            posterior = softmax(np.moveaxis(fits.scores(held.rows[which], which), 0, 2).copy())
            brier[which] = ((posterior - truth[which]) ** 2).sum(axis=(1, 2))
            loss += np.where(informative, brier, 0)
    return losses.round(9).argmin(axis=0)  # settings that differ by rounding alone are tied
