"""Training sets, each a function of its own seed.

A call to the model costs as much as drawing thousands of values, so sets are drawn in blocks. A
set's seed is its block's seed times `_LARGEST_BLOCK`, plus its place in the block.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched
from typing import Any

import numpy as np

from bayessim.classifiers.samples import Samples
from bayessim.core import Population, Problem
from bayessim.core.seeds import seed_for
from bayessim.montecarlo.budget import floor_power_of_two
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.sobol import sobol_normals
from bayessim.replication.training import Training

_VALUES_PER_BLOCK = 2**17
_LARGEST_BLOCK = 256
_SETS_PER_STACK = 1024
_MOST_VALUES_PER_STACK = 2**21
_BLOCK_SEEDS = 2**45  # so that a seed survives being held as a float
_FEWEST_ROWS_A_CLASS = 2  # in a large set


def block_size(problem: Problem, n: int) -> int:
    sets = _VALUES_PER_BLOCK / (n * len(problem.population.columns))
    return min(floor_power_of_two(sets), _LARGEST_BLOCK)


def training_sets(
    problem: Problem, training: Training, n: int, replications: range, seed: int
) -> Iterator[tuple[Ints, Samples]]:
    """Replication numbers and their sets, in stacks large enough to spread Python's overhead."""
    blocks = _blocks(problem, training, n, replications, seed)
    affordable = _MOST_VALUES_PER_STACK // (n * len(problem.population.columns))
    blocks_a_stack = max(min(_SETS_PER_STACK, affordable) // block_size(problem, n), 1)
    for stack in batched(blocks, blocks_a_stack):
        numbers, sets = zip(*stack, strict=True)
        yield np.concatenate(numbers), _stacked(sets)


def _stacked(blocks: Sequence[Samples]) -> Samples:
    if len(blocks) == 1:
        return blocks[0]
    return replace(
        blocks[0],
        rows=np.concatenate([block.rows for block in blocks]),
        labels=np.concatenate([block.labels for block in blocks]),
        seeds=np.concatenate([block.seeds for block in blocks]),
    )


def _blocks(
    problem: Problem, training: Training, n: int, replications: range, seed: int
) -> Iterator[tuple[Ints, Samples]]:
    size = block_size(problem, n)
    for index in range(replications[0] // size, replications[-1] // size + 1):
        first = index * size
        numbers = np.arange(max(first, replications.start), min(first + size, replications.stop))
        stream = seed_for(seed, training.source(problem), f"{n} rows, block {index}")
        block_seed = int(stream.generate_state(1, np.uint64)[0]) % _BLOCK_SEEDS
        block = _block(problem, training, n, block_seed)
        yield numbers, block if len(numbers) == size else block[numbers - first]


def training_set(problem: Problem, training: Training, n: int, seed: int) -> tuple[Floats, Any]:
    """The features (n, d) and class names (n,) that a replication's stored `seed` stands for."""
    block_seed, place = divmod(int(seed), _LARGEST_BLOCK)
    block = _block(problem, training, n, block_seed)
    return block.rows[place], np.array(block.classes)[block.labels[place]]


def large_set(
    problem: Problem, training: Training, n: int, on_sobol_points: bool, rng: np.random.Generator
) -> Samples:
    """One set of about n rows.

    Sobol points bring a parametric fit to its limit sooner, but would flatter one that looks at
    neighbouring rows.
    """
    source = training.source(problem)
    if not (on_sobol_points and source.stratified):
        return _block(problem, training, n, int(rng.integers(_BLOCK_SEEDS)))[:1]
    rows_by_class, labels_by_class = [], []
    for stratum, share in zip(source.sources, class_shares(source, training), strict=True):
        count = max(round(n * share), _FEWEST_ROWS_A_CLASS)
        rows, labels = stratum.transport(sobol_normals(stratum.dimension, count, rng).T, rng)
        rows_by_class.append(rows)
        labels_by_class.append(labels)
    order = rng.permutation(sum(map(len, labels_by_class)))
    rows = np.ascontiguousarray(np.concatenate(rows_by_class)).take(order, axis=0)
    labels = _recorded(problem, training, np.concatenate(labels_by_class)[order], rng)
    return Samples.of(problem.population, rows[None], labels[None], rng.integers(2**32, size=1))


def class_shares(source: Population, training: Training) -> Floats:
    """The expected share of each true class, in the order of the training population."""
    if training.balanced:
        return np.full(len(source.classes), 1 / len(source.classes))
    return source.priors


def deployed_positions(problem: Problem, training: Training) -> Ints:
    """Where each class of the training population stands among the problem's classes."""
    return np.array([problem.classes.index(name) for name in training.source(problem).classes])


def _block(problem: Problem, training: Training, n: int, seed: int) -> Samples:
    size, source = block_size(problem, n), training.source(problem)
    rng = np.random.default_rng(seed)
    if training.balanced:
        rows, labels = _balanced(source, size, n, rng)
    else:
        rows, labels = source.draw(size * n, rng)
    labels = _recorded(problem, training, labels, rng).reshape(size, n)
    rows = np.ascontiguousarray(rows).reshape(size, n, -1)
    return Samples.of(problem.population, rows, labels, seed * _LARGEST_BLOCK + np.arange(size))


def _balanced(
    source: Population, sets: int, n: int, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """The rows and labels of sets that each take the classes in turn, one set after another."""
    in_turn = np.arange(n) % len(source.classes)
    labels = rng.permuted(np.tile(in_turn, (sets, 1)), axis=1).ravel()
    return source.draw_for(labels, rng), labels


def _recorded(problem: Problem, training: Training, labels: Ints, rng: np.random.Generator) -> Ints:
    """The training population's labels, as positions in the problem's classes and with noise."""
    labels = deployed_positions(problem, training).take(labels)
    if not training.label_noise:
        return labels
    recorded, uniforms = np.empty_like(labels), rng.random(len(labels))
    for k, chances in enumerate(training.mislabelling(problem.classes)):
        members = labels == k
        recorded[members] = np.searchsorted(chances.cumsum()[:-1], uniforms[members], side="right")
    return recorded
