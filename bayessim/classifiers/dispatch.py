"""The one place that tells our classifiers from users' estimators."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from bayessim.classifiers.builtin.base import Classifier, is_builtin
from bayessim.classifiers.capabilities import Capabilities
from bayessim.classifiers.external.fitting import external_capabilities, fit_external
from bayessim.classifiers.fits import GAPS_REFUSED, Fits
from bayessim.classifiers.samples import Samples
from bayessim.numerics.arrays import Floats


def capabilities_of(estimator: Any) -> Capabilities:
    return estimator.capabilities() if is_builtin(estimator) else external_capabilities(estimator)


def fit_samples(estimator: Any, samples: Samples, priors: Floats | None = None) -> Fits:
    """Fit any classifier to each training set, and move it to `priors` if they are given."""
    if not is_builtin(estimator):
        return fit_external(estimator, samples, priors)
    fits = _fit_builtin(estimator, samples)
    fits = replace(fits, estimator_at=partial(estimator.fitted_copy, samples, fits))
    return fits if priors is None else fits.moved_to(priors)


def _fit_builtin(classifier: Classifier, samples: Samples) -> Fits:
    own_seed = getattr(classifier, "random_state", None)
    if isinstance(own_seed, int):
        samples = samples.with_seed(own_seed)
    if classifier.capabilities().takes_gaps or not samples.has_gaps.any():
        return classifier.fit_many(samples)

    # Zeros keep the stack's arithmetic finite, and the sets that hold them count as failed.
    fits = classifier.fit_many(replace(samples, rows=np.nan_to_num(samples.rows)))
    failures = list(fits.failures)
    for m in np.flatnonzero(samples.has_gaps):
        failures[m] = f"The training set has missing values. {GAPS_REFUSED}"
    return replace(fits, failures=failures)
