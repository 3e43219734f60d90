"""The error that floating point adds to a density, where a feature is large beside its spread."""

from collections.abc import Sequence

import numpy as np

from bayessim.core import InputError
from bayessim.models.graph.internals import Variable, is_primitive
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import is_integer, size_of

_PILOT_ROWS = 64
_NEGLIGIBLE = 1e-10


def coarseness(outputs: Sequence[Variable]) -> float:
    """The gap between neighbouring floats as a share of each column's spread, summed."""
    continuous = [output for output in outputs if not is_integer(output)]
    if not continuous:
        return 0.0
    try:
        points = Program(continuous).columns(noise=Noise(_PILOT_ROWS, np.random.default_rng(0)))
    except InputError:  # whatever needs draws will say why there are none
        return 0.0
    low, middle, high = np.sort(points)[:, [_PILOT_ROWS * quarter // 4 for quarter in (1, 2, 3)]].T
    # A derived column may have no spread because of a point mass, which floats hold exactly.
    plain = np.repeat(list(map(is_primitive, continuous)), list(map(size_of, continuous)))
    counted = np.isfinite(middle) & (middle != 0) & (plain | (high > low))
    gaps = np.spacing(abs(middle[counted]))
    shares = gaps / np.maximum((high - low)[counted], gaps)
    return float(shares[shares > _NEGLIGIBLE].sum())
