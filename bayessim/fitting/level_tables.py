"""Posterior draws of P(level | class), for classes that borrow strength from each other.

The model is a hierarchical Dirichlet-multinomial. In each column, every class's probabilities are
Dirichlet(α m), about common shares m. With a fixed flat prior the noise in each class's counts
would pass for real differences between classes, and the Bayes error would come out too low. With
one α for all, useless columns would flatten a telling one, and it would come out too high.

So each column's spread 1 / √α is half-Cauchy, with a common scale that is half-Cauchy too: the
horseshoe prior. Both are learnt on a grid.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import gammaln

from bayessim.numerics.arrays import Floats, softmax

_GRID = 100
_SPREADS = np.geomspace(1e-3, 10, _GRID)


def sampled_tables(counts: Sequence[Floats], rng: np.random.Generator) -> Iterator[list[Floats]]:
    """Endless draws of a table (K, L) for each column, from its counts (K, L)."""
    strengths = _SPREADS**-2
    log_evidence = np.reshape([_log_evidence(each, strengths) for each in counts], (-1, _GRID))
    evidence = softmax(log_evidence)  # (columns, spread)
    prior_at_scale = _half_cauchy(_SPREADS[:, None])  # (scale, spread)
    scale_log_evidence = np.log(evidence @ prior_at_scale.T).sum(axis=0)
    (scale_chances,) = softmax((np.log(_half_cauchy(1)) + scale_log_evidence)[None])
    while True:
        weights = evidence * prior_at_scale[rng.choice(_GRID, p=scale_chances)]
        totals = weights.cumsum(axis=1)
        picks = (totals < rng.random((len(counts), 1)) * totals[:, -1:]).sum(axis=1)
        yield [_drawn(each, strengths[at], rng) for each, at in zip(counts, picks, strict=True)]


def _half_cauchy(scale: Floats | float) -> Floats:
    """The chance of each spread on the grid, which is even in their logs."""
    weights = _SPREADS / (scale**2 + _SPREADS**2)
    return weights / weights.sum(axis=-1, keepdims=True)


def _drawn(counts: Floats, strength: float, rng: np.random.Generator) -> Floats:
    prior = strength * rng.dirichlet(_effective_rows(counts, strength) * _shares(counts) + 1)
    return np.array([rng.dirichlet(own + prior) for own in counts])


def _log_evidence(counts: Floats, strengths: Floats) -> Floats:
    """The log probability of one column's counts at each α, up to a constant.

    m is integrated out by Laplace's method, as in REML. Held at its estimate, it would make the
    classes look more alike than they are.
    """
    prior = np.outer(strengths, _shares(counts))  # (grid, L)
    free_shares = max(int(counts.any(axis=0).sum()) - 1, 0)
    total = -free_shares / 2 * np.log(_effective_rows(counts, strengths))
    for own in counts:
        total += (gammaln(prior + own) - gammaln(prior)).sum(axis=1)
        total -= gammaln(strengths + own.sum()) - gammaln(strengths)
    return total


def _shares(counts: Floats) -> Floats:
    pooled = counts.sum(axis=0) + 1
    return pooled / pooled.sum()


def _effective_rows(counts: Floats, strength: Any) -> Any:
    """As many as would tell as much about m, at each α. A class tells at most α + 1 rows' worth."""
    return sum(rows * (strength + 1) / (strength + rows) for rows in counts.sum(axis=1))
