"""The density of a branch's outputs given its continuous latents, as a graph."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Constant

from bayessim.core import InputError, NoDensity
from bayessim.models.density.point_masses import (
    HiddenMass,
    at_value,
    cuts_at_mass,
    is_smeared,
    point_masses_of,
    untransformed,
)
from bayessim.models.density.subspaces import is_on_surface, lost_dimensions, surface_log_density
from bayessim.models.graph.folding import copy_of, fold
from bayessim.models.graph.internals import Family, Variable, family, is_scan, parameter
from bayessim.models.graph.variables import (
    components_in,
    draws_in,
    is_integer,
    is_random,
    name_of,
    nearest_draws,
    size_of,
)
from bayessim.models.inference.branches import Branch
from bayessim.models.structure.transforms import folds_dependent_elements


@dataclass(frozen=True, eq=False)
class Factors:
    branch: Branch
    values: list[Variable]  # stand-ins for the outputs
    latents: list[Variable]  # draws of `branch` that the density depends on; no output is a parent
    log_density: Variable
    # How many elements sit on a point mass. A mass outweighs any density, so the most wins.
    masses: Variable


def derive(branch: Branch, computed: frozenset[Variable] = frozenset()) -> Factors:
    """`computed` holds outputs to take as functions of the latents, without inverting them."""
    outputs = branch.outputs
    values = [output.type() for output in outputs]
    observed: dict[Variable, Variable] = {}
    for output, value in zip(outputs, values, strict=True):
        if not isinstance(output, Constant):
            observed.setdefault(output, value)
    logs, masses = [*branch.terms], []
    inverted: dict[Variable, Variable] = {}
    for output, value in zip(outputs, values, strict=True):
        log_density, mass, carriers = _factor(output, value, observed, output in computed)
        logs.append(log_density.sum())
        masses.append(mass)
        for carrier in carriers:
            if inverted.setdefault(carrier, output) is not output:
                return _untangled(branch, computed, carrier, [inverted[carrier], output])
    totals = [reduce(pt.add, logs), reduce(pt.add, masses)]
    for draw in draws_in(fold(totals), stop=observed):
        if draw in inverted:
            return _untangled(branch, computed, draw, [inverted[draw]])
        if observed.keys() & set(nearest_draws(draw.owner.inputs, observed)):
            return derive(branch.given({draw: _from_noise(draw)}))
    log_density, mass = fold(totals, observed)
    return Factors(branch, values, nearest_draws([log_density, mass]), log_density, mass)


def _untangled(
    branch: Branch, computed: frozenset[Variable], draw: Variable, users: list[Variable]
) -> Factors:
    """A discrete function of a shared draw can be checked at each of the draw's nodes."""
    for output in filter(is_integer, users):
        return derive(branch, computed | {output})
    raise NoDensity(
        f"No density can be derived for {name_of(users[-1])}, because other features also depend "
        f"on {name_of(draw)}. Use {name_of(draw)} as the feature, or add measurement noise."
    )


def _factor(
    output: Variable, value: Variable, observed: dict[Variable, Variable], computed: bool
) -> tuple[Variable, Variable, list[Variable]]:
    """The log density of one output, its count of masses, and the draws that it inverts."""
    everything = pt.constant(size_of(output))
    is_copy = observed.get(output) is not value
    nearest = [] if is_copy else nearest_draws([output], observed.keys() - {output})
    free = [draw for draw in nearest if draw is output or draw not in observed]
    for carriers in [] if computed else _carrier_choices(output, free):
        parents = _parents(output, carriers, observed)
        if folds_dependent_elements(output, carriers, parents) or cuts_at_mass(output, parents):
            continue
        if any(map(is_on_surface, carriers)):
            features, logp = observed.keys() - {output}, partial(_log_density, parents=parents)
            log_density = surface_log_density(output, carriers[0], value, features, logp)
            if log_density is None:
                continue
            return log_density, pt.constant(lost_dimensions(carriers[0])), carriers
        try:
            atoms = [] if is_integer(output) else point_masses_of(output, parents)
        except HiddenMass:
            continue
        if any(is_smeared(atom, observed) for atom in atoms):
            continue
        if (log_density := _log_density(output, value, parents)) is None:
            continue
        if not atoms:
            return log_density, everything if is_integer(output) else pt.constant(0), carriers
        on_atom = reduce(pt.or_, [pt.eq(value, atom) for atom in atoms])
        if (log_mass := _log_mass_before_maps(output, value, parents)) is not None:
            log_density = pt.switch(on_atom, log_mass, log_density)
        return log_density, on_atom.sum(), carriers
    if (free and not is_integer(output)) or (is_random(output) and not is_copy):
        raise NoDensity(
            f"No density can be derived for {name_of(output)}{_obstacle(free)}, so there is no "
            "oracle. Rules can still be scored; for an oracle, give it a logp or add measurement "
            "noise."
        )
    # A function of the other variables: it is that value, or impossible.
    expected = output if is_copy else copy_of(output)
    matches = pt.le(
        abs(pt.cast(value, "float64") - expected), 1e-9 * abs(pt.cast(expected, "float64"))
    )
    return pt.switch(matches, 0.0, -np.inf), everything, []


def _obstacle(draws: list[Variable]) -> str:
    """A clause that says which of an output's draws stands in the way, if one is known to."""
    for draw in draws:
        if is_on_surface(draw):
            return f", because {name_of(draw)} lies on a subspace"
        if is_scan(draw):
            return ", because it comes from a scan and the features are not jointly normal"
    return ""


def _log_mass_before_maps(
    output: Variable, value: Variable, parents: list[Variable]
) -> Variable | None:
    """PyMC scales the point masses of a transformed variable by the Jacobian, like a density."""
    inner = untransformed(output, parents)
    place = inner.type()
    if inner is output or (log_density := _log_density(inner, place, parents)) is None:
        return None
    atoms, logs = point_masses_of(inner, parents), []
    for index, atom in enumerate(atoms):
        unseen = [pt.neq(atom, earlier) for earlier in atoms[:index]]
        hit = reduce(pt.and_, unseen, pt.eq(value, at_value(output, inner, atom)))
        logs.append(pt.switch(hit, at_value(log_density, place, atom), -np.inf))
    return reduce(pt.logaddexp, logs)


def _carrier_choices(output: Variable, free: list[Variable]) -> list[list[Variable]]:
    """Sets of draws from which the output's value might be solved; the rest are then latent."""
    order = {draw: position for position, draw in enumerate(draws_in(free))}
    able = [draw for draw in free if is_integer(output) or not is_integer(draw) or draw is output]
    able = [draw for draw in able if not is_scan(draw)]  # its steps may hide point masses
    singles = sorted(able, key=lambda draw: -order[draw])
    choices = [able] * (len(able) > 1) + [[draw] for draw in singles]
    return [choice for choice in choices if sum(map(size_of, choice)) >= size_of(output)]


def _log_density(output: Variable, value: Variable, parents: list[Variable]) -> Variable | None:
    # PyMC may copy the graph that it derives from, so parents are hidden and then put back.
    stand_ins = {parent: parent.type() for parent in parents}
    (isolated,) = fold([output], stand_ins)
    try:
        with warnings.catch_warnings(action="ignore"):
            log_density = pm.logp(isolated, value, warn_rvs=False)
    except (AttributeError, NotImplementedError, RuntimeError, TypeError, ValueError):
        return None
    try:
        (log_density,) = fold([log_density], {new: old for old, new in stand_ins.items()})
    except InputError as error:
        raise InputError(f"{name_of(output)} {error}.") from None
    unsolved = [d for d in nearest_draws([log_density], parents) if d not in stand_ins]
    return None if unsolved else log_density


def _parents(
    output: Variable, carriers: Sequence[Variable], observed: dict[Variable, Variable]
) -> list[Variable]:
    others = observed.keys() - {output}
    visible = {*carriers, *components_in(draws_in([output], others))}
    parents: dict[Variable, None] = {}
    pending = nearest_draws([output], others)
    while pending:
        draw = pending.pop()
        if draw in visible:
            pending += nearest_draws(draw.owner.inputs, observed)
        else:
            parents[draw] = None
    return [parent for parent in parents if parent is not output]


def _from_noise(draw: Variable) -> Variable:
    """A latent that depends on features, rewritten as a function of them and of fresh noise."""
    if family(draw) is Family.NORMAL:
        noise = pm.Normal.dist(size=draw.type.shape)
        expression = parameter(draw, "mu") + parameter(draw, "sigma") * noise
    else:
        noise = pm.Uniform.dist(size=draw.type.shape)
        try:
            expression = pt.cast(pm.icdf(draw, noise, warn_rvs=False), draw.dtype)
        except NotImplementedError:
            message = f"The latent {name_of(draw)} depends on a feature and has no inverse CDF"
            raise NoDensity(f"{message}, so it cannot be integrated out.") from None
    noise.name = draw.name
    return fold([expression])[0]
