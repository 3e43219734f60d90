"""Where a density stops being reliable: at the limits of floating point and of a quadrature."""

from collections.abc import Sequence

import numpy as np

from bayessim.core import InputError
from bayessim.models.graph.internals import Variable, is_primitive
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import is_integer, size_of
from bayessim.numerics.arrays import POLE, Floats, log_sum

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


def check_posterior(rows: Floats, log_joint: Floats, inner_log_joint: Floats) -> None:
    """Refuse rows with no reliable posterior. `inner_log_joint` omits each quadrature's rim."""
    for row in np.flatnonzero((log_joint >= POLE).sum(axis=1) > 1)[:1]:
        raise InputError(
            f"Row {row}, {rows[row].tolist()}, lies where several classes have an infinite "
            "density. Values very near that edge are rounded onto it; model their logarithm."
        )
    on_rim = log_sum(inner_log_joint, axis=1) < log_sum(log_joint, axis=1) - np.log(2)
    for row in np.flatnonzero(on_rim)[:1]:
        raise InputError(
            f"Row {row}, {rows[row].tolist()}, is an outlier: only latent values rarer than those "
            "integrated over could explain it, so its posterior is not known."
        )
