"""Adaptive quadrature of many positive integrands at once, in logs."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from bayessim.numerics.arrays import Floats, Ints, log
from bayessim.numerics.log_sums import log_sum_by

_MOST_ROUNDS = 60


def paired_rules(gauss: int, lobatto: int) -> Floats:
    """Rows: nodes on [0, 1], a Gauss rule's weights, and two sets of weights that measure error.

    One is the excess over a Lobatto rule, whose nodes include the ends, so that no jump or kink
    can hide beyond the outermost node. The other is odd, and rarely vanishes by the same accident.
    """
    inner, weights = legendre.leggauss(gauss)
    polynomial = legendre.Legendre.basis(lobatto - 1)
    checks = np.concatenate([[-1], polynomial.deriv().roots().real, [1]])
    excess = np.append(weights, -2 / (lobatto * (lobatto - 1) * polynomial(checks) ** 2))
    nodes = np.append(inner, checks)
    return np.array([nodes + 1, np.append(weights, 0 * checks), excess, excess * nodes]) / 2


RULE = paired_rules(14, 11)


@dataclass(frozen=True, eq=False)
class Panels:
    """Intervals (p,) and the integrals over them (p, m)."""

    low: Floats
    high: Floats
    origin: Ints  # the starting interval that each was cut from
    log_values: Floats
    log_errors: Floats

    def totals(self, groups: Ints, count: int) -> tuple[Floats, Floats]:
        """Log integrals and errors (count, m), summed by the group of the starting interval."""
        both = np.hstack([self.log_values, self.log_errors])
        values, errors = np.hsplit(log_sum_by(both, groups[self.origin], count), 2)
        return values, errors


def integrate(
    log_integrand: Callable[[Floats, Ints], Floats],
    low: Floats,
    high: Floats,
    groups: Ints,
    log_allowed: Callable[[Floats], Floats],
    pieces: int = 2,
    most_panels: int = 100_000,
    rule: Floats = RULE,
) -> Panels:
    """Cut intervals into `pieces` until each group's error is allowed, or no more can be done.

    `log_integrand(x, origin)` maps points (p, n) in panels cut from the intervals `origin` (p,)
    to (p, n, m). `log_allowed` maps the log integrals (groups, m) to their log tolerances.
    """
    count = int(groups.max(initial=0)) + 1
    panels = _measure(log_integrand, rule, low, high, np.arange(len(low)))
    for _ in range(_MOST_ROUNDS):
        values, errors = panels.totals(groups, count)
        allowed, member = log_allowed(values), groups[panels.origin]
        share = allowed - log(np.maximum(np.bincount(member, minlength=count), 1))[:, None]
        guilty = ((errors > allowed)[member] & (panels.log_errors > share[member])).any(axis=1)
        guilty &= panels.high - panels.low > 2 * pieces * np.spacing(np.abs(panels.low))
        if not guilty.any() or len(guilty) + pieces * guilty.sum() > most_panels:
            break
        edges = np.linspace(panels.low[guilty], panels.high[guilty], pieces + 1, axis=1)
        origin = panels.origin[guilty].repeat(pieces)
        new = _measure(log_integrand, rule, edges[:, :-1].ravel(), edges[:, 1:].ravel(), origin)
        pairs = zip(vars(panels).values(), vars(new).values(), strict=True)
        panels = Panels(*(np.concatenate([old[~guilty], added]) for old, added in pairs))
    return panels


def _measure(
    log_integrand: Callable[[Floats, Ints], Floats],
    rule: Floats,
    low: Floats,
    high: Floats,
    origin: Ints,
) -> Panels:
    points = low[:, None] + (high - low)[:, None] * rule[0]
    # The ends belong to the neighbours as much as to this panel, and may be jumps.
    inside = np.nextafter(low, high)[:, None], np.nextafter(high, low)[:, None]
    logs = log_integrand(np.clip(points, *inside), origin)
    peak = logs.max(axis=1, keepdims=True)
    peak[np.isneginf(peak)] = 0
    sums = log(np.abs(rule[1:] @ np.exp(logs - peak))) + peak + log(high - low)[:, None, None]
    return Panels(low, high, origin, sums[:, 0], np.logaddexp(sums[:, 1], sums[:, 2]))
