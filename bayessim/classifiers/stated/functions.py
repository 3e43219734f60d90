"""A function of a DataFrame as a rule, with its answers checked."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayessim.core import InputError, Problem, Rule
from bayessim.core.errors import suggest
from bayessim.core.frames import as_frame
from bayessim.numerics.arrays import Floats, Ints, log
from bayessim.numerics.decision import ranking_loss

_SUM_TOLERANCE = 1e-3
_VALUES_IN_A_LONG_TRIAL = 2**17


def function_rule(function: Callable[..., Any], problem: Problem, trial: Floats) -> Rule:
    """The kind of rule that the function's answers at the `trial` rows call for."""
    rule: _FunctionRule = ActionRule(function, problem, trial)
    answers = rule.answers(trial)
    if answers.ndim == 1 and answers.dtype.kind == "f" and not _has_fractions(answers):
        # A risk that is 0 or 1 in most cases may be neither in a few.
        count = max(_VALUES_IN_A_LONG_TRIAL // trial.shape[1], len(trial))
        answers = rule.answers(problem.population.draw(count, np.random.default_rng(0))[0])
    if answers.ndim == 2 or _has_fractions(answers):
        rule = ProbabilityRule(function, problem, trial)
    rule.decide(trial)  # a faulty answer is refused here, not later
    return rule


def _has_fractions(answers: np.ndarray) -> bool:
    return answers.dtype.kind == "f" and bool((answers != answers.round()).any())


def _level_of_cases(given: Any) -> int | None:
    """The level of a Series' or a DataFrame's index that holds 0 to n - 1 in some order, if any."""
    if not isinstance(given, pd.Series | pd.DataFrame):
        return None
    for level in range(given.index.nlevels):
        labels = given.index.get_level_values(level).to_numpy()
        if labels.dtype.kind in "iu" and np.array_equal(np.sort(labels), np.arange(len(labels))):
            return level
    return None


class _FunctionRule(Rule):
    def __init__(self, function: Callable[..., Any], problem: Problem, trial: Floats) -> None:
        self.population, self.actions = problem.population, problem.actions
        costs = problem.costs
        self.loss = costs.loss if self.has_probabilities else ranking_loss(costs.matrix)
        self._function = function
        named = function.func if isinstance(function, partial) else function
        self._name = getattr(named, "__name__", type(named).__name__)
        # Keys of look-ups and groups may label the answers too, but they repeat when the cases do.
        self._case_level = _level_of_cases(self._called(np.vstack([trial, trial])))

    def _called(self, rows: Floats) -> Any:
        frame = as_frame(self.population, rows)
        try:
            return self._function(frame)
        except Exception as error:
            columns = list(self.population.columns)[:12]
            raise InputError(
                f"The rule {self._name} raised {type(error).__name__}: {error}. It is given all "
                f"cases at once, as a DataFrame with the columns {columns}."
            ) from error

    def answers(self, rows: Floats) -> np.ndarray:
        """What the function returns: (n,), or (n, K) in the order of the classes."""
        classes = list(self.population.classes)
        given = self._called(rows)
        if self._case_level is not None and isinstance(given, pd.Series | pd.DataFrame):
            # It may have grouped or sorted the cases.
            given = given.iloc[given.index.get_level_values(self._case_level).argsort()]
        if isinstance(given, pd.DataFrame) and sorted(map(str, given.columns)) == sorted(classes):
            given = given.rename(columns=str)[classes]
        answers = np.asarray(given)
        if answers.ndim == 0 and isinstance(given, str):
            return np.full(len(rows), given)
        if answers.shape == (len(rows), 1):
            return answers[:, 0]
        if answers.shape not in ((len(rows),), (len(rows), len(classes))):
            raise InputError(
                f"The rule {self._name} returned the shape {answers.shape} for {len(rows)} cases; "
                f"return an action for each, or a probability for each of {len(classes)} classes."
            )
        return answers

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._name}, actions={list(self.actions)})"


class ActionRule(_FunctionRule):
    """A function that names each case's action, which need not be a class."""

    has_probabilities = False

    def decide(self, rows: Floats) -> Ints:
        if not len(rows):
            return np.empty(0, dtype=np.intp)
        positions, distinct = pd.factorize(self.answers(rows), use_na_sentinel=False)
        return np.array([self._action(answer) for answer in distinct.tolist()])[positions]

    def scores(self, rows: Floats) -> Floats:
        """0 for the class that is named and -inf for the rest; all -inf for another action."""
        named = self.decide(rows)[:, None] == np.arange(len(self.population.classes))
        return np.where(named, 0.0, -np.inf)

    def _action(self, answer: Any) -> int:
        """By its name. With two classes, False and True (or 0 and 1) are also their positions."""
        names = [str(answer)]
        is_whole = isinstance(answer, int | float) and float(answer).is_integer()
        if is_whole and not isinstance(answer, bool):
            names.append(str(int(answer)))
        for name in names:
            if name in self.actions:
                return self.actions.index(name)
        classes = self.population.classes
        is_flag = len(classes) == 2 and is_whole and answer in (0, 1)
        may_be_a_name = not isinstance(answer, bool) and any(name.isdigit() for name in classes)
        if is_flag and not may_be_a_name:
            return int(answer)
        if isinstance(answer, float) and 0 < answer < 1:
            raise InputError(
                f"The rule {self._name} returned {answer!r}, though it had seemed to name actions. "
                "If it gives probabilities, return a column for each class."
            )
        raise InputError(
            f"The rule {self._name} returned {answer!r}, which is no action of this problem. "
            f"{suggest(answer, self.actions)} Any action besides the classes needs its costs."
        )


class ProbabilityRule(_FunctionRule):
    """A function that gives class probabilities, which are sent through the costs."""

    def scores(self, rows: Floats) -> Floats:
        classes = len(self.population.classes)
        if not len(rows):
            return np.empty((0, classes))
        answers = self.answers(rows)
        if answers.dtype.kind not in "biuf":
            raise InputError(f"The rule {self._name} returned a table that is not of numbers.")
        chances = answers.astype(float)
        if chances.ndim == 1:
            if classes > 2:
                remedy = f"return a probability for each of the {classes} classes, or an action"
                raise InputError(f"The rule {self._name} returned one number a case; {remedy}.")
            chances = np.column_stack([1 - chances, chances])
        sound = (chances >= 0).all(axis=1) & (np.abs(chances.sum(axis=1) - 1) < _SUM_TOLERANCE)
        if not sound.all():
            at = sound.argmin()
            raise InputError(
                f"The rule {self._name} returned {answers[at].tolist()} for the case "
                f"{rows[at].tolist()[:12]}; probabilities lie between 0 and 1, and sum to 1."
            )
        return log(chances)
