"""Rows as inputs for a network: on one scale, with levels spelt out and sequences summarised."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayessim.core import Population
from bayessim.models.learning.sequences import SHORTEST_SEQUENCE, summaries
from bayessim.numerics.arrays import Bools, Floats, Ints

_LINEAR_RANGE = 4.0  # in deviations; values beyond it are drawn in logarithmically
_FARTHEST = 1e30  # fits in single precision
_MOST_LEVELS = 12
_MOST_INDICATORS = 256
_MOST_CHANNELS = 4  # in all


@dataclass(frozen=True, eq=False)
class _Scale:
    """A monotone map that centres values and tames their tails."""

    floor: Floats  # the least value seen
    logged: Bools
    centre: Floats
    spread: Floats

    @classmethod
    def of(cls, values: Floats) -> Self:
        """For each column of `values`."""
        values = np.clip(values, -_FARTHEST, _FARTHEST)
        values = np.where(np.isnan(values).all(axis=0), 0.0, values)
        floor, low, middle, high = np.nanquantile(values, [0, 0.05, 0.5, 0.95], axis=0)
        logged = (floor > 0) & (high - middle > 2 * (middle - low))
        values[:, logged] = np.log(values[:, logged])
        low, middle, high = np.nanquantile(values, [0.16, 0.5, 0.84], axis=0)
        spread = np.where(high > low, (high - low) / 2, np.nanstd(values, axis=0))
        return cls(floor, logged, middle, np.where(spread > 0, spread, 1.0))

    def __call__(self, values: Floats) -> Floats:
        """In single precision. A missing value goes to the centre."""
        if self.logged.any():
            positive = np.where(self.logged, np.maximum(values, self.floor), 1.0)
            values = np.where(self.logged, np.log(positive), values)
        standard = (values - self.centre) / (self.spread * _LINEAR_RANGE)
        standard = np.nan_to_num(np.clip(standard, -_FARTHEST, _FARTHEST).astype(np.float32))
        return np.arcsinh(standard) * np.float32(_LINEAR_RANGE)


class _Sequence:
    """The scaled summaries of some columns (length, channels)."""

    def __init__(self, rows: Floats, columns: Ints) -> None:
        self._columns = columns
        # The steps of a channel share one scale, so that they can be compared.
        self._step_scale = _Scale.of(rows[:, columns].reshape(-1, columns.shape[1]))
        self._summary_scale = _Scale.of(self._unscaled(rows).astype(float))
        self.width = len(self._summary_scale.centre)

    def __call__(self, rows: Floats) -> Floats:
        return self._summary_scale(self._unscaled(rows))

    def _unscaled(self, rows: Floats) -> Floats:
        return summaries(self._step_scale(rows[:, self._columns]))


class Encoding:
    """Inputs (n, width) in single precision, of which the last `summary_width` are summaries."""

    def __init__(self, rows: Floats, population: Population) -> None:
        self._scale = _Scale.of(rows)
        self._has_gaps = np.isnan(rows).any(axis=0)
        self._level_columns, self._levels = _levels(rows)
        sequence_columns = _sequence_columns(population)
        self._sequences = [_Sequence(rows, columns) for columns in sequence_columns]
        self.summary_width = sum(sequence.width for sequence in self._sequences)

    def __call__(self, rows: Floats) -> Floats:
        parts = [
            self._scale(rows),
            np.isnan(rows[:, self._has_gaps]),
            rows[:, self._level_columns] == self._levels,
            *(sequence(rows) for sequence in self._sequences),
        ]
        return np.hstack(parts, dtype=np.float32)


def _levels(rows: Floats) -> tuple[Ints, Floats]:
    """The column and the value of each indicator, for columns that may be unordered codes."""
    columns: list[int] = []
    levels: list[float] = []
    for column, values in enumerate(rows.T):
        distinct = np.unique(values)
        if 2 < len(distinct) <= _MOST_LEVELS and len(levels) < _MOST_INDICATORS:
            columns += [column] * len(distinct)
            levels += distinct.tolist()
    return np.array(columns, dtype=np.intp), np.array(levels)


def _sequence_columns(population: Population) -> list[Ints]:
    """Positions (length, channels) of the longest features, or else of the whole row.

    A loop in a model makes a sequence out of scalar features.
    """
    found: list[Ints] = []
    spare = _MOST_CHANNELS
    for positions in sorted(population.features.values(), key=len, reverse=True):
        columns = _by_channel(positions, population.columns)
        if len(columns) >= SHORTEST_SEQUENCE and columns.shape[1] <= spare:
            found.append(columns)
            spare -= columns.shape[1]
    width = len(population.columns)
    if not found and width >= SHORTEST_SEQUENCE:
        found.append(np.arange(width)[:, None])
    return found


def _by_channel(positions: Ints, names: tuple[str, ...]) -> Ints:
    """A matrix, whose columns are named as x[5,2] is, has its channels along its shorter axis."""
    last_labels = {names[at].rpartition(",")[2] for at in positions}
    if len(positions) % len(last_labels):  # only some of its cells were selected
        return positions[:, None]
    matrix = positions.reshape(-1, len(last_labels))
    if len(matrix) < matrix.shape[1]:
        matrix = matrix.T
    return matrix if matrix.shape[1] <= _MOST_CHANNELS else positions[:, None]
