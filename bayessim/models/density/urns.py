"""The density of several Categoricals that share hidden Dirichlet chances: Pólya's urn.

Each level in turn has the chance (its concentration + its count so far) / (their sums).
"""

from collections.abc import Sequence

import numpy as np
import pytensor.tensor as pt

from bayessim.models.density.scans import draw_with_density
from bayessim.models.graph.internals import Family, Variable, family, parameter, without_new_axis
from bayessim.models.graph.variables import draws_in, size_of
from bayessim.models.inference.rewrites.uses import Uses

_MOST_ENTRIES = 2**16  # of draws times levels


def urns_as_draws(outputs: Sequence[Variable]) -> dict[Variable, Variable]:
    """Replacements for such outputs, with the chances integrated out; they cannot be drawn from."""
    candidates = [output for output in outputs if family(output) is Family.CATEGORICAL]
    if not any(family(draw) is Family.DIRICHLET for draw in draws_in(candidates)):
        return {}
    uses = Uses(outputs)
    replacements = {}
    for draw in candidates:
        chances = _own_dirichlet(draw, uses)
        if chances is not None and size_of(draw) * size_of(chances) <= _MOST_ENTRIES:
            replacements[draw] = draw_with_density(draw, [parameter(chances, "a")], _log_mass)
    return replacements


def _own_dirichlet(draw: Variable, uses: Uses) -> Variable | None:
    """The one vector of chances behind every element of the draw, if nothing else uses it."""
    chances = parameter(draw, "p")
    if uses.is_private(chances) and without_new_axis(chances) is not None:
        chances = without_new_axis(chances)
    is_one_vector = family(chances) is Family.DIRICHLET and chances.ndim == 1
    return chances if is_one_vector and uses.is_private(chances) else None


def _log_mass(value: Variable, concentrations: Variable) -> Variable:
    trials = size_of(value)
    levels = np.arange(concentrations.type.shape[-1])
    counts = pt.eq(value.ravel()[:, None], levels).sum(axis=0)
    total = concentrations.sum()
    logs = (pt.gammaln(concentrations + counts) - pt.gammaln(concentrations)).sum()
    logs += pt.gammaln(total) - pt.gammaln(total + trials)
    return pt.switch(pt.eq(counts.sum(), trials), logs, -np.inf)
