"""The density of one feature, by solving its graph for the draws that it is made from.

PyMC does the change of variables. The draws that it solves for are the feature's carriers; the
other draws that they or the feature depend on are its parents, and are held fixed. This module
chooses the carriers, keeps PyMC away from the graphs that it misreads, and counts point masses.
"""

import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial, reduce
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayessim.core import InputError
from bayessim.models.density.point_masses import (
    HiddenMass,
    at_value,
    cuts_at_mass,
    is_smeared,
    point_masses_of,
    untransformed,
)
from bayessim.models.density.preimages import Interval, of_draw, rounded_interval, substitution_in
from bayessim.models.density.scalars import quietly
from bayessim.models.density.subspaces import is_on_surface, lost_dimensions, surface_log_density
from bayessim.models.graph.folding import fold
from bayessim.models.graph.internals import Variable, is_scan
from bayessim.models.graph.variables import (
    components_in,
    draws_in,
    is_integer,
    name_of,
    nearest_draws,
    size_of,
)
from bayessim.models.structure.transforms import folds_dependent_elements

type Features = Collection[Variable]


class Factor(NamedTuple):
    """The density of one or more features, given their parents."""

    log_density: Variable  # to be summed over its elements
    masses: Variable  # how many elements sit on a point mass
    carriers: list[Variable]


class Solution(NamedTuple):
    carriers: list[Variable]
    parents: list[Variable]


def inverted_factor(output: Variable, value: Variable, features: Features) -> Factor | None:
    """The density of `output` at `value`; None if no choice of carriers gives one."""
    for solution in solutions(output, features):
        if any(map(is_on_surface, solution.carriers)):
            factor = _surface_factor(output, value, solution, features)
        else:
            factor = (
                _substituted_factor(output, value, solution)
                or _ordinary_factor(output, value, solution, features)
                or _rounded_factor(output, value, solution)
            )
        if factor is not None:
            return factor
    return None


def free_draws(output: Variable, features: Features) -> list[Variable]:
    """The nearest draws that the output is made from, apart from other features."""
    others = set(features) - {output}
    return [draw for draw in nearest_draws([output], others) if draw not in others]


def solutions(output: Variable, features: Features) -> Iterator[Solution]:
    """Choices of carriers worth trying: all the free draws together, then each, latest first."""
    free = free_draws(output, features)
    candidates = [
        draw
        for draw in free
        if not is_scan(draw) and (is_integer(output) or not is_integer(draw) or draw is output)
    ]
    choices = [[draw] for draw in reversed(draws_in(free)) if draw in candidates]
    if len(candidates) > 1:
        choices.insert(0, candidates)
    for carriers in choices:
        if sum(map(size_of, carriers)) < size_of(output):
            continue
        parents = _parents(output, carriers, features)
        if folds_dependent_elements(output, carriers, parents) or cuts_at_mass(output, parents):
            continue
        yield Solution(carriers, parents)


def _parents(output: Variable, carriers: Sequence[Variable], features: Features) -> list[Variable]:
    others = set(features) - {output}
    passed_through = {*carriers, *components_in(draws_in([output], others))}
    parents: dict[Variable, None] = {}  # a set that keeps its order
    pending = nearest_draws([output], others)
    while pending:
        draw = pending.pop()
        if draw in passed_through:
            pending += nearest_draws(draw.owner.inputs, features)
        elif draw is not output:
            parents[draw] = None
    return list(parents)


def by_pymc(
    derive: Callable[..., Variable], output: Variable, value: Variable, parents: list[Variable]
) -> Variable | None:
    """`derive`, such as `pm.logp`, of the output given its parents; None if PyMC finds none."""
    # PyMC may copy the graph that it derives from, so parents are hidden and then put back.
    stand_ins = {parent: parent.type() for parent in parents}
    (isolated,) = fold([output], stand_ins)
    try:
        with warnings.catch_warnings(action="ignore"):
            derived = quietly(derive, isolated, value)
    except (AttributeError, NotImplementedError, RuntimeError, TypeError, ValueError):
        return None
    try:
        (derived,) = fold([derived], {new: old for old, new in stand_ins.items()}, inline=True)
    except InputError as error:
        raise InputError(f"{name_of(output)} {error}.") from None
    is_solved = all(draw in stand_ins for draw in nearest_draws([derived], parents))
    return derived if is_solved else None


def _surface_factor(
    output: Variable, value: Variable, solution: Solution, features: Features
) -> Factor | None:
    draw = solution.carriers[0]
    logp = partial(by_pymc, pm.logp, parents=solution.parents)
    log_density = surface_log_density(output, draw, value, set(features) - {output}, logp)
    if log_density is None:
        return None
    return Factor(log_density, pt.constant(lost_dimensions(draw)), solution.carriers)


def _ordinary_factor(
    output: Variable, value: Variable, solution: Solution, features: Features
) -> Factor | None:
    carriers, parents = solution
    try:
        masses = [] if is_integer(output) else point_masses_of(output, parents)
    except HiddenMass:
        return None
    if any(is_smeared(mass, features) for mass in masses):
        return None
    log_density = by_pymc(pm.logp, output, value, parents)
    if log_density is None:
        return None
    if not masses:
        count = size_of(output) if is_integer(output) else 0
        return Factor(log_density, pt.constant(count), carriers)
    on_mass = reduce(pt.or_, [pt.eq(value, mass) for mass in masses])
    log_mass = _log_mass_before_maps(output, value, parents)
    if log_mass is not None:
        log_density = pt.switch(on_mass, log_mass, log_density)
    return Factor(log_density, on_mass.sum(), carriers)


def _rounded_factor(output: Variable, value: Variable, solution: Solution) -> Factor | None:
    """PyMC takes only a draw that is rounded to whole numbers, with no map before or after."""
    log_mass = _log_chance(rounded_interval(output, value, solution.parents), solution)
    if log_mass is None:
        return None
    return Factor(log_mass, pt.constant(size_of(output)), solution.carriers)


def _substituted_factor(output: Variable, value: Variable, solution: Solution) -> Factor | None:
    """For a measurement that is recorded as a constant beyond a limit of detection."""
    substitution = substitution_in(output)
    if substitution is None:
        return None
    (measured, low, high), substitute = substitution
    log_mass = _log_chance(of_draw(substitution.replaced, solution.parents), solution)
    if log_mass is None or measured.type.shape != output.type.shape:
        return None
    log_density = by_pymc(pm.logp, measured, value, solution.parents)
    if log_density is None:
        return None
    on_mass = pt.eq(value, substitute)
    log_density = pt.switch((low < value) & (value < high), -np.inf, log_density)
    return Factor(pt.switch(on_mass, log_mass, log_density), on_mass.sum(), solution.carriers)


def _log_chance(interval: Interval | None, solution: Solution) -> Variable | None:
    """Of an interval of the carrier, from the nearer tail, where it keeps its digits."""
    if interval is None or solution.carriers != [interval.variable]:
        return None
    draw, low, high = interval
    try:
        if point_masses_of(draw, solution.parents):
            return None
    except HiddenMass:
        return None
    point = draw.type()
    log_cdf = by_pymc(pm.logcdf, draw, point, solution.parents)
    log_survival = by_pymc(pm.logccdf, draw, point, solution.parents)
    if log_cdf is None or log_survival is None:
        return None

    def at(function: Variable, end: Variable, at_least: float, at_most: float) -> Variable:
        inside = at_value(function, point, pt.switch(pt.isinf(end), 0.0, end))
        return pt.switch(pt.isinf(end), pt.switch(end < 0, at_least, at_most), inside)

    below_low, below_high = (at(log_cdf, end, -np.inf, 0.0) for end in (low, high))
    above_low, above_high = (at(log_survival, end, 0.0, -np.inf) for end in (low, high))
    is_lower_tail = below_high < above_low
    larger = pt.switch(is_lower_tail, below_high, above_low)
    smaller = pt.switch(is_lower_tail, below_low, above_high)
    is_possible = (low < high) & (smaller < larger)
    return pt.switch(is_possible, larger + pt.log1mexp(smaller - larger), -np.inf)


def _log_mass_before_maps(
    output: Variable, value: Variable, parents: list[Variable]
) -> Variable | None:
    """PyMC scales the point masses of a transformed variable by the Jacobian, like a density."""
    inner = untransformed(output, parents)
    if inner is output:
        return None
    inner_value = inner.type()
    log_density = by_pymc(pm.logp, inner, inner_value, parents)
    if log_density is None:
        return None
    masses = point_masses_of(inner, parents)
    terms = []
    for index, mass in enumerate(masses):
        is_hit = pt.eq(value, at_value(output, inner, mass))
        for earlier in masses[:index]:  # two masses in one place count once
            is_hit = is_hit & pt.neq(mass, earlier)
        terms.append(pt.switch(is_hit, at_value(log_density, inner_value, mass), -np.inf))
    return reduce(pt.logaddexp, terms)
