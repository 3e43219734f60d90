"""Posterior draws of Gaussian groups that borrow strength from each other.

The model is a hierarchical normal-inverse-Wishart, and the method is collapsed Gibbs sampling.
Σ_g ~ inverse-Wishart(ν Σ₀, ν + b + 1) and μ_g ~ N(m, Σ_g / κ). Given m, Σ₀, κ and ν the posterior
is conjugate; those four are learnt too. With fixed flat priors the noise in each group's estimates
would pass for real differences between groups, and the Bayes error would come out too low.

Columns come in B independent blocks of b: one block for full covariances, d for diagonal ones.
Arrays are shaped (chains, groups, B, b, 1 or b).
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dtrtri
from scipy.special import gammaln

from bayessim.numerics.arrays import Floats, Ints

_RIDGE = 1e-8  # on standardised columns; it stops a group from collapsing onto tied rows
# The spread 1 / √κ of the means, in deviations, has a half-Cauchy prior.
_SPREADS = np.geomspace(1e-3, 1e4, 800)


@dataclass(frozen=True, eq=False)
class Moments:
    """Each group's sufficient statistics."""

    counts: Floats  # (chains, groups)
    means: Floats
    scatter: Floats  # the sum of outer products about the mean

    @classmethod
    def of(cls, rows: Floats, groups: Ints, count: int, diagonal: bool) -> "Moments":
        """From rows (n, d) and each chain's assignment of them to groups, (chains, n)."""
        blocks, width = (rows.shape[1], 1) if diagonal else (1, rows.shape[1])
        counts = np.array([np.bincount(own, minlength=count) for own in groups], dtype=float)
        means = np.zeros((*counts.shape, blocks, width, 1))
        scatter = np.zeros((*counts.shape, blocks, width, width))
        for chain, group in np.argwhere(counts):
            members = rows[groups[chain] == group].T.reshape(blocks, width, -1)
            means[chain, group] = members.mean(axis=-1, keepdims=True)
            centred = members - means[chain, group]
            scatter[chain, group] = centred @ centred.mT
        return cls(counts, means, scatter)


class Sampler:
    """Gibbs sweeps, each step an exact conditional draw, on standardised columns."""

    def __init__(self, start: Moments, rng: np.random.Generator) -> None:
        chains, _, blocks, width, _ = start.scatter.shape
        self._rng, self._blocks, self._width = rng, blocks, width
        self._centre = np.zeros((chains, 1, blocks, width, 1))  # m
        self._common = np.broadcast_to(np.eye(width), (chains, 1, blocks, width, width))  # Σ₀
        self._kappa = rng.lognormal(size=(chains, 1))
        # Past several times a group's rows, ν changes nothing but slows the chain.
        self._strengths = np.geomspace(1, 6 * start.counts.mean() + 1, 32)

    def sweep(self, moments: Moments) -> Floats:
        """Draw ν, the precisions, Σ₀, m and κ in turn, and return the precisions."""
        rng, counts = self._rng, moments.counts
        weights = _per_group(self._kappa * counts / (self._kappa + counts))
        offsets = moments.means - self._centre
        ridge = _RIDGE * _per_group(counts + 1) * np.eye(self._width)
        scatter = moments.scatter + weights * offsets * offsets.mT + ridge

        strength = self._draw_strength(scatter, counts)
        freedom = strength + self._width + 1
        precisions = _wishart(freedom + counts, _per_group(strength) * self._common + scatter, rng)

        pooled = precisions.sum(axis=1, keepdims=True)
        self._common = _wishart(freedom * counts.shape[1], pooled, rng) / _per_group(strength)

        centre_root = _root_of_inverse((weights * precisions).sum(axis=1, keepdims=True))
        pull = (weights * precisions @ moments.means).sum(axis=1, keepdims=True)
        self._centre = centre_root @ (centre_root.mT @ pull + rng.standard_normal(pull.shape))

        self._kappa = self._draw_kappa(moments, precisions)
        return precisions

    def groups(self, moments: Moments, precisions: Floats) -> tuple[Floats, Floats]:
        """Each group's mean, drawn after a sweep, and its covariance. No sweep depends on them."""
        prior_rows, own_rows = _per_group(self._kappa), _per_group(moments.counts)
        means = (prior_rows * self._centre + own_rows * moments.means) / (prior_rows + own_rows)
        root = _root_of_inverse(precisions)
        noise = root @ self._rng.standard_normal(means.shape)
        return means + noise / np.sqrt(prior_rows + own_rows), root @ root.mT

    def _draw_strength(self, scatter: Floats, counts: Floats) -> Floats:
        """ν, with the groups' means and covariances integrated out."""
        root = _root_of_inverse(self._common)
        white = root.mT @ scatter @ root
        eigenvalues = np.linalg.eigvalsh(white) if self._width > 1 else white
        ratios = eigenvalues.reshape(*counts.shape, -1)
        nu, n = self._strengths[:, None, None, None], counts[..., None]
        freedom = nu + self._width + 1
        halves = (freedom - np.arange(self._width)) / 2
        gammas = self._blocks * (gammaln(halves + n / 2) - gammaln(halves)).sum(axis=(2, 3))
        misfit = (freedom + n) * np.log1p(np.maximum(ratios, 0) / nu) + n * np.log(nu)
        return self._pick(self._strengths, gammas - misfit.sum(axis=(2, 3)) / 2)

    def _draw_kappa(self, moments: Moments, precisions: Floats) -> Floats:
        """κ, with the groups' means integrated out."""
        offsets, counts = moments.means - self._centre, moments.counts
        distances = (offsets.mT @ precisions @ offsets).sum(axis=(2, 3, 4))
        variances = _SPREADS[:, None, None] ** 2 + 1 / np.maximum(counts, 1)
        misfit = self._blocks * self._width * np.log(variances) + distances / variances
        prior = np.log(_SPREADS / (1 + _SPREADS**2))[:, None]
        return self._pick(_SPREADS**-2, prior - (misfit * (counts > 0)).sum(axis=2) / 2)

    def _pick(self, grid: Floats, logs: Floats) -> Floats:
        """A value for each chain, by the Gumbel-max trick, from log weights (grid, chains)."""
        return grid[(logs + self._rng.gumbel(size=logs.shape)).argmax(axis=0), None]


def _per_group(values: Floats) -> Floats:
    """Numbers (chains, groups), shaped to scale each group's matrices."""
    return values[..., None, None, None]


def _root_of_inverse(matrices: Floats) -> Floats:
    """R with R Rᵀ = the inverse of each matrix: its Cholesky factor, inverted and transposed."""
    if matrices.shape[-1] == 1:  # LAPACK is called once a matrix, which is slow for thousands
        return 1 / np.sqrt(matrices)
    factors = np.linalg.cholesky(matrices).reshape(-1, *matrices.shape[-2:])
    return np.reshape([dtrtri(factor.T)[0] for factor in factors], matrices.shape)


def _wishart(freedom: Floats, rate: Floats, rng: np.random.Generator) -> Floats:
    """Draws with the scale rate⁻¹, by Bartlett's decomposition."""
    *stack, _, width = rate.shape
    diagonal = np.arange(width)
    lower = np.zeros(rate.shape)
    lower[..., np.tri(width, k=-1, dtype=bool)] = rng.standard_normal((*stack, diagonal.sum()))
    chi_squares = rng.chisquare(freedom[..., None, None] - diagonal, (*stack, width))
    lower[..., diagonal, diagonal] = np.sqrt(chi_squares)
    factor = _root_of_inverse(rate) @ lower
    return factor @ factor.mT
