"""A fitted classifier as a rule for a problem."""

from dataclasses import replace
from typing import Any

import numpy as np

from bayessim.classifiers.base import ONLY, fits_in_batches
from bayessim.classifiers.fits import FitFailed, Fits
from bayessim.classifiers.foreign import fit_foreign
from bayessim.classifiers.registry import check_classifier
from bayessim.classifiers.samples import Samples
from bayessim.core import InputError, Problem, Rule, Seed
from bayessim.core.checks import generator
from bayessim.core.errors import suggest
from bayessim.numerics.arrays import Floats, Ints, softmax

_TRIAL_ROWS = 64


class FittedRule(Rule):
    """A classifier's posterior, sent through the problem's costs.

    `diagnostics` holds what the fit reported, such as `separated`, `k` or `r_hat`.
    """

    def __init__(self, problem: Problem, fits: Fits) -> None:
        if fits.failures[0]:
            raise FitFailed(fits.failures[0])
        self.population, self.actions, self._fits = problem.population, problem.actions, fits
        self.loss = fits.loss(problem.costs.matrix)
        self.has_probabilities = fits.posteriors is not None
        self.diagnostics = {name: values[0].item() for name, values in fits.diagnostics.items()}
        if found := fits.forms(ONLY):
            self.form = found[1].first()

    @property
    def separated(self) -> bool:
        """True when a logistic regression's training classes were separated."""
        return bool(self.diagnostics.get("separated"))

    def scores(self, rows: Floats) -> Floats:
        return self._scores_of(self._fits, rows)

    def log_probabilities(self, rows: Floats) -> Floats:
        return self._scores_of(self._fits.posteriors or self._fits, rows)

    def _scores_of(self, fits: Fits, rows: Floats) -> Floats:
        if not len(rows):
            return np.empty((0, len(self.loss)))
        return fits.scores(rows[None], ONLY)[:, 0].T

    def posterior(self, X: Any) -> Floats:
        """The classifier's class probabilities (n, K), in the problem's order of classes."""
        posteriors = self._fits.posteriors
        if posteriors is None:
            raise InputError("This classifier has no predict_proba, so it gives only labels.")
        return softmax(self._scores_of(posteriors, self.population.rows(X)))

    def __repr__(self) -> str:
        curved = self.form is not None and self.form.quadratic is not None
        kind = "general" if self.form is None else "quadratic" if curved else "linear"
        found = "".join(f", {name}={value}" for name, value in self.diagnostics.items())
        return f"FittedRule({kind}, actions={list(self.actions)}{found})"


def fit(
    estimator: Any,
    X: Any,
    y: Any,
    problem: Problem,
    *,
    known_priors: bool = False,
    rng: Seed = None,
) -> FittedRule:
    """Fit a copy of a scikit-learn classifier to features (n, d) and class names (n,).

    The rule takes the action a with the least Σ_k τ̂_k(x) costs[k][a]. A classifier with no
    `predict_proba`, a threshold classifier and `OwnDecisions` keep their own labels. Class priors
    are the training set's, or with `known_priors` the population's. `rng` seeds every part of the
    estimator whose `random_state` is None.
    Raises `FitFailed` when the training set cannot support the classifier.

    >>> import bayessim as bs, pymc as pm
    >>> problem = bs.Problem(bs.from_distributions({"A": pm.Normal.dist(), "B": pm.Normal.dist(4)}))
    >>> fit(bs.LDA(), [-1, 1, 3, 5], ["A", "A", "B", "B"], problem).predict([1.9, 2.1]).tolist()
    ['A', 'B']
    """
    check_classifier(estimator)
    if not isinstance(problem, Problem):
        raise InputError(f"Expected a Problem, not a {type(problem).__name__}; use bs.Problem().")
    population = problem.population
    rows, labels = np.ascontiguousarray(population.rows(X)), _positions(y, problem.classes)
    if len(rows) != len(labels) or not len(rows):
        raise InputError(f"X has {len(rows)} rows and y {len(labels)}; give a label for each row.")
    seeds = generator(rng).integers(2**32, size=1)
    samples = Samples.of(population, rows[None], labels[None], seeds)
    priors = population.priors if known_priors else None
    rule = FittedRule(problem, fit_samples(estimator, samples, priors))
    rule.scores(rows[:_TRIAL_ROWS])  # one that fits but cannot predict fails here, not later
    return rule


def fit_samples(estimator: Any, samples: Samples, priors: Floats | None = None) -> Fits:
    """Fit any classifier to each training set, and move it to `priors` if they are given."""
    if not fits_in_batches(estimator):
        return fit_foreign(estimator, samples, priors)
    if isinstance(seed := getattr(estimator, "random_state", None), int):
        samples = replace(samples, seeds=np.full(len(samples), seed))
    fits = estimator.fit_many(samples)
    return fits if priors is None else fits.moved_to(priors)


def _positions(y: Any, classes: tuple[str, ...]) -> Ints:
    labels = np.asarray(y)
    if labels.ndim == 0 or labels.size != len(labels):
        raise InputError(f"y has shape {labels.shape}; give one class name for each row.")
    names, inverse = np.unique(labels.ravel().astype(str), return_inverse=True)
    if labels.dtype.kind == "f":  # a table reader may have turned the class 1 into 1.0
        names = np.array([name if name in classes else name.removesuffix(".0") for name in names])
    for name in sorted(set(names.tolist()) - set(classes)):
        raise InputError(f"y holds the unknown class {name!r}. {suggest(name, classes)}")
    return np.array([classes.index(name) for name in names], dtype=np.intp)[inverse]
