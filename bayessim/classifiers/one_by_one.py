"""`Fits` for classifiers that can only be fitted to one training set at a time."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bayessim.classifiers.fits import FitFailed, Fits, missing_classes
from bayessim.classifiers.samples import Samples
from bayessim.core import QuadraticScores, Scores
from bayessim.numerics.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class SingleFit:
    """A classifier fitted to one training set."""

    # From rows (P, d) to log posteriors (P, K), up to a constant.
    score_function: Callable[[Floats], Floats]
    form: QuadraticScores | None = None  # equals `score_function` on complete rows, and quicker
    priors: Floats | None = None  # within its posteriors, if they are not the training set's
    diagnostics: Mapping[str, float] = field(default_factory=dict)
    estimator: Any = None

    def scores(self, rows: Floats) -> Floats:
        if self.form is None:
            return self.score_function(rows)
        scores = self.form(rows)
        incomplete = np.isnan(scores[:, 0])
        if incomplete.any():
            scores[incomplete] = self.score_function(rows[incomplete])
        return scores


@dataclass(frozen=True, eq=False)
class SingleFits:
    """The `Model` of fits that were made one by one, keyed by the position of their set."""

    fits: Mapping[int, SingleFit]

    def scores(self, rows: Floats, which: Ints) -> Floats:
        rows = np.broadcast_to(rows, (len(which), *rows.shape[1:]))
        scores = [self.fits[m].scores(own).T for m, own in zip(which, rows, strict=True)]
        return np.stack(scores, axis=1)

    def forms(self, which: Ints) -> tuple[Ints, Scores] | None:
        positions, forms = [], []
        for m in which:
            form = self.fits[m].form
            if form is not None:
                positions.append(m)
                forms.append(form)
        if not forms:
            return None
        return np.array(positions), Scores.stack(_of_one_shape(forms))

    def estimator_at(self, m: int) -> Any:
        return self.fits[m].estimator


def _of_one_shape(forms: list[QuadraticScores]) -> list[QuadraticScores]:
    """A parameter search may pick a linear model for one set and a quadratic one for the next."""
    shapes = {None if form.quadratic is None else form.quadratic.shape for form in forms}
    if len(shapes) == 1:
        return forms
    return [replace(form, quadratic=Scores.stack([form]).matrices[0]) for form in forms]


def fit_one_by_one(
    samples: Samples,
    fit_one: Callable[[Floats, Ints, int], SingleFit],
    diagnostic_names: Sequence[str],
) -> tuple[Fits, SingleFits]:
    """The fits and their model. `fit_one(rows, labels, seed)` may raise `FitFailed`."""
    failures, priors = missing_classes(samples), samples.proportions
    diagnostics = {name: np.full(len(samples), np.nan) for name in diagnostic_names}
    fits = {}
    for m in range(len(samples)):
        if failures[m]:
            continue
        try:
            fits[m] = fit_one(samples.rows[m], samples.labels[m], int(samples.seeds[m]) % 2**32)
        except FitFailed as failure:
            failures[m] = str(failure)
            continue
        if fits[m].priors is not None:
            priors[m] = fits[m].priors
        for name in diagnostic_names:
            diagnostics[name][m] = fits[m].diagnostics[name]
    model = SingleFits(fits)
    return Fits(model, failures, priors, diagnostics, estimator_at=model.estimator_at), model
