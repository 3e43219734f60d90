"""The classical bounds on the Bayes error, and measures of how far apart two classes are.

They are Bhattacharyya's and Chernoff's upper bounds, Mahalanobis distance, the d′ of signal
detection theory, and the Cover-Hart limits on the error of the nearest-neighbour rule.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, fields
from itertools import combinations

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import ndtri_exp

from bayessim.analytic.gaussian.whitening import diagonalise
from bayessim.analytic.methods import query_for, solve
from bayessim.analytic.overlap import Overlap, Resolutions, overlaps
from bayessim.core import BayesRule, Declined, Estimate, Population, Problem
from bayessim.numerics.arrays import UNDERFLOW, log_sum

_ROUNDING = 1e-11
_LARGEST_RELATIVE_ERROR = 1e-3  # a value with more is left out
_MOST_WORK = 3e7  # pairs of classes times nodes
_OVERHEAD = 3000  # of one pair, in nodes

type Found = dict[str, Estimate]


@dataclass(frozen=True, repr=False)
class Bounds:
    """Each is None where it is not defined, or cannot be computed, for the population."""

    # Upper bounds on the Bayes error, summed over pairs of classes:
    bhattacharyya: Estimate | None = None  # ∫ √(p_0 f_0 p_1 f_1)
    chernoff: Estimate | None = None  # the least ∫ (p_0 f_0)^s (p_1 f_1)^(1 - s)
    # For two classes:
    chernoff_s: Estimate | None = None
    bhattacharyya_distance: Estimate | None = None  # -log ∫ √(f_0 f_1)
    mahalanobis: Estimate | None = None  # between Gaussian means, in the average covariance
    d_prime: Estimate | None = None  # -2 Φ⁻¹ of the Bayes error under equal priors
    # The error of 1-NN with endless training data, and the limits that Cover and Hart put on it:
    nearest_neighbour: Estimate | None = None  # E[1 - Σ_k τ_k²]
    cover_hart_lower: Estimate | None = None  # the Bayes error R
    cover_hart_upper: Estimate | None = None  # R (2 - K R / (K - 1))

    def to_dict(self) -> Found:
        """The values that are present, by name."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {name: value for name, value in values.items() if value is not None}

    def __repr__(self) -> str:
        lines = (f"{name:<24}{value}" for name, value in self.to_dict().items())
        return "\n".join(lines) or "No bound can be computed for this population."


def bounds(population: Population | Problem) -> Bounds:
    """Find the Bhattacharyya and Chernoff bounds, Mahalanobis distance, d′ and the 1-NN error.

    Parameters
    ----------
    population : Population or Problem
        These values concern the Bayes error, so a problem's costs play no part.

    Returns
    -------
    Bounds
        An `Estimate` for each value, or None where it is not defined or cannot be computed.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> found = bs.bounds(bs.from_distributions({"a": pm.Normal.dist(0), "b": pm.Normal.dist(2)}))
    >>> round(found.d_prime.value, 9), round(found.nearest_neighbour.value, 9)
    (2.0, 0.224799755)
    """
    problem = Problem(population.population if isinstance(population, Problem) else population)
    found: Found = {}
    with np.errstate(all="ignore"):
        for part in (_from_overlaps, _mahalanobis, _d_prime, _cover_hart):
            with suppress(Declined):
                found.update(part(problem))
    return Bounds(**found)


def _estimate(value: float, error: float, log10: float = math.nan) -> Estimate:
    value, error = float(value), float(error)
    return Estimate(value, error, (max(value - error, 0.0), value + error), "analytic", log10)


def _from_logs(logs: Resolutions[float], extra_error: float) -> Estimate:
    """From the logs of one integral at two resolutions, and a further absolute error."""
    coarse, fine = logs
    change = 0.0 if coarse == fine else 2 * abs(coarse - fine)
    if not change < _LARGEST_RELATIVE_ERROR:
        raise Declined("the quadrature did not converge")
    rounding = _ROUNDING * (1 + min(abs(fine), 1e3))
    value = math.exp(fine)
    return _estimate(value, value * (change + rounding) + extra_error, fine / math.log(10))


def _from_overlaps(problem: Problem) -> Found:
    classes = len(problem.classes)
    query = query_for(problem.population, problem.oracle)
    overlap = overlaps(query, gaussians_as_nodes=False)
    # Mass that the nodes miss, as at a pole, could all have counted.
    extra_error = problem.population.structure.error + overlap.fine.lost_mass
    found = {}
    if math.comb(classes, 2) * (overlap.fine.size + _OVERHEAD) < _MOST_WORK:
        found.update(_chernoff(overlap, extra_error))
    with suppress(Declined):
        if classes > 2 and overlap.fine.gaussians is not None:
            overlap = overlaps(query, gaussians_as_nodes=True)
        logs = Resolutions(*(each.log_nearest_neighbour() for each in overlap))
        found["nearest_neighbour"] = _from_logs(logs, 2 * extra_error)
    return found


def _chernoff(overlap: Resolutions[Overlap], extra_error: float) -> Found:
    log_priors = overlap.fine.log_priors
    at_half, at_best = [], []  # for each pair of classes, the log integral at both resolutions
    for i, j in combinations(range(len(log_priors)), 2):
        curves = Resolutions(*(each.chernoff_curve(i, j) for each in overlap))
        s = _argmin(curves.fine)
        at_half.append([curve(0.5) for curve in curves])
        at_best.append([curve(s) for curve in curves])
    log_bhattacharyya = Resolutions(*log_sum(np.array(at_half), axis=0))
    bhattacharyya = _from_logs(log_bhattacharyya, extra_error)
    chernoff = _from_logs(Resolutions(*log_sum(np.array(at_best), axis=0)), extra_error)
    found = {"bhattacharyya": bhattacharyya, "chernoff": chernoff}
    if len(log_priors) > 2:
        return found

    # Two classes are one pair, so `curves` and `s` are theirs.
    if log_bhattacharyya.fine == -math.inf:  # the supports do not meet
        return found | {"bhattacharyya_distance": _estimate(math.inf, 0)}
    distance = max(log_priors.mean() - log_bhattacharyya.fine, 0)
    if bhattacharyya.value:
        error = bhattacharyya.error / bhattacharyya.value
    else:
        error = _ROUNDING * distance
    found["bhattacharyya_distance"] = _estimate(distance, error)
    found["chernoff_s"] = _estimate(s, abs(s - _argmin(curves.coarse)) + 1e-6)
    return found


def _argmin(curve: Callable[[float], float]) -> float:
    """Of a convex curve on [0, 1]; the middle where it is flat."""
    if curve(0.5) == -math.inf:
        return 0.5
    inside = minimize_scalar(curve, bounds=(0, 1), method="bounded", options={"xatol": 1e-9}).x
    return min((0.5, 0.0, 1.0, float(inside)), key=curve)


def _mahalanobis(problem: Problem) -> Found:
    query = query_for(problem.population, problem.oracle)
    gaussians = query.gaussians
    if gaussians is None or query.lines or query.tables or len(gaussians.owner) != 2:
        return {}
    pair = diagonalise(gaussians)
    distance = math.sqrt((2 * pair.shift**2 / (1 + pair.variances)).sum())
    return {"mahalanobis": _estimate(distance, 4 * pair.rounding * distance)}


def _d_prime(problem: Problem) -> Found:
    if len(problem.classes) != 2:
        return {}
    population = problem.population
    as_if_balanced = problem.costs.wrong / (2 * population.priors[:, None])
    rule = BayesRule(population, problem.actions, as_if_balanced)
    error = solve(population, rule).table.total(as_if_balanced)
    if error.log10 == -math.inf:
        return {"d_prime": _estimate(math.inf, 0)}
    value = max(-2 * ndtri_exp(error.log10 * math.log(10)), 0)
    # d′ moves by 2 Φ / φ times the relative error, and Φ / φ is at most 1.26 below zero.
    relative = error.error / error.value if error.value > UNDERFLOW else _ROUNDING * value
    return {"d_prime": _estimate(value, 2.6 * relative + 1e-14 * value)}


def _cover_hart(problem: Problem) -> Found:
    error = solve(problem.population, problem.oracle).table.total(problem.costs.wrong)
    classes = len(problem.classes)
    factor = 2 - classes * error.value / (classes - 1)
    upper = _estimate(error.value * factor, 2 * error.error, error.log10 + math.log10(factor))
    return {"cover_hart_lower": error, "cover_hart_upper": upper}
