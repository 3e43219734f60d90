"""Fitting any scikit-learn classifier."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression

from bayessim.classifiers.assumed_priors import assumed_priors
from bayessim.classifiers.decisions import keeps_own_decisions
from bayessim.classifiers.extraction import checked_form
from bayessim.classifiers.fits import Each, Fits, Scorer, fit_each
from bayessim.classifiers.parts import global_generators_seeded, parts_of, seeded_clone, steps_of
from bayessim.classifiers.predictions import (
    Predictions,
    as_failure,
    shown_labels,
    with_shown_labels,
)
from bayessim.classifiers.reweighting import fit_to_priors, has_only_votes
from bayessim.classifiers.samples import Samples
from bayessim.numerics.arrays import Floats, Ints

_SOLVERS = ("sklearn.linear_model", "sklearn.svm", "sklearn.neural_network")


def fit_foreign(estimator: Any, samples: Samples, priors: Floats | None) -> Fits:
    """A fresh clone for each set, moved to `priors` unless it keeps its own decisions."""
    own_decisions = keeps_own_decisions(estimator)
    if own_decisions:
        priors = None
    by_name = any(hasattr(part, "transformers") for part in parts_of(estimator))
    columns = samples.columns if by_name else None
    names = shown_labels(estimator, samples.classes)
    if names.astype(str).tolist() != list(samples.classes):
        estimator = with_shown_labels(estimator, samples.classes, names)
    template = Predictions(estimator, names, columns, own_decisions)
    logistic = isinstance(steps_of(estimator)[-1], LogisticRegression)
    diagnostics = ["unconverged", "separated"] if logistic else ["unconverged"]
    fits = fit_each(samples, partial(_fit_one, template, priors, logistic), diagnostics)
    if template.gives_posteriors:
        return fits if priors is None else fits.moved_to(priors)
    has_both = own_decisions and hasattr(estimator, "predict_proba")
    return replace(fits, labels_only=True, unused=_posteriors_of(fits) if has_both else None)


def _fit_one(
    template: Predictions,
    priors: Floats | None,
    logistic: bool,
    rows: Floats,
    labels: Ints,
    seed: int,
) -> tuple[Scorer, dict[str, Any]]:
    found: dict[str, Any] = {}
    scorer: Scorer
    with as_failure(), global_generators_seeded(seed):
        fresh = replace(template, estimator=seeded_clone(template.estimator, seed))
        if priors is not None and has_only_votes(fresh.estimator):
            seen, scorer = fit_to_priors(fresh, rows, labels, priors, seed)
            found["priors"] = priors
        else:
            seen = fresh.fitted(fresh.estimator, rows, labels)
            form = checked_form(seen, rows)
            scorer = form or seen
            if priors is not None:
                found["priors"] = assumed_priors(seen, rows, labels, priors, form is not None)
    found["unconverged"] = _ran_out(steps_of(seen.estimator)[-1])
    if logistic:
        found["separated"] = (scorer(rows).argmax(axis=1) == labels).all()
    return scorer, found


def _posteriors_of(decisions: Fits) -> Fits:
    """The same fits, seen through `predict_proba`."""
    model: Any = decisions.model
    scorers = {m: replace(seen, own_decisions=False) for m, seen in model.scorers.items()}
    return replace(decisions, model=Each(scorers))


def _ran_out(final: Any) -> bool:
    """Whether a solver used all its iterations. Its warning could reach another thread's fit."""
    solves = type(final).__module__.startswith(_SOLVERS)
    most, used = getattr(final, "max_iter", None), getattr(final, "n_iter_", None)
    return bool(solves and most and used is not None and 0 < most <= np.max(used))
