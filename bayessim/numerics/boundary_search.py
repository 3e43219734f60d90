"""Where the best action changes along a line, when each expected loss is a sum of Gaussians.

Action a has the loss Σ_c exp(q_c(y)) weights[c, a] for quadratics q_c. The march takes only steps
over which a bound proves that no rival wins, so no region is too narrow to be found.
"""

import math

import numpy as np

from bayessim.numerics.arrays import EPS, Floats, Ints
from bayessim.numerics.decision import TIE
from bayessim.numerics.jit import inner_kernel, kernel

# Rows of `terms`: q = HEIGHT + LINEAR u + CURVE u², u = y - CENTRE; VALUE and SLOPE are scratch.
CENTRE, HEIGHT, LINEAR, CURVE, VALUE, SLOPE = range(6)
_MOST_STEPS = 100_000
_STEPS_PER_PAIR = 8  # in each action's region, every rival takes some steps to rule out
_UNSEEN = -40.0  # in logs, below the largest term


type Contests = tuple[Ints, Ints, Floats]


def contests_of(weights: Floats) -> Contests:
    """For each pair of actions (a, b), the terms that cost a more than b, and the log excess.

    They are entries starts[a, b, 0] to starts[a, b, 1] of the last two arrays.
    """
    by_action = np.ascontiguousarray(weights.T)
    starts = _contest_ranges(by_action)
    entries = starts[-1, -1, 1]
    members, logs = np.empty(entries, dtype=np.intp), np.empty(entries)
    _fill_contests(by_action, starts, members, logs)
    return starts, members, logs


@kernel
def _contest_ranges(weights: Floats) -> Ints:
    actions, terms = weights.shape
    starts, entries = np.empty((actions, actions, 2), dtype=np.intp), 0
    for a in range(actions):
        for b in range(actions):
            starts[a, b, 0] = entries
            for c in range(terms):
                entries += weights[a, c] - weights[b, c] > TIE * weights[a, c]
            starts[a, b, 1] = entries
    return starts


@kernel
def _fill_contests(weights: Floats, starts: Ints, members: Ints, logs: Floats) -> None:
    actions, terms = weights.shape
    for a in range(actions):
        for b in range(actions):
            entry = starts[a, b, 0]
            for c in range(terms):
                excess = weights[a, c] - weights[b, c]
                if excess > TIE * weights[a, c]:
                    members[entry], logs[entry] = c, math.log(excess)
                    entry += 1


@inner_kernel
def march(terms: Floats, contests: Contests, y: float, end: float, cuts: Floats, acts: Ints) -> int:
    """The number n of regions from y to end, or 0 on failure.

    Region i starts at cuts[0, i], to within cuts[1, i], and has the action acts[i].
    cuts[2] is scratch, for how far each rival is known not to win.
    """
    count, actions, start = 1, len(contests[0]), y
    cuts[0, 0], cuts[1, 0], acts[0] = -math.inf, 0.0, 0
    for rival in range(actions):
        cuts[2, rival] = y
    for _ in range(_MOST_STEPS + _STEPS_PER_PAIR * actions**2):
        best, rival, at = acts[count - 1], -1, math.inf
        for a in range(actions):
            if a != best and cuts[2, a] < at:
                rival, at = a, cuts[2, a]
        if at >= end:
            return count
        step, slack, wins = _safe_step(terms, contests, best, rival, at, end - at)
        if not wins:
            cuts[2, rival] = end if step >= end - at else at + max(step, 2 * EPS * abs(at))
            continue
        if at > start:
            if count == len(acts):
                return 0
            cuts[0, count], cuts[1, count] = max(at + step, start), slack
            count += 1
        acts[count - 1], start = rival, at
        for a in range(actions):
            cuts[2, a] = at
    return 0


@inner_kernel
def _safe_step(
    terms: Floats, contests: Contests, best: int, rival: int, y: float, step: float
) -> tuple[float, float, bool]:
    """At most `step`, over which the rival cannot win; or the way back to where it already did.

    With P the terms against the rival and N those for it, Jensen's inequality bounds log P below
    by a quadratic, and N over that bound is at most a log-convex function of the step.
    """
    starts, members, logs = contests
    first, last = starts[best, rival, 0], starts[best, rival, 1]
    count = last - first
    if count == 0:
        return step, 0.0, False
    low, high = starts[rival, best, 0], starts[rival, best, 1]
    if low == high:
        return 0.0, 0.0, True
    log_p, slope_p, curve_p, _ = _moments(terms, members, logs, low, high, y)
    log_n, slope_n, curve_n, spread = _moments(terms, members, logs, first, last, y)
    lead, slope = log_p - log_n, slope_p - slope_n
    noise = 8 * EPS * (abs(log_p) + abs(log_n) + abs(y * slope) + 4)
    if lead < -noise:
        return (-lead / slope, -noise / slope, True) if slope < 0 else (0.0, 0.0, True)
    room = lead + 2 * noise
    curve = curve_p - curve_n if count == 1 else min(curve_p - curve_n, 0.0) - spread / 2
    square = slope * slope - 4 * curve * room
    if square >= 0 and (slope < 0 or curve < 0):
        root = math.sqrt(square)
        root = 2 * room / (root - slope) if slope < 0 else -(root + slope) / (2 * curve)
        # From far off, rounding could carry a full step past a narrow region.
        step = min(step, root if room < 1e3 else 0.999 * root)
    while count > 1 and step > 0:
        rise = _log_bound(terms, members, first, last, slope_p, curve_p, step) - log_n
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
    total, slope, curve, square = 0.0, 0.0, 0.0, 0.0
    for i in range(first, last):
        c = members[i]
        if terms[VALUE, c] - top > _UNSEEN:
            share = math.exp(terms[VALUE, c] - top) if terms[VALUE, c] < top else 1.0
            total += share
            slope += share * terms[SLOPE, c]
            curve += share * terms[CURVE, c]
            square += share * terms[SLOPE, c] ** 2
    slope /= total
    return top + math.log(total), slope, curve / total, max(square / total - slope**2, 0.0)


@inner_kernel
def _log_bound(
    terms: Floats, members: Ints, first: int, last: int, slope: float, curve: float, step: float
) -> float:
    top, total = -math.inf, 0.0
    for i in range(first, last):
        c = members[i]
        rate = terms[SLOPE, c] - slope + step * max(terms[CURVE, c] - curve, 0.0)
        value = terms[VALUE, c] + step * rate
        if value > top:
            top, total = value, total * math.exp(top - value) + 1 if total else 1.0
        elif value - top > _UNSEEN:
            total += math.exp(value - top)
    return top + math.log(total)
