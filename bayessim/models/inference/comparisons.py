"""Latents that are compared with something, split into the cases of each comparison.

A comparison is a jump or a kink, which quadrature over the latent would resolve only slowly.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pymc as pm
import pytensor.scalar as ps
from pytensor.graph import Constant

from bayessim.models.density.scalars import function_of
from bayessim.models.graph.folding import copy_of, fold
from bayessim.models.graph.internals import (
    Family,
    Variable,
    family,
    is_mixture,
    scalar_op,
)
from bayessim.models.graph.variables import (
    draws_in,
    fixed_parameters,
    is_integer,
    is_random,
    nodes_above,
)
from bayessim.numerics.arrays import Floats
from bayessim.numerics.log_sums import log_difference

# What replaces some variables, and the log probability of that: a number or a graph.
type Option = tuple[dict[Variable, Any], Any]

_LEAST_FOR_REJECTION = -5.0  # in logs; a rarer interval takes too many tries to draw from
_TESTS = (ps.LT, ps.LE, ps.GT, ps.GE)


def intervals(draw: Variable, outputs: Sequence[Variable]) -> list[Option]:
    """The draw truncated to each interval between the constants that it is compared with."""
    if not _is_continuous_scalar(draw) or fixed_parameters(draw) is None:
        return []
    nodes = [node for node in _users(draw, outputs) if _cuts(node, draw)]
    # An output that is only censored needs no help.
    if all(node.outputs[0] in outputs and not is_integer(node.outputs[0]) for node in nodes):
        return []
    cuts = np.unique([float(i.data) for node in nodes for i in node.inputs if i is not draw])
    log_masses = _log_masses_between(draw, cuts)
    if log_masses is None:
        return []
    options: list[Option] = []
    for (low, high), log_mass in zip(pairwise([-np.inf, *cuts, np.inf]), log_masses, strict=True):
        if not log_mass > -np.inf:
            continue
        (part,) = fold([pm.Truncated.dist(copy_of(draw), low, high)])
        part.name = draw.name
        if log_mass < _LEAST_FOR_REJECTION and _needs_rejection(part):
            return []
        # Throughout the interval, each test is a constant, and each clip a constant or the draw.
        inside = np.nextafter(high, low) if np.isfinite(high) else np.nextafter(low, high)
        replacements = {draw: part}
        for node in nodes:
            (result,) = node.outputs
            (outcome,) = fold([result], {draw: inside})
            is_the_draw = outcome.data == inside and not is_integer(result)
            replacements[result] = part if is_the_draw else outcome
        options.append((replacements, float(log_mass)))
    return options


def _log_masses_between(draw: Variable, cuts: Floats) -> Floats | None:
    """Each from the nearer tail, where it keeps its digits. None if PyMC has no CDF."""
    log_cdf, log_survival = function_of(pm.logcdf, draw), function_of(pm.logccdf, draw)
    if log_cdf is None or log_survival is None:
        return None
    with np.errstate(all="ignore"):
        below = np.concatenate([[-np.inf], log_cdf(cuts), [0]])
        above = np.concatenate([[0], log_survival(cuts), [-np.inf]])
        from_below = log_difference(below[1:], below[:-1])
        from_above = log_difference(above[:-1], above[1:])
    return np.where(below[1:] < above[:-1], from_below, from_above)


def _cuts(node: Any, draw: Variable) -> bool:
    """Whether a node tests or clips the draw at constants."""
    kind = type(scalar_op(node.outputs[0]))
    clips = kind in (ps.Clip, ps.Maximum, ps.Minimum)
    fixed = all(i is draw or isinstance(i, Constant) for i in node.inputs)
    return fixed and (clips or kind in _TESTS)


def _needs_rejection(truncated: Variable) -> bool:
    return Family.TRUNCATED in map(family, draws_in(fold([truncated], inline=True)))


def _is_continuous_scalar(draw: Variable) -> bool:
    spread = is_random(draw) and not is_mixture(draw) and family(draw) is not Family.DIRAC_DELTA
    return spread and draw.ndim == 0 and not is_integer(draw)


def _users(draw: Variable, outputs: Sequence[Variable]) -> list[Any]:
    return [node for node in nodes_above(outputs) if draw in node.inputs]
