"""Fitting any scikit-learn classifier: a fresh, seeded clone for each training set."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC, NuSVC

from bayessim.classifiers.builtin.base import Classifier
from bayessim.classifiers.builtin.logistic import Logistic
from bayessim.classifiers.capabilities import Capabilities
from bayessim.classifiers.external.decisions import keeps_own_decisions
from bayessim.classifiers.external.forms import checked_form
from bayessim.classifiers.external.labels import shown_labels, with_shown_labels
from bayessim.classifiers.external.layouts import layout_for
from bayessim.classifiers.external.named import with_names
from bayessim.classifiers.external.parts import (
    final_step,
    fitted_parts_of,
    global_generators_restored,
    is_from_library,
    is_search,
    parts_of,
    seed_global_generators,
    seeded_clones,
    with_defaults_stated,
)
from bayessim.classifiers.external.predictions import Predictions, as_failure
from bayessim.classifiers.external.priors.assumed import assumed_priors
from bayessim.classifiers.external.priors.reweighting import fit_to_priors, has_only_votes
from bayessim.classifiers.external.region import Region
from bayessim.classifiers.fits import FitFailed, Fits
from bayessim.classifiers.one_by_one import SingleFit, SingleFits, fit_one_by_one
from bayessim.classifiers.samples import Samples
from bayessim.core import Population
from bayessim.numerics.arrays import Floats, Ints

_ITERATIVE_MODULES = ("sklearn.linear_model", "sklearn.svm", "sklearn.neural_network")


def external_capabilities(estimator: Any) -> Capabilities:
    final = final_step(estimator)
    ours = final.capabilities() if isinstance(final, Classifier) else None
    # A support vector machine may be linear, but its time grows faster than its rows.
    keeps_rows = isinstance(final, SVC | NuSVC) or (ours is not None and not ours.parametric)
    return Capabilities(
        limit=estimator,
        batched=False,
        slow=True,
        parametric=False if keeps_rows else None,
        ignores_features=isinstance(final, DummyClassifier),
        takes_tables=final is estimator and ours is not None and ours.takes_tables,
        takes_gaps=True,
    )


def fit_external(estimator: Any, samples: Samples, priors: Floats | None) -> Fits:
    """Fit each set, and move the fits to `priors` unless the estimator keeps its own decisions."""
    estimator = with_defaults_stated(estimator)
    template = _template(estimator, samples)
    if template.own_decisions:
        priors = None
    report_separation = _may_be_separated(final_step(estimator))
    diagnostics = ["unconverged", "separated"] if report_separation else ["unconverged"]
    parts = list(parts_of(estimator))
    has_a_search = any(map(is_search, parts))
    # One fit then checks every parameter. A search, or a user's class, may try others.
    has_fixed_parameters = not has_a_search and all(map(is_from_library, parts))
    has_fitted = False
    clone_for = seeded_clones(template.estimator)

    def fit_one(rows: Floats, labels: Ints, seed: int) -> SingleFit:
        nonlocal has_fitted
        # Checking the same parameters again takes a sixth of a small fit.
        checks = config_context(skip_parameter_validation=has_fitted and has_fixed_parameters)
        seed_global_generators(seed)
        with checks, as_failure():
            fresh = replace(template, estimator=clone_for(seed))
            fit = _fit_one(fresh, priors, rows, labels, seed, samples.population)
        has_fitted = True
        if has_a_search:
            _check_searches(fit.estimator)
        found = {"unconverged": _ran_out_of_iterations(final_step(fit.estimator))}
        if report_separation:
            found["separated"] = _is_separated(fit, rows, labels)
        named = with_names(replace(template, estimator=fit.estimator), samples.classes)
        return replace(fit, diagnostics=found, estimator=named)

    with global_generators_restored():
        fits, model = fit_one_by_one(samples, fit_one, diagnostics)

    if hasattr(estimator, "predict_proba"):
        posteriors = {
            m: _as_posteriors(fit, samples.rows[m], samples.population)
            for m, fit in model.fits.items()
        }
        fits = replace(fits, separate_posteriors=replace(fits, model=SingleFits(posteriors)))
    if not template.gives_posteriors:
        return replace(fits, labels_only=True)
    return fits if priors is None else fits.moved_to(priors)


def _check_searches(fitted: Any) -> None:
    """One that can score no candidate only warns, and goes on with its first."""
    for part in fitted_parts_of(fitted):
        if is_search(part) and np.isnan(getattr(part, "best_score_", 0)):
            raise FitFailed(
                "Its search could score no candidate. Check that its scoring suits these classes, "
                "and that each fold can hold them all."
            )


def _template(estimator: Any, samples: Samples) -> Predictions:
    """The unfitted estimator, with the labels and the kind of table that it is to be shown."""
    names = shown_labels(estimator, samples.classes)
    if names.astype(str).tolist() != list(samples.classes):
        estimator = with_shown_labels(estimator, samples.classes, names)
    levels = {} if samples.population is None else samples.population.levels
    layout = layout_for(estimator, samples.columns, levels)
    return Predictions(estimator, names, layout, keeps_own_decisions(estimator))


def _fit_one(
    fresh: Predictions,
    priors: Floats | None,
    rows: Floats,
    labels: Ints,
    seed: int,
    population: Population | None,
) -> SingleFit:
    region = Region.of(rows, population)
    if priors is not None and has_only_votes(fresh.estimator):
        fit = fit_to_priors(fresh, rows, labels, priors, seed)
        if not isinstance(fit.score_function, Predictions):
            return fit
        return replace(fit, form=checked_form(fit.score_function, region))
    fitted = fresh.fitted(fresh.estimator, rows, labels)
    if fitted.overrules_its_probabilities(rows):
        return SingleFit(replace(fitted, own_decisions=True), estimator=fitted.estimator)
    form = checked_form(fitted, region)
    own_priors = None
    if priors is not None:
        own_priors = assumed_priors(fitted, rows, labels, priors, has_form=form is not None)
    return SingleFit(fitted, form, own_priors, estimator=fitted.estimator)


def _as_posteriors(fit: SingleFit, rows: Floats, population: Population | None) -> SingleFit:
    """The same fitted estimator, asked for its probabilities and not for its decisions."""
    if not isinstance(fit.score_function, Predictions):
        return fit
    posteriors, form = fit.score_function.as_posteriors(), fit.form
    if fit.score_function.own_decisions:
        form = checked_form(posteriors, Region.of(rows, population))
    return replace(fit, score_function=posteriors, form=form)


def _may_be_separated(final: Any) -> bool:
    if isinstance(final, Logistic):
        return not final.firth
    return isinstance(final, LogisticRegression)


def _is_separated(fit: SingleFit, rows: Floats, labels: Ints) -> bool:
    final = final_step(fit.estimator)
    if isinstance(final, Logistic):  # it knows of the rows that a sampler kept
        return bool(getattr(final, "separated_", False))
    return bool((fit.scores(rows).argmax(axis=1) == labels).all())


def _ran_out_of_iterations(final: Any) -> bool:
    """Read from its attributes, since a warning could reach another thread's fit."""
    if not type(final).__module__.startswith(_ITERATIVE_MODULES):
        return False
    allowed, used = getattr(final, "max_iter", None), getattr(final, "n_iter_", None)
    if allowed is None or used is None:
        return False
    return bool(0 < allowed <= np.max(used))  # -1 stands for no limit
