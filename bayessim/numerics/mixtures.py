"""A mixture of Gaussians, and the mixtures that others combine into."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.linalg import block_diag

from bayessim.numerics.arrays import Bools, Floats, Ints, log
from bayessim.numerics.covariances import as_matrices, compact, stack_covariances
from bayessim.numerics.log_sums import log_sum_by


@dataclass(frozen=True, eq=False)
class GaussianMixture:
    """Σ_c exp(log_weights[c]) N(x; means[c], covariances[c]), for C components on d columns."""

    log_weights: Floats  # (C,)
    means: Floats  # (C, d)
    covariances: Floats  # (C, d, d), or the variances (C, d) when all are diagonal
    logged: Bools  # (d,) where the log of the column is what is Gaussian
    rounding: float = 0.0  # in total variation, from forming a nearly singular covariance

    @staticmethod
    def single(mean: Floats, covariance: Floats, log_weight: float = 0.0) -> "GaussianMixture":
        """One weighted Gaussian, with a covariance (d, d) or variances (d,)."""
        logged = np.zeros(len(mean), dtype=bool)
        return GaussianMixture(np.array([log_weight]), mean[None], covariance[None], logged)

    @property
    def diagonal(self) -> bool:
        return self.covariances.ndim == 2

    @property
    def is_separable(self) -> bool:
        """True when the columns are independent."""
        return len(self.means) == 1 and self.diagonal

    def log_density(self, points: Floats) -> Floats:
        """Shape (n,), for points (d, n)."""
        if not self.logged.any():
            return self._gaussian_log_density(points)
        positive = (points[self.logged] > 0).all(axis=0)
        logs = log(np.where(positive, points[self.logged], 1.0))
        points = points.copy()
        points[self.logged] = logs
        return np.where(positive, self._gaussian_log_density(points) - logs.sum(axis=0), -np.inf)

    def marginal(self, positions: Ints) -> "GaussianMixture":
        """The mixture over these columns alone."""
        covariances = self.covariances[:, positions]
        if not self.diagonal:
            covariances = compact(covariances[:, :, positions])
        means = self.means[:, positions]
        return GaussianMixture(self.log_weights, means, covariances, self.logged[positions])

    def merged(self) -> "GaussianMixture":
        """The same density, with equal components made one."""
        parameters = np.hstack([self.means, self.covariances.reshape(len(self.means), -1)])
        _, first, owners = np.unique(parameters, axis=0, return_index=True, return_inverse=True)
        if len(first) == len(self.means):
            return self
        log_weights = log_sum_by(self.log_weights, owners, len(first))
        means, covariances = self.means[first], self.covariances[first]
        return GaussianMixture(log_weights, means, covariances, self.logged, self.rounding)

    @cached_property
    def _gaussian_log_density(self) -> Callable[[Floats], Floats]:
        from bayessim.numerics.mixture_density import clusters_of, log_density  # loads Numba

        return partial(log_density, clusters_of(self.log_weights, self.means, self.covariances))


def blend(log_weights: Sequence[float], parts: Sequence[GaussianMixture]) -> GaussianMixture | None:
    """A weighted mixture of mixtures over the same columns; None if they log different ones."""
    if any((part.logged != parts[0].logged).any() for part in parts):
        return None
    weighted = [weight + part.log_weights for weight, part in zip(log_weights, parts, strict=True)]
    return GaussianMixture(
        np.concatenate(weighted),
        np.concatenate([part.means for part in parts]),
        stack_covariances([part.covariances for part in parts]),
        parts[0].logged,
    )


def product(parts: Sequence[GaussianMixture]) -> GaussianMixture:
    """Independent mixtures side by side, with a component for each choice of one from each."""
    if len(parts) == 1:
        return parts[0]
    choices = np.zeros((1, 0), dtype=int)
    for part in parts:
        count = len(part.means)
        picks = np.tile(np.arange(count), len(choices))
        choices = np.column_stack([np.repeat(choices, count, axis=0), picks])
    chosen = list(zip(parts, choices.T, strict=True))
    blocks = [part.covariances[picks] for part, picks in chosen]
    if all(part.diagonal for part in parts):
        covariances = np.hstack(blocks)
    else:
        covariances = block_diag(*map(as_matrices, blocks))
    return GaussianMixture(
        np.sum([part.log_weights[picks] for part, picks in chosen], axis=0),
        np.hstack([part.means[picks] for part, picks in chosen]),
        covariances,
        np.concatenate([part.logged for part in parts]),
    )
