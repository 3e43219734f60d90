"""Naive Bayes on a study's training sets, whose levels are numbers in an array."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from bayessim.classifiers.builtin.naive_bayes.fit import (
    GAP,
    Coded,
    add_log_chances,
    binary_columns,
    fit_columns,
)
from bayessim.classifiers.builtin.naive_bayes.inputs import read_only
from bayessim.classifiers.builtin.naive_bayes.normals import Normals
from bayessim.classifiers.builtin.scatter import class_scatter
from bayessim.classifiers.fits import Fits
from bayessim.classifiers.normal_samples import NormalSamples
from bayessim.classifiers.samples import Samples
from bayessim.core import Scores
from bayessim.numerics.arrays import Bools, Floats, Ints

# Stands for log 0. A rule must act on every case, and with this it ranks classes that are all
# impossible as a vanishing α would.
_NEVER = -1e6


@dataclass(frozen=True, eq=False)
class _Model:
    """The `Model` of M fits. Each has its own choice of categorical columns."""

    priors: Floats  # (M, K)
    normals: Normals  # which skip the categorical columns
    normal_forms: Scores  # the priors and the normals together
    all_normal: Bools  # (M,)
    levels: Mapping[int, Floats]  # by column, its sorted values
    log_chances: Mapping[int, Floats]  # by column, (M, K, codes)

    def scores(self, rows: Floats, which: Ints) -> Floats:
        scores = self.normal_forms.scores(rows, which)
        # A form gives NaN for a row with a gap, so such rows are scored feature by feature.
        incomplete = np.isnan(scores[0])
        for position in np.flatnonzero(incomplete.any(axis=1)):
            m, cases = which[position], incomplete[position]
            own_rows = rows[position if len(rows) > 1 else 0]
            logs = self.normals.log_likelihood(read_only(own_rows[cases]), m)
            scores[:, position, cases] = logs + np.log(self.priors[m])[:, None]

        for column, log_chances in self.log_chances.items():
            codes = _codes(rows[..., column], self.levels[column])
            add_log_chances(scores, log_chances[which], codes)
        return scores

    def forms(self, which: Ints) -> tuple[Ints, Scores] | None:
        which = which[self.all_normal[which]]
        return self.normal_forms.forms(which) if len(which) else None


def fit_stack(samples: Samples, alpha: float, marked: Bools) -> Fits:
    """The population's finite features have levels, as do the columns (d,) that are `marked`."""
    has_levels = marked.copy()
    has_levels[list(samples.supports)] = True
    if isinstance(samples, NormalSamples) and not has_levels.any():
        normals = Normals.of_moments(samples.counts, *class_scatter(samples, "diagonal"))
        return _fits(samples, normals, np.ones(len(samples), dtype=bool), {}, {})
    rows = read_only(samples.rows)
    categorical = has_levels | binary_columns(rows)

    levels, coded = {}, {}
    for column in np.flatnonzero(categorical.any(axis=0)).tolist():
        values = np.where(categorical[:, column, None], rows[..., column], np.nan)
        declared = column in samples.supports
        if declared:
            levels[column] = samples.supports[column]
        else:
            levels[column] = np.unique(values[~np.isnan(values)])
        codes, count = _codes(values, levels[column]), len(levels[column])
        codes[codes == count] = GAP  # a value that the deployed population never takes
        coded[column] = Coded(codes, count, declared)

    normals, frequencies = fit_columns(rows, coded, samples.labels, len(samples.classes))
    normals = replace(normals, variances=np.where(categorical[:, None], np.inf, normals.variances))
    log_chances = {key: fit.log_chances(alpha, _NEVER) for key, fit in frequencies.items()}
    return _fits(samples, normals, ~categorical.any(axis=1), levels, log_chances)


def _fits(
    samples: Samples,
    normals: Normals,
    all_normal: Bools,
    levels: Mapping[int, Floats],
    log_chances: Mapping[int, Floats],
) -> Fits:
    priors = samples.proportions
    model = _Model(priors, normals, normals.forms(priors), all_normal, levels, log_chances)
    return Fits.of(samples, model)


def _codes(values: Floats, levels: Floats) -> Ints:
    """Positions among the sorted levels; one past their end for any other number."""
    codes = np.searchsorted(levels, values)
    codes[np.append(levels, np.inf)[codes] != values] = len(levels)
    codes[np.isnan(values)] = GAP
    return codes
