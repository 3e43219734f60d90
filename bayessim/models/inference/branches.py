"""Mixtures and discrete latent variables, opened into a weighted list of simpler graphs."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Constant

from bayessim.models.density.scalars import count_masses, pilot_draws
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
from bayessim.models.inference.comparisons import Option, intervals, race

MOST_BRANCHES = 1024
_PILOT_COUNTS = 2**16
_MOST_COMPARED = 4  # with more latents, each case of a comparison would still need a bracket


@dataclass(frozen=True, eq=False)
class Branch:
    """The outputs, given one choice for each mixture and discrete latent."""

    log_weight: float
    outputs: tuple[Variable, ...]
    # The log probabilities of choices that depend on other variables.
    terms: tuple[Variable, ...] = ()

    def given(self, replacements: Mapping[Variable, Any]) -> "Branch":
        folded = fold([*self.outputs, *self.terms], replacements)
        count = len(self.outputs)
        return Branch(self.log_weight, tuple(folded[:count]), tuple(folded[count:]))


def expand(outputs: Sequence[Variable], roots_only: bool = False) -> list[Branch]:
    """With `roots_only`, latents that depend on other draws stay, and no branch has terms."""
    merged: dict[Any, Branch] = {}
    for branch in _expand(Branch(0.0, tuple(outputs)), MOST_BRANCHES, roots_only):
        # Many values of a latent may leave the same graph, as in a sum or a censored count.
        key = signature([*branch.outputs, *branch.terms])
        earlier = merged[key].log_weight if key in merged else -np.inf
        merged[key] = replace(branch, log_weight=float(np.logaddexp(earlier, branch.log_weight)))
    return list(merged.values())


def _expand(branch: Branch, budget: int, roots_only: bool) -> Iterator[Branch]:
    everything = [*branch.outputs, *branch.terms]
    draws = draws_in(everything)
    hidden = set(draws) - set(branch.outputs) - components_in(draws)
    if roots_only:
        hidden = {draw for draw in hidden if len(draws_in([draw])) == 1}
    comparable = len(hidden) <= _MOST_COMPARED and not any(map(is_mixture, draws))
    for draw in draws:
        options = _components(draw, roots_only)
        if not options and draw in hidden:
            options = _values(draw, budget, branch.outputs)
        if not options and draw in hidden and comparable:
            options = intervals(draw, branch.outputs)
            options = options or ([] if roots_only else race(draw, everything))
        if not options or len(options) > budget:
            continue
        for replacements, log_weight in options:
            if isinstance(log_weight, float):
                child = replace(branch, log_weight=branch.log_weight + log_weight)
            else:
                child = replace(branch, terms=(*branch.terms, log_weight))
            yield from _expand(child.given(replacements), budget // len(options), roots_only)
        return
    yield branch


def _components(draw: Variable, roots_only: bool) -> list[Option]:
    """The parts of a mixture that makes one choice for its whole value."""
    if not is_mixture(draw):
        return []
    weights, parts = mixture_of(draw)
    fixed = isinstance(weights, Constant)
    # Under random weights, PyMC's own density is quicker, but it cannot take a censored part.
    wanted = fixed or not (roots_only or all(map(is_random, parts)))
    if not wanted or math.prod(draw.type.shape[: draw.ndim - support_ndim(draw)]) > 1:
        return []
    if len(parts) == 1:
        parts = [take(parts[0], (i,)) for i in range(size_of(weights))]
    if any(part is None for part in parts):
        return []
    choices = [{draw: copy_of(part, draw.name)} for part in parts]
    if not fixed:
        return [(choice, pt.log(weights.ravel()[i])) for i, choice in enumerate(choices)]
    pairs = zip(choices, weights.data.ravel() / weights.data.sum(), strict=True)
    return [(choice, math.log(weight)) for choice, weight in pairs if weight > 0]


def _values(draw: Variable, budget: int, outputs: Sequence[Variable]) -> list[Option]:
    """Each value of a discrete latent, with its log probability: a number or a graph."""
    if not (is_integer(draw) or family(draw) is Family.DIRAC_DELTA):
        return []
    axes = [_candidates(draw, position, outputs) for position in range(min(size_of(draw), 11))]
    if size_of(draw) > 10 or not 0 < math.prod(map(len, axes)) <= budget:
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


def _candidates(draw: Variable, position: int, outputs: Sequence[Variable]) -> Sequence[float]:
    if (values := finite_values(draw)) is not None:
        return values.tolist()
    if draw.ndim == 0 and not set(outputs).isdisjoint(draws_in([draw])):
        # Given a feature, a count can be neither sampled nor inverted: go far past every draw.
        seen = pilot_draws(draw, _PILOT_COUNTS)
        low, high = int(seen.min()), int(seen.max())
        reach = high - low + 8
        return range(low - reach if low < 0 else max(low - reach, 0), high + reach)
    scalar = element(draw, position)
    counts = None if scalar is None else count_masses(scalar)
    return [] if counts is None else counts[0].tolist()
