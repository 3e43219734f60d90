"""The density of Categoricals and Multinomials that share hidden Dirichlet chances: Pólya's urn.

Each level in turn has the chance (its concentration + its count so far) / (their sums).
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayessim.models.density.scans import draw_with_density
from bayessim.models.graph.folding import fold
from bayessim.models.graph.internals import Family, Variable, family, parameter, without_new_axes
from bayessim.models.graph.variables import draws_in, size_of
from bayessim.models.inference.rewrites.uses import Uses

_MOST_ENTRIES = 2**16  # of draws times levels


def urns_as_draws(
    outputs: Sequence[Variable], terms: Sequence[Variable]
) -> dict[Variable, Variable]:
    """Replacements for such outputs, with the chances integrated out; they cannot be drawn from.

    `terms` are any other graphs that are part of the density.
    """
    by_chances = defaultdict(list)
    for output in dict.fromkeys(outputs):
        if _could_be_from_urn(output):
            by_chances[without_new_axes(parameter(output, "p"))].append(output)
    replacements: dict[Variable, Variable] = {}
    for chances, draws in by_chances.items():
        if _are_from_urn(draws, chances, [*outputs, *terms]):
            replacements |= _in_turn(draws, parameter(chances, "a"))
    return replacements


def _could_be_from_urn(draw: Variable) -> bool:
    is_one_multinomial = family(draw) is Family.MULTINOMIAL and draw.ndim == 1
    return is_one_multinomial or family(draw) is Family.CATEGORICAL


def _are_from_urn(draws: list[Variable], chances: Variable, graphs: list[Variable]) -> bool:
    """Whether the chances are one Dirichlet vector, and nothing else depends on it or on the draws.

    The urn ties all its draws together, so hidden ones could no longer be summed out one by one.
    """
    if family(chances) is not Family.DIRICHLET or chances.ndim != 1:
        return False
    if max(map(size_of, draws)) * size_of(chances) > _MOST_ENTRIES:
        return False
    uses = Uses(graphs)
    has_other_uses = chances in draws_in([each for each in graphs if each not in draws])
    return not (has_other_uses or any(map(uses.users, draws)))


def _in_turn(draws: list[Variable], concentrations: Variable) -> dict[Variable, Variable]:
    """Each draw, given those before it."""
    replacements = {}
    for draw in draws:
        if family(draw) is Family.MULTINOMIAL:
            trials = parameter(draw, "n")
            (compound,) = fold([pm.DirichletMultinomial.dist(trials, concentrations)])
            concentrations = concentrations + compound
        else:
            (compound,) = fold([draw_with_density(draw, fold([concentrations]), _log_mass)])
            concentrations = concentrations + _counts(compound, concentrations)
        replacements[draw] = compound
    return replacements


def _counts(value: Variable, concentrations: Variable) -> Variable:
    levels = np.arange(concentrations.type.shape[-1])
    return pt.eq(value.ravel()[:, None], levels).sum(axis=0)


def _log_mass(value: Variable, concentrations: Variable) -> Variable:
    trials = size_of(value)
    counts = _counts(value, concentrations)
    total = concentrations.sum()
    logs = (pt.gammaln(concentrations + counts) - pt.gammaln(concentrations)).sum()
    logs += pt.gammaln(total) - pt.gammaln(total + trials)
    return pt.switch(pt.eq(counts.sum(), trials), logs, -np.inf)
