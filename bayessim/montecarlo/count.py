"""The risk of a rule by counting its decisions on cases drawn from the model.

This is stratified sampling: each class gets a fixed share of the draws, and its row of the
confusion table is weighted by its prior. The draws grow in rounds until the tolerance is met.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from bayessim.core import BayesRule, Estimate, InputError, Problem, Risk, Rule
from bayessim.core.confidence import LEVEL
from bayessim.montecarlo.budget import Budget, chunk_rows, describe
from bayessim.montecarlo.intervals import estimate
from bayessim.montecarlo.strata import check_possible
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.decision import least_loss

_RELATIVE_TOLERANCE = 3e-3
_FIRST_DRAWS = 2**14
_CHUNKS_PER_STRETCH = 2
_MOST_GROWTH = 16  # of the draws, from one round to the next
_MARGIN = 1.1  # on the draws that the errors so far suggest
_LEAST_SHARE = 0.01  # of an equal share of the draws


@dataclass(frozen=True, eq=False)
class CountedConfusion:
    """Counts of each class and action, in independent batches."""

    counts: Ints  # (batches, K, A)
    priors: Floats | None  # None when the labels were drawn too, so that counts reflect them

    @property
    def values(self) -> Floats:
        counts = self.counts.sum(axis=0)
        with np.errstate(invalid="ignore"):
            return counts / counts.sum(axis=1, keepdims=True)

    @property
    def errors(self) -> Floats:
        sizes = np.maximum(self.counts.sum(axis=(0, 2))[:, None], 1)
        return np.sqrt((self.values * (1 - self.values) + 1 / sizes) / sizes)

    def by_batch(self, weights: Floats) -> Floats:
        """`total(weights).value` of each independent batch."""
        counts, weights, shares = self._by_stratum(weights)
        return (counts * weights).sum(axis=2) / counts.sum(axis=2) @ shares

    def total(self, weights: Floats, level: float = LEVEL) -> Estimate:
        batches, weights, shares = self._by_stratum(weights)
        counts = batches.sum(axis=0)
        sizes = counts.sum(axis=1)
        means = (counts * weights).sum(axis=1) / sizes
        variances = (counts * (weights - means[:, None]) ** 2).sum(axis=1) / sizes
        deviation = math.sqrt(shares**2 @ (variances / sizes))
        step = (shares * np.ptp(weights, axis=1) / sizes).max()
        value = float(shares @ means)
        signed = bool(weights.min() < 0)
        return estimate("count", value, deviation, step, level, signed=signed)

    def _by_stratum(self, weights: Floats) -> tuple[Ints, Floats, Floats]:
        """Counts (batches, S, cells), weights (S, cells) and the shares (S,) of the S strata."""
        if self.priors is not None:
            return self.counts, weights, self.priors
        return self.counts.reshape(len(self.counts), 1, -1), weights.reshape(1, -1), np.ones(1)


def count(
    problem: Problem, rule: Rule, budget: Budget, rng: np.random.Generator, batches: int = 1
) -> Risk:
    """The counted risk, without its regret."""
    cap = budget.cap(problem.population, rule)
    fewest = len(problem.population.sources) * batches
    if cap < fewest:
        raise InputError(f"draws is {cap}; counting needs at least {fewest} here.")
    counter = _Counter(problem, rule, batches, int(rng.integers(2**63)))
    target = cap if budget.fixed else min(max(_FIRST_DRAWS, fewest), cap)
    while True:
        counter.extend(target, budget)
        shortfall = budget.shortfall(counter.table, problem.costs, _RELATIVE_TOLERANCE)
        if shortfall <= 1 or target >= cap:
            break
        growth = min(_MARGIN * min(shortfall, _MOST_GROWTH) ** 2, _MOST_GROWTH)
        target = min(int(target * growth), cap)
    draws = int(counter.table.counts.sum())
    capped = shortfall > 1
    detail = f"decisions counted on {describe(draws, capped)}"
    return Risk(counter.table, problem.costs, "count", detail, Estimate.unknown(), draws, capped)


class _Stretch(NamedTuple):
    """Part of one round's draws from a source. A round's draws fill the batches in turn."""

    source: int
    earlier: int  # draws in earlier rounds
    per_batch: int  # in this round
    start: int
    size: int


class _Counter:
    """A table of counts that grows. Each stretch has its own seed, so any thread may draw it."""

    def __init__(self, problem: Problem, rule: Rule, batches: int, seed: int) -> None:
        population = problem.population
        self._population, self._rule, self._batches, self._seed = population, rule, batches, seed
        self._shares = _shares(problem)
        self._per_batch = np.zeros(len(self._shares), dtype=int)  # drawn so far, by source
        self._chunk = chunk_rows(max(len(population.columns), len(population.classes)), population)
        counts = np.zeros((batches, *problem.costs.matrix.shape), dtype=np.int64)
        self.table = CountedConfusion(counts, population.priors if population.stratified else None)
        self._by_source = counts.reshape(batches, len(self._shares), -1)  # a view of the table

    def extend(self, draws: int, budget: Budget) -> None:
        """Draw until the table holds about `draws` cases."""
        quotas = np.maximum(_quotas(self._shares, draws // self._batches), self._per_batch)
        tasks = _packed(self._stretches(quotas), self._chunk)
        for tallies in budget.run(self._tally, tasks):
            for stretch, tally in tallies.items():
                self._by_source[:, stretch.source] += tally.reshape(self._batches, -1)
                budget.report(stretch.size)
        self._per_batch = quotas

    def _stretches(self, quotas: Ints) -> Iterator[_Stretch]:
        longest = self._chunk * _CHUNKS_PER_STRETCH
        for source, done in enumerate(self._per_batch.tolist()):
            per_batch = int(quotas[source]) - done
            total = per_batch * self._batches
            for start in range(0, total, longest):
                size = min(longest, total - start)
                yield _Stretch(source, done * self._batches, per_batch, start, size)

    def _tally(self, stretches: list[_Stretch]) -> dict[_Stretch, Ints]:
        """Flat counts (batches × cells), for one long stretch or several that share a chunk."""
        population, width = self._population, self._by_source.shape[2]
        streams = {stretch: self._stream(stretch) for stretch in stretches}
        tallies: dict[_Stretch, Ints] = {
            stretch: np.zeros(self._batches * width, np.int64) for stretch in stretches
        }
        for offset in range(0, stretches[0].size, self._chunk):
            samples = [
                population.sources[stretch.source].draw(
                    min(self._chunk, stretch.size - offset), rng
                )
                for stretch, rng in streams.items()
            ]
            for stretch, cells in zip(stretches, self._cells(samples), strict=True):
                if self._batches > 1:
                    cells += width * self._batch_of(stretch, offset, len(cells))
                tallies[stretch] += np.bincount(cells, minlength=self._batches * width)
        return tallies

    def _batch_of(self, stretch: _Stretch, offset: int, size: int) -> Ints:
        """The batch of each of `size` draws, which begin at `offset` within the stretch."""
        starts: Ints = np.arange(self._batches + 1) * stretch.per_batch - stretch.start - offset
        return np.arange(self._batches).repeat(np.diff(starts.clip(0, size)))

    def _stream(self, stretch: _Stretch) -> np.random.Generator:
        key = [self._seed, stretch.source, stretch.earlier + stretch.start]
        return np.random.Generator(np.random.SFC64(key))

    def _cells(self, samples: list[tuple[Floats, Ints]]) -> list[Ints]:
        """Where each sample's cases fall: in their class's row, or in the flattened table."""
        rule, population = self._rule, self._population
        rows = samples[0][0] if len(samples) == 1 else np.concatenate([x for x, _ in samples])
        edges = accumulate((len(labels) for _, labels in samples), initial=0)
        parts = [slice(start, stop) for start, stop in pairwise(edges)]
        has_true_scores = isinstance(rule, BayesRule) and rule.is_exact
        if has_true_scores and rule.population.shares_densities_with(population):
            scores = rule.scores(rows)
            for (_, labels), part in zip(samples, parts, strict=True):
                own = scores[part]
                check_possible(own[:, labels[0]] if population.stratified else own.max(axis=1))
            actions = least_loss(scores, rule.loss)
        else:
            actions = rule.decide(rows).astype(np.intp)
        cells = actions
        if not population.stratified:
            cells = np.concatenate([labels for _, labels in samples]) * len(rule.actions) + actions
        return [cells[part] for part in parts]


def _packed(stretches: Iterable[_Stretch], chunk: int) -> Iterator[list[_Stretch]]:
    """Short stretches together, since a rule may cost as much for ten rows as for a thousand."""
    pack: list[_Stretch] = []
    size = 0
    for stretch in stretches:
        if pack and size + stretch.size > chunk:
            yield pack
            pack, size = [], 0
        pack.append(stretch)
        size += stretch.size
    if pack:
        yield pack


def _shares(problem: Problem) -> Floats:
    """The priors, moved towards classes whose mistakes are dear, and never vanishingly small."""
    if not problem.population.stratified:
        return np.ones(1)
    priors = problem.population.priors
    stakes = priors * np.ptp(problem.costs.matrix, axis=1)
    shares = np.maximum(priors, stakes / (stakes.sum() or 1))
    shares = np.maximum(shares, _LEAST_SHARE / len(shares))
    return shares / shares.sum()


def _quotas(shares: Floats, draws: int) -> Ints:
    """Whole numbers in proportion to the shares, each at least 1, that sum to `draws`."""
    spare = np.rint(np.cumsum(shares) * (draws - len(shares))).astype(int)
    return 1 + np.diff(spare, prepend=0)
