"""Naive Bayes fitted to a stack of training sets at once."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayessim.classifiers.fits import Fits
from bayessim.classifiers.gaussian import fit_gaussians
from bayessim.classifiers.naive_bayes_terms import level_logs, usable_moments
from bayessim.classifiers.samples import Samples
from bayessim.core import Scores
from bayessim.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class _Mixed:
    normals: Scores  # with the priors; zero on the categorical columns
    supports: Mapping[int, Floats]
    tables: Mapping[int, Floats]  # by column, (K, M, levels + 1)

    def scores(self, rows: Floats, which: Ints) -> Floats:
        scores = self.normals.scores(rows, which)
        for column, table in self.tables.items():
            codes = _codes(rows[..., column], self.supports[column])
            slots = codes + table.shape[2] * which[:, None]
            scores += table.reshape(len(table), -1).take(slots, axis=1)
        return scores

    def forms(self, which: Ints) -> None:
        return None


def fit_stack(samples: Samples, alpha: float) -> Fits:
    """Columns that can take only finitely many values are categorical; the rest are Gaussian."""
    fit = fit_gaussians(samples, "diagonal")
    counts = np.broadcast_to(samples.counts[..., None].astype(float), fit.means.shape)
    means, variances = usable_moments(counts, fit.means, fit.covariances)
    variances[..., list(samples.supports)] = np.inf
    origin = (samples.proportions[..., None] * means).sum(axis=1)
    centred = means - origin[:, None]
    linear = centred / variances
    spreads = np.log(np.where(np.isinf(variances), 1, variances))
    constant = np.log(samples.proportions) - (linear * centred + spreads).sum(axis=2) / 2
    normals = Scores(constant, origin, linear, -0.5 / variances)
    if not samples.supports:
        return Fits.of(samples, normals)
    tables = {column: _table(samples, column, alpha) for column in samples.supports}
    return Fits.of(samples, _Mixed(normals, samples.supports, tables))


def _table(samples: Samples, column: int, alpha: float) -> Floats:
    support = samples.supports[column]
    width = len(support) + 1
    cells = samples.slots * width + _codes(samples.rows[..., column], support)
    counts = np.bincount(cells.ravel(), minlength=samples.counts.size * width)
    logs = level_logs(counts.reshape(*samples.counts.shape, width)[..., :-1], alpha)
    return np.ascontiguousarray(logs.swapaxes(0, 1))


def _codes(values: Floats, support: Floats) -> Ints:
    """Positions in the sorted support; one past its end for any other value."""
    codes = np.searchsorted(support[:-1], values)
    return np.where(support[codes] == values, codes, len(support))
