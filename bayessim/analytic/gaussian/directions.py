"""The few directions on which a rule depends, and the problem as seen along them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bayessim.analytic.gaussian.whitening import multiples, whitener
from bayessim.core import Declined, Gaussians, Scores
from bayessim.numerics.arrays import EPS, Floats, Ints
from bayessim.numerics.log_sums import log_sum_by

MOST_DIRECTIONS = 3
_TOO_MANY = f"the rule depends on more than {MOST_DIRECTIONS} Gaussian directions"
# A direction this much weaker than the strongest moves the masses by the square of it.
_NO_DIRECTION = 1e-11


@dataclass(frozen=True, eq=False)
class Quadratics:
    """q_c(y) = height + linear·u + uᵀ curve u with u = y - centre, for c = 1..Q."""

    centre: Floats  # (Q, r)
    height: Floats  # (Q,)
    linear: Floats  # (Q, r)
    curve: Floats  # (Q, r, r)


@dataclass(frozen=True, eq=False)
class View:
    """Gaussians and class scores in r coordinates y, where x = origin + lift y + the rest."""

    origin: Floats  # (d,)
    lift: Floats  # (d, r)
    means: Floats  # (C, r)
    covariances: Floats  # (C, r, r)
    terms: Quadratics  # exp(score_k) is the sum of exp(q_c) over the terms that class k owns
    owner: Ints
    rounding: float
    # Above 1, the first coordinate is the length of this many directions that enter only by it.
    radial: int = 1

    @property
    def rank(self) -> int:
        return self.lift.shape[1]

    @property
    def blur(self) -> Floats:
        """How far rounding can move each component (C,), in its own narrowest deviation."""
        narrowest = np.sqrt(np.linalg.eigvalsh(self.covariances)[:, 0])
        return self.rounding + EPS * np.abs(self.means).max(axis=1) / narrowest

    def losses(self, offsets: Floats, loss: Floats) -> tuple[Quadratics, Floats]:
        """Terms and weights (Q, A) with which action a's expected loss is Σ exp(q) weights[:, a].

        Terms of one shape become one, so that a component which classes share cancels exactly.
        """
        terms, heights = self.terms, self.terms.height + offsets[self.owner]
        shapes = np.hstack([terms.centre, terms.linear, terms.curve.reshape(len(heights), -1)])
        live, seen = np.flatnonzero(heights > -np.inf), {}  # type: ignore[var-annotated]
        live = live if len(live) else np.zeros(1, dtype=int)
        first = np.array([seen.setdefault((shapes[c] + 0.0).tobytes(), c) for c in live])
        kept, heights, weights = live, np.maximum(heights[live], -1e300), loss[self.owner[live]]
        if len(seen) < len(live):
            kept, group = np.unique(first, return_inverse=True)
            merged = log_sum_by(heights, group, len(kept))
            shares = np.exp(heights - merged[group]) * (group == np.arange(len(kept))[:, None])
            heights, weights = merged, shares @ weights
        kept_terms = Quadratics(terms.centre[kept], heights, terms.linear[kept], terms.curve[kept])
        return kept_terms, weights


def view(gaussians: Gaussians, form: Scores | None, radius: bool = False) -> View:
    """For the oracle, or for the first rule of `form` (on the Gaussian columns).

    With `radius`, proportional covariances about means in a plane count as three directions.
    """
    origin, pooled = gaussians.means[0], gaussians.covariances.mean(axis=0)
    whiten, colour, rounding = _maps(pooled)
    probes, radial = _generic(len(origin)), 1
    if form is not None:
        height, slope, curve = _about(form, origin)
        basis = _basis(colour(np.vstack([slope, _times(colour(probes, True), curve)]), False))
    elif radius and len(origin) > MOST_DIRECTIONS and _proportional(gaussians.covariances):
        basis, radial = _plane_and_radius(whiten(gaussians.means - origin, False)), len(origin) - 2
    else:
        differences = _times(whiten(probes, True), gaussians.covariances - gaussians.covariances[0])
        basis = _basis(whiten(np.vstack([gaussians.means - origin, differences]), False))
    read, lift = whiten(basis, True), colour(basis, True)
    means = (gaussians.means - origin) @ read.T
    covariances = _sandwich(read, gaussians.covariances)
    if form is None:
        log_weights = gaussians.log_weights - (radial - 1) * np.log(covariances[:, 0, 0]) / 2
        terms, owner = _log_densities(means, covariances, log_weights), gaussians.owner
    else:
        centre, owner = np.zeros((len(height), len(lift))), np.arange(len(height))
        terms = Quadratics(centre, height, slope @ lift.T, _sandwich(lift, curve))
        rounding += EPS * np.abs(height).max()
    rounding += 4 * EPS * radial
    return View(origin, lift.T, means, covariances, terms, owner, rounding, radial)


def _proportional(covariances: Floats) -> bool:
    scales = multiples(covariances)
    return scales is not None and bool(np.ptp(scales) > _NO_DIRECTION)


def _plane_and_radius(means: Floats) -> Floats:
    """A direction at right angles to the means, then two that span them."""
    spanning = _basis(means)
    if len(spanning) > 2:
        raise Declined(_TOO_MANY)
    filled = np.linalg.qr(np.vstack([spanning, _generic(means.shape[1])]).T)[0].T
    return np.vstack([filled[2], _generic(2) @ filled[:2]])


type Map = Callable[[Floats, bool], Floats]


def _maps(covariance: Floats) -> tuple[Map, Map, float]:
    """Rows times L⁻ᵀ and rows times L, or their transposes, for the Cholesky factor L."""
    if covariance.ndim == 1:
        sds = np.sqrt(covariance)
        return lambda rows, _: rows / sds, lambda rows, _: rows * sds, EPS
    (inverse, rounding), factor = whitener(covariance), np.linalg.cholesky(covariance)
    return (
        lambda rows, transposed: rows @ (inverse if transposed else inverse.T),
        lambda rows, transposed: rows @ (factor.T if transposed else factor),
        rounding,
    )


def _times(rows: Floats, matrices: Floats) -> Floats:
    """Each row times each matrix, full (n, d, d) or diagonal (n, d), stacked as rows."""
    products = rows * matrices[:, None] if matrices.ndim == 2 else rows @ matrices
    return products.reshape(-1, rows.shape[1])


def _sandwich(rows: Floats, matrices: Floats) -> Floats:
    return _times(rows, matrices).reshape(len(matrices), len(rows), -1) @ rows.T


@lru_cache(maxsize=16)
def _generic(dimension: int) -> Floats:
    """Orthonormal rows in no special position: one more than the directions that are sought."""
    normals = np.random.default_rng(0).normal(size=(dimension, min(dimension, MOST_DIRECTIONS + 1)))
    return np.linalg.qr(normals)[0].T


def _basis(spanning: Floats) -> Floats:
    """Orthonormal rows with the same span, turned so that no boundary lies along an axis."""
    _, strengths, axes = np.linalg.svd(spanning, full_matrices=False)
    floor = max(_NO_DIRECTION * min(strengths[0], 1), 100 * EPS * strengths[0])
    rank = max(int((strengths > floor).sum()), 1)
    if rank > MOST_DIRECTIONS:
        raise Declined(_TOO_MANY)
    basis = _generic(rank) @ axes[:rank]
    return basis if rank > 1 else basis * np.sign(basis.flat[np.abs(basis).argmax()])


def _about(form: Scores, point: Floats) -> tuple[Floats, Floats, Floats]:
    """Value, gradient and curvature at `point` of each class's score less the first class's."""
    linear, shift = form.linear[0] - form.linear[0, 0], point - form.origin[0]
    curve = 0 * linear if form.quadratic is None else form.quadratic[0] - form.quadratic[0, 0]
    bend = _times(shift[None], curve)
    return (linear + bend) @ shift, linear + 2 * bend, curve


def _log_densities(means: Floats, covariances: Floats, log_weights: Floats) -> Quadratics:
    height = log_weights - np.linalg.slogdet(covariances)[1] / 2
    return Quadratics(means, height, np.zeros_like(means), -np.linalg.inv(covariances) / 2)
