"""The few directions on which a rule depends, and the problem projected onto them.

After whitening by the average covariance, the oracle depends only on the span of the differences
between means and between covariances, and a quadratic rule on that of its own coefficients. The
range of each matrix is found from its products with a few fixed vectors (a randomised range
finder), so nothing larger than a thin matrix is decomposed.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from bayessim.analytic.gaussian.whitening import inverse_cholesky, multiples
from bayessim.core import Declined, Gaussians, Scores
from bayessim.numerics.arrays import EPS, HUGE, Floats, Ints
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
class Projection:
    """Gaussians and class scores in r coordinates y, where x = origin + lift y + the rest."""

    origin: Floats  # (d,)
    lift: Floats  # (d, r)
    means: Floats  # (C, r)
    covariances: Floats  # (C, r, r)
    terms: Quadratics  # exp(score_k) is the sum of exp(q_c) over the terms that class k owns
    owner: Ints  # (Q,)
    rounding: float
    # Above 1, the first coordinate is the length of this many directions that enter only by it.
    radial: int = 1

    @property
    def rank(self) -> int:
        return self.lift.shape[1]

    @property
    def first_deviations(self) -> Floats:
        """Each component's standard deviation (C,) along the first coordinate."""
        return np.sqrt(self.covariances[:, 0, 0])

    @property
    def mean_errors(self) -> Floats:
        """How far rounding can move each component (C,), in its own narrowest deviation."""
        narrowest = np.sqrt(np.linalg.eigvalsh(self.covariances)[:, 0])
        return self.rounding + EPS * np.abs(self.means).max(axis=1) / narrowest

    def losses(self, offsets: Floats, loss: Floats) -> tuple[Quadratics, Floats]:
        """Terms and weights (Q, A) with which action a's expected loss is Σ exp(q) weights[:, a].

        Terms of one shape become one, so that a component which classes share cancels exactly.
        """
        terms = self.terms
        heights = terms.height + offsets[self.owner]
        kept = np.flatnonzero(heights > -np.inf)
        if not len(kept):
            kept = np.zeros(1, dtype=int)
        heights = np.maximum(heights[kept], -HUGE)
        weights = loss[self.owner[kept]]

        shapes = np.hstack([terms.centre, terms.linear, terms.curve.reshape(len(terms.curve), -1)])
        shapes += 0.0  # so that -0.0 has the bytes of 0.0
        first_of_shape: dict[bytes, int] = {}
        firsts = [first_of_shape.setdefault(shapes[term].tobytes(), term) for term in kept.tolist()]
        if len(first_of_shape) < len(kept):
            kept, group = np.unique(firsts, return_inverse=True)
            merged = log_sum_by(heights, group, len(kept))
            is_member = group == np.arange(len(kept))[:, None]
            weights = (np.exp(heights - merged[group]) * is_member) @ weights
            heights = merged
        distinct = Quadratics(terms.centre[kept], heights, terms.linear[kept], terms.curve[kept])
        return distinct, weights


def project(gaussians: Gaussians, form: Scores | None, allow_radius: bool = False) -> Projection:
    """For the oracle, or for the first rule of `form` (on the Gaussian columns).

    With `allow_radius`, proportional covariances about means in a plane count as three directions.
    """
    origin = gaussians.means[0]
    shifts = gaussians.means - origin
    width = len(origin)
    factor, inverse, rounding = _factorise(gaussians.covariances.mean(axis=0))
    probes = _generic_rows(width)
    radial = 1
    if form is not None:
        height, slope, curve = _expanded_at(form, origin)
        gradients = np.vstack([slope, _times_each(_times(probes, factor.T), curve)])
        basis = _basis(_times(gradients, factor))
    elif allow_radius and width > MOST_DIRECTIONS and _are_proportional(gaussians.covariances):
        basis = _radius_and_plane(_times(shifts, inverse.T))
        radial = width - 2
    else:
        differences = gaussians.covariances - gaussians.covariances[0]
        ranges = _times_each(_times(probes, inverse), differences)
        basis = _basis(_times(np.vstack([shifts, ranges]), inverse.T))

    coordinates = _times(basis, inverse)  # y = coordinates (x - origin)
    lift = _times(basis, factor.T)
    means = shifts @ coordinates.T
    covariances = _sandwich(coordinates, gaussians.covariances)
    if form is None:
        log_weights = gaussians.log_weights - (radial - 1) * np.log(covariances[:, 0, 0]) / 2
        terms = _log_densities(means, covariances, log_weights)
        owner = gaussians.owner
    else:
        centre = np.zeros((len(height), len(lift)))
        terms = Quadratics(centre, height, slope @ lift.T, _sandwich(lift, curve))
        owner = np.arange(len(height))
        rounding += EPS * np.abs(height).max()
    rounding += 4 * EPS * radial
    return Projection(origin, lift.T, means, covariances, terms, owner, rounding, radial)


def _factorise(covariance: Floats) -> tuple[Floats, Floats, float]:
    """The Cholesky factor, its inverse, and their rounding; vectors for a diagonal matrix."""
    if covariance.ndim == 1:
        deviations = np.sqrt(covariance)
        return deviations, 1 / deviations, EPS
    inverse, rounding = inverse_cholesky(covariance)
    return np.linalg.cholesky(covariance), inverse, rounding


def _are_proportional(covariances: Floats) -> bool:
    """True for multiples of one matrix that are not all equal."""
    scales = multiples(covariances)
    return scales is not None and bool(np.ptp(scales) > _NO_DIRECTION)


def _radius_and_plane(means: Floats) -> Floats:
    """A direction at right angles to the means, then two that span them."""
    spanning = _basis(means)
    if len(spanning) > 2:
        raise Declined(_TOO_MANY)
    completed = np.linalg.qr(np.vstack([spanning, _generic_rows(means.shape[1])]).T).Q.T
    return np.vstack([completed[2], _generic_rows(2) @ completed[:2]])


def _times(rows: Floats, matrix: Floats) -> Floats:
    """rows @ matrix, where a vector stands for a diagonal matrix."""
    return rows * matrix if matrix.ndim == 1 else rows @ matrix


def _times_each(rows: Floats, matrices: Floats) -> Floats:
    """Each row times each matrix, full (n, d, d) or diagonal (n, d), stacked as rows."""
    products = rows * matrices[:, None] if matrices.ndim == 2 else rows @ matrices
    return products.reshape(-1, rows.shape[1])


def _sandwich(rows: Floats, matrices: Floats) -> Floats:
    """rows @ matrix @ rowsᵀ, for each matrix."""
    return _times_each(rows, matrices).reshape(len(matrices), len(rows), -1) @ rows.T


@lru_cache(maxsize=16)
def _generic_rows(width: int) -> Floats:
    """Orthonormal rows in no special position: one more than the directions that are sought."""
    normals = np.random.default_rng(0).normal(size=(width, min(width, MOST_DIRECTIONS + 1)))
    return np.linalg.qr(normals).Q.T


def _basis(spanning: Floats) -> Floats:
    """Orthonormal rows with the same span, turned so that no boundary lies along an axis."""
    _, strengths, axes = np.linalg.svd(spanning, full_matrices=False)
    floor = max(_NO_DIRECTION * min(strengths[0], 1), 100 * EPS * strengths[0])
    rank = max(int((strengths > floor).sum()), 1)
    if rank > MOST_DIRECTIONS:
        raise Declined(_TOO_MANY)
    basis = _generic_rows(rank) @ axes[:rank]
    if rank == 1:  # a lone feature keeps its own direction, so that its thresholds are in order
        basis *= np.sign(basis.flat[np.abs(basis).argmax()])
    return basis


def _expanded_at(form: Scores, point: Floats) -> tuple[Floats, Floats, Floats]:
    """Value, gradient and curvature at `point` of each class's score less the first class's."""
    linear = form.linear[0] - form.linear[0, 0]
    if form.quadratic is None:
        curve = np.zeros_like(linear)
    else:
        curve = form.quadratic[0] - form.quadratic[0, 0]
    shift = point - form.origin[0]
    bend = _times_each(shift[None], curve)
    return (linear + bend) @ shift, linear + 2 * bend, curve


def _log_densities(means: Floats, covariances: Floats, log_weights: Floats) -> Quadratics:
    height = log_weights - np.linalg.slogdet(covariances).logabsdet / 2
    return Quadratics(means, height, np.zeros_like(means), -np.linalg.inv(covariances) / 2)
