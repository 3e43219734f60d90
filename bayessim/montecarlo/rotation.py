"""Turning a stratum's normals, so that the first ones move the log odds most.

Sobol points are most even in their first coordinates, and any rotation of standard normals is
again standard normal. The directions come from a regression of the log odds on the normals, as in
the linear transformation method of Imai and Tan. A rotation also tilts every jump that lay along an
axis, which can cost more than it gains, so it is kept only if it wins a trial.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayessim.montecarlo.budget import floor_power_of_two
from bayessim.montecarlo.strata import Stratum
from bayessim.numerics.arrays import TINY, Floats
from bayessim.numerics.sobol import SobolNormals

type Integrand = Callable[[Floats | None, Floats], Floats]  # from a stratum's rows and weights

_TRIAL_COPIES = 16
_TRIAL_POINTS, _MOST_POINTS_EACH, _FEWEST_POINTS_EACH = 2**13, 2048, 256
_DRAWS_PER_TRIAL_POINT = 8
_POINTS_PER_COORDINATE = 8  # that the regression needs
_MOST_RIVALS = 3
_LEAST_EXPLAINED = 0.5  # share of the variance of the log odds, for a direction to be tried
_LEAST_GAIN = 1.2  # a smaller one may be the trial's own noise


@dataclass(frozen=True, eq=False)
class RotatedStratum:
    inner: Stratum
    rotation: Floats  # (D, D), orthogonal

    @property
    def dimension(self) -> int:
        return self.inner.dimension

    def points(self, normals: Floats, rng: np.random.Generator) -> tuple[Floats | None, Floats]:
        return self.inner.points(self.rotation @ normals, rng)


def trial_size(strata: int, draws: int) -> int:
    """The points that each stratum's trial may take, in a run of at most so many draws."""
    in_all = min(_TRIAL_POINTS, draws / _DRAWS_PER_TRIAL_POINT)
    return min(floor_power_of_two(in_all / strata), _MOST_POINTS_EACH)


def best_rotation(
    stratum: Stratum, integrand: Integrand, size: int, rng: np.random.Generator
) -> Floats | None:
    """The rotation, or None if the stratum does as well without. A trial takes `size` points."""
    dimension = stratum.dimension
    if dimension < 2 or size < max(_FEWEST_POINTS_EACH, _POINTS_PER_COORDINATE * dimension):
        return None
    sequence = SobolNormals(dimension, rng)
    normals = sequence.normals(sequence.shifts(_TRIAL_COPIES, rng), 0, size // _TRIAL_COPIES)
    rows, weights = stratum.points(normals, rng)
    directions = _directions(normals, weights)
    if not directions:
        return None
    rotation = np.linalg.qr(np.column_stack(directions), mode="complete").Q
    plain = _variance_of_copies(integrand(rows, weights))
    rotated = _variance_of_copies(integrand(*stratum.points(rotation @ normals, rng)))
    return rotation if _LEAST_GAIN * rotated < plain else None


def _variance_of_copies(values: Floats) -> float:
    return float(values.reshape(_TRIAL_COPIES, -1).mean(axis=1).var())


def _directions(normals: Floats, weights: Floats) -> list[Floats]:
    """The slopes of the log odds between the stratum's main class and its nearest rivals."""
    main = int(weights.sum(axis=1).argmax())
    overlaps = np.sqrt(weights * weights[main])
    overlaps[main] = 0
    design = np.vstack([normals, np.ones(normals.shape[1])])
    directions = []
    for rival in np.argsort(-overlaps.sum(axis=1))[:_MOST_RIVALS]:
        # Points near the boundary count most, since that is where the errors are.
        importance = overlaps[rival]
        if np.count_nonzero(importance) < _POINTS_PER_COORDINATE * len(normals) / 2:
            continue
        log_odds = np.log(weights[rival] + TINY) - np.log(weights[main] + TINY)
        log_odds -= np.average(log_odds, weights=importance)
        weighted = design * importance
        coefficients, *_ = np.linalg.lstsq(weighted @ design.T, weighted @ log_odds)
        unexplained = importance @ np.square(log_odds - coefficients @ design)
        if unexplained < (1 - _LEAST_EXPLAINED) * (importance @ np.square(log_odds)):
            directions.append(coefficients[:-1])
    return directions
