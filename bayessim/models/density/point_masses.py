"""The point masses of a continuous variable, such as its censoring bounds.

`given` holds the draws whose values count as known: other features, and latents at a node.
"""

from collections.abc import Collection

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph import Constant

from bayessim.models.graph.folding import fold
from bayessim.models.graph.variables import (
    Variable,
    family,
    is_integer,
    is_mixture,
    is_plain,
    is_random,
    nearest_draws,
    nodes_above,
    scalar_op,
)

type Given = Collection[Variable]

_REARRANGING = ("DimShuffle", "Join", "MakeVector", "Subtensor", "AdvancedSubtensor")


class HiddenMass(Exception):
    """A point mass passes through an operation after which PyMC would take it for a density."""


def atoms_of(variable: Variable, given: Given = ()) -> list[Variable]:
    """Where the masses lie; NaN for an element that has none there."""
    if is_known(variable, given):
        infinite = isinstance(variable, Constant) and not np.isfinite(variable.data).any()
        return [] if infinite else [variable]
    if is_integer(variable) or is_masked(variable):
        raise HiddenMass
    inputs, scalar = variable.owner.inputs, scalar_op(variable)
    if family(variable) == "DiracDeltaRV":
        return [inputs[1]]
    if is_mixture(variable):
        return [atom for part in inputs[2:] for atom in _passed_on(part, given)]
    if isinstance(scalar, ps.Clip | ps.Maximum | ps.Minimum):
        return [atom for part in dict.fromkeys(inputs) for atom in _passed_on(part, given)]
    if isinstance(scalar, ps.Switch):
        chosen = [pt.switch(inputs[0], atom, np.nan) for atom in _passed_on(inputs[1], given)]
        return chosen + [pt.switch(inputs[0], np.nan, a) for a in _passed_on(inputs[2], given)]
    if (inner := untransformed(variable, given)) is not variable:
        return [at_value(variable, inner, atom) for atom in atoms_of(inner, given)]
    parts = [i for i in inputs if getattr(i, "dtype", "") == "float64"]
    if family(variable) in _REARRANGING:
        blank = {part: np.full(part.type.shape, np.nan) for part in parts}
        return [
            fold([variable], blank | {part: _filled(part, atom)})[0]
            for part in parts
            for atom in _passed_on(part, given)
        ]
    if not is_plain(variable) and any(atoms_of(i, given) for i in parts if not is_known(i, given)):
        raise HiddenMass
    return []


def _passed_on(part: Variable, given: Given) -> list[Variable]:
    """The masses of an input, unless a map has already scaled them by its Jacobian."""
    atoms = atoms_of(part, given)
    if atoms and not is_known(part, given) and untransformed(part, given) is not part:
        raise HiddenMass
    return atoms


def cuts_at_mass(output: Variable, given: Given) -> bool:
    """Whether a test or a rounding may cut exactly at a mass, where PyMC reads >= as >."""
    for node in nodes_above([output], given):
        result = node.outputs[0]
        if scalar_op(result) is None or not is_integer(result):
            continue
        for part in (i for i in node.inputs if not (is_integer(i) or is_known(i, given))):
            try:
                atoms = atoms_of(part, given)
            except HiddenMass:
                return True
            if any(_changes_at(result, part, atom) for atom in atoms):
                return True
    return False


def _changes_at(result: Variable, part: Variable, atom: Variable) -> bool:
    sides = [at_value(result, part, atom + side * 1e-9 * (1 + abs(atom))) for side in (-1, 1)]
    if not all(isinstance(side, Constant) for side in sides):
        return True
    return not np.array_equal(sides[0].data, sides[1].data)


def is_masked(variable: Variable) -> bool:
    """Whether it is a product with a factor that can be zero."""
    return isinstance(scalar_op(variable), ps.Mul) and any(
        not i.data.all()
        if isinstance(i, Constant)
        else family(i) == "BernoulliRV" or i.dtype == "bool"
        for i in variable.owner.inputs
    )


def untransformed(variable: Variable, given: Given) -> Variable:
    """The variable before the smooth elementwise maps that end its graph."""
    scalar = scalar_op(variable)
    makes_mass = isinstance(scalar, ps.Clip | ps.Maximum | ps.Minimum | ps.Switch)
    if scalar is None or makes_mass or is_integer(variable) or is_masked(variable):
        return variable
    varying = [i for i in variable.owner.inputs if not is_known(i, given)]
    return untransformed(varying[0], given) if len(varying) == 1 else variable


def at_value(result: Variable, variable: Variable, value: Variable) -> Variable:
    """The result where `variable` has this value, which is broadcast to its shape."""
    return fold([result], {variable: _filled(variable, value)})[0]


def _filled(like: Variable, value: Variable) -> Variable:
    return fold([value + np.zeros(like.type.shape)])[0]


def is_smeared(atom: Variable, features: Given) -> bool:
    """Whether a continuous latent moves the mass, so that in the end it is part of a density."""
    if atom in features or not atom.owner or is_integer(atom):
        return False
    return is_random(atom) or any(is_smeared(i, features) for i in atom.owner.inputs)


def is_known(variable: Variable, given: Given) -> bool:
    return all(draw in given for draw in nearest_draws([variable], given))
