"""The two kinds of factor in naive Bayes: a normal density, and a table of frequencies."""

import math
from dataclasses import dataclass

import numpy as np

from bayessim.numerics.arrays import Floats, Ints, log
from bayessim.numerics.jit import kernel, simd_kernel

# Stands for log 0. Being finite, it ranks classes that are all impossible as alpha -> 0 would.
NEVER = -1e6
# The variance of a feature that is constant within a class, as a share of its overall variance.
_SPIKE = 1e-9
_BLOCK = 512


def level_logs(counts: Ints, alpha: float) -> Floats:
    """log (count + α) / (n_k + α L) for counts (..., K, L), then a column for a new level.

    A new level is taken as one more with no rows. With α = 0, what no class has shown says nothing.
    """
    levels = counts.shape[-1]
    counts = np.concatenate([counts, np.zeros((*counts.shape[:-1], 1))], axis=-1)
    rows = counts.sum(axis=-1, keepdims=True)
    sizes = np.append(np.full(levels, levels), levels + 1)
    if alpha > 0:
        return np.log((counts + alpha) / (rows + alpha * sizes))
    logs = np.maximum(log(counts), NEVER) - np.log(np.maximum(rows, 1))
    return np.where(rows > 0, logs, -np.log(sizes)) * counts.any(axis=-2, keepdims=True)


def usable_moments(counts: Floats, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
    """Means and positive variances (..., K, d), with stand-ins that follow each feature's units.

    A class with one value takes the pooled variance, and one with none the overall moments.
    A constant feature gets the same density in every class, and so has no effect.
    """

    def average(values: Floats, weights: Floats) -> Floats:
        return (values * weights).sum(-2, keepdims=True) / weights.sum(-2, keepdims=True).clip(1)

    anchor = np.where(counts > 0, means, -np.inf).max(axis=-2, keepdims=True)
    anchor[np.isinf(anchor)] = 0
    offsets = np.where(counts > 0, means - anchor, 0)
    centre = average(offsets, counts)
    pooled = average(variances, np.maximum(counts - 1, 0))
    overall = pooled + average((offsets - centre) ** 2, counts)
    variances = np.where(counts > 1, variances, np.where(counts > 0, pooled, overall))
    variances = np.where(variances > 0, variances, _SPIKE * overall)
    return np.where(counts > 0, means, anchor + centre), np.where(overall > 0, variances, np.inf)


@dataclass(frozen=True, eq=False)
class Normals:
    """Independent normal features. A variance of inf marks a constant one, which is skipped."""

    means: Floats  # (K, d)
    variances: Floats  # (K, d)

    @classmethod
    def fit(cls, rows: Floats, labels: Ints, classes: int) -> "Normals":
        """With the divisor n_k - 1, where n_k counts the values that are not NaN."""
        counts, anchors, sums, squares = np.zeros((4, classes, rows.shape[1]))
        _accumulate(rows, labels, counts, anchors, sums, squares)
        shifts = sums / np.maximum(counts, 1)
        variances = np.maximum(squares - shifts * sums, 0) / np.maximum(counts - 1, 1)
        return cls(*usable_moments(counts, anchors + shifts, variances))

    def log_likelihood(self, rows: Floats) -> Floats:
        """Shape (K, n), summed over the values of rows (n, d) that are not NaN."""
        logs = np.zeros((len(self.means), len(rows)))
        _add_densities(rows, self.means, self.variances**-0.5, logs)
        return logs


@kernel
def _accumulate(
    rows: Floats, labels: Ints, counts: Floats, anchors: Floats, sums: Floats, squares: Floats
) -> None:
    # Measured from one of a class's own values, one pass loses nothing to cancellation.
    for i in range(rows.shape[0]):
        k = labels[i]
        for j in range(rows.shape[1]):
            value = rows[i, j]
            if not math.isnan(value):
                if counts[k, j] == 0:
                    anchors[k, j] = value
                value -= anchors[k, j]
                counts[k, j] += 1
                sums[k, j] += value
                squares[k, j] += value * value


@simd_kernel
def _add_densities(rows: Floats, means: Floats, scales: Floats, logs: Floats) -> None:
    peaks = np.log(scales / math.sqrt(2 * math.pi))
    values = np.empty(_BLOCK)
    for start in range(0, rows.shape[0], _BLOCK):
        size = min(_BLOCK, rows.shape[0] - start)
        for j in range(rows.shape[1]):
            if scales[0, j] == 0:
                continue
            for i in range(size):
                values[i] = rows[start + i, j]
            for k in range(len(means)):
                mean, scale, peak = means[k, j], scales[k, j], peaks[k, j]
                totals = logs[k, start : start + size]
                for i in range(size):
                    z = (values[i] - mean) * scale
                    totals[i] += 0.0 if math.isnan(z) else peak - min(0.5 * z * z, 1e300)
