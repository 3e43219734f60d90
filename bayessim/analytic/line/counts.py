"""Counts without an upper bound, cut off where nothing is left, as finite tables."""

from collections.abc import Sequence

import numpy as np

from bayessim.analytic.line.grid import span
from bayessim.analytic.line.masses import likely_counts
from bayessim.core import Line, LinePart, MassTable
from bayessim.numerics.arrays import Floats, log_sum

_MOST_COUNTS = 200_000
_LOG_SHARE_LEFT_OUT = -38.0  # of the mass outside the landmarks


def count_values(parts: Sequence[LinePart]) -> Floats | None:
    """The integers that matter to any of the parts; None if there are too many."""
    low, high = np.round(span(parts))
    if high - low > _MOST_COUNTS:
        return None
    cuts = np.array([-np.inf, low - 0.5, high + 0.5, np.inf])
    values = [np.arange(low, high + 1)]
    for part in parts:
        likely = likely_counts(part, cuts)
        if likely is None or len(likely) >= _MOST_COUNTS:
            return None
        values.append(likely)
    return np.unique(np.concatenate(values))


def counts_as_tables(lines: Sequence[Line]) -> tuple[list[Line], list[MassTable], Floats]:
    """The other lines, the tables, and a bound (K,) on the log mass that the tables leave out."""
    others, tables = [], []
    log_left_out = np.full(1, -np.inf)
    for line in lines:
        values = count_values(line.parts) if line.is_integer else None
        if values is None:
            others.append(line)
            continue
        log_mass = line.log_density(values)
        tables.append(MassTable(np.array([line.column]), values[:, None], log_mass))
        low, high = span(line.parts)
        is_outside = (values < low) | (values > high)
        log_outside = log_sum(np.where(is_outside[:, None], log_mass, -np.inf), axis=0)
        log_left_out = np.logaddexp(log_left_out, log_outside + _LOG_SHARE_LEFT_OUT)
    return others, tables, log_left_out
