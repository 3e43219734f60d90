"""Normals centred on the rare errors of Gaussian classes.

An error of component c is close to an event Q(z) > 0, with Q quadratic in c's normals z.
Tilting c by exp(s Q), with the s of Chernoff's bound, gives a normal under which Q averages
zero and no error has more weight than that bound, however far out the errors lie.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayessim.core import BayesRule, Gaussians, Problem, QuadraticScores, Rule
from bayessim.montecarlo.gaussian import Normal, square
from bayessim.numerics.arrays import Floats, log, log_sum
from bayessim.numerics.covariances import transform
from bayessim.numerics.decision import switches

type Quadratic = tuple[Floats, Floats, float]

_MOST_TILTS = 48
_FAR = 1e9


@dataclass(frozen=True, eq=False)
class _Tilt:
    normal: Normal
    log_bound: float  # on the joint probability of the cell, from this component
    cell: tuple[int, int]


def tilted_normals(
    problem: Problem, rule: Rule, found: Gaussians, normals: list[Normal]
) -> tuple[list[Normal], list[int], Floats]:
    """The normals, how many strata each deserves, and bounds (K, A) on the errors left out."""
    rules = [rule] if rule is problem.oracle else [rule, problem.oracle]
    groups = [list(_tilts(problem, each, found, normals)) for each in rules]
    shares = [s for group in groups for s in _shares(group, problem)]
    tilts = [tilt for group in groups for tilt in group]
    kept: list[Normal] = []
    weights: list[float] = []
    unseen = np.zeros(problem.costs.matrix.shape)
    for index in np.argsort(shares, kind="stable")[::-1]:
        tilt = tilts[index]
        twin = next((at for at, other in enumerate(kept) if _alike(tilt.normal, other)), None)
        if twin is not None:
            weights[twin] += shares[index]
        elif len(kept) < _MOST_TILTS:
            kept.append(tilt.normal)
            weights.append(shares[index])
        else:
            unseen[tilt.cell] += math.exp(tilt.log_bound)
    spare = 2 * (len(normals) + len(kept)) / (sum(weights) or 1)
    return kept, [max(int(weight * spare), 1) for weight in weights], unseen


def _shares(tilts: list[_Tilt], problem: Problem) -> list[float]:
    """Each tilt's part in the bounds on the ECM and on the TPM."""
    logs = np.array([tilt.log_bound for tilt in tilts])
    shares = np.zeros(len(tilts))
    for weights in (problem.costs.matrix, problem.costs.wrong):
        weighted = logs + log([weights[tilt.cell] for tilt in tilts])
        if np.isfinite(weighted).any():
            shares += np.exp(weighted - log_sum(weighted))
    return shares.tolist()


def _alike(first: Normal, second: Normal) -> bool:
    seen = first.seen_from(second)
    identity = np.eye(len(seen.mean)) if seen.factor.ndim == 2 else 1
    return bool(np.square(seen.mean).sum() + np.square(seen.covariance - identity).sum() < 0.1)


def _tilts(
    problem: Problem, rule: Rule, found: Gaussians, normals: list[Normal]
) -> Iterator[_Tilt]:
    log_masses = np.log(problem.population.priors[found.owner]) + found.log_weights
    for c, own in enumerate(normals):
        k = int(found.owner[c])
        for rival, (curvature, slope, constant) in _log_odds(rule, found, normals, log_masses, c):
            for action, threshold in switches(rule.loss, k, rival):
                if tilted := _tilt(own, (curvature, slope, constant - threshold)):
                    yield _Tilt(tilted[0], log_masses[c] + tilted[1], (k, action))


def _log_odds(
    rule: Rule, found: Gaussians, normals: list[Normal], log_masses: Floats, c: int
) -> Iterator[tuple[int, Quadratic]]:
    """The rule's log odds of each rival against component c, in c's normals."""
    own, k = normals[c], int(found.owner[c])
    if not isinstance(rule, BayesRule):
        assert rule.form is not None
        for rival in np.flatnonzero(np.isfinite(rule.form.constant)).tolist():
            if rival != k and np.isfinite(rule.form.constant[k]):
                yield rival, _score_gap(rule.form, rival, k, own)
        return
    for other in np.flatnonzero(found.owner != k):
        curvature, slope, constant = normals[other].seen_from(own).log_density_terms()
        curvature = curvature + (np.eye(len(slope)) if curvature.ndim == 2 else 1) / 2
        yield (
            int(found.owner[other]),
            (curvature, slope, constant + log_masses[other] - log_masses[c]),
        )


def _score_gap(form: QuadraticScores, rival: int, k: int, own: Normal) -> Quadratic:
    offset, linear = own.mean - form.origin, form.linear[rival] - form.linear[k]
    gap = 0 * linear if form.quadratic is None else form.quadratic[rival] - form.quadratic[k]
    pull = transform(gap, offset[:, None])[:, 0]
    constant = form.constant[rival] - form.constant[k] + (linear + pull) @ offset
    slope = transform(own.factor.T, (linear + 2 * pull)[:, None])[:, 0]
    if gap.ndim == own.factor.ndim == 1:
        return gap * own.factor**2, slope, constant
    return square(own.factor).T @ square(gap) @ square(own.factor), slope, constant


def _tilt(own: Normal, event: Quadratic) -> tuple[Normal, float] | None:
    """The tilted normal and the log of Chernoff's bound; None if the event is common or empty."""
    from scipy.optimize import brentq

    curvature, slope, constant = event
    curves, axes = (curvature, None) if curvature.ndim == 1 else np.linalg.eigh(curvature)
    slopes = slope if axes is None else axes.T @ slope

    def tilted_mean(s: float) -> float:
        variances = 1 / (1 - 2 * curves * s)
        means = s * slopes * variances
        return float(constant + curves @ (variances + means**2) + slopes @ means)

    limit = (1 - 1e-12) / (2 * max(curves.max(), 1 / _FAR))
    if not tilted_mean(0) < 0 < tilted_mean(limit):
        return None
    s = brentq(tilted_mean, 0, limit, xtol=1e-300, rtol=1e-6, maxiter=500)
    variances = 1 / (1 - 2 * curves * s)
    log_bound = constant * s + (np.log(variances).sum() + (s * slopes) ** 2 @ variances) / 2
    factor = own.factor if axes is None else transform(own.factor, axes)
    shift = transform(factor, (s * slopes * variances)[:, None])[:, 0]
    return Normal(own.mean + shift, factor * np.sqrt(variances)), log_bound
