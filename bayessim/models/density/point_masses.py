"""The point masses of a continuous variable, such as its censoring bounds.

PyMC's logp returns a probability at a point mass and a density elsewhere, without saying which.
Classes can be compared only once we know, so the masses are traced through the graph, from the
operations that make them (clip, switch, DiracDelta) to the feature.

`given` holds the draws whose values count as known: other features, and latents being integrated.
"""

from collections.abc import Collection

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph import Constant

from bayessim.models.graph.folding import fold
from bayessim.models.graph.internals import (
    Family,
    Variable,
    copies_elements,
    family,
    is_mixture,
    is_primitive,
    mixture_of,
    operands,
    parameter,
    scalar_op,
)
from bayessim.models.graph.variables import is_integer, is_random, nearest_draws, nodes_above

type Given = Collection[Variable]

_CLIPPING = (ps.Clip, ps.Maximum, ps.Minimum)
_NUDGE = 1e-9  # relative; how far to either side of a mass we look for a jump


class HiddenMass(Exception):
    """A point mass passes through an operation after which PyMC would take it for a density."""


def point_masses_of(variable: Variable, given: Given = ()) -> list[Variable]:
    """Where the masses lie, each as an array in which an element that has none there is NaN."""
    if is_known(variable, given):
        is_infinite = isinstance(variable, Constant) and not np.isfinite(variable.data).any()
        return [] if is_infinite else [variable]
    if is_integer(variable) or is_masked(variable):
        raise HiddenMass
    if family(variable) is Family.DIRAC_DELTA:
        return [parameter(variable, "c")]
    if is_mixture(variable):
        return _passed_on(mixture_of(variable).components, given)
    if isinstance(scalar_op(variable), _CLIPPING):
        return _passed_on(dict.fromkeys(operands(variable)), given)
    if isinstance(scalar_op(variable), ps.Switch):
        condition, if_true, if_false = operands(variable)
        return [
            *(pt.switch(condition, mass, np.nan) for mass in _passed_on([if_true], given)),
            *(pt.switch(condition, np.nan, mass) for mass in _passed_on([if_false], given)),
        ]
    inner = untransformed(variable, given)
    if inner is not variable:
        return [at_value(variable, inner, mass) for mass in point_masses_of(inner, given)]
    if is_primitive(variable):
        return []
    inputs = [each for each in variable.owner.inputs if getattr(each, "dtype", "") == "float64"]
    if copies_elements(variable):
        blanks = {each: np.full(each.type.shape, np.nan) for each in inputs}
        return [
            fold([variable], blanks | {each: _broadcast_like(each, mass)})[0]
            for each in inputs
            for mass in _passed_on([each], given)
        ]
    if any(point_masses_of(each, given) for each in inputs if not is_known(each, given)):
        raise HiddenMass
    return []


def _passed_on(inputs: Collection[Variable], given: Given) -> list[Variable]:
    """The masses of some inputs, unless a map has already scaled them by its Jacobian."""
    found = []
    for each in inputs:
        masses = point_masses_of(each, given)
        if masses and not is_known(each, given) and untransformed(each, given) is not each:
            raise HiddenMass
        found += masses
    return found


def cuts_at_mass(output: Variable, given: Given) -> bool:
    """Whether a test or a rounding may cut exactly at a mass, where PyMC reads >= as >."""
    for node in nodes_above([output], given):
        result = node.outputs[0]
        if scalar_op(result) is None or not is_integer(result):
            continue
        for operand in operands(result):
            if is_integer(operand) or is_known(operand, given):
                continue
            try:
                masses = point_masses_of(operand, given)
            except HiddenMass:
                return True
            if any(_may_jump_at(result, operand, mass) for mass in masses):
                return True
    return False


def _may_jump_at(result: Variable, operand: Variable, mass: Variable) -> bool:
    nudge = _NUDGE * (1 + abs(mass))
    below = at_value(result, operand, mass - nudge)
    above = at_value(result, operand, mass + nudge)
    if not (isinstance(below, Constant) and isinstance(above, Constant)):
        return True
    return not np.array_equal(below.data, above.data)


def is_masked(variable: Variable) -> bool:
    """Whether it is a product with a factor that can be zero."""
    return isinstance(scalar_op(variable), ps.Mul) and any(map(_is_mask, operands(variable)))


def _is_mask(factor: Variable) -> bool:
    if isinstance(factor, Constant):
        return not factor.data.all()
    return family(factor) is Family.BERNOULLI or factor.dtype == "bool"


def untransformed(variable: Variable, given: Given) -> Variable:
    """The variable before the smooth elementwise maps that end its graph."""
    scalar = scalar_op(variable)
    makes_mass = isinstance(scalar, (*_CLIPPING, ps.Switch)) or is_masked(variable)
    if scalar is None or makes_mass or is_integer(variable):
        return variable
    unknown = [each for each in operands(variable) if not is_known(each, given)]
    return untransformed(unknown[0], given) if len(unknown) == 1 else variable


def at_value(result: Variable, variable: Variable, value: Variable) -> Variable:
    """The result where `variable` has this value, which is broadcast to its shape."""
    return fold([result], {variable: _broadcast_like(variable, value)})[0]


def _broadcast_like(like: Variable, value: Variable) -> Variable:
    return fold([value + np.zeros(like.type.shape)])[0]


def is_smeared(mass: Variable, features: Given) -> bool:
    """Whether a continuous latent moves the mass, so that in the end it is part of a density."""
    if mass in features or not mass.owner or is_integer(mass):
        return False
    return is_random(mass) or any(is_smeared(each, features) for each in mass.owner.inputs)


def is_known(variable: Variable, given: Given) -> bool:
    """Whether the given draws determine it."""
    return all(draw in given for draw in nearest_draws([variable], given))
