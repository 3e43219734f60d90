"""Class frequencies at rows that recur, as counts and rounded values do.

A row that was drawn many times has its own frequencies, which no smooth model can better. One that
was drawn seldom leans on the smooth model, which acts as a Dirichlet prior.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.tallies import tally

_LEAST_RECURRING_SHARE = 0.02
_STRENGTHS = 4.0 ** np.arange(8)


def row_keys(rows: Floats) -> np.ndarray:
    """A 64-bit hash of each row."""
    unsigned_zeros = rows + 0.0
    return pd.util.hash_pandas_object(pd.DataFrame(unsigned_zeros), index=False).to_numpy()


@dataclass(frozen=True, eq=False)
class Frequencies:
    """The draws of each class at each distinct row."""

    keys: np.ndarray  # (cells,) sorted
    counts: Floats  # (cells, K)
    strength: float = 1.0  # the draws that the smooth model counts for

    @classmethod
    def fit(cls, rows: Floats, labels: Ints, smooth: Floats) -> Self | None:
        """None if rows seldom recur. `smooth` has log probabilities of the first, held out."""
        keys = row_keys(rows)
        held_out, classes = smooth.shape
        if np.isin(keys[:held_out], keys[held_out:]).mean() < _LEAST_RECURRING_SHARE:
            return None
        trial = cls._counted(keys[held_out:], labels[held_out:], classes)

        def log_likelihood(strength: float) -> float:
            logs = replace(trial, strength=strength).log_probabilities(keys[:held_out], smooth)
            return logs[np.arange(held_out), labels[:held_out]].sum()

        return replace(
            cls._counted(keys, labels, classes), strength=max(_STRENGTHS, key=log_likelihood)
        )

    @classmethod
    def _counted(cls, keys: np.ndarray, labels: Ints, classes: int) -> Self:
        distinct, cells = np.unique(keys, return_inverse=True)
        counts = tally(np.ones((1, len(keys))), cells, labels, (len(distinct), classes))
        return cls(distinct, counts[:, 0])

    def log_probabilities(self, keys: np.ndarray, smooth: Floats) -> Floats:
        """Shape (n, K), for rows with these keys and these smooth log probabilities."""
        cells = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        was_drawn = self.keys[cells] == keys
        counts = np.where(was_drawn[:, None], self.counts[cells], 0.0)
        totals = counts + self.strength * np.exp(smooth)
        return np.log(totals / totals.sum(axis=1, keepdims=True))
