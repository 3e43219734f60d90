"""A fitted classifier as a rule for a problem."""

from typing import Any

import numpy as np

from bayessim.classifiers.dispatch import capabilities_of, fit_samples
from bayessim.classifiers.fits import ONLY, FitFailed, Fits
from bayessim.classifiers.samples import Samples
from bayessim.classifiers.validation import check_classifier
from bayessim.core import InputError, Problem, QuadraticScores, Rule, Seed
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
        self.population = problem.population
        self.actions = problem.actions
        self.loss = fits.loss(problem.costs.matrix)
        self.has_probabilities = fits.posteriors is not None
        self.diagnostics = {name: values[0].item() for name, values in fits.diagnostics.items()}
        self._fits = fits
        self.form = _only_form(fits)

    @property
    def probability_form(self) -> QuadraticScores | None:
        return _only_form(self._fits.posteriors or self._fits)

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
        if self.form is None:
            kind = "general"
        else:
            kind = "linear" if self.form.quadratic is None else "quadratic"
        reported = "".join(f", {name}={value}" for name, value in self.diagnostics.items())
        return f"FittedRule({kind}, actions={list(self.actions)}{reported})"


def _only_form(fits: Fits) -> QuadraticScores | None:
    found = fits.forms(ONLY)
    return None if found is None else found[1].first()


def fit(
    estimator: Any,
    X: Any,
    y: Any,
    problem: Problem,
    *,
    known_priors: bool = False,
    rng: Seed = None,
) -> FittedRule:
    """Fit a copy of a classifier, and make it a rule for a problem.

    The rule takes the action a with the least `Σ_k τ̂_k(x) costs[k][a]`. A classifier with no
    `predict_proba`, a threshold classifier and `OwnDecisions` keep their own labels.

    Parameters
    ----------
    estimator : scikit-learn classifier
        One of ours, such as `bs.LDA()`, or any other. It is left unfitted.
    X : array (n, d), DataFrame or mapping
        The features of the training set.
    y : array (n,)
        The name of each row's class.
    problem : Problem
        Gives the classes, the features and the costs.
    known_priors : bool, default False
        Move the posterior from the training set's class priors to the population's.
    rng : int or numpy.random.Generator, optional
        Seeds every part of the estimator whose `random_state` is None.

    Returns
    -------
    FittedRule
        A rule for `bs.risk`, with `predict`, `posterior` and `diagnostics`.

    Raises
    ------
    FitFailed
        If the training set cannot support the classifier.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> problem = bs.Problem(bs.from_distributions({"A": pm.Normal.dist(), "B": pm.Normal.dist(4)}))
    >>> rule = bs.fit(bs.LDA(), [-1, 1, 3, 5], ["A", "A", "B", "B"], problem)
    >>> rule.predict([1.9, 2.1]).tolist()
    ['A', 'B']
    """
    check_classifier(estimator)
    if not isinstance(problem, Problem):
        raise InputError(f"Expected a Problem, not a {type(problem).__name__}; use bs.Problem().")
    population = problem.population
    rows = np.ascontiguousarray(population.rows(X, any_gaps=capabilities_of(estimator).takes_gaps))
    labels = _class_positions(y, problem.classes)
    if len(rows) != len(labels) or not len(rows):
        raise InputError(f"X has {len(rows)} rows and y {len(labels)}; give a label for each row.")
    seeds = generator(rng).integers(2**32, size=1)
    samples = Samples.of(population, rows[None], labels[None], seeds)
    priors = population.priors if known_priors else None
    rule = FittedRule(problem, fit_samples(estimator, samples, priors))
    rule.scores(rows[:_TRIAL_ROWS])  # one that fits but cannot predict fails here, not later
    return rule


def _class_positions(y: Any, classes: tuple[str, ...]) -> Ints:
    labels = np.asarray(y)
    if labels.ndim == 0 or labels.size != len(labels):
        raise InputError(f"y has shape {labels.shape}; give one class name for each row.")
    names, inverse = np.unique(labels.ravel().astype(str), return_inverse=True)
    positions = []
    for name in names.tolist():
        if name not in classes and labels.dtype.kind == "f":
            name = name.removesuffix(".0")  # a table reader may have turned the class 1 into 1.0
        if name not in classes:
            raise InputError(f"y holds the unknown class {name!r}. {suggest(name, classes)}")
        positions.append(classes.index(name))
    return np.array(positions, dtype=np.intp)[inverse]
