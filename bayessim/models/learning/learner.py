"""Class probabilities fitted to a model's own draws, with the sources drawn from equally.

This is likelihood-ratio estimation by classification, as in simulation-based inference.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayessim.core import Population
from bayessim.core.progress import ShowProgress
from bayessim.models.learning.blend import Blend
from bayessim.models.learning.encoding import Encoding
from bayessim.models.learning.frequencies import Frequencies, row_keys
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.thread_pools import single_threaded

_HELD_OUT_SHARE = 1 / 8
_MOST_SCALING_ROWS = 4096
_VALUES_PER_CHUNK = 2**17
_FEWEST_ROWS_PER_CHUNK = 64


@dataclass(frozen=True, eq=False)
class Learner:
    """A blend of smooth classifiers, corrected by frequencies where rows recur."""

    encoding: Encoding
    blend: Blend
    frequencies: Frequencies | None

    @classmethod
    def fit(
        cls, population: Population, draws: int, rng: np.random.Generator, show: ShowProgress
    ) -> Self:
        rows, labels = _draw_evenly(population, draws, rng)
        held_out = int(_HELD_OUT_SHARE * len(rows))
        with single_threaded():  # threads might sum in another order
            encoding = Encoding(rows[:_MOST_SCALING_ROWS], population)
            inputs = np.vstack([encoding(chunk) for chunk in _chunks(rows)])
            classes = len(population.classes)
            blend = Blend.fit(inputs, labels, held_out, classes, encoding.summary_width, show)
            smooth = blend.log_probabilities(inputs[:held_out])
        return cls(encoding, blend, Frequencies.fit(rows, labels, smooth))

    def log_probabilities(self, rows: Floats) -> Floats:
        """Shape (n, K), for rows (n, d)."""
        if self.frequencies is None or not len(rows):
            return self._smooth(rows)
        keys, first, position = np.unique(row_keys(rows), return_index=True, return_inverse=True)
        return self.frequencies.log_probabilities(keys, self._smooth(rows[first]))[position]

    def _smooth(self, rows: Floats) -> Floats:
        parts = [self.blend.log_probabilities(self.encoding(chunk)) for chunk in _chunks(rows)]
        return np.vstack([np.empty((0, self.blend.classes)), *parts])


def _draw_evenly(
    population: Population, draws: int, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """Equally many cases from each source, in random order."""
    samples = [source.draw(draws // len(population.sources), rng) for source in population.sources]
    rows = np.concatenate([rows for rows, _ in samples])
    labels = np.concatenate([labels for _, labels in samples])
    order = rng.permutation(len(rows))
    return rows[order], labels[order]


def _chunks(rows: Floats) -> list[Floats]:
    size = max(_VALUES_PER_CHUNK // rows.shape[1], _FEWEST_ROWS_PER_CHUNK)
    return [rows[start : start + size] for start in range(0, len(rows), size)]
