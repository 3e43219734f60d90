"""The normal factors of naive Bayes: a mean and a variance for each class and feature."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayessim.core import Scores
from bayessim.numerics.arrays import Floats, Ints, log
from bayessim.numerics.jit import kernel, simd_kernel

# The variance of a feature that is constant within a class, as a share of its overall variance.
_LEAST_VARIANCE_SHARE = 1e-9
_ROWS_PER_BLOCK = 512
_LARGEST_DROP = 1e300  # of a log density, so that a far value leaves the sum finite


@dataclass(frozen=True, eq=False)
class Normals:
    """Independent normal features, in M fits. A variance of inf marks one that is skipped."""

    means: Floats  # (M, K, d)
    variances: Floats  # (M, K, d)

    @classmethod
    def fit(cls, rows: Floats, labels: Ints, classes: int, weights: Floats | None) -> Self:
        """With the divisor n_k - 1, where n_k counts the values that are not NaN.

        Weights below 1 are not counts. For them the 1 becomes Σw² / Σw, which leaves no bias.
        """
        sets, _, width = rows.shape
        weights = np.ones(labels.shape) if weights is None else weights
        totals = np.zeros((5, sets, classes, width))
        _accumulate(rows, np.ascontiguousarray(labels, dtype=np.intp), weights, totals)
        counts, squared_weights, anchors, sums, squares = totals

        shifts = _ratio(sums, counts)
        freedom = counts - np.minimum(_ratio(squared_weights, counts), 1)
        freedom[freedom < 1e-12 * counts] = 0  # one row, but for rounding
        variances = _ratio(np.maximum(squares - shifts * sums, 0), freedom)
        return cls(*_with_stand_ins(counts, freedom, anchors + shifts, variances))

    @classmethod
    def of_moments(cls, counts: Ints, means: Floats, squares: Floats) -> Self:
        """From complete rows' counts (M, K), means and sums of squared deviations (M, K, d)."""
        rows = counts[..., None].astype(float)
        freedom = np.maximum(rows - 1, 0)
        return cls(*_with_stand_ins(rows, freedom, means, _ratio(squares, freedom)))

    def log_likelihood(self, rows: Floats, m: int = 0) -> Floats:
        """Shape (K, n) under fit m, summed over the values of rows (n, d) that are not NaN."""
        logs = np.zeros((self.means.shape[1], len(rows)))
        scales = self.variances[m] ** -0.5
        peaks = log(scales / math.sqrt(2 * math.pi))
        _add_log_densities(rows, np.array(self.means[m]), scales, peaks, logs)
        return logs

    def forms(self, priors: Floats) -> Scores:
        """The log joints of complete rows under priors (M, K), up to a constant."""
        origin = (priors[..., None] * self.means).sum(axis=1)
        centred = self.means - origin[:, None]
        linear = centred / self.variances
        log_variances = np.log(np.where(np.isinf(self.variances), 1, self.variances))
        constant = np.log(priors) - (linear * centred + log_variances).sum(axis=2) / 2
        return Scores(constant, origin, linear, -0.5 / self.variances)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """top / bottom, or 0 where the bottom is 0."""
    return top / np.where(bottom > 0, bottom, np.inf)


def _with_stand_ins(
    counts: Floats, freedom: Floats, means: Floats, variances: Floats
) -> tuple[Floats, Floats]:
    """Means and positive variances (M, K, d), with stand-ins that follow each feature's units.

    A class with one value takes the pooled variance, and one with none the overall moments.
    A feature that is constant throughout is skipped.
    """

    def over_classes(values: Floats, weights: Floats) -> Floats:
        return _ratio((values * weights).sum(1, keepdims=True), weights.sum(1, keepdims=True))

    has_values = counts > 0
    anchor = np.where(has_values, means, -np.inf).max(axis=1, keepdims=True)
    anchor[np.isinf(anchor)] = 0
    offsets = np.where(has_values, means - anchor, 0)
    centre = over_classes(offsets, counts)
    pooled = over_classes(variances, freedom)
    overall = pooled + over_classes((offsets - centre) ** 2, counts)

    variances = np.where(freedom > 0, variances, np.where(has_values, pooled, overall))
    variances = np.where(variances > 0, variances, _LEAST_VARIANCE_SHARE * overall)
    return np.where(has_values, means, anchor + centre), np.where(overall > 0, variances, np.inf)


@kernel
def _accumulate(rows: Floats, labels: Ints, weights: Floats, totals: Floats) -> None:
    # Measured from one of a class's own values, one pass loses nothing to cancellation.
    counts, squared_weights, anchors = totals[0], totals[1], totals[2]
    sums, squares = totals[3], totals[4]
    sets, size, width = rows.shape
    for m in range(sets):
        for i in range(size):
            k, weight = labels[m, i], weights[m, i]
            for j in range(width):
                value = rows[m, i, j]
                if math.isnan(value):
                    continue
                if counts[m, k, j] == 0:
                    anchors[m, k, j] = value
                deviation = value - anchors[m, k, j]
                counts[m, k, j] += weight
                squared_weights[m, k, j] += weight * weight
                sums[m, k, j] += weight * deviation
                squares[m, k, j] += weight * deviation * deviation


@simd_kernel
def _add_log_densities(
    rows: Floats, means: Floats, scales: Floats, peaks: Floats, logs: Floats
) -> None:
    """Add peak - z² / 2 to `logs` (K, n), where z = (value - mean) * scale."""
    values = np.empty(_ROWS_PER_BLOCK)
    for start in range(0, rows.shape[0], _ROWS_PER_BLOCK):
        block = rows[start : start + _ROWS_PER_BLOCK]
        for j in range(rows.shape[1]):
            if scales[0, j] == 0:  # a skipped feature
                continue
            for i in range(len(block)):
                values[i] = block[i, j]
            for k in range(len(means)):
                mean, scale, peak = means[k, j], scales[k, j], peaks[k, j]
                totals = logs[k, start : start + _ROWS_PER_BLOCK]
                for i in range(len(block)):
                    z = (values[i] - mean) * scale
                    drop = 0.5 * z * z
                    term = peak - (drop if drop < _LARGEST_DROP else _LARGEST_DROP)
                    totals[i] += 0.0 if math.isnan(z) else term
