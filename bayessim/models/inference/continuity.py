"""Whether a likelihood is free of jumps in its latents, as a grid needs it to be."""

import numpy as np
import pytensor.scalar as ps
from pytensor.graph import Constant

from bayessim.models.graph.folding import fold
from bayessim.models.graph.internals import Family, Variable, family, operands, scalar_op
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import draws_in, fixed_parameters, is_integer, nearest_draws
from bayessim.models.inference.likelihoods import Likelihood
from bayessim.models.inference.rewrites.uses import Uses

_PILOT_CASES = 2048
_ROUNDING = 1e-8


def is_continuous_in_latents(likelihood: Likelihood) -> bool:
    """False if a latent is discrete, tested or rounded.

    A grid can step over what lies between two jumps, and so can every finer grid that checks it.
    """
    if any(map(is_integer, draws_in(likelihood.latents))):
        return False
    outputs, latents = likelihood.branch.outputs, set(likelihood.latents)
    known = {*latents, *outputs}
    uses = Uses([*outputs, *latents])
    for node in uses.nodes:
        result = node.outputs[0]
        if scalar_op(result) and is_integer(result) and not all(map(is_integer, node.inputs)):
            causes = set(nearest_draws(node.inputs, known))
            is_of_latents = causes <= known and not causes.isdisjoint(latents)
            if is_of_latents and not (_is_range_check(result) or _joins_pieces(result, uses)):
                return False
    return True


def _is_range_check(test: Variable) -> bool:
    """Whether it compares a uniform with 0 or 1, as an inverse CDF does with its argument."""
    uniforms = [each for each in operands(test) if family(each) is Family.UNIFORM]
    bounds = [each.data for each in operands(test) if isinstance(each, Constant)]
    if len(uniforms) != 1 or len(bounds) != 1:
        return False
    ends = fixed_parameters(uniforms[0]) or []
    return any(np.all(bounds[0] == end) for end in ends)


def _joins_pieces(test: Variable, uses: Uses) -> bool:
    """Whether it only switches between formulas that meet at its threshold, as in a log CDF."""
    if uses.is_output(test) or not isinstance(scalar_op(test), ps.LT | ps.LE | ps.GT | ps.GE):
        return False
    compared, threshold = sorted(operands(test), key=lambda each: isinstance(each, Constant))
    if not isinstance(threshold, Constant) or threshold.data.size > 1 or is_integer(compared):
        return False
    at_threshold = {compared: np.full(compared.type.shape, float(threshold.data.item()))}
    for node in uses.users(test):
        switch = node.outputs[0]
        if not isinstance(scalar_op(switch), ps.Switch) or operands(switch)[0] is not test:
            return False
        if not _are_equal(*fold(operands(switch)[1:], at_threshold)):
            return False
    return True


def _are_equal(first: Variable, second: Variable) -> bool:
    """On draws, to rounding. Both may be undefined on some."""
    program = Program([first, second])
    with np.errstate(all="ignore"):
        found = program(noise=Noise(_PILOT_CASES, np.random.default_rng(0)))
    left, right = (
        Program.with_cases(values, output, _PILOT_CASES).astype(float)
        for values, output in zip(found, program.outputs, strict=True)
    )
    sizes = np.abs(left[np.isfinite(left)])
    if not len(sizes):
        return False
    return np.allclose(left, right, _ROUNDING, _ROUNDING * np.median(sizes), equal_nan=True)
