"""The density of a branch's outputs given its continuous latents, as a graph."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Constant

from bayessim.core import InputError, NoDensity
from bayessim.models.branches import Branch
from bayessim.models.graph.folding import copy_of, fold
from bayessim.models.graph.variables import (
    Variable,
    atoms_of,
    components_in,
    draws_in,
    family,
    is_integer,
    is_random,
    name_of,
    nearest_draws,
    size_of,
)


@dataclass(frozen=True, eq=False)
class Factors:
    branch: Branch
    values: list[Variable]  # stand-ins for the outputs
    latents: list[Variable]  # draws of `branch` that the density depends on; no output is a parent
    log_density: Variable
    # How many elements sit on a point mass. A mass outweighs any density, so the most wins.
    masses: Variable


def derive(branch: Branch) -> Factors:
    outputs = branch.outputs
    values = [output.type() for output in outputs]
    observed: dict[Variable, Variable] = {}
    for output, value in zip(outputs, values, strict=True):
        if not isinstance(output, Constant):
            observed.setdefault(output, value)
    logs, masses = [*branch.terms], []
    inverted: dict[Variable, Variable] = {}
    for output, value in zip(outputs, values, strict=True):
        log_density, mass, carriers = _factor(output, value, observed)
        logs.append(log_density.sum())
        masses.append(mass)
        for carrier in carriers:
            if inverted.setdefault(carrier, output) is not output:
                raise _entangled(carrier, output)
    totals = [reduce(pt.add, logs), reduce(pt.add, masses)]
    for draw in draws_in(fold(totals), stop=observed):
        if draw in inverted:
            raise _entangled(draw, inverted[draw])
        if observed.keys() & set(nearest_draws(draw.owner.inputs, observed)):
            return derive(branch.given(draw, _from_noise(draw)))
    log_density, mass = fold(totals, observed)
    return Factors(branch, values, nearest_draws([log_density, mass]), log_density, mass)


def _entangled(draw: Variable, output: Variable) -> NoDensity:
    return NoDensity(
        f"No density can be derived for {name_of(output)}, because other features also depend on "
        f"{name_of(draw)}. Use {name_of(draw)} as the feature, or add measurement noise."
    )


def _factor(
    output: Variable, value: Variable, observed: dict[Variable, Variable]
) -> tuple[Variable, Variable, list[Variable]]:
    """The log density of one output, its count of masses, and the draws that it inverts."""
    everything = pt.constant(size_of(output))
    is_copy = observed.get(output) is not value
    nearest = [] if is_copy else nearest_draws([output], observed.keys() - {output})
    free = [draw for draw in nearest if draw is output or draw not in observed]
    for carriers in _carrier_choices(output, free):
        if (log_density := _log_density(output, value, carriers, observed)) is not None:
            on_atom = [pt.eq(value, atom) for atom in atoms_of(output) if _is_finite(atom)]
            mass = reduce(pt.or_, on_atom).sum() if on_atom else pt.constant(0)
            return log_density, everything if is_integer(output) else mass, carriers
    if (free and not is_integer(output)) or (is_random(output) and not is_copy):
        raise NoDensity(
            f"No density can be derived for {name_of(output)}, so there is no oracle. Rules can "
            "still be scored; for an oracle, give it a logp or add measurement noise."
        )
    # A function of the other variables: it is that value, or impossible.
    expected = output if is_copy else copy_of(output)
    matches = pt.le(
        abs(pt.cast(value, "float64") - expected), 1e-9 * abs(pt.cast(expected, "float64"))
    )
    return pt.switch(matches, 0.0, -np.inf), everything, []


def _is_finite(atom: Variable) -> bool:
    return not isinstance(atom, Constant) or bool(np.isfinite(atom.data).any())


def _carrier_choices(output: Variable, free: list[Variable]) -> list[list[Variable]]:
    """Sets of draws from which the output's value might be solved; the rest are then latent."""
    order = {draw: position for position, draw in enumerate(draws_in(free))}
    able = [draw for draw in free if is_integer(output) or not is_integer(draw) or draw is output]
    singles = sorted(able, key=lambda draw: -order[draw])
    choices = [able] * (len(able) > 1) + [[draw] for draw in singles]
    return [choice for choice in choices if sum(map(size_of, choice)) >= size_of(output)]


def _log_density(
    output: Variable,
    value: Variable,
    carriers: Sequence[Variable],
    observed: dict[Variable, Variable],
) -> Variable | None:
    # PyMC may copy the graph that it derives from, so parents are hidden and then put back.
    draws = draws_in([output], observed.keys() - {output})
    visible = {*carriers, *components_in(draws)}
    parents = [v for v in _parents(output, visible, observed) if v is not output]
    stand_ins = {parent: parent.type() for parent in parents}
    (isolated,) = fold([output], stand_ins)
    try:
        with warnings.catch_warnings(action="ignore"):
            log_density = pm.logp(isolated, value, warn_rvs=False)
    except (NotImplementedError, RuntimeError, TypeError, ValueError):
        return None
    try:
        (log_density,) = fold([log_density], {new: old for old, new in stand_ins.items()})
    except InputError as error:
        raise InputError(f"{name_of(output)} {error}.") from None
    unsolved = [d for d in nearest_draws([log_density], parents) if d not in stand_ins]
    return None if unsolved else log_density


def _parents(
    output: Variable, visible: set[Variable], observed: dict[Variable, Variable]
) -> list[Variable]:
    parents: dict[Variable, None] = {}
    pending = nearest_draws([output], observed.keys() - {output})
    while pending:
        draw = pending.pop()
        if draw in visible:
            pending += nearest_draws(draw.owner.inputs, observed)
        else:
            parents[draw] = None
    return list(parents)


def _from_noise(draw: Variable) -> Variable:
    """A latent that depends on features, rewritten as a function of them and of fresh noise."""
    if family(draw) == "NormalRV":
        noise = pm.Normal.dist(size=draw.type.shape)
        expression = draw.owner.inputs[2] + draw.owner.inputs[3] * noise
    else:
        noise = pm.Uniform.dist(size=draw.type.shape)
        try:
            expression = pt.cast(pm.icdf(draw, noise, warn_rvs=False), draw.dtype)
        except NotImplementedError:
            message = f"The latent {name_of(draw)} depends on a feature and has no inverse CDF"
            raise NoDensity(f"{message}, so it cannot be integrated out.") from None
    noise.name = draw.name
    return fold([expression])[0]
