"""Class scores that are linear or quadratic in the features: of one rule, or of many at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayessim.numerics.arrays import Bools, Floats, Ints

_HARMLESS_TERMS = 100.0  # their rounding is far below what counts as a tie


@dataclass(frozen=True, eq=False)
class QuadraticScores:
    """score_k(x) = constant[k] + linear[k]·u + uᵀ quadratic[k] u, where u = x - origin.

    An origin near the data keeps the terms from cancelling when features are far from zero.
    """

    origin: Floats  # (d,)
    constant: Floats  # (K,); -inf for a class that is never chosen
    linear: Floats  # (K, d)
    quadratic: Floats | None = None  # (K, d, d) symmetric, its diagonals (K, d), or None

    def __call__(self, rows: Floats) -> Floats:
        """Scores (n, K) of rows (n, d)."""
        if self.quadratic is None:
            own = self._about_zero_if_safe
            return (rows - own.origin if own.origin.any() else rows) @ own.linear.T + own.constant
        centred = rows - self.origin
        scores = centred @ self.linear.T + self.constant
        if self.quadratic.ndim == 2:
            return scores + centred**2 @ self.quadratic.T
        for k, matrix in enumerate(self.quadratic):
            scores[:, k] += np.einsum("ij,ij->i", centred @ matrix, centred)
        return scores

    @cached_property
    def _about_zero_if_safe(self) -> "QuadraticScores":
        return Scores.stack([self]).without_needless_origins().first()


@dataclass(frozen=True, eq=False)
class Scores:
    """The linear or quadratic class scores of M rules, as `QuadraticScores` defines one rule's.

    An array other than `constant` that all the rules share may have a first axis of 1.

    Parameters
    ----------
    constant : ndarray, shape (M, K)
    origin : ndarray, shape (M, d)
    linear : ndarray, shape (M, K, d)
    quadratic : ndarray, shape (M, K, d, d), optional
        Symmetric matrices, or their diagonals (M, K, d).

    Examples
    --------
    >>> above_one = Scores(np.array([[0.0, -1]]), np.zeros((1, 1)), np.array([[[0.0], [1]]]))
    >>> above_one.first()(np.array([[3.0]]))
    array([[0., 2.]])
    """

    constant: Floats  # (M, K)
    origin: Floats  # (M, d)
    linear: Floats  # (M, K, d)
    quadratic: Floats | None = None  # (M, K, d, d), its diagonals (M, K, d), or None

    @classmethod
    def stack(cls, forms: Sequence[QuadraticScores]) -> Self:
        """From single rules' scores, all of one shape."""
        is_linear = forms[0].quadratic is None
        return cls(
            constant=np.array([form.constant for form in forms]),
            origin=np.array([form.origin for form in forms]),
            linear=np.array([form.linear for form in forms]),
            quadratic=None if is_linear else np.array([form.quadratic for form in forms]),
        )

    def __len__(self) -> int:
        return len(self.constant)

    def __getitem__(self, sets: slice | Ints) -> Self:
        def chosen(array: Floats) -> Floats:
            return array if len(array) == 1 else array[sets]

        quadratic = None if self.quadratic is None else chosen(self.quadratic)
        return type(self)(self.constant[sets], chosen(self.origin), chosen(self.linear), quadratic)

    def first(self) -> QuadraticScores:
        quadratic = None if self.quadratic is None else self.quadratic[0]
        return QuadraticScores(self.origin[0], self.constant[0], self.linear[0], quadratic)

    def forms(self, which: Ints) -> tuple[Ints, Self]:
        return which, self[which]

    def scores(self, rows: Floats, which: Ints) -> Floats:
        """Scores (K, m, P) of the sets `which`, at rows (m, P, d) or shared rows (1, P, d)."""
        from bayessim.numerics.affine import MOST_COLUMNS_FOR_KERNEL  # loads Numba

        own = self[which].without_needless_origins()
        if own.quadratic is None and len(rows) == 1 and rows.shape[2] <= MOST_COLUMNS_FOR_KERNEL:
            return own._linear_scores(np.ascontiguousarray(rows[0].T))
        # Features along rows keep the inner loops long; one product a fit keeps its bits its own.
        centred = np.ascontiguousarray(rows.mT)
        if own.quadratic is not None or own.origin.any():
            centred = centred - own.origin[..., None]
        scores = np.empty((own.constant.shape[1], len(which), rows.shape[1]))
        by_fit = scores.swapaxes(0, 1)
        _product(own.linear, centred, by_fit)
        by_fit += own.constant[..., None]
        if own.quadratic is not None and own.quadratic.ndim == 3:
            by_fit += _product(own.quadratic, np.square(centred, out=centred))
        elif own.quadratic is not None:
            for k, total in enumerate(scores):
                total += np.einsum("mdp,mdp->mp", _product(own.quadratic[:, k], centred), centred)
        return scores

    def _linear_scores(self, points: Floats) -> Floats:
        """Scores (K, M, P) at shared points (d, P)."""
        from bayessim.numerics.affine import affine

        count, classes = self.constant.shape
        linear = np.broadcast_to(self.linear, (count, classes, len(points)))
        by_class = linear.swapaxes(0, 1).reshape(classes * count, len(points))
        scores = affine(by_class, points, self.constant.T.ravel()).reshape(classes, count, -1)
        origin = np.broadcast_to(self.origin, (count, len(points)))
        for m in np.flatnonzero(origin.any(axis=1)):
            scores[:, m] = affine(linear[m], points - origin[m, :, None], self.constant[m])
        return scores

    def without_needless_origins(self) -> Self:
        """Centring the rows is most of a linear score's time, and only large terms need it."""
        if self.quadratic is not None:
            return self
        sizes = np.matvec(np.abs(self.linear), np.abs(self.origin))
        is_small = (sizes < _HARMLESS_TERMS).all(axis=1, keepdims=True)
        constant = self.constant - np.where(is_small, np.matvec(self.linear, self.origin), 0.0)
        return replace(self, constant=constant, origin=np.where(is_small, 0.0, self.origin))

    @property
    def separable(self) -> bool:
        """True when each score is a sum of functions of one column."""
        return self.quadratic is None or self.quadratic.ndim == 3

    @property
    def differ_linearly(self) -> bool:
        """True when the classes of each rule share any quadratic part, which then cancels."""
        return self.quadratic is None or bool((self.quadratic == self.quadratic[:, :1]).all())

    @property
    def differ_only_in_constant(self) -> bool:
        arrays = (self.origin, self.linear, self.quadratic)
        return all(array is None or len(array) == 1 for array in arrays)

    @property
    def matrices(self) -> Floats:
        """The quadratic part in full, (M, K, d, d)."""
        if self.quadratic is None:
            return np.zeros((1, *self.linear.shape[1:], self.linear.shape[2]))
        if self.separable:
            return self.quadratic[..., None] * np.eye(self.linear.shape[2])
        return self.quadratic

    def used(self) -> Bools:
        """The columns (d,) that move one class's score against another's."""
        used = (self.linear != self.linear[:, :1]).any(axis=(0, 1))
        if self.quadratic is not None:
            differs = (self.quadratic != self.quadratic[:, :1]).any(axis=(0, 1))
            used |= differs if self.separable else differs.any(axis=0)
        return used

    def on(self, columns: Ints) -> Self:
        """The terms in these columns alone."""
        quadratic = None if self.quadratic is None else self.quadratic[:, :, columns]
        if quadratic is not None and not self.separable:
            quadratic = quadratic[..., columns]
        origin, linear = self.origin[:, columns], self.linear[..., columns]
        return replace(self, origin=origin, linear=linear, quadratic=quadratic)

    def along(self, column: int, points: Floats, sets: Ints) -> Floats:
        """One column's terms at points (b, ...) under sets (b,) that share their quadratic part.

        They are relative to the first class, so that a term which all share cannot swamp the rest.
        """
        own = self.on(np.array([column]))
        centred = (points - own.origin[0, 0])[..., None]
        curve = own.matrices[0, :, 0, 0]
        linear = own.linear[..., 0] if len(own.linear) == 1 else own.linear[sets, :, 0]
        slope = np.expand_dims(linear - linear[:, :1], tuple(range(1, points.ndim)))
        return centred * (slope + centred * (curve - curve[0]))

    def varying(self, rows: Floats) -> Floats:
        """The first set's scores (n, K) at rows (n, d), without their constants."""
        return replace(self.first(), constant=np.zeros(self.linear.shape[1]))(rows)


def _product(left: Floats, right: Floats, out: Floats | None = None) -> Floats:
    # NumPy does not send an inner dimension of 1 to BLAS, and its own loop is ten times slower.
    return (np.multiply if left.shape[-1] == 1 else np.matmul)(left, right, out=out)
