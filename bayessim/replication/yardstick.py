"""The oracle's risk, and the points on which every classifier is compared with it."""

import math
from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np

from bayessim.core import Population, Problem, Risk
from bayessim.core.seeds import seed_for
from bayessim.evaluation.methods import risk_by
from bayessim.montecarlo import Budget, ScoringPoints, scoring_points
from bayessim.numerics.arrays import Floats, Ints, log
from bayessim.numerics.decision import cheapest
from bayessim.numerics.neighbours import locality_order
from bayessim.replication.training import Training

# Up to each number of features, the weighted Sobol points that about match the precision of errors
# counted on 100,000 cases. Without a posterior, errors are counted.
_WEIGHTED_DRAWS = {2: 2**13, 5: 2**14, math.inf: 2**15}
_LABELLED_DRAWS = 2**17
_CALIBRATION_DRAWS = 2**12
_FEWEST_PER_CLASS = 512
_MOST_CELLS = 2**15
_MOST_VALUES = 2**24


@dataclass(frozen=True)
class Yardstick:
    """Equal whenever its numbers are, so that a process builds it once for all its tasks."""

    content: tuple[object, ...]
    scoring: str
    draws: int | None
    seed: int
    problem: Problem = field(compare=False)

    @cached_property
    def quantities(self) -> dict[str, Floats]:
        """The weights (K, A) that turn a joint table of class and action into each risk."""
        costs = self.problem.costs
        rejects = {"reject_rate": costs.rejects} if costs.rejects.any() else {}
        return {"ecm": costs.matrix, "tpm": costs.wrong, **rejects}

    @cached_property
    def oracle(self) -> Risk:
        seed = seed_for(self.seed, self.problem.population, "yardstick")
        return risk_by("auto", self.problem, self.problem.oracle, Budget(), seed)

    @property
    def has_posterior(self) -> bool:
        return self.problem.oracle.is_exact

    @cached_property
    def exhaustive(self) -> bool:
        """True when the points are all the values that a case can take, so any rule is exact."""
        if self.scoring == "simulate" or not self.has_posterior:
            return False
        structure = self.problem.population.structure
        finite = structure.gaussians is None and not len(structure.others)
        return finite and math.prod(len(t.values) for t in structure.tables) <= _MOST_CELLS

    @cached_property
    def points(self) -> ScoringPoints:
        """With neighbours next to each other, which makes kNN and trees much quicker."""
        population = self.problem.population
        draws = next(n for most, n in _WEIGHTED_DRAWS.items() if len(population.columns) <= most)
        draws = max(
            draws, min(_FEWEST_PER_CLASS * len(population.classes), _WEIGHTED_DRAWS[math.inf])
        )
        points = self._drawn(draws if self.has_posterior else _LABELLED_DRAWS)
        order = locality_order(points.rows)
        rows, weights = (np.asfortranarray(v[order]) for v in (points.rows, points.weights))
        oracle = None if points.oracle is None else points.oracle[order]
        return ScoringPoints(rows, weights, points.replicate[order], oracle, points.exact)

    def _drawn(self, draws: int) -> ScoringPoints:
        if self.exhaustive:
            return _every_cell(self.problem)
        seed = seed_for(self.seed, self.problem.population, "scoring points")
        affordable = max(_MOST_VALUES // len(self.problem.population.columns), 1024)
        return scoring_points(self.problem, self.draws or min(draws, affordable), seed)

    @cached_property
    def replicates(self) -> int:
        return int(self.points.replicate.max()) + 1

    def excess(self, actions: Ints) -> Floats:
        """Each replicate's P(class, action) less the oracle's, (m, R, K, A), for actions (m, P)."""
        oracle = self.points.oracle
        if oracle is None:
            return np.array([self._joint(slice(None), own) for own in actions])
        differing = (np.flatnonzero(own != oracle) for own in actions)
        pairs = zip(differing, actions, strict=True)
        return np.array([self._joint(at, own) - self._joint(at, oracle) for at, own in pairs])

    @cached_property
    def oracle_joint(self) -> Floats | float:
        """The oracle's P(class, action) on the points, (K, A); 0 where there is none."""
        oracle = self.points.oracle
        return 0.0 if oracle is None else self._joint(slice(None), oracle).mean(axis=0)

    def _joint(self, at: Ints | slice, actions: Ints) -> Floats:
        shape = (self.replicates, len(self.problem.actions))
        slots = self.points.replicate[at] * shape[1] + actions[at]
        sums = [np.bincount(slots, own[at], math.prod(shape)) for own in self.points.weights.T]
        return np.reshape(sums, (-1, *shape)).swapaxes(0, 1) * self.replicates

    @cached_property
    def by_replicate(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Rows (R, d, P), masses (R, P), true posteriors (K, R, P) and mean entropies (R,)."""
        points = self._drawn(_CALIBRATION_DRAWS)
        order = np.argsort(points.replicate, kind="stable").reshape(points.replicate.max() + 1, -1)
        columns = np.ascontiguousarray(points.rows[order].mT)
        weights = np.ascontiguousarray(points.weights.T[:, order]) * len(order)
        masses = weights.sum(axis=0)
        posterior = np.divide(weights, masses, out=np.zeros(weights.shape), where=masses > 0)
        entropy = -(posterior * np.maximum(log(posterior), -1e300)).sum(axis=0)
        return columns, masses, posterior, (entropy * masses).sum(axis=1)


def yardstick_for(problem: Problem, training: Training, seed: int) -> Yardstick:
    content = (problem.population.fingerprint, problem.actions, problem.costs.matrix.tobytes())
    return _first_equal(Yardstick(content, training.scoring, training.draws, seed, problem))


@lru_cache(maxsize=4)
def _first_equal(yardstick: Yardstick) -> Yardstick:
    return yardstick


def _every_cell(problem: Problem) -> ScoringPoints:
    rows = _cells(problem.population)
    weights = np.exp(problem.population.log_joint(rows))
    possible = weights.any(axis=1)
    rows, weights = rows[possible], weights[possible]
    oracle = cheapest(weights.T, problem.costs.matrix)
    return ScoringPoints(rows, weights, np.zeros(len(rows), dtype=np.intp), oracle, True)


def _cells(population: Population) -> Floats:
    tables = population.structure.tables
    sizes = [len(table.values) for table in tables]
    rows, rest = np.empty((math.prod(sizes), len(population.columns))), np.arange(math.prod(sizes))
    for table, size in zip(tables, sizes, strict=True):
        rest, position = np.divmod(rest, size)
        rows[:, table.columns] = table.values[position]
    return rows
