"""The class scores of many rules at once."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayessim.core import QuadraticScores
from bayessim.numerics.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Scores:
    """M sets of `QuadraticScores`; an array that all of them share has a first axis of 1."""

    constant: Floats  # (M, K)
    origin: Floats  # (M, d)
    linear: Floats  # (M, K, d)
    quadratic: Floats | None  # (M, K, d, d), its diagonals (M, K, d), or None

    @classmethod
    def of(cls, form: QuadraticScores) -> Self:
        quadratic = None if form.quadratic is None else form.quadratic[None]
        return cls(form.constant[None], form.origin[None], form.linear[None], quadratic)

    def __len__(self) -> int:
        return len(self.constant)

    def __getitem__(self, sets: slice) -> Self:
        fields: Any = (v if v is None or len(v) == 1 else v[sets] for v in vars(self).values())
        return type(self)(*fields)

    @property
    def separable(self) -> bool:
        """True when each score is a sum of functions of one column."""
        return self.quadratic is None or self.quadratic.ndim == 3

    @property
    def differ_only_in_constant(self) -> bool:
        return all(v is None or len(v) == 1 for v in (self.origin, self.linear, self.quadratic))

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
        centred, curve = (points - own.origin[0, 0])[..., None], own.matrices[0, :, 0, 0]
        slope = (own.linear - own.linear[:, :1])[sets % len(own.linear), :, 0]
        slope = np.expand_dims(slope, tuple(range(1, points.ndim)))
        return centred * (slope + centred * (curve - curve[0]))

    def varying(self, rows: Floats) -> Floats:
        """The first set's scores (n, K) at rows (n, d), without their constants."""
        quadratic = None if self.quadratic is None else self.quadratic[0]
        zero = np.zeros(self.linear.shape[1])
        return QuadraticScores(self.origin[0], zero, self.linear[0], quadratic)(rows)
