"""Counts without an upper bound, cut off where nothing is left, as finite tables."""

from collections.abc import Sequence

import numpy as np

from bayessim.analytic.line.grid import span
from bayessim.analytic.line.masses import likely_counts
from bayessim.core import Line, LinePart, MassTable
from bayessim.numerics.arrays import Floats, log_sum

_MOST_COUNTS = 200_000
_LEFT_OUT = -38.0  # in logs, of the mass outside the landmarks


def count_values(parts: Sequence[LinePart]) -> Floats | None:
    """The integers that matter to any of the parts; None if there are too many."""
    low, high = np.round(span(parts))
    if high - low > _MOST_COUNTS:
        return None
    cuts = np.array([-np.inf, low - 0.5, high + 0.5, np.inf])
    likely = [likely_counts(part, cuts) for part in parts]
    found = [counts for counts in likely if counts is not None and len(counts) < _MOST_COUNTS]
    if len(found) < len(likely):
        return None
    return np.unique(np.concatenate([np.arange(low, high + 1), *found]))


def counts_as_tables(lines: Sequence[Line]) -> tuple[list[Line], list[MassTable], Floats]:
    """The other lines, the tables, and a bound (K,) on the log mass that the tables leave out."""
    rest, tables, lost = [], [], np.full(1, -np.inf)
    for line in lines:
        values = count_values(line.parts) if all(part.integer for part in line.parts) else None
        if values is None:
            rest.append(line)
            continue
        log_mass, (low, high) = line.log_density(values), span(line.parts)
        tables.append(MassTable(np.array([line.column]), values[:, None], log_mass))
        outside = np.where(((values < low) | (values > high))[:, None], log_mass, -np.inf)
        lost = np.logaddexp(lost, log_sum(outside, axis=0) + _LEFT_OUT)
    return rest, tables, lost
