"""What fitting a stack of training sets yields."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

import numpy as np

from bayessim.classifiers.samples import Samples
from bayessim.core import InputError, QuadraticScores, Scores
from bayessim.numerics.arrays import Floats, Ints

type Scorer = Callable[[Floats], Floats]  # rows (P, d) to log posteriors (P, K), up to a constant


class FitFailed(InputError):
    """The training set cannot support the classifier; the message says why."""


class Model(Protocol):
    """M fitted classifiers. `which` (m,) picks some that did not fail."""

    def scores(self, rows: Floats, which: Ints) -> Floats:
        """Log posteriors (K, m, P) up to a constant, at rows (m, P, d) or shared rows (1, P, d)."""

    def forms(self, which: Ints) -> tuple[Ints, Scores] | None:
        """Those of `which` that are linear or quadratic, with their forms."""


@dataclass(frozen=True, eq=False)
class Fits:
    """One classifier fitted to each of M training sets."""

    model: Model
    failures: Sequence[str]  # the cause for each set; empty where the fit succeeded
    priors: Floats  # (M, K) the class priors within the model's posteriors
    diagnostics: Mapping[str, Floats] = field(default_factory=dict)  # each (M,)
    labels_only: bool = False  # the scores rank the classes, but are not log posteriors
    offsets: Floats | None = None  # (M, K) added to the scores
    unused: "Fits | None" = None  # the posteriors of classifiers that keep their own decisions

    @classmethod
    def of(
        cls,
        samples: Samples,
        model: Model,
        failures: Sequence[str] | None = None,
        **diagnostics: Floats,
    ) -> Self:
        """With priors from the training sets. A missing class comes before any other failure."""
        causes = missing_classes(samples)
        if failures is not None:
            causes = [first or second for first, second in zip(causes, failures, strict=True)]
        return cls(model, causes, samples.proportions, diagnostics)

    @property
    def fitted(self) -> Ints:
        """Positions of the fits that succeeded."""
        return np.flatnonzero([not cause for cause in self.failures])

    @property
    def posteriors(self) -> "Fits | None":
        """Fits whose scores are log posteriors; None if the classifier has none."""
        return self.unused if self.labels_only else self

    def moved_to(self, priors: Floats) -> Self:
        """Posteriors under other class priors: τ_k(x) priors[k] / own priors[k], normalised."""
        return replace(self, offsets=np.log(priors / self.priors))

    def scores(self, rows: Floats, which: Ints) -> Floats:
        scores = self.model.scores(rows, which)
        if self.offsets is not None:
            scores += self.offsets[which].T[..., None]
        return scores

    def forms(self, which: Ints) -> tuple[Ints, Scores] | None:
        found = self.model.forms(which) if len(which) else None
        if found is None or self.offsets is None:
            return found
        which, forms = found
        return which, replace(forms, constant=forms.constant + self.offsets[which])

    def loss(self, costs: Floats) -> Floats:
        """The loss (K, A) that the scores go through: the costs, unless they only rank classes."""
        if not self.labels_only:
            return costs
        loss = 1 - np.eye(*costs.shape)
        loss[:, len(loss) :] = 2
        return loss


@dataclass(frozen=True, eq=False)
class Each:
    """Classifiers that were fitted one at a time, by position."""

    scorers: Mapping[int, Scorer]

    def scores(self, rows: Floats, which: Ints) -> Floats:
        each = [self.scorers[m](rows[i % len(rows)]).T for i, m in enumerate(which)]
        return np.stack(each, axis=1)

    def forms(self, which: Ints) -> tuple[Ints, Scores] | None:
        forms = {m: f for m in which if isinstance(f := self.scorers[m], QuadraticScores)}
        return (np.array(list(forms)), Scores.stack(list(forms.values()))) if forms else None


def fit_each(
    samples: Samples,
    fit_one: Callable[[Floats, Ints, int], Scorer | tuple[Scorer, Mapping[str, Floats | float]]],
    diagnostics: Sequence[str] = (),
) -> Fits:
    """Fit set by set. `fit_one(rows, labels, seed)` raises `FitFailed`, or returns a scorer, alone
    or with the named diagnostics and any `priors` other than the training set's.
    """
    failures, scorers = missing_classes(samples), {}
    found = {name: np.full(len(samples), np.nan) for name in diagnostics}
    found["priors"] = samples.proportions
    for m in (m for m, cause in enumerate(failures) if not cause):
        try:
            fit = fit_one(samples.rows[m], samples.labels[m], int(samples.seeds[m]) % 2**32)
        except FitFailed as failure:
            failures[m] = str(failure)
            continue
        scorers[m], own = fit if isinstance(fit, tuple) else (fit, {})
        for name, value in own.items():
            found[name][m] = value
    return Fits(Each(scorers), failures, found.pop("priors"), found)


def missing_classes(samples: Samples) -> list[str]:
    """For each set, the failure that a class with no rows causes, or an empty string."""
    causes = [""] * len(samples)
    for m, k in np.argwhere(samples.counts == 0)[::-1]:
        causes[m] = f"Class {samples.classes[k]!r} is missing from the training set."
    return causes
