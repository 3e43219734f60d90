"""Fitting any scikit-learn classifier."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import has_fit_parameter

from bayessim.classifiers.extraction import extract_form, steps_of
from bayessim.classifiers.fits import FitFailed, Fits, Scorer, fit_each
from bayessim.classifiers.samples import Samples
from bayessim.core import QuadraticScores
from bayessim.numerics.arrays import Floats, Ints, log, softmax

_SOLVERS = ("sklearn.linear_model", "sklearn.svm", "sklearn.neural_network")
_PROBES = 128
_LONGEST_CAUSE = 200


def fit_foreign(estimator: Any, samples: Samples, priors: Floats | None) -> Fits:
    """A fresh clone for each set. One that gives only labels meets `priors` by weighting rows."""
    labels_only = not hasattr(estimator, "predict_proba")
    logistic = isinstance(steps_of(estimator)[-1], LogisticRegression)
    fit_one = partial(_fit_one, estimator, samples, priors if labels_only else None, logistic)
    fits = fit_each(samples, fit_one, ["unconverged", *["separated"] * logistic])
    return replace(fits, labels_only=labels_only)


@dataclass(frozen=True, eq=False)
class _Predictions:
    """An estimator, seen through float rows and class positions."""

    estimator: Any
    names: Any  # (K,) the labels that it is shown
    columns: tuple[str, ...] | None  # None unless it picks columns by name

    def table(self, rows: Floats) -> Any:
        import pandas as pd

        # A copy, because a scaler with copy=False would write into rows that others share.
        return pd.DataFrame(rows, columns=self.columns, copy=True) if self.columns else rows.copy()

    @property
    def order(self) -> Ints:
        """The position of each class among the estimator's."""
        own = np.asarray(getattr(self.estimator, "classes_", np.sort(self.names))).tolist()
        return np.array([own.index(name) for name in self.names.tolist()])

    def _chances(self, table: Any) -> Floats:
        if hasattr(self.estimator, "predict_proba"):
            return np.asarray(self.estimator.predict_proba(table), dtype=float)[:, self.order]
        return (np.reshape(self.estimator.predict(table), (-1, 1)) == self.names).astype(float)

    def __call__(self, rows: Floats) -> Floats:
        with warnings.catch_warnings(action="ignore"), _as_failure():
            chances = self._chances(self.table(rows))
        if not ((chances >= 0).all() and (chances.sum(axis=1) > 0).all()):
            raise FitFailed("Its predictions are not probabilities or names of the classes.")
        return log(chances)


def _fit_one(
    template: Any,
    samples: Samples,
    priors: Floats | None,
    logistic: bool,
    rows: Floats,
    labels: Ints,
    seed: int,
) -> tuple[Scorer, dict[str, Any]]:
    seen = _prepared(template, samples, seed)
    rows, labels, weighting = _weighted(seen.estimator, rows, labels, priors, seed)
    with warnings.catch_warnings(action="ignore"), _as_failure():
        seen.estimator.fit(seen.table(rows), seen.names[labels], **weighting)
        scorer: Scorer = _checked_form(seen, rows) or seen
    found = {
        "unconverged": _ran_out(steps_of(seen.estimator)[-1]),
        "priors": _own_priors(seen, labels),
    }
    if logistic:
        found["separated"] = (scorer(rows).argmax(axis=1) == labels).all()
    return scorer, found


def _ran_out(final: Any) -> bool:
    """Whether a solver used all its iterations. Its warning could reach another thread's fit."""
    solves = type(final).__module__.startswith(_SOLVERS)
    most, used = getattr(final, "max_iter", None), getattr(final, "n_iter_", None)
    return bool(solves and most and used is not None and 0 < most <= np.max(used))


@contextmanager
def _as_failure() -> Iterator[None]:
    """Other people's code may fail in any way, and each time that is one failed fit."""
    try:
        yield
    except FitFailed:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:_LONGEST_CAUSE]
        raise FitFailed(f"{type(error).__name__}: {cause}") from error


def _prepared(template: Any, samples: Samples, seed: int) -> _Predictions:
    estimator = clone(template)
    parameters = estimator.get_params()
    unseeded = [n for n, v in parameters.items() if n.endswith("random_state") and v is None]
    if unseeded:
        states = np.random.SeedSequence(seed).generate_state(len(unseeded)) >> 1
        estimator.set_params(**dict(zip(unseeded, states.tolist(), strict=True)))
    numbered = all(re.fullmatch(r"0|-?[1-9][0-9]{0,8}", name) for name in samples.classes)
    names = np.array(samples.classes).astype(int if numbered else str)
    by_name = any(hasattr(value, "transformers") for value in parameters.values())
    return _Predictions(estimator, names, samples.columns if by_name else None)


def _weighted(
    estimator: Any, rows: Floats, labels: Ints, priors: Floats | None, seed: int
) -> tuple[Floats, Ints, dict[str, Floats]]:
    """Rows, labels and keywords for `fit` under which the classes have these priors."""
    if priors is None or np.abs(priors * len(labels) - np.bincount(labels)).max() < 1:
        return rows, labels, {}
    weights, keyword = (priors * len(labels) / np.bincount(labels))[labels], ""
    while isinstance(estimator, Pipeline):
        name, estimator = estimator.steps[-1]
        keyword += f"{name}__"
    if has_fit_parameter(estimator, "sample_weight"):
        return rows, labels, {f"{keyword}sample_weight": weights}
    # Each row is repeated in proportion to its weight, and the lightest appear once.
    copies = np.minimum(weights / weights.min(), 1000) + np.random.default_rng(seed).random(
        len(rows)
    )
    kept = np.repeat(np.arange(len(rows)), copies.astype(int))
    return rows[kept], labels[kept], {}


def _own_priors(seen: _Predictions, labels: Ints) -> Floats:
    """The class priors within its posteriors, which its own parameters may have set."""
    final = steps_of(seen.estimator)[-1]
    for name in ("priors_", "class_prior_"):
        if np.shape(getattr(final, name, ())) == seen.names.shape:
            return np.maximum(getattr(final, name)[seen.order], 1e-300)
    if hasattr(final, "class_log_prior_"):
        return np.exp(final.class_log_prior_)[seen.order]
    counts = np.bincount(labels).astype(float)
    weights = getattr(final, "class_weight", None)
    if isinstance(weights, str):
        counts[:] = 1
    elif weights is not None:
        counts *= compute_class_weight(weights, classes=seen.names, y=seen.names[labels])
    return counts / counts.sum()


def _checked_form(seen: _Predictions, rows: Floats) -> QuadraticScores | None:
    """Its form, if that repeats its own predictions on training rows and far beyond them."""
    form = extract_form(seen.estimator, rows)
    if form is None:
        return None
    order, curve = seen.order, form.quadratic
    curve = None if curve is None else curve[order]
    form = QuadraticScores(form.origin, form.constant[order], form.linear[order], curve)
    stretch = np.geomspace(0.1, 10, _PROBES)[:, None] * rows.std(axis=0)
    around = form.origin + stretch * np.random.default_rng(0).standard_normal(stretch.shape)
    probes = np.vstack([rows[:_PROBES], around])
    if hasattr(seen.estimator, "predict_proba"):
        return form if np.abs(softmax(form(probes)) - np.exp(seen(probes))).max() < 1e-6 else None
    if curve is not None:
        return None
    probes = np.vstack([probes, *_beside_boundaries(form, probes, rows.std(axis=0))])
    scores = form(probes)
    chosen = np.take_along_axis(scores, seen(probes).argmax(axis=1)[:, None], axis=1)[:, 0]
    return form if (chosen >= scores.max(axis=1) - 1e-12 * np.abs(scores).mean()).all() else None


def _beside_boundaries(form: QuadraticScores, probes: Floats, spread: Floats) -> list[Floats]:
    """Probes moved to either side of a linear boundary, the only place where a shift shows."""
    scores = form(probes)
    second, first = np.argsort(scores, axis=1)[:, -2:].T
    normals = (form.linear[first] - form.linear[second]) * spread
    lengths = np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-100)
    distances = np.diff(np.sort(scores, axis=1)[:, -2:]) / lengths
    return [probes - (distances + side) * normals / lengths * spread for side in (-1e-5, 1e-5)]
