"""Draws that fill only a surface, as a Dirichlet's shares do by summing to one.

PyMC's logp is then a density on that surface, and it neither says so nor always checks that a value
lies there. Each lost dimension counts as a point mass, so that the surface outweighs a density
in the whole space. A map of the draw stretches the surface, not the volume (the coarea formula).
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
import pymc as pm
import pytensor.scalar as ps
import pytensor.tensor as pt

from bayessim.models.density.point_masses import Given, is_known, is_masked
from bayessim.models.graph.variables import Variable, family, is_mixture, scalar_op, size_of

_SIMPLEXES = ("DirichletRV", "StickBreakingWeightsRV")
_SURFACES = (*_SIMPLEXES, "ZeroSumNormalRV", "LKJCorrRV", "WishartRV")
# No shift is among them: it could lay a simplex on a zero-sum plane, and PyMC measures those two
# in different units.
_FOLLOWED_MAPS = (ps.Mul, ps.TrueDiv, ps.Neg, ps.Exp, ps.Log, ps.Log2, ps.Log10, ps.Sqrt)
_TOLERANCE = 1e-6  # shares that were stored in single precision still sum to one


def is_on_surface(draw: Variable) -> bool:
    if is_mixture(draw):
        return any(map(is_on_surface, draw.owner.inputs[2:]))
    return family(draw) in _SURFACES


def lost_dimensions(draw: Variable) -> int:
    shape, axes = draw.type.shape, draw.owner.op.ndim_supp
    core = shape[len(shape) - axes :]
    match _surface(draw):
        case "LKJCorrRV":
            free = core[0] * (core[0] - 1) // 2
        case "WishartRV":
            free = core[0] * (core[0] + 1) // 2
        case _:
            free = math.prod(length - 1 for length in core)
    return size_of(draw) - free * math.prod(shape[: len(shape) - axes])


def surface_log_density(
    output: Variable,
    draw: Variable,
    value: Variable,
    features: Given,
    log_density_of: Callable[[Variable, Variable], Variable | None],
) -> Variable | None:
    """The log density of `output`, which is made from `draw`; None if it cannot be followed.

    `log_density_of(variable, value)` is PyMC's own.
    """
    if _surface(draw) is None:
        return None
    if output is draw:
        log_density = log_density_of(draw, value)
        return None if log_density is None else _confined(log_density, draw, value)
    if draw.owner.op.ndim_supp != 1:
        return None
    # PyMC inverts the maps: its logp of a mapped probe is the probe's logp plus the log slope.
    probes = [_remade(output, draw, probe, features) for probe in _probes(draw.type.shape)]
    log_slopes, shifted = (None if p is None else log_density_of(p, value) for p in probes)
    if log_slopes is None or shifted is None:
        return None
    place = pt.specify_shape(shifted - log_slopes, draw.type.shape)
    if (log_density := log_density_of(draw, place)) is None:
        return None
    stretch = pt.logsumexp(2 * log_slopes, axis=-1) - math.log(draw.type.shape[-1])
    log_density = log_density + log_slopes.sum(axis=-1) - stretch / 2
    return _confined(log_density, draw, place)


def _surface(draw: Variable) -> str | None:
    """The family whose surface holds the draw; None for a mixture of different families."""
    families = set(map(_surface, draw.owner.inputs[2:])) if is_mixture(draw) else {family(draw)}
    return families.pop() if len(families) == 1 else None


def _confined(log_density: Variable, draw: Variable, value: Variable) -> Variable:
    match _surface(draw):
        case "LKJCorrRV":  # a Cholesky factor with rows of unit length
            gap = abs((value**2).sum(axis=-1) - 1) + abs(pt.triu(value, 1)).sum(axis=-1)
        case "WishartRV":
            gap = abs(value - value.mT) / abs(value).max()
        case "ZeroSumNormalRV":
            gap = abs(value.sum(axis=-1)) / abs(value).max()
        case _:
            gap = abs(value.sum(axis=-1) - 1)
    return pt.switch(pt.all(gap < _TOLERANCE), log_density, -np.inf)


@cache
def _probes(shape: tuple[int, ...]) -> tuple[Variable, Variable]:
    """Draws whose logp is zero, and whose logp is the value itself."""
    return (
        pm.CustomDist.dist(logp=pt.zeros_like, shape=shape),
        pm.CustomDist.dist(logp=lambda value: value, shape=shape),
    )


def _remade(output: Variable, draw: Variable, probe: Variable, features: Given) -> Variable | None:
    """The output with `probe` for `draw`, if only known one-to-one maps lie between them."""
    if output is draw:
        return probe
    followed = isinstance(scalar_op(output), _FOLLOWED_MAPS) and not is_masked(output)
    if not followed or output.type.shape != draw.type.shape:
        return None
    inputs = output.owner.inputs
    unknown = [i for i in inputs if not is_known(i, features)]
    if len(unknown) != 1 or (inner := _remade(unknown[0], draw, probe, features)) is None:
        return None
    return output.owner.op(*(inner if i is unknown[0] else i for i in inputs))
