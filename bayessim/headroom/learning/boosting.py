"""Gradient-boosted trees on binned columns, with Newton steps and leaf-wise growth (LightGBM).

The new rows go down each tree as it grows, so no tree is stored. scikit-learn steers every split
from Python, which takes most of its time on a small table.
"""

from typing import Any

import numpy as np

from bayessim.headroom.learning.forest import partition
from bayessim.numerics.arrays import Floats, Ints, log_sum, softmax
from bayessim.numerics.jit import inner_kernel, kernel

_LEARNING_RATE = 0.15
_RIDGE = 3.0  # on a leaf's value
_PATIENCE, _LEAST_PROGRESS = 5, 1e-4  # rounds; nats a row
# What a histogram sums over the rows in each bin.
_GRADIENT, _HESSIAN, _ROWS = 0, 1, 2


def boosted_trees(
    rows: Floats, labels: Ints, new: Floats, *, rounds: int, leaves: int, bins: int, watched: int
) -> Floats:
    """Class scores (m, K) of the new rows: log probabilities, up to a constant for each row.

    The last `watched` rows are not learnt from. Boosting stops when their loss no longer falls.
    """
    learnt = len(rows) - watched
    codes = _binned(np.vstack([rows, new]), learnt, bins)
    outcomes = np.eye(labels.max() + 1)[labels].T
    # With two classes, the first keeps its score and the second's is the log odds.
    boosted_classes = [1] if len(outcomes) == 2 else range(len(outcomes))
    scores = np.log(outcomes.mean(axis=1, keepdims=True)).repeat(len(codes), axis=1)
    least_rows = int(np.clip(learnt // 20, 2, 20))
    histograms = np.empty((leaves, codes.shape[1], bins, 3))
    losses = []
    for _ in range(rounds):
        chances = softmax(scores[:, :learnt].T).T
        for k in boosted_classes:
            gradient, hessian = chances[k] - outcomes[k, :learnt], chances[k] * (1 - chances[k])
            _grow(codes, gradient, hessian, least_rows, histograms, scores[k])
        if watched:
            losses.append(_log_loss(scores[:, learnt : len(rows)], labels[learnt:]))
            if _has_levelled_off(losses):
                break
    return scores[:, len(rows) :].T


def _binned(rows: Floats, learnt: int, bins: int) -> Any:
    """Each value's bin (n + m, d), cut at the first `learnt` rows' quantiles or between values."""
    codes = np.empty(rows.shape, np.uint8)
    for position, column in enumerate(rows.T):
        ordered = np.sort(column[:learnt])
        starts = np.flatnonzero(np.diff(ordered)) + 1
        if len(starts) >= bins:
            starts = np.arange(1, bins) * learnt // bins
        codes[:, position] = np.searchsorted((ordered[starts - 1] + ordered[starts]) / 2, column)
    return codes


def _log_loss(scores: Floats, labels: Ints) -> float:
    return float(np.mean(log_sum(scores, axis=0) - scores[labels, np.arange(len(labels))]))


def _has_levelled_off(losses: list[float]) -> bool:
    earlier, recent = losses[:-_PATIENCE], losses[-_PATIENCE:]
    return bool(earlier) and min(recent) > earlier[-1] - _LEAST_PROGRESS


@kernel
def _grow(
    codes: Any,
    gradient: Floats,
    hessian: Floats,
    least_rows: int,
    histograms: Floats,
    scores: Floats,
) -> None:
    """Add one tree to `scores`. A leaf is a slice of `order` and one of `new_order`."""
    order, new_order = np.arange(len(gradient)), np.arange(len(gradient), len(codes))
    leaves = [(0, len(order), 0, len(new_order))]
    _fill(histograms[0], codes, gradient, hessian, order)
    splits = [_best_split(histograms[0], least_rows)]
    while len(leaves) < len(histograms):
        parent = 0
        for leaf in range(len(leaves)):
            if splits[leaf][0] > splits[parent][0]:
                parent = leaf
        gain, column, cut = splits[parent]
        if gain <= 0:
            break
        start, stop, new_start, new_stop = leaves[parent]
        middle = start + partition(codes, order[start:stop], column, cut)
        new_middle = new_start + partition(codes, new_order[new_start:new_stop], column, cut)
        smaller, larger = (
            (start, middle, new_start, new_middle),
            (middle, stop, new_middle, new_stop),
        )
        if middle - start > stop - middle:
            smaller, larger = larger, smaller
        # Only the smaller child is counted. The larger takes its parent's place, and the rest.
        counted = histograms[len(leaves)]
        _fill(counted, codes, gradient, hessian, order[smaller[0] : smaller[1]])
        _subtract(histograms[parent].ravel(), counted.ravel())
        leaves[parent], splits[parent] = larger, _best_split(histograms[parent], least_rows)
        leaves.append(smaller)
        splits.append(_best_split(counted, least_rows))

    for leaf, (start, stop, new_start, new_stop) in enumerate(leaves):
        total_gradient, total_hessian, _ = _totals(histograms[leaf])
        step = -_LEARNING_RATE * total_gradient / (total_hessian + _RIDGE)
        for row in order[start:stop]:
            scores[row] += step
        for row in new_order[new_start:new_stop]:
            scores[row] += step


@inner_kernel
def _fill(histogram: Floats, codes: Any, gradient: Floats, hessian: Floats, members: Ints) -> None:
    histogram[:] = 0
    for row in members:
        own_gradient, own_hessian = gradient[row], hessian[row]
        for column in range(codes.shape[1]):
            code = codes[row, column]
            histogram[column, code, _GRADIENT] += own_gradient
            histogram[column, code, _HESSIAN] += own_hessian
            histogram[column, code, _ROWS] += 1


@inner_kernel
def _subtract(sums: Floats, part: Floats) -> None:
    for i in range(len(sums)):
        sums[i] -= part[i]


@inner_kernel
def _totals(histogram: Floats) -> tuple[float, float, float]:
    gradient = hessian = rows = 0.0
    for code in range(histogram.shape[1]):
        gradient += histogram[0, code, _GRADIENT]
        hessian += histogram[0, code, _HESSIAN]
        rows += histogram[0, code, _ROWS]
    return gradient, hessian, rows


@inner_kernel
def _best_split(histogram: Floats, least_rows: int) -> tuple[float, int, int]:
    """The largest gain, its column, and the last bin below the cut. A gain of 0 is no split."""
    all_gradient, all_hessian, all_rows = _totals(histogram)
    unsplit = all_gradient**2 / (all_hessian + _RIDGE)
    best_gain, best_column, best_cut = 0.0, 0, 0
    for column in range(len(histogram)):
        gradient = hessian = rows = 0.0
        for code in range(histogram.shape[1]):
            gradient += histogram[column, code, _GRADIENT]
            hessian += histogram[column, code, _HESSIAN]
            rows += histogram[column, code, _ROWS]
            if all_rows - rows < least_rows:
                break
            if rows < least_rows:
                continue
            below = gradient**2 / (hessian + _RIDGE)
            above = (all_gradient - gradient) ** 2 / (all_hessian - hessian + _RIDGE)
            if below + above - unsplit > best_gain:
                best_gain, best_column, best_cut = below + above - unsplit, column, code
    return best_gain, best_column, best_cut
