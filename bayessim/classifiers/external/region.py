"""Where a fitted estimator is probed: around its training rows, and where new cases pile up."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Self

import numpy as np

from bayessim.core import Population
from bayessim.numerics.arrays import Floats

_NEAREST, _FARTHEST = 0.1, 10  # in spreads
_FEWEST_LANDMARKS, _MOST_LANDMARKS = 16, 256


@dataclass(frozen=True, eq=False)
class Region:
    """Where some rows lie."""

    rows: Floats  # (n, d), complete
    centre: Floats  # (d,)
    population: Population | None = None  # of the cases to come, if it is known

    @classmethod
    def of(cls, rows: Floats, population: Population | None = None) -> Self:
        """Of rows (n, d); a missing value is taken as the mean of its column."""
        centre = rows.mean(axis=0)
        if np.isnan(centre).any():
            known = ~np.isnan(rows)
            centre = np.nansum(rows, axis=0) / np.maximum(known.sum(axis=0), 1)
            rows = np.where(known, rows, centre)
        return cls(rows, centre, population)

    @cached_property
    def spread(self) -> Floats:
        """(d,), positive."""
        spread = np.ptp(self.rows, axis=0) / 4
        return np.where(spread > 0, spread, 1.0)

    def probes(self, count: int) -> Floats:
        """Points (count, d) in random directions from the centre, from near it to far beyond."""
        return self.centre + self.spread * _standard_probes(count, len(self.centre))

    @property
    def point_masses(self) -> dict[int, Floats]:
        return {} if self.population is None else self.population.point_masses

    @cached_property
    def landmarks(self) -> Floats:
        """Points (L, d) that go through each column's point masses, where no probe would land.

        An encoder or an imputer may single out such a value, even if no training row has it.
        """
        if not self.point_masses:
            return np.empty((0, len(self.centre)))
        longest = max(map(len, self.point_masses.values()))
        count = min(max(longest, _FEWEST_LANDMARKS), _MOST_LANDMARKS)
        points = np.tile(self.centre, (count, 1))
        for column, values in self.point_masses.items():
            evenly = np.linspace(0, len(values) - 1, count).round().astype(int)
            points[:, column] = values[evenly]
        return np.random.default_rng(0).permuted(points, axis=0)


@lru_cache(maxsize=8)
def _standard_probes(count: int, width: int) -> Floats:
    distances = np.geomspace(_NEAREST, _FARTHEST, count)[:, None]
    return distances * np.random.default_rng(0).standard_normal((count, width))
