"""Importance sampling that finds the rare errors of any model.

A source is a function of standard normals, so a proposal is a density over those. It mixes two
kinds of part. Shifted normals are fitted by the cross-entropy method to the cost that each point
contributes; that cost falls smoothly away from the boundary, so it leads to errors that no draw
has met. Products tilt each coordinate by its own effect on the log odds, which is the best
possible for independent features, however many.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from bayessim.core import Population, Problem, Rule
from bayessim.montecarlo.proposals import AXIS_POINTS, Part, Product, Proposal, Shifted
from bayessim.montecarlo.strata import PLAIN_NAME, Plan, SourceStratum, Stratum, cost_of
from bayessim.numerics.arrays import Floats, Ints, log, softmax
from bayessim.numerics.decision import cheapest, switches
from bayessim.numerics.sobol import sobol_normals

_MOST_ROUNDS = 10
_FULL_ROUNDS = 3  # untempered ones, after which a proposal has settled
_MOST_CENTRES = 12
_MOST_PRODUCTS = 6
_EM_STEPS = 6
_POWERS = 0.8 ** np.arange(30)
_LEAST_EFFECTIVE_SHARE = 0.01
_EFFECTIVE_POINTS_PER_COORDINATE = 4  # needed to place one centre
_MOST_ROUNDS_OF_AXIS_POINTS = 16
# Shares of the unshifted normal, which bounds the weights, and of a wide one that keeps looking.
_PLAIN_SHARE, _WIDE_SHARE = 0.125, 0.125
_EVEN_SHARE = 0.1  # of the products' points, whatever their bounds


class _Fit(NamedTuple):
    proposal: Proposal
    rounds: int
    settled: bool | None  # None if nothing in the stratum costs anything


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


def adapted_plan(problem: Problem, rule: Rule, size: int, rng: np.random.Generator) -> Plan:
    """A fitted proposal for each source, on which `size` points a round are spent."""
    population = problem.population
    strata, settled = [], []
    spent = 0
    for index, source in enumerate(population.sources):
        # Unchecked, since far out rounding may leave the support.
        stratum = SourceStratum(population, source, checked=False)
        axis_points = stratum.dimension * len(AXIS_POINTS)
        products = []
        if axis_points <= _MOST_ROUNDS_OF_AXIS_POINTS * size:
            products = _products(stratum, index, rule, rng)
            spent += axis_points
        fit = _fit(stratum, products, partial(_costs, problem, rule), size, rng)
        strata.append(_ProposedStratum(stratum, fit.proposal))
        spent += fit.rounds * size
        if fit.settled is not None:
            settled.append(fit.settled)
    name = f"{PLAIN_NAME} with adaptive importance sampling"
    return Plan(strata, name, targeted=bool(settled) and all(settled), draws=spent)


def rare_class_stratum(
    population: Population, rare: Ints, size: int, rng: np.random.Generator
) -> Stratum:
    """The only source of a population, with half its points moved to where `rare` classes are."""

    def risks(weights: Floats) -> list[Floats]:
        # A class's cases lie in proportion to its risk, and its precision rests on the riskiest.
        return [weights[k] ** power for k in rare for power in (1, 2)]

    (source,) = population.sources
    stratum = SourceStratum(population, source, checked=False)
    fitted = _fit(stratum, [], risks, size, rng).proposal
    # The wide part is left out, since users' classifiers are asked about these points.
    plain, _, *aimed = fitted.parts
    if not aimed:
        return SourceStratum(population, source)
    aimed_shares = fitted.shares[-len(aimed) :]
    shares = np.append(1, aimed_shares / aimed_shares.sum()) / 2
    return _ProposedStratum(stratum, Proposal([plain, *aimed], shares))


def _products(
    stratum: SourceStratum, source_index: int, rule: Rule, rng: np.random.Generator
) -> list[Product]:
    """Tilts towards each rival class, as if its log odds were a sum over the coordinates."""

    def scores(normals: Floats) -> Floats:
        rows, _ = stratum.source.transport(normals, rng)
        return stratum.population.best_posterior.scores(rows)

    at_centre = scores(np.zeros((1, stratum.dimension)))[0]
    on_axes = np.array([scores(np.outer(AXIS_POINTS, axis)) for axis in np.eye(stratum.dimension)])
    own = source_index if stratum.population.stratified else int(at_centre.argmax())
    if not np.isfinite(at_centre[own]):
        return []
    products = []
    for rival in np.flatnonzero(np.isfinite(at_centre)).tolist():
        central_odds = at_centre[rival] - at_centre[own]
        with np.errstate(invalid="ignore"):
            gains = on_axes[:, :, rival] - on_axes[:, :, own] - central_odds
        gains[~np.isfinite(gains)] = -np.inf
        for _, log_odds in switches(rule.loss, own, rival):
            product = Product.tilted(gains, log_odds - central_odds)
            if product is not None:
                products.append(product)
    return sorted(products, key=lambda product: -product.log_bound)[:_MOST_PRODUCTS]


def _proposal(products: list[Product], centres: Floats, centre_shares: Floats) -> Proposal:
    """A defensive mixture: parts aimed at the errors, beside a plain normal and a wide one."""
    origin = np.zeros(centres.shape[1])
    # In many dimensions a little more spread already reaches far.
    wide = Shifted(origin, spread=min(np.sqrt(1 + 30 / len(origin)), 3.0))
    aimed = centre_shares
    if products:
        by_bound = softmax(np.array([product.log_bound for product in products]))
        aimed = np.append(aimed, (1 - _EVEN_SHARE) * by_bound + _EVEN_SHARE / len(products))
    aimed = aimed * (1 - _PLAIN_SHARE - _WIDE_SHARE) / (aimed.sum() or 1)
    shares = np.array([_PLAIN_SHARE, _WIDE_SHARE, *aimed])
    parts: list[Part] = [Shifted(origin), wide, *map(Shifted, centres), *products]
    return Proposal(parts, shares / shares.sum())


def _fit(
    stratum: Stratum,
    products: list[Product],
    stakes_of: Callable[[Floats], list[Floats]],
    size: int,
    rng: np.random.Generator,
) -> _Fit:
    """The cross-entropy method: draw, weigh each point by its stakes, and refit the centres.

    `stakes_of(weights)` gives what each point adds to each total that is to be found precisely.
    """
    proposal = _proposal(products, np.zeros((0, stratum.dimension)), np.zeros(0))
    full_rounds = 0
    for rounds in range(1, _MOST_ROUNDS + 1):
        points, log_ratios = proposal.draw(sobol_normals(stratum.dimension + 1, size, rng))
        _, weights = stratum.points(points, rng)
        stakes = [log(stake) for stake in stakes_of(weights)]
        tempered = [_tempered(log_ratios, stake) for stake in stakes if np.isfinite(stake).any()]
        if not tempered:
            return _Fit(proposal, rounds, settled=None)
        target = np.mean([shares for shares, _ in tempered], axis=0)
        proposal = _proposal(products, *_centres(points, target, rng))
        if all(power == 1 for _, power in tempered):
            full_rounds += 1
        if full_rounds == _FULL_ROUNDS:
            break
    return _Fit(proposal, rounds, settled=full_rounds > 0)


def _costs(problem: Problem, rule: Rule, weights: Floats) -> list[Floats]:
    """What points with these weights (K, n) add to the rule's ECM, and to its TPM."""
    costs = problem.costs
    excess = costs.matrix - costs.matrix.min(axis=1, keepdims=True)
    totals = [excess] if costs.is_zero_one else [excess, costs.wrong]
    actions = cheapest(weights, rule.loss)
    return [cost_of(actions, weights, total) for total in totals]


def _tempered(log_ratios: Floats, log_stakes: Floats) -> tuple[Floats, float]:
    """Shares in proportion to φ × stake^β, and β: the largest ≤ 1 that leaves enough points."""
    enough = _LEAST_EFFECTIVE_SHARE * np.isfinite(log_stakes).sum()
    for power in _POWERS:
        shares = softmax(log_ratios + power * log_stakes)
        if _effective_size(shares) >= enough:
            break
    return shares, power


def _effective_size(shares: Floats) -> float:
    return 1 / np.square(shares).sum()


def _centres(points: Floats, shares: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Unit normals fitted by EM to weighted points (D, n): their centres and their shares."""
    heavy = shares > 1e-6 / len(shares)
    points = points[:, heavy]
    shares = shares[heavy] / shares[heavy].sum()
    supported = _effective_size(shares) / (_EFFECTIVE_POINTS_PER_COORDINATE * len(points))
    centres = _seeds(points, shares, int(np.clip(supported, 1, _MOST_CENTRES)), rng)
    masses = np.full(len(centres), 1 / len(centres))
    for _ in range(_EM_STEPS):
        logs = points.T @ centres.T - np.square(centres).sum(axis=1) / 2 + np.log(masses)
        owned = softmax(logs) * shares[:, None]
        masses = np.maximum(owned.sum(axis=0), 1e-300)
        centres = (points @ owned / masses).T
    return centres, np.sqrt(masses) / np.sqrt(masses).sum()  # minor modes keep more than their mass


def _seeds(points: Floats, shares: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Likely points that are far from one another, as in k-means++."""
    chosen = []
    remoteness = np.ones(len(shares))
    for index in range(count):
        odds = shares * remoteness + 1e-300
        seed = points[:, rng.choice(len(shares), p=odds / odds.sum())]
        chosen.append(seed)
        from_seed = np.square(points - seed[:, None]).sum(axis=0) ** 2
        remoteness = from_seed if index == 0 else np.minimum(remoteness, from_seed)
    return np.array(chosen)
