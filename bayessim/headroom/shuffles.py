"""Held-out rows with one feature taken from another row, for permutation importance (Breiman)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayessim.headroom.learning.encoding import Encoding
from bayessim.numerics.arrays import Ints

_ROWS_A_FOLD = 80


@dataclass(frozen=True, eq=False)
class Shuffles:
    """Each entry is the row `rows[i]`, with the feature `features[i]` of the row `donors[i]`."""

    rows: Ints
    features: Ints
    donors: Ints

    @classmethod
    def of(cls, test: Ints, features: Ints, table_rows: int, rng: np.random.Generator) -> Self:
        """A sample of the test rows, once for each feature. All features share the donors."""
        rows = rng.permutation(test)[:_ROWS_A_FOLD]
        donors = rng.integers(table_rows, size=len(rows))
        count = len(features)
        return cls(np.tile(rows, count), np.repeat(features, len(rows)), np.tile(donors, count))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([part.rows for part in parts]),
            np.concatenate([part.features for part in parts]),
            np.concatenate([part.donors for part in parts]),
        )

    def applied_to(self, encoding: Encoding) -> Encoding:
        own, donated = encoding.take(self.rows), encoding.take(self.donors)
        shuffled = self.features[:, None] == encoding.sources
        return replace(
            own,
            values=np.where(shuffled, donated.values, own.values),
            normal_scores=np.where(shuffled, donated.normal_scores, own.normal_scores),
        )
