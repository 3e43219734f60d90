"""How far a classifier's posterior is from the true one."""

import numpy as np

from bayessim.classifiers.fits import Fits
from bayessim.numerics.arrays import Ints
from bayessim.study.scoring.risks import Found, chunks
from bayessim.study.scoring.yardstick import Yardstick

CALIBRATION = ("excess_log_loss", "excess_brier")


def calibration(yardstick: Yardstick, fits: Fits, which: Ints, numbers: Ints) -> Found:
    """E Σ_k τ_k log(τ_k / τ̂_k) and E Σ_k (τ̂_k - τ_k)²: each score less the true posterior's.

    Replications take the replicates of the points in turn, so each costs little and their mean
    still rests on all the points. `_turn` says which replicate each took.
    """
    columns, masses, posterior, entropy = yardstick.by_replicate
    turns = numbers[which] % len(columns)
    for turn in np.unique(turns).tolist():
        truth, mass = posterior[:, turn, None], masses[turn]
        for chunk in chunks(which[turns == turn], columns[0].size + truth.size):
            scores = fits.scores(columns[turn].T[None], chunk)
            # The floor keeps 0 log 0 at 0, and any other multiple of log 0 recognisably infinite.
            impossible = np.isneginf(scores.min())
            if impossible:
                infinite = (np.isneginf(scores) & (truth > 0)).any(axis=(0, 2))
                np.maximum(scores, -1e30, out=scores)
            scores -= scores.max(axis=0)
            cross = np.einsum("kmp,kp->mp", scores, truth[:, 0])
            chances = np.exp(scores, out=scores)
            total = chances.sum(axis=0)
            chances /= total
            chances -= truth
            brier = np.einsum("kmp,kmp->mp", chances, chances)
            log_loss = ((np.log(total) - cross - entropy[turn]) * mass).sum(axis=1)
            if impossible:
                log_loss[infinite] = np.inf
            values = (np.maximum(log_loss, 0), (brier * mass).sum(axis=1))
            yield chunk, dict(zip(CALIBRATION, values, strict=True))
    yield which, {"_turn": turns.astype(float) if len(columns) > 1 else numbers[which]}
