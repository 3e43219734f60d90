"""A scikit-learn classifier that was fitted elsewhere, as a rule."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bayessim.classifiers.external.decisions import keeps_own_decisions
from bayessim.classifiers.external.forms import checked_form
from bayessim.classifiers.external.layouts import FrameLayout
from bayessim.classifiers.external.predictions import Predictions
from bayessim.classifiers.external.region import Region
from bayessim.classifiers.fits import FitFailed
from bayessim.core import InputError, Population, Problem, QuadraticScores, Rule
from bayessim.core.errors import suggest
from bayessim.numerics.arrays import Floats
from bayessim.numerics.decision import ranking_loss

_NO_CHANGE = 1e-9  # in a log probability


class ModelRule(Rule):
    """Its probabilities are sent through the costs, unless it keeps its own decisions."""

    def __init__(self, estimator: Any, problem: Problem, trial: Floats) -> None:
        self.population, self.actions = problem.population, problem.actions
        self._predictions = _accepted_predictions(estimator, problem.population, trial)
        if self._predictions.overrules_its_probabilities(trial):
            self._predictions = replace(self._predictions, own_decisions=True)
        costs = problem.costs
        self.loss = costs.loss if self._predictions.gives_posteriors else ranking_loss(costs.matrix)
        self.has_probabilities = hasattr(estimator, "predict_proba")
        self._region = Region.of(trial, problem.population)
        self.form = checked_form(self._predictions, self._region)

    @cached_property
    def probability_form(self) -> QuadraticScores | None:
        if not self._predictions.own_decisions:
            return self.form
        return checked_form(self._predictions.as_posteriors(), self._region)

    def scores(self, rows: Floats) -> Floats:
        return self._predictions(rows) if len(rows) else np.empty((0, len(self.loss)))

    def log_probabilities(self, rows: Floats) -> Floats:
        return self._predictions.as_posteriors()(rows)

    def __repr__(self) -> str:
        name = type(self._predictions.estimator).__name__
        return f"ModelRule({name}, actions={list(self.actions)})"


def _accepted_predictions(estimator: Any, population: Population, trial: Floats) -> Predictions:
    """Its predictions from the first layout of the table that it accepts."""
    failures = []
    for predictions in _candidate_predictions(estimator, population):
        try:
            predictions(trial)
        except FitFailed as failure:
            failures.append(str(failure))
        else:
            return _with_heeded_levels(predictions, population, trial)
    raise InputError(
        f"The {type(estimator).__name__} cannot predict from the columns "
        f"{list(population.columns)[:12]}. {failures[0]}"
    )


def _candidate_predictions(estimator: Any, population: Population) -> list[Predictions]:
    labels = _labels(estimator, population.classes)
    own_decisions = keeps_own_decisions(estimator)
    columns = tuple(map(str, getattr(estimator, "feature_names_in_", ())))
    if not columns:
        return [Predictions(estimator, labels, None, own_decisions)]
    for name in columns:
        if name not in population.columns:
            message = f"The model was fitted to a column {name!r} that the population lacks."
            raise InputError(f"{message} {suggest(name, population.columns)}")
    levels = {name: own for name, own in population.levels.items() if name in columns}
    layouts = [FrameLayout(population.columns, columns, spelt_out) for spelt_out in (levels, {})]
    return [Predictions(estimator, labels, layout, own_decisions) for layout in layouts]


def _with_heeded_levels(
    predictions: Predictions, population: Population, trial: Floats
) -> Predictions:
    """An encoder may ignore unknown levels, so a column with no effect is tried the other way."""
    for name, levels in population.levels.items():
        layout = predictions.layout
        if layout is None or name not in (layout.shown or ()):
            continue
        column, moved = population.columns.index(name), trial.copy()
        moved[:, column] = (trial[:, column] + 1) % len(levels)
        if _tells_apart(predictions, trial, moved):
            continue
        spelt_out = dict(layout.spelt_out)
        if spelt_out.pop(name, None) is None:
            spelt_out[name] = levels
        other_way = replace(predictions, layout=replace(layout, spelt_out=spelt_out))
        with suppress(FitFailed):
            if _tells_apart(other_way, trial, moved):
                predictions = other_way
    return predictions


def _tells_apart(predictions: Predictions, rows: Floats, others: Floats) -> bool:
    posteriors = predictions.as_posteriors()
    return not np.allclose(posteriors(rows), posteriors(others), rtol=0, atol=_NO_CHANGE)


def _labels(estimator: Any, classes: tuple[str, ...]) -> np.ndarray:
    """The estimator's label for each class: the same name, or else the class's position."""
    own = np.asarray(estimator.classes_)
    names = [str(label) for label in own.tolist()]
    if own.dtype.kind == "f":
        names = [name if name in classes else name.removesuffix(".0") for name in names]
    if sorted(names) == sorted(classes):
        return own[[names.index(name) for name in classes]]
    if own.tolist() == list(range(len(classes))):
        return own
    raise InputError(
        f"The model has the classes {names[:12]}, and the problem {list(classes)[:12]}."
    )
