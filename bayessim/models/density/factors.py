"""The density of a branch's outputs given its continuous latents, as a graph.

By the chain rule it is a product with a factor for each feature, given that feature's parents.
Every draw is either solved for by exactly one factor, or is left in the graph as a latent.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Constant

from bayessim.core import NoDensity
from bayessim.models.density.censoring import censored_factor
from bayessim.models.density.copulas import copula_factor, copula_members
from bayessim.models.density.inversion import Factor, free_draws, inverted_factor
from bayessim.models.density.scalars import quietly
from bayessim.models.density.scans import series_as_draws
from bayessim.models.density.subspaces import is_on_surface
from bayessim.models.density.urns import urns_as_draws
from bayessim.models.graph.folding import copy_of, fold
from bayessim.models.graph.internals import Family, Variable, family, is_scan, parameter
from bayessim.models.graph.log_densities import has_formula, log_density_of
from bayessim.models.graph.variables import (
    draws_in,
    is_integer,
    is_random,
    name_of,
    nearest_draws,
    size_of,
)
from bayessim.models.inference.branches import Branch

_TOLERANCE = 1e-9  # relative; a feature computed from others is recomputed with rounding


@dataclass(frozen=True, eq=False)
class Factors:
    branch: Branch
    values: list[Variable]  # stand-ins for the outputs
    latents: list[Variable]  # draws of `branch` that the density depends on; no output is a parent
    log_densities: list[Variable]  # of each output, to be summed over their elements
    weights: list[Variable]  # the branch's own terms, in the same stand-ins
    # How many elements of each output sit on a point mass. A mass outweighs any density.
    mass_counts: list[Variable]

    @cached_property
    def log_density(self) -> Variable:
        return fold([reduce(pt.add, [term.sum() for term in self.log_densities + self.weights])])[0]

    @cached_property
    def masses(self) -> Variable:
        return fold([reduce(pt.add, self.mass_counts)])[0]


def derive(branch: Branch) -> Factors:
    """Raises `NoDensity` if none can be derived."""
    stated = _with_joint_densities(branch)
    if stated is not branch:
        with suppress(NoDensity):
            factors = _derive(stated)
            if set(factors.latents) <= set(draws_in(branch.outputs)):  # no series is left hidden
                return replace(factors, branch=branch)
    return _derive(branch)


def _with_joint_densities(branch: Branch) -> Branch:
    """With each series and urn as one draw. Series go one at a time, since one may feed another."""
    while replacements := series_as_draws(branch.outputs, _step_density):
        branch = branch.given(replacements)
    urns = urns_as_draws(branch.outputs, branch.terms)
    return branch.given(urns) if urns else branch


def density_without_latents(outputs: Sequence[Variable]) -> Factors | None:
    """The factors of outputs that leave nothing to integrate out; None for any others."""
    try:
        factors = derive(Branch(0.0, tuple(outputs)))
    except NoDensity:
        return None
    return None if factors.latents else factors


def _step_density(outputs: Sequence[Variable], values: Sequence[Variable]) -> Variable | None:
    factors = density_without_latents(outputs)
    if factors is None or not isinstance(factors.masses, Constant):
        return None
    if factors.masses.data != sum(size_of(each) for each in outputs if is_integer(each)):
        return None
    return fold([factors.log_density], dict(zip(factors.values, values, strict=True)))[0]


def _derive(branch: Branch, computed: frozenset[Variable] = frozenset()) -> Factors:
    """`computed` holds outputs to take as functions of the latents, without inverting them."""
    values = [output.type() for output in branch.outputs]
    features: dict[Variable, Variable] = {}  # each distinct random output, with its stand-in
    redundant = {}  # by stand-in, the factors of outputs that are constant or repeat another
    for output, value in zip(branch.outputs, values, strict=True):
        if isinstance(output, Constant) or output in features:
            redundant[value] = _equality_factor(value, output)
        else:
            features[output] = value
    by_feature = _feature_factors(features, computed)

    solved_by: dict[Variable, Variable] = {}
    for output, factor in by_feature.items():
        for carrier in factor.carriers:
            if carrier in solved_by:
                return _derive_with_shared_draw(
                    branch, computed, carrier, [solved_by[carrier], output]
                )
            solved_by[carrier] = output

    # For a feature that another's factor covers, as a time's does its event flag.
    empty_factor = Factor(pt.constant(0.0, dtype="float64"), pt.constant(0), [])
    factors = [
        redundant.get(value) or by_feature.get(output, empty_factor)
        for output, value in zip(branch.outputs, values, strict=True)
    ]
    graphs = [*(f.log_density for f in factors), *(f.masses for f in factors), *branch.terms]
    for draw in draws_in(fold(graphs), stop=features):
        if draw in solved_by:
            return _derive_with_shared_draw(branch, computed, draw, [solved_by[draw]])
        if any(parent in features for parent in nearest_draws(draw.owner.inputs, features)):
            return _derive(branch.given({draw: _from_noise(draw)}))
    graphs = fold(graphs, features)
    count = len(factors)
    log_densities, masses, weights = graphs[:count], graphs[count : 2 * count], graphs[2 * count :]
    return Factors(branch, values, nearest_draws(graphs), log_densities, weights, masses)


def _feature_factors(
    features: dict[Variable, Variable], computed: frozenset[Variable]
) -> dict[Variable, Factor]:
    """A factor for each feature. One covers a censored time and its flags, or a whole copula."""
    times = {}
    covered = []
    for output in features:
        found = None if has_formula(output) else censored_factor(output, features)
        if found is not None:
            times[output], flags = found
            covered += flags
    factors: dict[Variable, Factor] = {}
    for output in features:
        if output in covered:
            continue
        try:
            factors[output] = times.get(output) or _factor(output, features, output in computed)
        except NoDensity:
            members = copula_members(output, features)
            joint = copula_factor(members, [features[m] for m in members]) if members else None
            if joint is None:
                raise
            factors[output] = joint
            covered += members
    return factors


def _factor(output: Variable, features: dict[Variable, Variable], is_computed: bool) -> Factor:
    value = features[output]
    if has_formula(output):
        masses = pt.constant(size_of(output) if is_integer(output) else 0)
        return Factor(log_density_of(output, value), masses, [output])
    factor = None if is_computed else inverted_factor(output, value, features)
    if factor is not None:
        return factor
    free = free_draws(output, features)
    if is_random(output) or (free and not is_integer(output)):
        raise NoDensity(
            f"No density can be derived for {name_of(output)}{_obstacle(free)}. Give it a logp or "
            "add measurement noise for an exact oracle."
        )
    return _equality_factor(value, copy_of(output) if output.owner else output)


def _equality_factor(value: Variable, expected: Variable) -> Factor:
    """For a function of the other variables: it has that value, or the row is impossible."""
    target = pt.cast(expected, "float64")
    matches = abs(pt.cast(value, "float64") - target) <= _TOLERANCE * abs(target)
    return Factor(pt.switch(matches, 0.0, -np.inf), pt.constant(size_of(value)), [])


def _derive_with_shared_draw(
    branch: Branch, computed: frozenset[Variable], draw: Variable, users: list[Variable]
) -> Factors:
    """Start again when two factors need one draw, with a discrete feature computed from it."""
    discrete = [output for output in users if is_integer(output)]
    if not discrete:
        raise NoDensity(
            f"No density can be derived for {name_of(users[-1])}, because other features also "
            f"depend on {name_of(draw)}. Use {name_of(draw)} as the feature, or add measurement "
            "noise."
        )
    return _derive(branch, computed | {discrete[0]})


def _obstacle(draws: list[Variable]) -> str:
    """A clause that says which of an output's draws stands in the way, if one is known to."""
    for draw in draws:
        if is_on_surface(draw):
            return f", because {name_of(draw)} lies on a subspace"
        if is_scan(draw):
            return (
                ", because it comes from a scan whose steps are partly hidden, censored or switched"
            )
    return ""


def _from_noise(draw: Variable) -> Variable:
    """A latent that depends on features, rewritten as a function of them and of fresh noise."""
    if family(draw) is Family.NORMAL:
        noise = pm.Normal.dist(size=draw.type.shape)
        expression = parameter(draw, "mu") + parameter(draw, "sigma") * noise
    elif family(draw) is Family.MV_NORMAL:
        noise = pm.Normal.dist(size=draw.type.shape)
        root = pt.linalg.cholesky(parameter(draw, "cov"))
        expression = parameter(draw, "mu") + (root @ noise[..., None])[..., 0]
    else:
        noise = pm.Uniform.dist(size=draw.type.shape)
        try:
            expression = pt.cast(quietly(pm.icdf, draw, noise), draw.dtype)
        except NotImplementedError:
            raise NoDensity(
                f"The latent {name_of(draw)} depends on a feature and has no inverse CDF, so it "
                "cannot be integrated out."
            ) from None
    noise.name = draw.name
    return fold([expression])[0]
