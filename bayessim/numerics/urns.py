"""Counts of a few draws over many levels, as in a short text, in time that follows the draws."""

import numpy as np

from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.jit import kernel


def multinomial(trials: int, chances: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Counts (levels, count), from chances (levels, count or 1)."""
    # Normalised sums of exponentials are sorted uniforms, which one pass over the levels places.
    sums = rng.standard_exponential((count, trials + 1)).cumsum(axis=1)
    uniforms = sums / sums[:, -1:]
    uniforms[:, -1] = np.inf
    counts = np.zeros((len(chances), count), dtype=np.int64)
    _place(uniforms, np.ascontiguousarray(np.broadcast_to(chances, counts.shape)), counts)
    return counts


def dirichlet_multinomial(
    trials: int, concentrations: Floats, count: int, rng: np.random.Generator
) -> Ints:
    """Counts (levels, count) from Pólya's urn: each draw is fresh, or repeats an earlier one."""
    counts = np.zeros((len(concentrations), count), dtype=np.int64)
    _draw_from_urn(rng.random((count, trials)), np.cumsum(concentrations), counts)
    return counts


@kernel
def _place(uniforms: Floats, chances: Floats, counts: Ints) -> None:
    levels, cases = counts.shape
    placed = np.zeros(cases, dtype=np.int64)
    ahead = uniforms[:, 0].copy()  # how far each case's next uniform lies past this level
    for level in range(levels - 1):
        for case in range(cases):
            ahead[case] -= chances[level, case]
        for case in range(cases):
            while ahead[case] < 0:
                counts[level, case] += 1
                ahead[case] += uniforms[case, placed[case] + 1] - uniforms[case, placed[case]]
                placed[case] += 1
    counts[-1] = uniforms.shape[1] - 1 - placed


@kernel
def _draw_from_urn(uniforms: Floats, cumulative: Floats, counts: Ints) -> None:
    total = cumulative[-1]
    # The first level that each equal share of the total can fall in (Chen and Asau's guide table).
    guide = np.searchsorted(cumulative, np.arange(len(cumulative) + 1) * (total / len(cumulative)))
    drawn = np.empty(uniforms.shape[1], dtype=np.int64)
    for case in range(len(uniforms)):
        for trial in range(len(drawn)):
            ball = uniforms[case, trial] * (total + trial)
            if ball >= total:
                level = drawn[min(int(ball - total), trial - 1)]
            else:
                level = min(guide[int(ball / total * len(cumulative))], len(cumulative) - 1)
                while cumulative[level] <= ball:
                    level += 1
            drawn[trial] = level
            counts[level, case] += 1
