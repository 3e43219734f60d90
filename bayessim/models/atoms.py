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
    is_random,
    nearest_draws,
    scalar_op,
)

type Given = Collection[Variable]


def atoms_of(variable: Variable, given: Given = ()) -> list[Variable]:
    """Where the masses lie. One that a switch has turned off is NaN."""
    if _is_known(variable, given):
        infinite = isinstance(variable, Constant) and not np.isfinite(variable.data).any()
        return [] if infinite else [variable]
    inputs, scalar = variable.owner.inputs, scalar_op(variable)
    if family(variable) == "DiracDeltaRV":
        return [inputs[1]]
    if is_mixture(variable):
        return [atom for part in inputs[2:] for atom in atoms_of(part, given)]
    if isinstance(scalar, ps.Clip | ps.Maximum | ps.Minimum):
        return [atom for part in dict.fromkeys(inputs) for atom in atoms_of(part, given)]
    if isinstance(scalar, ps.Switch):
        chosen = [pt.switch(inputs[0], atom, np.nan) for atom in atoms_of(inputs[1], given)]
        return chosen + [pt.switch(inputs[0], np.nan, a) for a in atoms_of(inputs[2], given)]
    if (inner := untransformed(variable, given)) is variable:
        return []
    return [at_value(variable, inner, atom) for atom in atoms_of(inner, given)]


def untransformed(variable: Variable, given: Given) -> Variable:
    """The variable before the smooth elementwise maps that end its graph."""
    scalar = scalar_op(variable)
    if scalar is None or isinstance(scalar, ps.Clip | ps.Maximum | ps.Minimum | ps.Switch):
        return variable
    varying = [i for i in variable.owner.inputs if not _is_known(i, given)]
    return untransformed(varying[0], given) if len(varying) == 1 else variable


def at_value(result: Variable, variable: Variable, value: Variable) -> Variable:
    """The result where `variable` has this value, which is broadcast to its shape."""
    (full,) = fold([value + np.zeros(variable.type.shape)])
    return fold([result], {variable: full})[0]


def is_smeared(atom: Variable, features: Given) -> bool:
    """Whether a continuous latent moves the mass, so that in the end it is part of a density."""
    if atom in features or not atom.owner or is_integer(atom):
        return False
    return is_random(atom) or any(is_smeared(i, features) for i in atom.owner.inputs)


def _is_known(variable: Variable, given: Given) -> bool:
    return all(draw in given for draw in nearest_draws([variable], given))
