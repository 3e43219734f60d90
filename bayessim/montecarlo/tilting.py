"""Normals centred on the rare errors of Gaussian classes.

An error of component c is close to an event Q(z) > 0, with Q quadratic in c's normals z.
Tilting c by exp(s Q), with the s of Chernoff's bound, gives a normal under which Q averages
zero and no error has more weight than that bound, however far out the errors lie.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bayessim.core import Gaussians, Problem, QuadraticScores, Rule
from bayessim.montecarlo.gaussian import Normal, Quadratic, square
from bayessim.montecarlo.replicates import with_oracle
from bayessim.numerics.arrays import Floats, Ints, log, log_sum
from bayessim.numerics.covariances import transform
from bayessim.numerics.decision import switches

_MOST_TILTS = 48
_LARGEST_TILT = 1e9
_ALIKE = 0.1  # a squared distance between two normals, within which one serves for both


@dataclass(frozen=True, eq=False)
class _Tilt:
    normal: Normal
    log_bound: float  # on the joint probability of the cell, from this component
    cell: tuple[int, int]


class Tilting(NamedTuple):
    """The tilted normals that a simulation adds to the components."""

    normals: list[Normal]
    copies: list[int]  # how many strata each deserves
    unseen: Floats  # (K, A) bounds on the errors that no normal was kept for


def tilted_normals(
    problem: Problem, rule: Rule, gaussians: Gaussians, normals: list[Normal]
) -> Tilting:
    """Tilts of the components, `normals`, onto the errors of the rule and of the oracle."""
    tilts: list[_Tilt] = []
    shares: list[float] = []
    for each in with_oracle(rule, problem):
        own_tilts = list(_tilts(problem, each, gaussians, normals))
        tilts += own_tilts
        shares += _shares(own_tilts, problem)

    kept: list[Normal] = []
    kept_shares: list[float] = []
    unseen = np.zeros(problem.costs.matrix.shape)
    for index in np.argsort(shares, kind="stable")[::-1]:
        tilt = tilts[index]
        twin = next((at for at, other in enumerate(kept) if _alike(tilt.normal, other)), None)
        if twin is not None:
            kept_shares[twin] += shares[index]
        elif len(kept) < _MOST_TILTS:
            kept.append(tilt.normal)
            kept_shares.append(shares[index])
        else:
            unseen[tilt.cell] += math.exp(tilt.log_bound)
    strata_per_share = 2 * (len(normals) + len(kept)) / (sum(kept_shares) or 1)
    copies = [max(int(share * strata_per_share), 1) for share in kept_shares]
    return Tilting(kept, copies, unseen)


def _shares(tilts: list[_Tilt], problem: Problem) -> list[float]:
    """Each tilt's part in the bounds on the ECM and on the TPM."""
    log_bounds = np.array([tilt.log_bound for tilt in tilts])
    shares = np.zeros(len(tilts))
    for weights in (problem.costs.loss, problem.costs.wrong):
        weighted = log_bounds + log([weights[tilt.cell] for tilt in tilts])
        if np.isfinite(weighted).any():
            shares += np.exp(weighted - log_sum(weighted))
    return shares.tolist()


def _alike(first: Normal, second: Normal) -> bool:
    seen = first.seen_from(second)
    identity = np.eye(len(seen.mean)) if seen.factor.ndim == 2 else 1
    return bool(np.square(seen.mean).sum() + np.square(seen.covariance - identity).sum() < _ALIKE)


def _tilts(
    problem: Problem, rule: Rule, gaussians: Gaussians, normals: list[Normal]
) -> Iterator[_Tilt]:
    """A tilt for each component, rival class and action that the rival's odds can bring about."""
    log_masses = np.log(problem.population.priors[gaussians.owner]) + gaussians.log_weights
    for component, normal in enumerate(normals):
        own = int(gaussians.owner[component])
        if rule.form is None:
            rivals = _true_log_odds(gaussians.owner, normals, log_masses, component)
        else:
            rivals = _fitted_log_odds(rule.form, own, normal)
        for rival, log_odds in rivals:
            for action, threshold in switches(rule.loss, own, rival):
                found = _tilt(normal, log_odds._replace(constant=log_odds.constant - threshold))
                if found is not None:
                    tilted, log_bound = found
                    yield _Tilt(tilted, log_masses[component] + log_bound, (own, action))


def _true_log_odds(
    owner: Ints, normals: list[Normal], log_masses: Floats, component: int
) -> Iterator[tuple[int, Quadratic]]:
    """Each rival component's class, and its log odds against this one in this one's normals."""
    for other in np.flatnonzero(owner != owner[component]):
        curvature, slope, constant = normals[other].seen_from(normals[component]).log_density()
        identity = np.eye(len(slope)) if curvature.ndim == 2 else 1
        constant += log_masses[other] - log_masses[component]
        yield int(owner[other]), Quadratic(curvature + identity / 2, slope, constant)


def _fitted_log_odds(
    form: QuadraticScores, own: int, normal: Normal
) -> Iterator[tuple[int, Quadratic]]:
    """Each rival class, and its score less that of class `own`, in the normals of `normal`."""
    if not np.isfinite(form.constant[own]):
        return
    for rival in np.flatnonzero(np.isfinite(form.constant)).tolist():
        if rival != own:
            yield rival, _score_gap(form, rival, own, normal)


def _score_gap(form: QuadraticScores, rival: int, own: int, normal: Normal) -> Quadratic:
    offset = normal.mean - form.origin
    linear = form.linear[rival] - form.linear[own]
    if form.quadratic is None:
        quadratic = np.zeros_like(linear)
    else:
        quadratic = form.quadratic[rival] - form.quadratic[own]
    pull = transform(quadratic, offset[:, None])[:, 0]
    constant = form.constant[rival] - form.constant[own] + (linear + pull) @ offset
    slope = transform(normal.factor.T, (linear + 2 * pull)[:, None])[:, 0]
    if quadratic.ndim == normal.factor.ndim == 1:
        return Quadratic(quadratic * normal.factor**2, slope, constant)
    factor = square(normal.factor)
    return Quadratic(factor.T @ square(quadratic) @ factor, slope, constant)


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

    limit = (1 - 1e-12) / (2 * max(curves.max(), 1 / _LARGEST_TILT))
    if not tilted_mean(0) < 0 < tilted_mean(limit):
        return None
    s = brentq(tilted_mean, 0, limit, xtol=1e-300, rtol=1e-6, maxiter=500)
    variances = 1 / (1 - 2 * curves * s)
    log_bound = constant * s + (np.log(variances).sum() + (s * slopes) ** 2 @ variances) / 2
    factor = own.factor if axes is None else transform(own.factor, axes)
    shift = transform(factor, (s * slopes * variances)[:, None])[:, 0]
    return Normal(own.mean + shift, factor * np.sqrt(variances)), log_bound
