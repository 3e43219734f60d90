"""Where the best action changes along a line, when each expected loss is a sum of Gaussians.

Action a has the loss Σ_c exp(q_c(y)) weights[c, a] for quadratics q_c. The search moves along the
line by conservative advancement: it takes only steps over which a bound proves that no rival
action wins, so no region is too narrow to be found.
"""

import math

import numpy as np

from bayessim.numerics.arrays import EPS, Floats, Ints
from bayessim.numerics.decision import TIE
from bayessim.numerics.jit import inner_kernel, kernel

# Rows of `terms`: q = HEIGHT + LINEAR u + CURVE u², u = y - CENTRE; VALUE and SLOPE are scratch.
CENTRE, HEIGHT, LINEAR, CURVE, VALUE, SLOPE = range(6)
# Rows of `cuts`: where each region starts, a bound on the error of that, and as scratch, how far
# each rival is known not to win.
START, SLACK, CLEARED = range(3)
_MOST_STEPS = 100_000
_STEPS_PER_PAIR = 8  # in each action's region, every rival takes some steps to rule out
_REGIONS_PER_WEIGHT = 4
_UNSEEN = -40.0  # in logs, below the largest term

type ExcessLosses = tuple[Ints, Ints, Floats]  # ranges, members and logs
type Workspace = tuple[Floats, Floats, Ints]  # terms, cuts and actions


def workspace(weights: Floats) -> Workspace:
    """The arrays that `find_regions` works in, for weights (Q, A)."""
    most_regions = _REGIONS_PER_WEIGHT * weights.size
    terms = np.empty((6, len(weights)))
    return terms, np.empty((3, most_regions)), np.empty(most_regions, dtype=np.intp)


def excess_losses(weights: Floats) -> ExcessLosses:
    """For each pair of actions (a, b), the terms that cost a more than b, and the log excess.

    They are entries ranges[a, b, 0] to ranges[a, b, 1] of the members and the logs.
    """
    by_action = np.ascontiguousarray(weights.T)
    ranges = _excess_ranges(by_action)
    entries = ranges[-1, -1, 1]
    members = np.empty(entries, dtype=np.intp)
    logs = np.empty(entries)
    _fill_excesses(by_action, ranges, members, logs)
    return ranges, members, logs


@kernel
def _excess_ranges(weights: Floats) -> Ints:
    actions, terms = weights.shape
    ranges = np.empty((actions, actions, 2), dtype=np.intp)
    entries = 0
    for a in range(actions):
        for b in range(actions):
            ranges[a, b, 0] = entries
            for c in range(terms):
                if weights[a, c] - weights[b, c] > TIE * weights[a, c]:
                    entries += 1
            ranges[a, b, 1] = entries
    return ranges


@kernel
def _fill_excesses(weights: Floats, ranges: Ints, members: Ints, logs: Floats) -> None:
    actions, terms = weights.shape
    for a in range(actions):
        for b in range(actions):
            entry = ranges[a, b, 0]
            for c in range(terms):
                excess = weights[a, c] - weights[b, c]
                if excess > TIE * weights[a, c]:
                    members[entry], logs[entry] = c, math.log(excess)
                    entry += 1


@inner_kernel
def find_regions(
    terms: Floats, excesses: ExcessLosses, start: float, end: float, cuts: Floats, actions: Ints
) -> int:
    """Fill `cuts` and `actions` with the regions from start to end; their number, or 0 on failure.

    The first region is taken to start at -inf.
    """
    action_count = len(excesses[0])
    count = 1
    last_change = start
    cuts[START, 0], cuts[SLACK, 0], actions[0] = -math.inf, 0.0, 0
    for a in range(action_count):
        cuts[CLEARED, a] = start
    for _ in range(_MOST_STEPS + _STEPS_PER_PAIR * action_count**2):
        best = actions[count - 1]
        rival, y = -1, math.inf  # the rival that has been ruled out least far
        for a in range(action_count):
            if a != best and cuts[CLEARED, a] < y:
                rival, y = a, cuts[CLEARED, a]
        if y >= end:
            return count
        step, slack, rival_wins = _safe_step(terms, excesses, best, rival, y, end - y)
        if not rival_wins:
            cuts[CLEARED, rival] = end if step >= end - y else y + max(step, 2 * EPS * abs(y))
            continue
        if y > last_change:
            if count == len(actions):
                return 0
            cuts[START, count] = max(y + step, last_change)
            cuts[SLACK, count] = slack
            count += 1
        actions[count - 1] = rival
        last_change = y
        for a in range(action_count):
            cuts[CLEARED, a] = y
    return 0


@inner_kernel
def _safe_step(
    terms: Floats, excesses: ExcessLosses, best: int, rival: int, y: float, step: float
) -> tuple[float, float, bool]:
    """A step, its error, and whether the rival wins at y.

    If it does not, it cannot win within the step, which is at most the one given. If it does, the
    step is the way back to where it began to.

    With P the sum of the terms against the rival and N of those for it, Jensen's inequality bounds
    log P below by a quadratic, and N over that bound is at most a log-convex function of the step.
    """
    ranges, members, logs = excesses
    first_n, last_n = ranges[best, rival, 0], ranges[best, rival, 1]
    count_n = last_n - first_n
    if count_n == 0:
        return step, 0.0, False
    first_p, last_p = ranges[rival, best, 0], ranges[rival, best, 1]
    if first_p == last_p:
        return 0.0, 0.0, True
    log_p, slope_p, curve_p, _ = _moments(terms, members, logs, first_p, last_p, y)
    log_n, slope_n, curve_n, slope_variance = _moments(terms, members, logs, first_n, last_n, y)
    lead = log_p - log_n
    slope = slope_p - slope_n
    noise = 8 * EPS * (abs(log_p) + abs(log_n) + abs(y * slope) + 4)
    if lead < -noise:
        if slope < 0:
            return -lead / slope, -noise / slope, True
        return 0.0, 0.0, True

    # First guess: where a quadratic model of the lead reaches zero. It is exact for one term.
    room = lead + 2 * noise
    curve = curve_p - curve_n
    if count_n > 1:
        curve = min(curve, 0.0) - slope_variance / 2
    discriminant = slope * slope - 4 * curve * room
    if discriminant >= 0 and (slope < 0 or curve < 0):
        radical = math.sqrt(discriminant)
        root = 2 * room / (radical - slope) if slope < 0 else -(radical + slope) / (2 * curve)
        # From far off, rounding could carry a full step past a narrow region.
        step = min(step, root if room < 1e3 else 0.999 * root)

    # With several terms, shorten the step until the bound proves it safe.
    while count_n > 1 and step > 0:
        rise = _log_bound(terms, members, first_n, last_n, slope_p, curve_p, step) - log_n
        if rise <= room:
            break
        if rise < 2 * room:
            return step * room / rise, 0.0, False
        step /= 2
    return step, 0.0, False


@inner_kernel
def _moments(
    terms: Floats, members: Ints, logs: Floats, first: int, last: int, y: float
) -> tuple[float, float, float, float]:
    """The log sum of some terms at y, and their mean slope, mean curve and variance of slope."""
    top = -math.inf
    for i in range(first, last):
        c = members[i]
        u = y - terms[CENTRE, c]
        terms[VALUE, c] = logs[i] + terms[HEIGHT, c] + u * (terms[LINEAR, c] + u * terms[CURVE, c])
        terms[SLOPE, c] = terms[LINEAR, c] + 2 * u * terms[CURVE, c]
        top = max(top, terms[VALUE, c])
    if last == first + 1:
        return top, terms[SLOPE, members[first]], terms[CURVE, members[first]], 0.0
    total = slope = curve = squared_slope = 0.0
    for i in range(first, last):
        c = members[i]
        if terms[VALUE, c] - top > _UNSEEN:
            weight = math.exp(terms[VALUE, c] - top) if terms[VALUE, c] < top else 1.0
            total += weight
            slope += weight * terms[SLOPE, c]
            curve += weight * terms[CURVE, c]
            squared_slope += weight * terms[SLOPE, c] ** 2
    slope /= total
    return top + math.log(total), slope, curve / total, max(squared_slope / total - slope**2, 0.0)


@inner_kernel
def _log_bound(
    terms: Floats, members: Ints, first: int, last: int, slope: float, curve: float, step: float
) -> float:
    """The most that the log sum of some terms can reach within a step, less slope u + curve u²."""
    top, total = -math.inf, 0.0
    for i in range(first, last):
        c = members[i]
        rate = terms[SLOPE, c] - slope + step * max(terms[CURVE, c] - curve, 0.0)
        value = terms[VALUE, c] + step * rate
        if value > top:
            total = total * math.exp(top - value) + 1 if total else 1.0
            top = value
        elif value - top > _UNSEEN:
            total += math.exp(value - top)
    return top + math.log(total)
