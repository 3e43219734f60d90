"""The errors that someone with only the training set would report."""

from typing import Any

import numpy as np

from bayessim.classifiers.fits import Fits
from bayessim.classifiers.rule import fit_samples
from bayessim.classifiers.samples import Samples
from bayessim.core import Problem
from bayessim.numerics.arrays import Floats, Ints
from bayessim.replication.risks import Found, decide
from bayessim.replication.training import Training


def in_sample_names(training: Training) -> list[str]:
    kinds = ["apparent"] * training.apparent + ["cv"] * bool(training.cross_validation)
    return [f"{kind}_{risk}" for kind in kinds for risk in ("error", "ecm")]


def in_sample(
    problem: Problem, training: Training, estimator: Any, samples: Samples, fits: Fits, which: Ints
) -> Found:
    """`*_error` stands beside the TPM and `*_ecm` beside the ECM.

    Classes are weighted by the priors that the classifier was given. A cross-validated error is
    NaN where the fit failed in any fold.
    """
    priors = training.priors(problem)
    row_weights = (samples.proportions if priors is None else priors) / np.maximum(
        samples.counts, 1
    )
    if training.apparent:
        error, ecm = _losses(problem, fits, samples, row_weights, which)
        yield which, {"apparent_error": error, "apparent_ecm": ecm}
    if training.cross_validation:
        totals = np.zeros((2, len(which)))
        for kept, held in samples[which].folds(training.cross_validation):
            refits, losses = fit_samples(estimator, kept, priors), np.full_like(totals, np.nan)
            if len(fitted := refits.fitted):
                losses[:, fitted] = _losses(problem, refits, held, row_weights[which], fitted)
            totals += losses
        yield which, {"cv_error": totals[0], "cv_ecm": totals[1]}


def _losses(problem: Problem, fits: Fits, on: Samples, row_weights: Floats, which: Ints) -> Floats:
    """Weighted errors and costs (2, m) over the rows of `on`."""
    costs, labels = problem.costs, on.labels[which]
    actions = decide(fits.scores(on.rows[which], which), fits.loss(costs.matrix))
    weights = np.take_along_axis(row_weights[which], labels, axis=1)
    return np.array(
        [(t[labels, actions] * weights).sum(axis=1) for t in (costs.wrong, costs.matrix)]
    )
