"""The action with the least expected loss."""

from functools import lru_cache

import numpy as np

from bayessim.numerics.arrays import UNDERFLOW, Floats, Ints, log, log_sum

# Expected losses this close, relatively, are a tie, and the first action wins. Rounding alone
# would break exact ties one way in a formula and another way in a simulation.
TIE = 1e-12
_MOST_CLASSES_BY_PRODUCT = 64


def least_loss(log_weights: Floats, loss: Floats) -> Ints:
    """argmin_a Σ_k exp(log_weights[i, k]) loss[k, a], for weights (n, K) and loss (K, A)."""
    by_class = np.ascontiguousarray(log_weights.T)
    stakes = log_stakes(loss)
    if stakes is not None:  # the highest score wins, with no exponentials
        return _first_least(-stakes[:, None] - by_class, are_logs=True)
    excess = loss - loss.min(axis=1, keepdims=True)
    peak = by_class.max(axis=0)
    weights = by_class - np.where(np.isfinite(peak), peak, 0.0)
    best = cheapest(np.exp(weights, out=weights), loss)
    if (excess == 0).sum(axis=1).max() > 1:
        # Where the likeliest class is indifferent, far less likely ones decide: compare in logs.
        close = np.flatnonzero((excess.T @ weights < UNDERFLOW).sum(axis=0) > 1)
        logs = log_sum(by_class[:, None, close] + log(excess)[:, :, None], axis=0)
        best[close] = _first_least(logs, are_logs=True)
    return best


def cheapest(weights: Floats, loss: Floats) -> Ints:
    """As `least_loss`, for weights (K, n) that are not in logs."""
    if len(loss) > _MOST_CLASSES_BY_PRODUCT and (stakes := log_stakes(loss)) is not None:
        behind = -np.exp(stakes)[:, None] * weights  # in time linear in the classes
        return _first_least(behind)
    expected = (loss - loss.min(axis=1, keepdims=True)).T @ weights
    return _first_least(expected)


def without_gains(costs: Floats) -> Floats:
    """Costs (K, A) with each row that has a negative entry raised until its least is zero."""
    return costs - costs.min(axis=1, keepdims=True, initial=0)


def ranking_loss(costs: Floats) -> Floats:
    """The loss, shaped as `costs`, under which the class with the highest score is named."""
    classes, actions = costs.shape
    loss = 1 - np.eye(classes, actions)
    loss[:, classes:] = 2  # dearer than any class, so no extra action is ever taken
    return loss


def log_stakes(loss: Floats) -> Floats | None:
    """What to add to each score so that the highest wins, if each class has one cost of error."""
    return _log_stakes(loss.astype(float).tobytes(), len(loss))


@lru_cache(maxsize=4)  # it is asked again for every chunk of a simulation
def _log_stakes(loss_bytes: bytes, classes: int) -> Floats | None:
    loss = np.frombuffer(loss_bytes).reshape(classes, -1)
    if loss.shape[1] < classes:
        return None
    regret = loss - loss.diagonal()[:, None]
    stakes = regret[np.arange(classes), np.arange(classes) - 1]
    errors_cost_alike = (regret[:, :classes] == stakes[:, None] * (1 - np.eye(classes))).all()
    extra_actions_never_win = (regret[:, classes:] >= stakes[:, None]).all()
    if errors_cost_alike and extra_actions_never_win and (stakes > 0).all():
        return np.log(stakes)
    return None


def switches(loss: Floats, k: int, rival: int) -> list[tuple[int, float]]:
    """As the rival's odds against class k rise: each action that takes over, and the log odds."""
    actions, log_odds = lower_envelope(tuple(loss[k].tolist()), tuple(loss[rival].tolist()))
    return list(zip(actions[1:], log_odds, strict=True))


@lru_cache(maxsize=64)
def lower_envelope(
    intercepts: tuple[float, ...], slopes: tuple[float, ...]
) -> tuple[tuple[int, ...], tuple[float, ...]]:
    """The best actions as the odds rise from 0, and the log odds at which one follows another.

    Between two classes, an action's expected loss is proportional to intercept + slope × odds.
    """
    every_action = range(len(slopes))
    actions = [min(every_action, key=lambda a: (intercepts[a], slopes[a]))]
    odds_at_switches = []
    while slopes[actions[-1]] > min(slopes):
        best = actions[-1]
        crossings = {
            rival: (intercepts[rival] - intercepts[best]) / (slopes[best] - slopes[rival])
            for rival in every_action
            if slopes[rival] < slopes[best]
        }
        soonest = min(crossings.values())
        tied = [rival for rival, odds in crossings.items() if odds <= soonest * (1 + TIE)]
        actions.append(min(tied, key=lambda a: slopes[a]))
        odds_at_switches.append(soonest)
    return tuple(actions), tuple(log(np.array(odds_at_switches)).tolist())


def _first_least(losses: Floats, are_logs: bool = False) -> Ints:
    from bayessim.numerics.first_least import first_least  # loads Numba

    return first_least(np.ascontiguousarray(losses, dtype=float), TIE, not are_logs)
