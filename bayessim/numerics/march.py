"""Where the best action changes along a line, when each expected loss is a sum of Gaussians.

Action a has the loss Σ_c exp(q_c(y)) weights[c, a] for quadratics q_c. The march takes only steps
over which a bound proves that no rival wins, so no region is too narrow to be found.
"""

import math

from bayessim.numerics.arrays import EPS, Floats, Ints
from bayessim.numerics.decision import TIE
from bayessim.numerics.jit import kernel

# Rows of `terms`: q = HEIGHT + LINEAR u + CURVE u², u = y - CENTRE; VALUE and SLOPE are scratch.
CENTRE, HEIGHT, LINEAR, CURVE, VALUE, SLOPE = range(6)
_MOST_STEPS = 100_000
_UNSEEN = -80.0  # in logs, below the largest term


@kernel
def march(terms: Floats, weights: Floats, y: float, end: float, cuts: Floats, acts: Ints) -> int:
    """The number n of regions from y to end, or 0 on failure.

    Region i starts at cuts[0, i], to within cuts[1, i], and has the action acts[i].
    cuts[2] is scratch, for how far each rival is known not to win.
    """
    count, actions, start = 1, weights.shape[1], y
    cuts[0, 0], cuts[1, 0], acts[0] = -math.inf, 0.0, 0
    for rival in range(actions):
        cuts[2, rival] = y
    for _ in range(_MOST_STEPS):
        best, rival, at = acts[count - 1], -1, math.inf
        for a in range(actions):
            if a != best and cuts[2, a] < at:
                rival, at = a, cuts[2, a]
        if at >= end:
            return count
        for c in range(terms.shape[1]):
            u = at - terms[CENTRE, c]
            terms[VALUE, c] = terms[HEIGHT, c] + u * (terms[LINEAR, c] + u * terms[CURVE, c])
            terms[SLOPE, c] = terms[LINEAR, c] + 2 * u * terms[CURVE, c]
        step, slack, wins = _safe_step(terms, weights, best, rival, at, end - at)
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


@kernel
def _safe_step(
    terms: Floats, weights: Floats, best: int, rival: int, y: float, step: float
) -> tuple[float, float, bool]:
    """At most `step`, over which the rival cannot win; or the way back to where it already did.

    With P the terms against the rival and N those for it, Jensen's inequality bounds log P below
    by a quadratic, and N over that bound is at most a log-convex function of the step.
    """
    log_n, slope_n, curve_n, spread, count = _moments(terms, weights, best, rival)
    if count == 0:
        return step, 0.0, False
    log_p, slope_p, curve_p, _, against = _moments(terms, weights, rival, best)
    if against == 0:
        return 0.0, 0.0, True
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
        rise = _log_bound(terms, weights, best, rival, slope_p, curve_p, step) - log_n
        if rise <= room:
            break
        if rise < 2 * room:
            return step * room / rise, 0.0, False
        step /= 2
    return step, 0.0, False


@kernel
def _excess(weights: Floats, c: int, more: int, less: int) -> float:
    excess = weights[c, more] - weights[c, less]
    return excess if excess > TIE * weights[c, more] else 0.0


@kernel
def _moments(
    terms: Floats, weights: Floats, more: int, less: int
) -> tuple[float, float, float, float, int]:
    """Log sum, mean slope, mean curve, slope variance and count of the terms dearer for `more`."""
    top, count, last = -math.inf, 0, 0
    for c in range(terms.shape[1]):
        if _excess(weights, c, more, less) > 0:
            top, count, last = max(top, terms[VALUE, c]), count + 1, c
    if count < 2:
        excess = _excess(weights, last, more, less)
        log_sum = top if count == 0 or excess == 1 else top + math.log(excess)
        return log_sum, terms[SLOPE, last], terms[CURVE, last], 0.0, count
    total, slope, curve, square = 0.0, 0.0, 0.0, 0.0
    for c in range(terms.shape[1]):
        excess = _excess(weights, c, more, less)
        if excess > 0 and terms[VALUE, c] - top > _UNSEEN:
            share = excess * math.exp(terms[VALUE, c] - top)
            total += share
            slope += share * terms[SLOPE, c]
            curve += share * terms[CURVE, c]
            square += share * terms[SLOPE, c] ** 2
    slope /= total
    return top + math.log(total), slope, curve / total, max(square / total - slope**2, 0.0), count


@kernel
def _log_bound(
    terms: Floats, weights: Floats, more: int, less: int, slope: float, curve: float, step: float
) -> float:
    top, total = -math.inf, 0.0
    for c in range(terms.shape[1]):
        excess = _excess(weights, c, more, less)
        if excess > 0:
            rate = terms[SLOPE, c] - slope + step * max(terms[CURVE, c] - curve, 0.0)
            value = terms[VALUE, c] + step * rate
            if value > top:
                top, total = value, total * math.exp(top - value) + excess
            elif value - top > _UNSEEN:
                total += excess * math.exp(value - top)
    return top + math.log(total)
