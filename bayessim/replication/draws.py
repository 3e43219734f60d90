"""Training sets, each a function of its own seed.

A call to the model costs as much as drawing thousands of values, so sets are drawn in blocks. A
set's seed is its block's seed times `_LARGEST_BLOCK`, plus its place in the block.

Sets of Gaussian classes are drawn as their means and scatter, at a cost that does not grow with n.
"""

from collections.abc import Iterator
from itertools import batched
from typing import Any

import numpy as np

from bayessim.classifiers.normal_samples import NormalSamples
from bayessim.classifiers.samples import Samples
from bayessim.core import Gaussians, Population, Problem
from bayessim.core.seeds import seed_for
from bayessim.montecarlo.budget import floor_power_of_two
from bayessim.montecarlo.gaussian import fully_gaussian
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.covariances import as_matrices
from bayessim.numerics.normal_sets import draw_moments
from bayessim.numerics.sobol import sobol_normals
from bayessim.replication.training import Training

_VALUES_PER_BLOCK = 2**17
_LARGEST_BLOCK = 256
_SETS_PER_STACK = 4096
_MOST_VALUES_PER_STACK = 2**21
_BLOCK_SEEDS = 2**45  # so that a seed survives being held as a float
_FEWEST_ROWS_A_CLASS = 2  # in a large set
# With more, rows take much longer to draw from their moments than from the model.
_MOST_COLUMNS_FOR_MOMENTS = 32


def block_size(values_a_set: int) -> int:
    return min(floor_power_of_two(_VALUES_PER_BLOCK / values_a_set), _LARGEST_BLOCK)


def values_drawn(problem: Problem, training: Training, n: int) -> int:
    """How many numbers stand for a set of n rows, until something reads its rows."""
    width = len(problem.population.columns)
    if _gaussians_for_moments(problem, training, n) is None:
        return n * width
    return len(problem.classes) * width**2


def training_sets(
    problem: Problem, training: Training, n: int, replications: range, seed: int
) -> Iterator[tuple[Ints, Samples]]:
    """Replication numbers and their sets, in stacks large enough to spread Python's overhead."""
    blocks = _blocks(problem, training, n, replications, seed)
    values = values_drawn(problem, training, n)
    sets_a_stack = min(_SETS_PER_STACK, _MOST_VALUES_PER_STACK // values)
    for stack in batched(blocks, max(sets_a_stack // block_size(values), 1)):
        numbers, sets = zip(*stack, strict=True)
        yield np.concatenate(numbers), sets[0] if len(sets) == 1 else sets[0].joined(sets)


def _blocks(
    problem: Problem, training: Training, n: int, replications: range, seed: int
) -> Iterator[tuple[Ints, Samples]]:
    size = block_size(values_drawn(problem, training, n))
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
    return _block(problem, training, n, block_seed).table(place)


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


def recording(problem: Problem, training: Training) -> Floats:
    """P(recorded class | true class), with rows in the order of the training population."""
    return training.mislabelling(problem.classes)[_deployed_positions(problem, training)]


def training_gaussians(problem: Problem, training: Training) -> Gaussians | None:
    """The training population's components, if its classes are Gaussian mixtures."""
    gaussians = fully_gaussian(training.source(problem))
    return None if gaussians is None or gaussians.logged.any() else gaussians


def _deployed_positions(problem: Problem, training: Training) -> Ints:
    """Where each class of the training population stands among the problem's classes."""
    return np.array([problem.classes.index(name) for name in training.source(problem).classes])


def _block(problem: Problem, training: Training, n: int, seed: int) -> Samples:
    size, source = block_size(values_drawn(problem, training, n)), training.source(problem)
    seeds = seed * _LARGEST_BLOCK + np.arange(size)
    rng = np.random.default_rng(seed)
    gaussians = _gaussians_for_moments(problem, training, n)
    if gaussians is not None:
        return _by_moments(problem, training, n, gaussians, seeds, rng)
    if training.balanced:
        rows, labels = _balanced(source, size, n, rng)
    else:
        rows, labels = source.draw(size * n, rng)
    labels = _recorded(problem, training, labels, rng).reshape(size, n)
    rows = np.ascontiguousarray(rows).reshape(size, n, -1)
    return Samples.of(problem.population, rows, labels, seeds)


def _gaussians_for_moments(problem: Problem, training: Training, n: int) -> Gaussians | None:
    """The training population's Gaussians, if each recorded class is one and moments are fewer."""
    width = len(problem.population.columns)
    are_few = width <= _MOST_COLUMNS_FOR_MOMENTS and len(problem.classes) * width < n
    if training.label_noise or not are_few:
        return None
    gaussians = training_gaussians(problem, training)
    return None if gaussians is None or gaussians.is_mixture else gaussians


def _by_moments(
    problem: Problem,
    training: Training,
    n: int,
    gaussians: Gaussians,
    seeds: Ints,
    rng: np.random.Generator,
) -> NormalSamples:
    source = training.source(problem)
    if training.balanced:
        counts = np.tile(np.bincount(np.arange(n) % len(source.classes)), (len(seeds), 1))
    else:
        counts = rng.multinomial(n, source.priors, len(seeds))
    classes = np.argsort(_deployed_positions(problem, training))
    counts = np.ascontiguousarray(counts[:, classes])
    covariances = as_matrices(gaussians.covariances[classes])
    moments = draw_moments(counts, gaussians.means[classes], covariances, rng)
    return NormalSamples(counts, *moments, problem.population, seeds)


def _balanced(
    source: Population, sets: int, n: int, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """The rows and labels of sets that each take the classes in turn, one set after another."""
    in_turn = np.arange(n) % len(source.classes)
    labels = rng.permuted(np.tile(in_turn, (sets, 1)), axis=1).ravel()
    return source.draw_for(labels, rng), labels


def _recorded(problem: Problem, training: Training, labels: Ints, rng: np.random.Generator) -> Ints:
    """The training population's labels, as positions in the problem's classes and with noise."""
    labels = _deployed_positions(problem, training).take(labels)
    if not training.label_noise:
        return labels
    recorded, uniforms = np.empty_like(labels), rng.random(len(labels))
    for k, chances in enumerate(training.mislabelling(problem.classes)):
        members = labels == k
        recorded[members] = np.searchsorted(chances.cumsum()[:-1], uniforms[members], side="right")
    return recorded
