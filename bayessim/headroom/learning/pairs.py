"""Pairs of columns that matter only together, found by a score test on every product.

Each column is expanded in cosines of its ranks. A product of two such waves is tested against
what a linear fit to the waves leaves unexplained, and one matrix product tests all the pairs.
A pair that passes is also cut into its best four quadrants, as in the FAST search of GA²M.
"""

import numpy as np
from scipy.special import ndtr

from bayessim.numerics.arrays import Floats, Ints

MOST_COLUMNS = 1000  # the tests take its square
_WAVES_IN_ALL, _MOST_WAVES = 256, 4
MOST_PRODUCTS = 6
MOST_CLASSES = 4
_CUTS = 128
_FALSE_ALARMS = 0.05  # the expected number of useless products that pass


def interactions(normal_scores: Floats, labels: Ints) -> tuple[Floats, Ints, bool]:
    """Products (n + m, any number) that bear on the class, and the columns that they multiply.

    The flag says whether some pair that passed was left out, to keep the products few.
    `labels` belong to the first rows of `normal_scores`, and only those rows are tested.
    """
    tested = normal_scores[: len(labels)]
    column, frequency = _waves_to_try(tested)
    waves = _waves(tested[:, column], frequency)
    centres, spreads = waves.mean(axis=0), waves.std(axis=0) + 1e-9
    strength = _z_scores(((waves - centres) / spreads).astype(np.float32), labels)
    strength[column[:, None] >= column] = 0  # each pair once, and no column with itself
    # About the normal quantile that so many tests would pass `_FALSE_ALARMS` times by chance.
    threshold = np.sqrt(2 * np.log(len(column) ** 2 / 2 / _FALSE_ALARMS)) - 0.5
    passing = np.argwhere(strength > threshold)
    chosen = passing[np.argsort(-strength[*passing.T], kind="stable")[:MOST_PRODUCTS]]
    factors = _waves(normal_scores[:, column[chosen]], frequency[chosen])
    products = ((factors - centres[chosen]) / spreads[chosen]).prod(axis=2)
    crossovers = column[chosen[(frequency[chosen] == 1).all(axis=1)]]
    quadrants = [_quadrants(normal_scores[:, pair], labels) for pair in crossovers]
    left_out = len(np.unique(column[passing], axis=0)) > len(np.unique(column[chosen], axis=0))
    return np.column_stack([products, *quadrants]), np.unique(column[chosen]), left_out


def _quadrants(pair: Floats, labels: Ints) -> Floats:
    """+1 and -1 in opposite quadrants of the two columns, cut where the classes differ most."""
    bins = np.minimum(ndtr(pair) * _CUTS, _CUTS - 1).astype(np.intp)
    counts = np.zeros((labels.max() + 1, _CUTS, _CUTS))
    np.add.at(counts, (labels, *bins[: len(labels)].T), 1)
    both_below = counts.cumsum(axis=1).cumsum(axis=2)
    one_below = both_below[:, -1:] + both_below[:, :, -1:] - 2 * both_below
    size, shares = one_below.sum(axis=0), np.bincount(labels) / len(labels)
    surplus = one_below - shares[:, None, None] * size
    gini_gain = (surplus**2).sum(axis=0) / (size * (len(labels) - size) + 1)
    below = bins <= np.unravel_index(gini_gain.argmax(), gini_gain.shape)
    return np.where(below[:, 0] == below[:, 1], 1.0, -1.0)


def _waves_to_try(rows: Floats) -> tuple[Ints, Ints]:
    """The column and the frequency of each wave. A column with v values carries v - 1 waves."""
    most = np.clip(_WAVES_IN_ALL // rows.shape[1], 1, _MOST_WAVES)
    steps = np.count_nonzero(np.diff(np.sort(rows[:500], axis=0), axis=0), axis=0)
    column, index = np.nonzero(np.arange(most) < np.maximum(steps, 1)[:, None])
    return column, index + 1


def _waves(normal_scores: Floats, frequency: Ints) -> Floats:
    return np.cos(np.pi * frequency * ndtr(normal_scores))


def _z_scores(waves: Floats, labels: Ints) -> Floats:
    """For each two waves, the largest |z| of their product over the commonest classes."""
    counts = np.bincount(labels)
    classes = np.argsort(-counts, kind="stable")[: 1 if len(counts) == 2 else MOST_CLASSES]
    targets = (labels[:, None] == classes).astype(np.float32)
    targets -= targets.mean(axis=0)
    ridge = np.eye(waves.shape[1], dtype=np.float32) * 4 * waves.shape[1]
    residuals = targets - waves @ np.linalg.solve(waves.T @ waves + ridge, waves.T @ targets)
    squares = waves**2
    deviations = np.sqrt(squares.T @ squares) + 1e-9
    scores = [(waves.T * own) @ waves / (own.std() + 1e-9) for own in residuals.T]
    return np.abs(scores).max(axis=0) / deviations
