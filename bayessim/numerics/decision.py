"""The action with the least expected loss."""

from collections.abc import Iterator

import numpy as np

from bayessim.numerics.arrays import Floats, Ints, log, log_sum

# Expected losses this close, relatively, are a tie, and the first action wins. Rounding alone
# would break exact ties one way in a formula and another way in a simulation.
TIE = 1e-12
_UNDERFLOW = 1e-280


def least_loss(log_weights: Floats, loss: Floats) -> Ints:
    """argmin_a Σ_k exp(log_weights[i, k]) loss[k, a], for weights (n, K) and loss (K, A)."""
    by_class = np.ascontiguousarray(log_weights.T)
    if (stakes := log_stakes(loss)) is not None:  # the highest score wins, with no exponentials
        behind = -stakes[:, None] - by_class
        return _first_within(behind, behind.min(axis=0) + TIE)
    excess = loss - loss.min(axis=1, keepdims=True)
    peak = by_class.max(axis=0)
    weights = by_class - np.where(np.isfinite(peak), peak, 0.0)
    best = cheapest(np.exp(weights, out=weights), loss)
    if (excess == 0).sum(axis=1).max() > 1:
        # Where the likeliest class is indifferent, far less likely ones decide: compare in logs.
        close = np.flatnonzero((excess.T @ weights < _UNDERFLOW).sum(axis=0) > 1)
        logs = log_sum(by_class[:, None, close] + log(excess)[:, :, None], axis=0)
        best[close] = _first_within(logs, logs.min(axis=0) + TIE)
    return best


def cheapest(weights: Floats, loss: Floats) -> Ints:
    """As `least_loss`, for weights (K, n) that are not in logs."""
    expected = (loss - loss.min(axis=1, keepdims=True)).T @ weights
    return _first_within(expected, expected.min(axis=0) * (1 + TIE))


def log_stakes(loss: Floats) -> Floats | None:
    """What to add to each score so that the highest wins, if each class has one cost of error."""
    classes = len(loss)
    if loss.shape[1] < classes:
        return None
    regret = loss - loss.diagonal()[:, None]
    stakes = regret[np.arange(classes), np.arange(classes) - 1]
    even = regret[:, :classes] == stakes[:, None] * (1 - np.eye(classes))
    if not (even.all() and (stakes > 0).all() and (regret[:, classes:] >= stakes[:, None]).all()):
        return None
    return np.log(stakes)


def switches(loss: Floats, k: int, rival: int) -> Iterator[tuple[int, float]]:
    """As the rival's odds against class k rise: each action that takes over, and the log odds."""
    here, there = loss[k], loss[rival]
    action = int(np.lexsort((there, here))[0])
    while len(better := np.flatnonzero(there < there[action])):
        odds = (here[better] - here[action]) / (there[action] - there[better])
        action = int(better[np.lexsort((there[better], odds))[0]])
        yield action, float(log(odds.min()))


def _first_within(expected: Floats, limit: Floats) -> Ints:
    # A running count of the actions passed over is several times faster than argmax on axis 0.
    best = np.zeros(expected.shape[1], dtype=np.int16)
    searching = np.ones(expected.shape[1], dtype=bool)
    for row in expected[:-1]:
        searching &= row > limit
        best += searching
    return best.astype(np.intp)
