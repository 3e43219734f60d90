"""A scikit-learn classifier that was fitted elsewhere, as a rule."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayessim.classifiers.external.decisions import keeps_own_decisions
from bayessim.classifiers.external.forms import checked_form
from bayessim.classifiers.external.predictions import Predictions
from bayessim.classifiers.external.region import Region
from bayessim.classifiers.fits import FitFailed
from bayessim.core import InputError, Population, Problem, QuadraticScores, Rule
from bayessim.core.errors import suggest
from bayessim.core.frames import as_frame
from bayessim.numerics.arrays import Floats
from bayessim.numerics.decision import ranking_loss

_NO_CHANGE = 1e-9  # in a log probability


@dataclass(frozen=True, eq=False, kw_only=True)
class _ByName(Predictions):
    """For an estimator that was fitted to a table of some of the columns, in any order."""

    population: Population
    spelt_out: frozenset[str] = frozenset()  # columns whose levels it knows by name, not by code

    def table(self, rows: Any) -> Any:
        table = pd.DataFrame(rows, columns=list(self.population.columns), copy=True)
        if self.spelt_out:
            named = as_frame(self.population, rows)
            table = table.assign(**{name: named[name] for name in self.spelt_out})
        return table[list(self.columns or ())]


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
        self.form = self._form_of(self._predictions)

    @cached_property
    def probability_form(self) -> QuadraticScores | None:
        if not self._predictions.own_decisions:
            return self.form
        return self._form_of(self._predictions.as_posteriors())

    def _form_of(self, predictions: Predictions) -> QuadraticScores | None:
        if isinstance(predictions, _ByName) and predictions.spelt_out:
            return None
        return checked_form(predictions, self._region)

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
            return _with_heeded_levels(predictions, trial)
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
    coded = _ByName(estimator, labels, columns, own_decisions, population=population)
    with_levels = frozenset(population.levels.keys() & columns)
    return [replace(coded, spelt_out=with_levels), coded] if with_levels else [coded]


def _with_heeded_levels(predictions: Predictions, trial: Floats) -> Predictions:
    """An encoder may ignore unknown levels, so a column with no effect is tried the other way."""
    if not isinstance(predictions, _ByName):
        return predictions
    for name in predictions.columns or ():
        if name in predictions.population.levels and not _heeds(predictions, name, trial):
            other_way = replace(predictions, spelt_out=predictions.spelt_out ^ {name})
            with suppress(FitFailed):
                if _heeds(other_way, name, trial):
                    predictions = other_way
    return predictions


def _heeds(predictions: _ByName, name: str, trial: Floats) -> bool:
    """Whether any prediction changes when the column moves on by one level."""
    population, moved = predictions.population, trial.copy()
    column = population.columns.index(name)
    moved[:, column] = (trial[:, column] + 1) % len(population.levels[name])
    posteriors = predictions.as_posteriors()
    return not np.allclose(posteriors(trial), posteriors(moved), rtol=0, atol=_NO_CHANGE)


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
