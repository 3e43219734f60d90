"""Linear and quadratic class scores of many fits at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayessim.core import QuadraticScores
from bayessim.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Forms:
    """M `QuadraticScores` of one shape."""

    origin: Floats  # (M, d)
    constant: Floats  # (M, K)
    linear: Floats  # (M, K, d)
    quadratic: Floats | None = None  # (M, K, d, d), its diagonals (M, K, d), or None

    @classmethod
    def stack(cls, forms: Sequence[QuadraticScores]) -> Self:
        fields = zip(*(vars(form).values() for form in forms), strict=True)
        stacked: list[Any] = [None if field[0] is None else np.array(field) for field in fields]
        return cls(*stacked)

    def __getitem__(self, which: Ints | int) -> Self:
        quadratic = None if self.quadratic is None else self.quadratic[which]
        return type(self)(self.origin[which], self.constant[which], self.linear[which], quadratic)

    def one(self, position: int) -> QuadraticScores:
        return QuadraticScores(**vars(self[position]))

    def forms(self, which: Ints) -> tuple[Ints, Self]:
        return which, self[which]

    def scores(self, rows: Floats, which: Ints) -> Floats:
        own = self[which]
        # Features along rows keep the inner loops long; one product a fit keeps its bits its own.
        centred = np.ascontiguousarray(rows.mT) - own.origin[..., None]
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


def _product(left: Floats, right: Floats, out: Floats | None = None) -> Floats:
    # NumPy does not send an inner dimension of 1 to BLAS, and its own loop is ten times slower.
    return (np.multiply if left.shape[-1] == 1 else np.matmul)(left, right, out=out)
