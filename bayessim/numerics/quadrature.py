"""Adaptive quadrature of many positive integrands at once, in logs.

Each panel is measured by a Gauss-Legendre rule and checked against a Gauss-Lobatto rule. Every
round cuts all the panels whose error is too large, so the integrand is called on whole arrays.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre

from bayessim.numerics.arrays import Bools, Floats, Ints, log
from bayessim.numerics.log_sums import log_sum_by

_MOST_ROUNDS = 60


def paired_rules(gauss: int, lobatto: int) -> Floats:
    """Rows: nodes on [0, 1], a Gauss rule's weights, and two sets of weights that measure error.

    One is the excess over a Lobatto rule, whose nodes include the ends, so that no jump or kink
    can hide beyond the outermost node. The other is odd, and rarely vanishes by the same accident.
    """
    gauss_nodes, gauss_weights = legendre.leggauss(gauss)
    polynomial = legendre.Legendre.basis(lobatto - 1)
    lobatto_nodes = np.concatenate([[-1], polynomial.deriv().roots().real, [1]])
    lobatto_weights = 2 / (lobatto * (lobatto - 1) * polynomial(lobatto_nodes) ** 2)
    nodes = np.append(gauss_nodes, lobatto_nodes)
    weights = np.append(gauss_weights, np.zeros(lobatto))
    excess = np.append(gauss_weights, -lobatto_weights)
    return np.array([nodes + 1, weights, excess, excess * nodes]) / 2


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

    def with_replaced(self, dropped: Bools, added: "Panels") -> "Panels":
        kept = ~dropped
        return Panels(
            np.concatenate([self.low[kept], added.low]),
            np.concatenate([self.high[kept], added.high]),
            np.concatenate([self.origin[kept], added.origin]),
            np.concatenate([self.log_values[kept], added.log_values]),
            np.concatenate([self.log_errors[kept], added.log_errors]),
        )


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
        log_values, log_errors = panels.totals(groups, count)
        allowed = log_allowed(log_values)
        group = groups[panels.origin]
        panels_in_group = np.maximum(np.bincount(group, minlength=count), 1)
        allowed_a_panel = allowed - log(panels_in_group)[:, None]
        too_rough = (log_errors > allowed)[group] & (panels.log_errors > allowed_a_panel[group])
        is_divisible = panels.high - panels.low > 2 * pieces * np.spacing(np.abs(panels.low))
        cut = too_rough.any(axis=1) & is_divisible
        if not cut.any() or len(cut) + pieces * cut.sum() > most_panels:
            break
        edges = np.linspace(panels.low[cut], panels.high[cut], pieces + 1, axis=1)
        origin = panels.origin[cut].repeat(pieces)
        finer = _measure(log_integrand, rule, edges[:, :-1].ravel(), edges[:, 1:].ravel(), origin)
        panels = panels.with_replaced(cut, finer)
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
