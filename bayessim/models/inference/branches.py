"""Conditioning on a few choices, each of which leaves a simpler graph.

A mixture's component, the value of a small discrete latent, or the side of a threshold on which a
latent falls may each change the form of the density: which draws are used, where point masses lie,
whether the features are Gaussian. Each combination of choices is a branch, with its own density.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Constant

from bayessim.models.density.scalars import count_masses
from bayessim.models.graph.elements import element, take
from bayessim.models.graph.folding import constant, copy_of, fold
from bayessim.models.graph.internals import (
    Family,
    Variable,
    family,
    is_mixture,
    mixture_of,
    support_ndim,
)
from bayessim.models.graph.variables import (
    components_in,
    draws_in,
    finite_values,
    is_integer,
    is_random,
    signature,
    size_of,
)
from bayessim.models.inference.comparisons import Option, intervals
from bayessim.models.inference.discrete import counts_of

MOST_BRANCHES = 1024
_MOST_ELEMENTS = 10  # of one latent; with two values each, more would make too many branches
_MOST_COMPARED = 4  # with more latents, each side of a comparison would still need sampling


class Choices(Enum):
    """What to condition on."""

    THRESHOLDS = auto()  # leave mixtures to PyMC, and discrete latents to elimination
    ROOTS = auto()  # also the choices whose chances are fixed, so that no branch has terms
    ALL = auto()


@dataclass(frozen=True, eq=False)
class Branch:
    """The outputs, given some choices."""

    log_weight: float
    outputs: tuple[Variable, ...]
    # The log probabilities of choices that depend on other variables.
    terms: tuple[Variable, ...] = ()
    stretch: float = 1  # of the range over which a hidden count is summed; see `counts_of`

    def given(self, replacements: Mapping[Variable, Any]) -> "Branch":
        folded = fold([*self.outputs, *self.terms], replacements)
        count = len(self.outputs)
        return replace(self, outputs=tuple(folded[:count]), terms=tuple(folded[count:]))


def branches_of(whole: Branch, choices: Choices) -> list[Branch]:
    branches = list(_split(whole, MOST_BRANCHES, choices))
    if len(branches) == 1:
        return branches
    merged: dict[Any, Branch] = {}
    for branch in branches:
        # Many values of a latent may leave the same graph, as in a sum or a censored count.
        key = signature([*branch.outputs, *branch.terms])
        earlier = merged[key].log_weight if key in merged else -np.inf
        merged[key] = replace(branch, log_weight=float(np.logaddexp(earlier, branch.log_weight)))
    return list(merged.values())


def makes_one_choice(draw: Variable) -> bool:
    """Whether it is a mixture that picks one component for its whole value."""
    return is_mixture(draw) and math.prod(draw.type.shape[: draw.ndim - support_ndim(draw)]) == 1


def is_count_given_features(draw: Variable, outputs: Sequence[Variable]) -> bool:
    """Whether a discrete latent is a scalar that depends on an output and has no list of values."""
    is_count = draw.ndim == 0 and finite_values(draw) is None
    return is_count and not set(outputs).isdisjoint(draws_in([draw]))


def _split(branch: Branch, budget: int, choices: Choices) -> Iterator[Branch]:
    options = _first_choice(branch, budget, choices)
    if not options:
        yield branch
    for replacements, log_weight in options:
        if isinstance(log_weight, float):
            child = replace(branch, log_weight=branch.log_weight + log_weight)
        else:
            child = replace(branch, terms=(*branch.terms, log_weight))
        yield from _split(child.given(replacements), budget // len(options), choices)


def _first_choice(branch: Branch, budget: int, choices: Choices) -> list[Option]:
    """The options of the first choice that has no more than `budget`."""
    draws = draws_in([*branch.outputs, *branch.terms])
    hidden = set(draws) - set(branch.outputs) - components_in(draws)
    if choices is Choices.ROOTS:
        hidden = {draw for draw in hidden if len(draws_in([draw])) == 1}
    can_compare = len(hidden) <= _MOST_COMPARED and not any(map(is_mixture, draws))
    for draw in draws:
        options = []
        if choices is not Choices.THRESHOLDS:
            options = _components(draw, choices)
            if not options and draw in hidden:
                options = _values(draw, budget, branch)
        if not options and draw in hidden and can_compare:
            options = intervals(draw, branch.outputs)
        if 0 < len(options) <= budget:
            return options
    return []


def _components(draw: Variable, choices: Choices) -> list[Option]:
    if not makes_one_choice(draw):
        return []
    weights, components = mixture_of(draw)
    has_fixed_weights = isinstance(weights, Constant)
    # Under random weights, PyMC's own density is quicker, but it cannot take a censored component.
    if not has_fixed_weights and (choices is Choices.ROOTS or all(map(is_random, components))):
        return []
    if len(components) == 1:
        components = [take(components[0], (i,)) for i in range(size_of(weights))]
    if any(component is None for component in components):
        return []
    picks = [{draw: copy_of(component, draw.name)} for component in components]
    if not has_fixed_weights:
        return [(pick, pt.log(weights.ravel()[i])) for i, pick in enumerate(picks)]
    chances = weights.data.ravel() / weights.data.sum()
    return [(pick, math.log(p)) for pick, p in zip(picks, chances, strict=True) if p > 0]


def _values(draw: Variable, budget: int, branch: Branch) -> list[Option]:
    """Each value of a discrete latent, with its log probability: a number or a graph."""
    is_discrete = is_integer(draw) or family(draw) is Family.DIRAC_DELTA
    if not is_discrete or size_of(draw) > _MOST_ELEMENTS:
        return []
    axes = [_candidates(draw, position, branch) for position in range(size_of(draw))]
    if not 0 < math.prod(map(len, axes)) <= budget:
        return []
    value = draw.type()
    try:
        log_mass = pm.logp(draw, value, warn_rvs=False).sum()
    except NotImplementedError:
        return []
    options: list[Option] = []
    for cell in itertools.product(*axes):
        chosen = constant(draw, np.reshape(cell, draw.type.shape))
        (term,) = fold([log_mass], {value: chosen})
        if not isinstance(term, Constant):
            options.append(({draw: chosen}, term))
        elif term.data > -np.inf:
            options.append(({draw: chosen}, float(term.data)))
    return options


def _candidates(draw: Variable, position: int, branch: Branch) -> Sequence[float]:
    values = finite_values(draw)
    if values is not None:
        return values.tolist()
    # Given a feature, a count can be neither sampled nor inverted: go far past every draw.
    if is_count_given_features(draw, branch.outputs) or branch.stretch != 1:
        return counts_of([draw], branch.stretch)[0].values
    scalar = element(draw, position)
    counts = None if scalar is None else count_masses(scalar)
    return [] if counts is None else counts[0].tolist()
