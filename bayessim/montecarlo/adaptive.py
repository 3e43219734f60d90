"""Importance sampling that finds the rare errors of any model.

A source is a function of standard normals, so a proposal is a density over those: a mixture
of shifted normals, fitted by the cross-entropy method to the cost that each point contributes.
That cost falls smoothly away from the boundary, so it leads to errors that no draw has met.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from bayessim.core import Problem, Rule
from bayessim.montecarlo.strata import Plan, Stratum
from bayessim.numerics.arrays import Floats, log, log_sum, softmax
from bayessim.numerics.decision import cheapest
from bayessim.numerics.sobol import sobol_normals

_MOST_ROUNDS = 12
_CENTRES = 16
_LEAST_EFFECTIVE_SHARE = 0.03
# Shares of the unshifted normal, which bounds the weights, and of a wide one that keeps looking.
_PLAIN, _WIDE = 0.125, 0.125


@dataclass(frozen=True, eq=False)
class _Proposal:
    shares: Floats  # (J,)
    centres: Floats  # (J, D)
    spreads: Floats  # (J,)

    @classmethod
    def around(cls, centres: Floats, shares: Floats) -> "_Proposal":
        dimension = centres.shape[1]
        wide = min(np.sqrt(1 + 30 / dimension), 3.0)
        weights = np.array([_PLAIN, _WIDE, *(1 - _PLAIN - _WIDE) * shares])
        spreads = np.array([1, wide, *np.ones(len(shares))])
        return cls(weights / weights.sum(), np.vstack([np.zeros((2, dimension)), centres]), spreads)

    def draw(self, normals: Floats) -> tuple[Floats, Floats]:
        """Points (D, n) and log φ / proposal (n,), from normals whose first row picks a part."""
        parts = np.searchsorted(np.cumsum(self.shares)[:-1], ndtr(normals[0]))
        points = normals[1:] * self.spreads[parts] + self.centres.T[:, parts]
        precisions, squares = self.spreads[:, None] ** -2, np.square(points).sum(axis=0)
        logs = precisions * (self.centres @ points) + (1 - precisions) / 2 * squares
        logs += (
            np.log(self.shares / self.spreads ** len(points))
            - np.square(self.centres).sum(axis=1) / (2 * self.spreads**2)
        )[:, None]
        return points, -log_sum(logs, axis=0)


@dataclass(frozen=True, eq=False)
class _ProposedStratum:
    inner: Stratum
    proposal: _Proposal

    @property
    def dimension(self) -> int:
        return self.inner.dimension + 1

    def points(self, normals: Floats, rng: np.random.Generator) -> tuple[Floats | None, Floats]:
        moved, log_ratios = self.proposal.draw(normals)
        rows, weights = self.inner.points(moved, rng)
        return rows, weights * np.exp(log_ratios)


def adapted_plan(
    plan: Plan, problem: Problem, rule: Rule, size: int, rng: np.random.Generator
) -> Plan:
    """`size` points a round are spent on each stratum."""
    strata, spent, found = [], 0, []
    for stratum in plan.strata:
        proposal, rounds, settled = _fit(stratum, problem, rule, size, rng)
        strata.append(_ProposedStratum(stratum, proposal))
        spent += rounds * size
        found += [] if settled is None else [settled]
    name = f"{plan.name} with adaptive importance sampling"
    return Plan(strata, name, targeted=bool(found) and all(found), draws=spent)


def _fit(
    stratum: Stratum, problem: Problem, rule: Rule, size: int, rng: np.random.Generator
) -> tuple[_Proposal, int, bool | None]:
    """The proposal, the rounds taken, and whether it settled; None if nothing costs anything."""
    proposal = _Proposal.around(np.zeros((0, stratum.dimension)), np.zeros(0))
    full_rounds = 0
    for rounds in range(1, _MOST_ROUNDS + 1):
        points, log_ratios = proposal.draw(sobol_normals(stratum.dimension + 1, size, rng))
        weights = stratum.points(points, rng)[1]
        actions = cheapest(weights, rule.loss)
        stakes = [log((weights * w[:, actions]).sum(axis=0)) for w in _goals(problem)]
        tempered = [_tempered(log_ratios, stake) for stake in stakes if np.isfinite(stake).any()]
        if not tempered:
            return proposal, rounds, None
        target = np.mean([shares for shares, _ in tempered], axis=0)
        proposal = _Proposal.around(*_centres(points, target, rng))
        full_rounds += all(reached for _, reached in tempered)
        if full_rounds == 2:
            break
    return proposal, rounds, full_rounds > 0


def _goals(problem: Problem) -> list[Floats]:
    costs = problem.costs
    excess = costs.matrix - costs.matrix.min(axis=1, keepdims=True)
    return [excess] if costs.is_zero_one else [excess, costs.wrong]


def _tempered(log_ratios: Floats, log_stakes: Floats) -> tuple[Floats, bool]:
    """Weights for φ × stake^β, with the largest β ≤ 1 that leaves enough points to fit to."""
    usable = np.isfinite(log_stakes)
    for power in 0.8 ** np.arange(30):
        shares = softmax(log_ratios + power * log_stakes)
        if 1 / np.square(shares).sum() >= _LEAST_EFFECTIVE_SHARE * usable.sum():
            return shares, power == 1
    return shares, False


def _centres(points: Floats, shares: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Unit normals fitted to the weighted points by EM. Minor modes keep more than their share."""
    heavy = shares > 1e-6 / len(shares)
    points, shares = points[:, heavy], shares[heavy] / shares[heavy].sum()
    count = int(np.clip(1 / np.square(shares).sum() / (2 * len(points)), 2, _CENTRES))
    centres = _seeds(points, shares, count, rng)
    masses = np.full(len(centres), 1 / len(centres))
    for _ in range(6):
        logs = points.T @ centres.T - np.square(centres).sum(axis=1) / 2 + np.log(masses)
        owned = softmax(logs) * shares[:, None]
        masses = np.maximum(owned.sum(axis=0), 1e-300)
        centres = (points @ owned / masses).T
    return centres, np.sqrt(masses) / np.sqrt(masses).sum()


def _seeds(points: Floats, shares: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Likely points that are far from one another, as in k-means++."""
    chosen, distances = [], np.ones(len(shares))
    for index in range(count):
        odds = shares * distances + 1e-300
        chosen.append(points[:, rng.choice(len(shares), p=odds / odds.sum())])
        fresh = np.square(points - chosen[-1][:, None]).sum(axis=0) ** 2
        distances = np.minimum(distances, fresh) if index else fresh
    return np.array(chosen)
