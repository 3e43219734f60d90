"""Importance sampling that finds the rare errors of any model.

A source is a function of standard normals, so a proposal is a density over those. It mixes two
kinds of part. Shifted normals are fitted by the cross-entropy method to the cost that each point
contributes; that cost falls smoothly away from the boundary, so it leads to errors that no draw
has met. Products tilt each coordinate by its own effect on the log odds, which is the best
possible for independent features, however many.
"""

from dataclasses import dataclass, replace

import numpy as np

from bayessim.core import Problem, Rule
from bayessim.montecarlo.proposals import AXIS_POINTS, Product, Proposal, Shifted
from bayessim.montecarlo.strata import Plan, SourceStratum, Stratum
from bayessim.numerics.arrays import Floats, log, softmax
from bayessim.numerics.decision import cheapest, switches
from bayessim.numerics.sobol import sobol_normals

_MOST_ROUNDS = 10
_MOST_CENTRES = 12
_MOST_PRODUCTS = 6
_LEAST_EFFECTIVE_SHARE = 0.01
# Shares of the unshifted normal, which bounds the weights, and of a wide one that keeps looking.
_PLAIN, _WIDE = 0.125, 0.125


@dataclass(frozen=True, eq=False)
class _ProposedStratum:
    inner: Stratum
    proposal: Proposal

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
    for index, plain in enumerate(plan.strata):
        assert isinstance(plain, SourceStratum)
        # Unchecked, since far out rounding may leave the support.
        stratum = replace(plain, source=plain.source.steerable(), checked=False)
        axis_points = stratum.dimension * len(AXIS_POINTS)
        products = _products(stratum, index, rule, rng) if axis_points <= 16 * size else None
        proposal, rounds, settled = _fit(stratum, products or [], problem, rule, size, rng)
        strata.append(_ProposedStratum(stratum, proposal))
        spent += rounds * size + axis_points * (products is not None)
        found += [] if settled is None else [settled]
    name = f"{plan.name} with adaptive importance sampling"
    return Plan(strata, name, targeted=bool(found) and all(found), draws=spent)


def _products(
    stratum: SourceStratum, own: int, rule: Rule, rng: np.random.Generator
) -> list[Product]:
    """Tilts towards each rival, as if its log odds were a sum over the coordinates."""

    def scores(normals: Floats) -> Floats:
        return stratum.population.log_joint(stratum.source.transport(normals, rng)[0])

    centre = scores(np.zeros((1, stratum.dimension)))[0]
    along = np.array([scores(np.outer(AXIS_POINTS, axis)) for axis in np.eye(stratum.dimension)])
    own = own if stratum.population.stratified else int(centre.argmax())
    products = []
    for rival in np.flatnonzero(np.isfinite(centre) & np.isfinite(centre[own])).tolist():
        with np.errstate(invalid="ignore"):
            gains = along[:, :, rival] - along[:, :, own] - (centre[rival] - centre[own])
        gains[~np.isfinite(gains)] = -np.inf
        for _, log_odds in switches(rule.loss, own, rival):
            products.append(Product.tilted(gains, log_odds - (centre[rival] - centre[own])))
    return sorted(filter(None, products), key=lambda product: -product.log_bound)[:_MOST_PRODUCTS]


def _proposal(products: list[Product], centres: Floats, shares: Floats) -> Proposal:
    origin = np.zeros(centres.shape[1])
    defences = [Shifted(origin), Shifted(origin, min(np.sqrt(1 + 30 / len(origin)), 3.0))]
    aimed = [*shares]
    if products:
        aimed += [*0.9 * softmax(np.array([p.log_bound for p in products])) + 0.1 / len(products)]
    weights = np.array([_PLAIN, _WIDE, *np.array(aimed) * (1 - _PLAIN - _WIDE) / (sum(aimed) or 1)])
    return Proposal([*defences, *map(Shifted, centres), *products], weights / weights.sum())


def _fit(
    stratum: Stratum,
    products: list[Product],
    problem: Problem,
    rule: Rule,
    size: int,
    rng: np.random.Generator,
) -> tuple[Proposal, int, bool | None]:
    """The proposal, the rounds taken, and whether it settled; None if nothing costs anything."""
    proposal = _proposal(products, np.zeros((0, stratum.dimension)), np.zeros(0))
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
        proposal = _proposal(products, *_centres(points, target, rng))
        full_rounds += all(reached for _, reached in tempered)
        if full_rounds == 3:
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
    count = int(np.clip(1 / np.square(shares).sum() / (4 * len(points)), 1, _MOST_CENTRES))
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
