"""What fitting a stack of training sets yields."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Protocol, Self

import numpy as np

from bayessim.classifiers.samples import Samples
from bayessim.core import InputError, Scores
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.decision import ranking_loss

ONLY = np.zeros(1, dtype=np.intp)  # `which`, for a stack of one fit

GAPS_REFUSED = "This classifier takes none; put it in a pipeline after an imputer."


class FitFailed(InputError):
    """The training set cannot support the classifier; the message says why.

    Examples
    --------
    >>> import bayessim as bs
    >>> try:
    ...     bs.KNN(k=5).fit([[0], [1]], ["a", "b"])
    ... except bs.FitFailed as failure:
    ...     print(failure)
    k is 5, but the training set has 2 rows.
    """


class Model(Protocol):
    """M fitted classifiers. `which` (m,) picks some that did not fail.

    `Scores` is the model of those whose scores are linear or quadratic, which is to have a *form*.
    """

    def scores(self, rows: Floats, which: Ints) -> Floats:
        """Log posteriors (K, m, P) up to a constant, at rows (m, P, d) or shared rows (1, P, d).

        A model that takes no missing values gives NaN for a row that has one.
        """

    def forms(self, which: Ints) -> tuple[Ints, Scores] | None:
        """Those of `which` that are linear or quadratic on complete rows, with their forms."""


@dataclass(frozen=True, eq=False)
class Fits:
    """One classifier fitted to each of M training sets."""

    model: Model
    failures: Sequence[str]  # the cause for each set; empty where the fit succeeded
    priors: Floats  # (M, K) the class priors within the model's posteriors
    diagnostics: Mapping[str, Floats] = field(default_factory=dict)  # each (M,)
    offsets: Floats | None = None  # (M, K) added to the scores
    labels_only: bool = False  # the scores rank the classes, but are not log posteriors
    # For a classifier that has posteriors, but does not decide by them alone.
    separate_posteriors: "Fits | None" = None
    estimator_at: Callable[[int], Any] | None = None  # makes what `estimator` returns

    @classmethod
    def of(
        cls,
        samples: Samples,
        model: Model,
        failures: Sequence[str] | None = None,
        diagnostics: Mapping[str, Any] | None = None,
    ) -> Self:
        """With priors from the training sets. A missing class comes before any other failure."""
        causes = missing_classes(samples)
        if failures is not None:
            causes = [first or second for first, second in zip(causes, failures, strict=True)]
        return cls(model, causes, samples.proportions, diagnostics or {})

    @property
    def fitted(self) -> Ints:
        """Positions of the fits that succeeded."""
        return np.flatnonzero([not cause for cause in self.failures])

    @property
    def posteriors(self) -> "Fits | None":
        """Fits whose scores are log posteriors; None if the classifier has none."""
        if self.separate_posteriors is not None:
            return self.separate_posteriors
        return None if self.labels_only else self

    def estimator(self, m: int) -> Any:
        """The scikit-learn estimator as it was fitted to set m, before any move to other priors."""
        return None if self.estimator_at is None else self.estimator_at(int(m))

    def moved_to(self, priors: Floats) -> Self:
        """Posteriors under other class priors: τ_k(x) priors[k] / own priors[k], normalised."""
        moved = replace(self, offsets=np.log(priors / self.priors))
        if self.separate_posteriors is None:
            return moved
        return replace(moved, separate_posteriors=self.separate_posteriors.moved_to(priors))

    def scores(self, rows: Floats, which: Ints) -> Floats:
        """As `Model.scores`, but a missing value that the model cannot take is a failure."""
        scores = self.model.scores(rows, which)
        if np.isnan(rows).any() and np.isnan(scores[0]).any():
            raise FitFailed(f"The cases to classify have missing values. {GAPS_REFUSED}")
        if self.offsets is not None:
            scores += self.offsets[which].T[..., None]
        return scores

    def forms(self, which: Ints) -> tuple[Ints, Scores] | None:
        """As `Model.forms`. They say nothing of rows that have missing values."""
        found = self.model.forms(which) if len(which) else None
        if found is None or self.offsets is None:
            return found
        which, forms = found
        return which, replace(forms, constant=forms.constant + self.offsets[which])

    def loss(self, costs: Floats) -> Floats:
        """The loss (K, A) that the scores go through: the costs, unless they only rank classes."""
        return ranking_loss(costs) if self.labels_only else costs


def missing_classes(samples: Samples) -> list[str]:
    """For each set, the failure that a class with no rows causes, or an empty string."""
    causes = [""] * len(samples)
    is_missing = samples.counts == 0
    for m in np.flatnonzero(is_missing.any(axis=1)):
        name = samples.classes[is_missing[m].argmax()]
        causes[m] = f"Class {name!r} is missing from the training set."
    return causes
