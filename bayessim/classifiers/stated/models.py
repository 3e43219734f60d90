"""A scikit-learn classifier that was fitted elsewhere, as a rule."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayessim.classifiers.external.decisions import keeps_own_decisions
from bayessim.classifiers.external.forms import checked_form
from bayessim.classifiers.external.predictions import Predictions
from bayessim.classifiers.fits import FitFailed
from bayessim.core import InputError, Population, Problem, Rule
from bayessim.core.errors import suggest
from bayessim.core.frames import as_frame
from bayessim.numerics.arrays import Floats
from bayessim.numerics.decision import ranking_loss


@dataclass(frozen=True, eq=False, kw_only=True)
class _NamedLevels(Predictions):
    """For an estimator that was fitted to a table whose levels were spelt out."""

    population: Population

    def table(self, rows: Any) -> Any:
        return as_frame(self.population, rows)[list(self.columns or ())]


@dataclass(frozen=True, eq=False, kw_only=True)
class _ChosenColumns(Predictions):
    """For an estimator that was fitted to some of the columns, in any order."""

    positions: list[int]

    def table(self, rows: Any) -> Any:
        return super().table(rows[:, self.positions])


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
        if not isinstance(self._predictions, _NamedLevels):
            self.form = checked_form(self._predictions, trial)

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
            return predictions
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
    positions = [population.columns.index(name) for name in columns]
    coded = _ChosenColumns(estimator, labels, columns, own_decisions, positions=positions)
    if not population.levels.keys() & set(columns):
        return [coded]
    spelt = _NamedLevels(estimator, labels, columns, own_decisions, population=population)
    # An encoder may take codes for unknown levels without complaint, so names are tried first.
    return [spelt, coded]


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
