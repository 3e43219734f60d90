"""Posterior draws of P(level | class), for classes that borrow strength from each other.

The model is a hierarchical Dirichlet-multinomial. In each column, every class's probabilities are
Dirichlet(α m), about common shares m. The columns share α, which is learnt on a grid. With a fixed
flat prior the noise in each class's counts would pass for real differences between classes, and the
Bayes error would come out too low.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy.special import gammaln

from bayessim.numerics.arrays import Floats, softmax

# The spread 1 / √α has a half-Cauchy prior.
_SPREADS = np.geomspace(1e-3, 10, 100)


def sampled_tables(counts: Sequence[Floats], rng: np.random.Generator) -> Iterator[list[Floats]]:
    """Endless draws of a table (K, L) for each column, from its counts (K, L)."""
    strengths = _SPREADS**-2
    log_prior = np.log(_SPREADS / (1 + _SPREADS**2))
    log_posterior = log_prior + sum(_log_evidence(table, strengths) for table in counts)
    (chances,) = softmax(log_posterior[None])
    while True:
        strength = rng.choice(strengths, p=chances)
        yield [_drawn(table, strength, rng) for table in counts]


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
