"""Training sets, each a function of its own seed."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from bayessim.classifiers.samples import Samples
from bayessim.core import Population, Problem
from bayessim.core.seeds import seed_for
from bayessim.montecarlo.budget import floor_power_of_two
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.sobol import sobol_normals
from bayessim.replication.training import Training

# A call to the model costs as much as drawing thousands of values, so sets are drawn in blocks.
# A set's seed is its block's seed, followed by its place in the block.
_VALUES_PER_BLOCK = 2**17
_LARGEST_BLOCK = 256
_BLOCK_SEEDS = 2**45  # so that a seed survives being held as a float


def block_size(problem: Problem, n: int) -> int:
    sets = _VALUES_PER_BLOCK / (n * len(problem.population.columns))
    return min(floor_power_of_two(sets), _LARGEST_BLOCK)


def training_sets(
    problem: Problem, training: Training, n: int, replications: range, seed: int
) -> Iterator[tuple[Ints, Samples]]:
    """Replication numbers and their sets, a block at a time."""
    size, numbers = block_size(problem, n), np.array(replications, dtype=np.int64)
    for wanted in np.split(numbers, np.flatnonzero(np.diff(numbers // size)) + 1):
        stream = seed_for(seed, training.source(problem), f"{n} rows, block {wanted[0] // size}")
        block_seed = int(stream.generate_state(1, np.uint64)[0]) % _BLOCK_SEEDS
        block = _block(problem, training, n, block_seed)
        yield wanted, block if len(wanted) == size and size > 1 else block[wanted % size]


def training_set(problem: Problem, training: Training, n: int, seed: int) -> tuple[Floats, Any]:
    """The features (n, d) and class names (n,) that a replication's stored `seed` stands for."""
    block_seed, place = divmod(int(seed), _LARGEST_BLOCK)
    block = _block(problem, training, n, block_seed)
    return block.rows[place], np.array(block.classes)[block.labels[place]]


def _block(problem: Problem, training: Training, n: int, seed: int) -> Samples:
    size, source = block_size(problem, n), training.source(problem)
    rng = np.random.default_rng(seed)
    rows: Floats
    labels: Ints
    if training.balanced:
        labels = rng.permuted(
            np.tile(np.arange(n) % len(source.classes), (size, 1)), axis=1
        ).ravel()
        rows = np.empty((len(labels), len(source.columns)))
        for k, count in enumerate(np.bincount(labels).tolist()):
            rows[labels == k] = source.draw_class(k, count, rng)
    else:
        rows, labels = source.draw(size * n, rng)
    labels = _recorded(problem, training, labels, rng).reshape(size, n)
    rows = np.ascontiguousarray(rows).reshape(size, n, -1)
    return Samples.of(problem.population, rows, labels, seed * _LARGEST_BLOCK + np.arange(size))


def large_set(
    problem: Problem, training: Training, n: int, even: bool, rng: np.random.Generator
) -> Samples:
    """One set of about n rows. With `even` they are Sobol points, which bring a smooth fit to its
    limit sooner, but would flatter one that looks at neighbouring rows.
    """
    source = training.source(problem)
    if not (even and source.stratified):
        return _block(problem, training, n, int(rng.integers(_BLOCK_SEEDS)))[:1]
    counts = np.maximum(np.round(n * class_shares(source, training)), 2).astype(int).tolist()
    parts = []
    for stratum, count in zip(source.sources, counts, strict=True):
        normals = sobol_normals(stratum.dimension, count, rng)
        parts.append(stratum.transport(normals.T, rng))
    order = rng.permutation(sum(counts))
    rows, labels = (np.concatenate(each)[order] for each in zip(*parts, strict=True))
    labels, seeds = _recorded(problem, training, labels, rng), rng.integers(2**32, size=1)
    return Samples.of(problem.population, rows[None], labels[None], seeds)


def class_shares(source: Population, training: Training) -> Floats:
    """The expected share of each true class, in the order of the training population."""
    return (
        np.full(len(source.classes), 1 / len(source.classes))
        if training.balanced
        else source.priors
    )


def deployed_positions(problem: Problem, training: Training) -> Ints:
    return np.array([problem.classes.index(name) for name in training.source(problem).classes])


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
