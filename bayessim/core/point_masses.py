"""The single values that a population's columns take with a chance above zero."""

from typing import TYPE_CHECKING

import numpy as np

from bayessim.numerics.arrays import Floats

if TYPE_CHECKING:
    from bayessim.core.population import Population

_FEWEST_CASES, _MOST_CASES = 64, 4096
_MOST_VALUES = 2**19


def finite_supports(population: "Population") -> dict[int, Floats]:
    if not population.discrete.any():
        return {}
    supports = {}
    for table in population.structure.tables:
        for column, values in zip(table.columns.tolist(), table.values.T, strict=True):
            if population.discrete[column]:
                supports[column] = np.unique(values[~np.isnan(values)])
    return supports


def known_point_masses(population: "Population") -> dict[int, Floats]:
    """The finite supports, the usual counts and 0, and any other value that comes up twice."""
    cases = np.sort(_some_cases(population), axis=0)
    repeats = cases[1:] == cases[:-1]
    masses = {}
    for column in np.flatnonzero(population.discrete | repeats.any(axis=0)).tolist():
        values = cases[:, column]
        if population.discrete[column]:
            masses[column] = np.union1d(values[~np.isnan(values)], [0])
        else:
            masses[column] = np.unique(values[1:][repeats[:, column]])
    return masses | population.supports


def _some_cases(population: "Population") -> Floats:
    """As many of each class, where that is possible."""
    count = int(np.clip(_MOST_VALUES // len(population.columns), _FEWEST_CASES, _MOST_CASES))
    rng = np.random.default_rng(0)
    if not population.stratified:
        return population.draw(count, rng)[0]
    return population.draw_for(np.arange(count) % len(population.classes), rng)
