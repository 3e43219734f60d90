"""Anyone's estimator, seen through float rows and class positions, with its answers checked."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from bayessim.classifiers.external.layouts import FrameLayout
from bayessim.classifiers.external.parts import final_step, has_users_predict
from bayessim.classifiers.fits import FitFailed
from bayessim.numerics.arrays import Floats, Ints, log, softmax

_TIE_BREAKER = 1e-11
_TRIAL_ROWS = 256
_CLEARLY_LESS = 1e-4  # a probability that is lower by more than rounding
_LONGEST_CAUSE = 200
_SIGNS_OF_ANOTHER_FORMAT = (TypeError, AttributeError, IndexError, KeyError)
# Methods that may give log posteriors up to a constant; the last two are XGBoost's and LightGBM's.
_RAW_SCORES: list[tuple[str, dict[str, bool]]] = [
    ("decision_function", {}),
    ("predict_log_proba", {}),
    ("predict", {"output_margin": True}),
    ("predict", {"raw_score": True}),
]


@contextmanager
def as_failure() -> Iterator[None]:
    """Other people's code may fail in any way, and each time that is one failed fit."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (FitFailed, MemoryError):  # a lack of memory may pass, and says nothing of the fit
        raise
    except (Exception, SystemExit) as error:
        cause = " ".join(str(error).split())[:_LONGEST_CAUSE]
        raise FitFailed(f"{type(error).__name__}: {cause}") from error


def by_class(answer: Any) -> Floats:
    """Scores (n, K). With two classes, a method may give only the second's less the first's."""
    scores = np.asarray(answer, dtype=float)
    return np.column_stack([np.zeros(len(scores)), scores]) if scores.ndim == 1 else scores


def _trial_tables(rows: Any) -> list[Any]:
    """Some of the rows, and mixes of them, which show a threshold that no row is near."""
    if isinstance(rows, pd.DataFrame):  # its columns may be text
        return [rows]
    starts, ends = np.random.default_rng(0).choice(rows, (2, _TRIAL_ROWS))
    return [starts, starts + np.linspace(0, 1, _TRIAL_ROWS)[:, None] * (ends - starts)]


@dataclass(frozen=True, eq=False)
class Predictions:
    """Called on rows (P, d), it gives log posteriors (P, K), or 0 and -inf for labels alone."""

    estimator: Any
    names: Any  # (K,) the labels that it is shown
    layout: FrameLayout | None = None  # None for an array
    own_decisions: bool = False
    breaks_ties: bool = True  # as `predict` would, by amounts that matter to nothing else
    sorts_classes: bool = True  # as scikit-learn does; it matters only if it has no `classes_`

    @property
    def gives_posteriors(self) -> bool:
        return not self.own_decisions and hasattr(self.estimator, "predict_proba")

    @property
    def order(self) -> Ints:
        """The position of each class among the estimator's."""
        assumed = np.sort(self.names) if self.sorts_classes else self.names
        own = np.asarray(getattr(self.estimator, "classes_", assumed)).tolist()
        return np.array([own.index(name) for name in self.names.tolist()])

    def as_posteriors(self) -> Self:
        """Giving its probabilities as they are, whatever it decides."""
        return replace(self, own_decisions=False, breaks_ties=False)

    def fitted(self, estimator: Any, rows: Floats, labels: Ints, **keywords: Any) -> Self:
        """Fit `estimator` in place, and return its predictions under these names and columns."""
        try:
            with as_failure():
                estimator.fit(self.table(rows), self.names[labels], **keywords)
        except FitFailed as failure:
            if not isinstance(failure.__cause__, _SIGNS_OF_ANOTHER_FORMAT):
                raise
            cause = str(failure).rstrip(".")
            raise FitFailed(f"{cause}. {self._format_of(rows)}") from failure.__cause__
        return replace(self, estimator=estimator)._in_its_own_order(rows, labels)

    def _in_its_own_order(self, rows: Floats, labels: Ints) -> Self:
        """With no `classes_`, its probabilities may be sorted or in the problem's order."""
        if hasattr(self.estimator, "classes_") or not hasattr(self.estimator, "predict_proba"):
            return self

        def agreement(reading: Predictions) -> float:
            """How far a class's probability rises in its own rows. Class weights do not sway it."""
            chances = reading.probabilities(rows)
            return (chances - chances.mean(axis=0))[np.arange(len(labels)), labels].mean()

        in_order, unsorted = (replace(self, sorts_classes=sorts) for sorts in (True, False))
        return unsorted if agreement(unsorted) > agreement(in_order) + _CLEARLY_LESS else in_order

    def _format_of(self, rows: Any) -> str:
        table = "a DataFrame" if isinstance(self.table(rows), pd.DataFrame) else "an array"
        if self.names.dtype.kind != "U":
            return f"It is given X as {table}, and y as numbers."
        return f"It is given X as {table}, and y as names; for numbers, name the classes 0, 1, ..."

    def __call__(self, rows: Any) -> Floats:
        with as_failure():
            return self._log_posteriors(rows) if self.gives_posteriors else self._labels(rows)

    def overrules_its_probabilities(self, rows: Any) -> bool:
        """Whether a user's own `predict` passes over the likeliest class, as a threshold does."""
        if not (self.gives_posteriors and has_users_predict(final_step(self.estimator))):
            return False
        for trial in _trial_tables(rows):
            with suppress(FitFailed), as_failure():  # an encoder may refuse a mixed row
                chances = self.probabilities(trial)
                chosen = chances[self._labels(trial) == 0]
                if (chosen < chances.max(axis=1) - _CLEARLY_LESS).any():
                    return True
        return False

    def margins(self, rows: Any) -> Floats:
        """Its `decision_function`, with a column for each class."""
        with as_failure():
            scores = self._scores_from("decision_function", rows)
        if scores.shape != (len(rows), len(self.names)) or not np.isfinite(scores).all():
            raise FitFailed("Its decision_function does not give a finite score for each class.")
        return scores[:, self.order]

    def _scores_from(self, method: str, rows: Any, **keywords: bool) -> Floats:
        return by_class(getattr(self.estimator, method)(self.table(rows), **keywords))

    def table(self, rows: Any) -> Any:
        """Rows as the estimator takes them; a copy, which a scaler may write into."""
        return rows.copy() if self.layout is None else self.layout.frame(rows)

    def _labels(self, rows: Any) -> Floats:
        labels = np.asarray(self.estimator.predict(self.table(rows)))
        if labels.shape not in ((len(rows),), (len(rows), 1)):
            raise FitFailed("Its predict does not give one label for each row.")
        chosen = labels.reshape(-1, 1) == self.names
        if not chosen.any(axis=1).all():
            raise FitFailed(
                f"Its predictions are not names of the classes. {self._format_of(rows)}"
            )
        return np.where(chosen, 0.0, -np.inf)

    def probabilities(self, rows: Any) -> Floats:
        """Its `predict_proba` (P, K), with any zeros that rounding has left."""
        with as_failure():
            chances = self._checked_probabilities(rows).astype(float)[:, self.order]
        return chances / chances.sum(axis=1, keepdims=True)

    def _checked_probabilities(self, rows: Any) -> Any:
        given = np.asarray(self.estimator.predict_proba(self.table(rows)))
        if given.shape != (len(rows), len(self.names)):
            wanted = f"one probability for each row and each of the {len(self.names)} classes"
            raise FitFailed(f"Its predict_proba gives the wrong shape; it must give {wanted}.")
        chances = given.astype(float)
        if not (np.isfinite(chances).all() and chances.min() >= 0 and chances.any(axis=1).all()):
            raise FitFailed(
                "Its predictions are not probabilities: some are infinite, negative or missing, "
                "or a row is all 0."
            )
        return given

    def _log_posteriors(self, rows: Any) -> Floats:
        given = self._checked_probabilities(rows)
        chances = given.astype(float)
        if chances.all():
            logs = np.log(chances)
        else:
            precision = np.finfo(np.float32 if given.dtype == np.float32 else float).eps
            logs = self._before_rounding(rows, chances, float(precision))
        if self.breaks_ties:
            logs[np.arange(len(logs)), self._predicted_positions(rows, given)] += _TIE_BREAKER
        return logs[:, self.order]

    def _predicted_positions(self, rows: Any, chances: Floats) -> Ints:
        """What `predict` says, among the estimator's classes, at little further cost."""
        likeliest = chances.argmax(axis=1)
        if hasattr(self.estimator, "decision_function"):  # clipped margins may tie as probabilities
            is_highest = chances == chances.max(axis=1, keepdims=True)
            tied = np.flatnonzero(is_highest.sum(axis=1) > 1)
            if len(tied):
                labels = self._labels(rows.take(tied, axis=0))  # an array or a DataFrame
                likeliest[tied] = self.order[labels.argmax(axis=1)]
        return likeliest

    def _before_rounding(self, rows: Any, chances: Floats, precision: float) -> Floats:
        """Logs of probabilities, some of which are 0 and may have been rounded to it.

        Shares of votes are truly 0, and never tiny. A model that gives tiny values rounds others,
        so its raw scores are used; failing those, its zeros become the largest that would round.
        """
        least = np.where(chances > 0, chances, 1).min(axis=0)
        gives_tiny_values = least.min() < precision**0.5
        if gives_tiny_values or hasattr(self.estimator, "decision_function"):
            for scores in self._raw_scores(rows):
                sound = scores.shape == chances.shape and np.isfinite(scores).all()
                if sound and np.allclose(softmax(scores), chances, rtol=0, atol=1e-6):
                    return scores
        if gives_tiny_values:
            chances = np.where(chances > 0, chances, np.minimum(least, precision / 4))
        return log(chances)

    def _raw_scores(self, rows: Any) -> Iterator[Floats]:
        for method, keywords in _RAW_SCORES:
            with suppress(AttributeError, TypeError, ValueError):
                yield self._scores_from(method, rows, **keywords)
