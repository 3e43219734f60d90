"""Meeting known priors with a classifier that has no posterior to move: by weighting its rows."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from bayessim.classifiers.external.parts import final_step, is_sampler, parts_of
from bayessim.classifiers.external.predictions import Predictions
from bayessim.classifiers.external.priors.recalibration import Recalibration, held_out_scores
from bayessim.classifiers.fits import FitFailed
from bayessim.classifiers.one_by_one import SingleFit
from bayessim.numerics.arrays import Floats, Ints

_NO_CLASS_WEIGHTS = {"class_weight": None, "is_unbalance": False, "scale_pos_weight": 1}
_MOST_COPIES = 1000
_PROBE_ROWS = 24
_MAJORITY = 3  # extra copies of the favoured class, for each other class


def has_only_votes(estimator: Any) -> bool:
    """True if it gives labels, or bags classifiers that do; no prior moves a unanimous vote."""
    final = final_step(estimator)
    if isinstance(final, BaggingClassifier) and final.estimator is not None:
        return has_only_votes(final.estimator)
    return not hasattr(estimator, "predict_proba")


def fit_to_priors(
    predictions: Predictions, rows: Floats, labels: Ints, priors: Floats, seed: int
) -> SingleFit:
    """The fit of an unfitted estimator, with its scores under `priors`.

    Row weights replace its class weights. If it would undo them, its margins are recalibrated.
    """
    unweighted = _without_class_weights(predictions.estimator)
    if _follows_class_shares(predictions, unweighted, rows, labels):
        rows, labels, keywords = _weighted(unweighted, rows, labels, priors, seed)
        fitted = predictions.fitted(unweighted, rows, labels, **keywords)
        return SingleFit(fitted, priors=priors, estimator=fitted.estimator)
    if not hasattr(predictions.estimator, "decision_function"):
        # A fault of its own, if it has one, is the better cause to give.
        predictions.fitted(unweighted, rows, labels)
        raise FitFailed(
            "It gives only labels, and they do not follow the classes' shares of its rows, so it "
            "cannot be moved to known priors. Give it probabilities, or use bs.OwnDecisions."
        )
    fitted = predictions.fitted(predictions.estimator, rows, labels)
    scores = held_out_scores(fitted, rows, labels, Predictions.margins)
    recalibration = Recalibration.of(scores, labels, slope_bounds=(0, None))
    shift = np.log(priors * len(labels) / np.bincount(labels))
    intercepts = recalibration.intercepts + shift
    score_function = partial(_recalibrated, fitted, recalibration.slope, intercepts)
    return SingleFit(score_function, priors=priors, estimator=fitted.estimator)


def _recalibrated(
    predictions: Predictions, slope: float, intercepts: Floats, rows: Floats
) -> Floats:
    return slope * predictions.margins(rows) + intercepts


def _without_class_weights(estimator: Any) -> Any:
    estimator = clone(estimator)
    for part in parts_of(estimator):
        own = part.get_params(deep=False) if hasattr(part, "set_params") else {}
        neutral = {name: value for name, value in _NO_CLASS_WEIGHTS.items() if own.get(name)}
        if neutral:
            part.set_params(**neutral)
    return estimator


def _follows_class_shares(
    predictions: Predictions, estimator: Any, rows: Floats, labels: Ints
) -> bool:
    """When every class has the same rows, it must choose the class that has more copies of them.

    One that resamples, balances or favours a class fails for the rarest class or the commonest.
    """
    if any(map(_resamples, parts_of(estimator))):
        return False
    probes = rows[np.linspace(0, len(rows) - 1, min(len(rows), _PROBE_ROWS)).astype(int)]
    by_count = np.argsort(np.bincount(labels), kind="stable")
    rarest, commonest = by_count[0], by_count[-1]
    for favoured in (rarest, commonest):
        extra_copies = np.repeat(favoured, _MAJORITY * (len(by_count) - 1))
        classes = np.append(by_count, extra_copies)
        copies = np.repeat(probes, len(classes), axis=0)
        try:
            fit = predictions.fitted(clone(estimator), copies, np.tile(classes, len(probes)))
            chosen = fit(probes).argmax(axis=1)
        except FitFailed:  # it needs more rows or more signal, so the probe shows nothing
            return True
        if np.mean(chosen == favoured) <= 0.5:
            return False
    return True


def _resamples(part: Any) -> bool:
    """imbalanced-learn's ensembles make their samplers only when they are fitted."""
    return is_sampler(part) or hasattr(part, "sampling_strategy")


def _weighted(
    estimator: Any, rows: Floats, labels: Ints, priors: Floats, seed: int
) -> tuple[Floats, Ints, dict[str, Floats]]:
    """Rows, labels and keywords for `fit` under which the classes have these priors."""
    wanted_counts, counts = priors * len(labels), np.bincount(labels)
    if np.abs(wanted_counts - counts).max() < 1:
        return rows, labels, {}
    weights = (wanted_counts / counts)[labels]
    prefix = ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        prefix += f"{name}__"
    if has_fit_parameter(estimator, "sample_weight"):
        return rows, labels, {f"{prefix}sample_weight": weights}
    # Each row is repeated in proportion to its weight, and the lightest appear once.
    copies = np.minimum(weights / weights.min(), _MOST_COPIES)
    rounded = (copies + np.random.default_rng(seed).random(len(rows))).astype(int)
    kept = np.repeat(np.arange(len(rows)), rounded)
    return rows[kept], labels[kept], {}
