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
from bayessim.models.graph.internals import (
    Family,
    Variable,
    family,
    is_mixture,
    mixture_of,
    operands,
    scalar_op,
    support_ndim,
)
from bayessim.models.graph.variables import size_of

_SURFACES = (
    Family.DIRICHLET,
    Family.STICK_BREAKING,
    Family.ZERO_SUM_NORMAL,
    Family.LKJ_CORR,
    Family.WISHART,
)
# No shift is among them: it could lay a simplex on a zero-sum plane, and PyMC measures those two
# in different units.
_FOLLOWED_MAPS = (ps.Mul, ps.TrueDiv, ps.Neg, ps.Exp, ps.Log, ps.Log2, ps.Log10, ps.Sqrt)
_TOLERANCE = 1e-6  # shares that were stored in single precision still sum to one


def is_on_surface(draw: Variable) -> bool:
    if is_mixture(draw):
        return any(map(is_on_surface, mixture_of(draw).components))
    return family(draw) in _SURFACES


def lost_dimensions(draw: Variable) -> int:
    """How many fewer dimensions its surface has than it has elements."""
    batch_ndim = draw.ndim - support_ndim(draw)
    batch, support = draw.type.shape[:batch_ndim], draw.type.shape[batch_ndim:]
    match _surface_family(draw):
        case Family.LKJ_CORR:
            free = support[0] * (support[0] - 1) // 2
        case Family.WISHART:
            free = support[0] * (support[0] + 1) // 2
        case _:
            free = math.prod(length - 1 for length in support)
    return size_of(draw) - free * math.prod(batch)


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
    if _surface_family(draw) is None:
        return None
    if output is draw:
        log_density = log_density_of(draw, value)
        return None if log_density is None else _confined(log_density, draw, value)
    if support_ndim(draw) != 1:
        return None

    # PyMC inverts the maps for us: its logp of a mapped probe is the probe's own logp at the
    # preimage, plus the log slope of the inverse map.
    def through_maps(probe: Variable) -> Variable | None:
        mapped = _with_probe(output, draw, probe, features)
        return None if mapped is None else log_density_of(mapped, value)

    zero_probe, identity_probe = _probes(draw.type.shape)
    log_slopes, preimage_and_slopes = through_maps(zero_probe), through_maps(identity_probe)
    if log_slopes is None or preimage_and_slopes is None:
        return None
    preimage = pt.specify_shape(preimage_and_slopes - log_slopes, draw.type.shape)
    log_density = log_density_of(draw, preimage)
    if log_density is None:
        return None
    log_mean_square_slope = pt.logsumexp(2 * log_slopes, axis=-1) - math.log(draw.type.shape[-1])
    log_area_ratio = log_slopes.sum(axis=-1) - log_mean_square_slope / 2
    return _confined(log_density + log_area_ratio, draw, preimage)


def _surface_family(draw: Variable) -> Family | None:
    """The family whose surface holds the draw; None for a mixture of different families."""
    if not is_mixture(draw):
        return family(draw)
    families = set(map(_surface_family, mixture_of(draw).components))
    return families.pop() if len(families) == 1 else None


def _confined(log_density: Variable, draw: Variable, value: Variable) -> Variable:
    """The log density where the value lies on the draw's surface, and -inf elsewhere."""
    match _surface_family(draw):
        case Family.LKJ_CORR:  # a Cholesky factor with rows of unit length
            gap = abs((value**2).sum(axis=-1) - 1) + abs(pt.triu(value, 1)).sum(axis=-1)
        case Family.WISHART:
            gap = abs(value - value.mT) / abs(value).max()
        case Family.ZERO_SUM_NORMAL:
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


def _with_probe(
    output: Variable, draw: Variable, probe: Variable, features: Given
) -> Variable | None:
    """The output with `probe` for `draw`, if only known one-to-one maps lie between them."""
    if output is draw:
        return probe
    is_followed = isinstance(scalar_op(output), _FOLLOWED_MAPS) and not is_masked(output)
    if not is_followed or output.type.shape != draw.type.shape:
        return None
    unknown = [each for each in operands(output) if not is_known(each, features)]
    if len(unknown) != 1:
        return None
    inner = _with_probe(unknown[0], draw, probe, features)
    if inner is None:
        return None
    return output.owner.op(*(inner if each is unknown[0] else each for each in operands(output)))
