"""How far a classifier's posterior is from the true one."""

import numpy as np

from bayessim.classifiers.fits import Fits
from bayessim.numerics.arrays import Floats, Ints
from bayessim.replication.risks import Found, chunks
from bayessim.replication.yardstick import Yardstick

CALIBRATION = ("excess_log_loss", "excess_brier")


def calibration(yardstick: Yardstick, fits: Fits, which: Ints, numbers: Ints) -> Found:
    """E Σ_k τ_k log(τ_k / τ̂_k) and E Σ_k (τ̂_k - τ_k)²: each score less the true posterior's.

    Replications take the replicates of the points in turn, so each costs little and their mean
    still rests on all the points. `_turn` says which replicate each took.
    """
    columns, masses, posterior, entropy = yardstick.by_replicate
    turns = numbers[which] % len(columns)
    for chunk in chunks(np.arange(len(which)), columns[0].size + posterior[:, 0].size):
        own = turns[chunk]
        scores = fits.scores(columns.take(own, axis=0).mT, which[chunk])
        cross_entropy, brier = _losses(scores, posterior.take(own, axis=1))
        mass = masses.take(own, axis=0)
        log_loss = np.maximum((cross_entropy * mass).sum(axis=1) - entropy[own], 0)
        yield (
            which[chunk],
            {"excess_log_loss": log_loss, "excess_brier": (brier * mass).sum(axis=1)},
        )
    yield which, {"_turn": (turns if len(columns) > 1 else numbers[which]).astype(float)}


def _losses(scores: Floats, truth: Floats) -> tuple[Floats, Floats]:
    """-Σ_k τ_k log τ̂_k and Σ_k (τ̂_k - τ_k)², each (m, P), from arrays (K, m, P)."""
    infinite = None
    if np.isneginf(scores.min()):  # 0 log 0 is 0, and any other multiple of log 0 is infinite
        infinite = (np.isneginf(scores) & (truth > 0)).any(axis=0)
        np.maximum(scores, -1e300, out=scores)
    scores -= scores.max(axis=0)
    expected = np.einsum("kmp,kmp->mp", scores, truth)
    chances = np.exp(scores, out=scores)
    total = chances.sum(axis=0)
    chances /= total
    chances -= truth
    cross_entropy = np.log(total) - expected
    if infinite is not None:
        cross_entropy[infinite] = np.inf
    return cross_entropy, np.einsum("kmp,kmp->mp", chances, chances)
