"""The regret that a classifier keeps however large its training set."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.svm import SVC, NuSVC

from bayessim.classifiers import KNN, LDA, QDA, FitFailed, Logistic
from bayessim.classifiers.base import ONLY, fits_in_batches
from bayessim.classifiers.fits import Fits
from bayessim.classifiers.naive_bayes import NaiveBayes
from bayessim.classifiers.parts import steps_of
from bayessim.classifiers.penalties import without_fading_penalty
from bayessim.classifiers.rule import fit_samples
from bayessim.core import Estimate, Problem
from bayessim.core.seeds import seed_for
from bayessim.evaluation.assessment import Assessment
from bayessim.evaluation.scorer import Scorer
from bayessim.evaluation.stacks import decisions
from bayessim.evaluation.tables import SampledTables
from bayessim.numerics.arrays import Floats, log, softmax
from bayessim.numerics.decision import cheapest
from bayessim.replication.draws import class_shares, deployed_positions, large_set
from bayessim.replication.scorers import scorer_for
from bayessim.replication.training import Training

_REPEATS = 3
_GROWTH = 4
_MANY_ROWS, _FEW_ROWS = 2**15, 2**11
_MOST_VALUES = 2**20
_MOST_PRODUCTS = 2**29  # rows times parameters squared
_ROWS_A_FEATURE = 4  # of the rarest class, in the smaller sets
# A flexible model nears its limit no faster than about n^(-2 / (d + 2)). Up to this d, what
# remains is less than what quadrupling n has just gained; beyond it, no affordable n will tell.
_MOST_FLEXIBLE_FEATURES = 2
_PROBES, _MOST_DISSENT = 2**10, 0.1
_MOST_SHARPENING = 1.2


def approximation(
    problem: Problem, estimator: Any, training: Training, seed: int
) -> Estimate | None:
    """The regret of the rule that the classifier tends to, or None where it cannot be found.

    It is 0 where the classifier's model is the true one. kNN's limit is known: k labels drawn
    from the posterior at the point itself. Any other classifier is fitted to large sets of two
    sizes, and its regret extrapolated in 1 / n. A linear one first loses any penalty that the data
    would outgrow. The whole extrapolation counts towards the error, and for a flexible model, which
    converges more slowly, so does the whole change between the two sizes. Fits that are still far
    from their limit say nothing of it, and give None.
    """
    scorer = scorer_for(problem, training, seed)
    rng = np.random.default_rng(seed_for(seed, problem.population, "limit"))
    posterior = _learnt_posterior(scorer, training) if type(estimator) is KNN else None
    if posterior is not None:
        return _neighbours_limit(scorer, training, estimator, posterior, rng)
    estimator = estimator.in_the_limit() if fits_in_batches(estimator) else estimator
    if _is_true_model(problem, estimator, training):
        return Estimate.exact(0.0)
    try:
        return _LargeFits(scorer, estimator, training, rng).extrapolated()
    except FitFailed:
        return None


def _is_true_model(problem: Problem, estimator: Any, training: Training) -> bool:
    structure, kind = problem.population.structure, type(estimator)
    gaussians = structure.gaussians
    if gaussians is None or gaussians.is_mixture or gaussians.logged.any():
        return False
    if structure.tables or len(structure.others) or training.population or training.label_noise:
        return False
    if kind in (LDA, Logistic):
        return bool((gaussians.covariances == gaussians.covariances[0]).all())
    return kind is QDA or (kind is NaiveBayes and gaussians.diagonal and not estimator.categorical)


def _estimate(value: float, error: float) -> Estimate:
    return Estimate(value, error, (max(value - 2 * error, 0.0), value + 2 * error), "simulate")


@dataclass(frozen=True, eq=False)
class _LargeFits:
    scorer: Scorer
    estimator: Any
    training: Training
    rng: np.random.Generator

    def extrapolated(self) -> Estimate | None:
        n = max(_FEW_ROWS, _GROWTH * self.training.sizes[-1])
        smooth = self._is_smooth(n // _GROWTH)
        if (rows := self._rows(n, smooth)) is None:
            return None
        source = replace(self, estimator=without_fading_penalty(self.estimator)) if smooth else self
        fits = [source._fit(rows, smooth) for _ in range(_REPEATS)]
        earlier = [source._fit(rows // _GROWTH, smooth) for _ in range(_REPEATS)]
        larger, error = self._regret(fits)
        smaller, _ = self._regret(earlier)
        step = (smaller - larger) / (_GROWTH - 1)
        doubt = step if smooth else smaller - larger
        limit = _estimate(max(larger - max(step, 0), 0.0), math.hypot(error, doubt))
        # Fits may differ for ever on tied cases, but then little regret is left to explain.
        if limit.interval[0] == 0:
            return limit
        probes = self.scorer.problem.population.draw(_PROBES, self.rng)[0][None]
        if smooth and self._dissent(fits, probes) > _MOST_DISSENT:
            return None
        return None if self._held_back(earlier, fits, probes, smooth) else limit

    def _held_back(
        self, earlier: list[Fits], fits: list[Fits], probes: Floats, smooth: bool
    ) -> bool:
        """True if a penalty or a least leaf size still rules the fits.

        Their regret may then rest on a plateau that more data would leave. It shows in posteriors
        that still spread out as n grows, or in a flexible model that ignores the features.
        """
        before, after = _spread(earlier, probes), _spread(fits, probes)
        if after > _MOST_SHARPENING * before:
            return True
        return after == 0 and not smooth and not isinstance(self.estimator, DummyClassifier)

    def _rows(self, least: int, smooth: bool) -> int | None:
        """The size of the larger sets, or None if none that is affordable would do."""
        problem, training = self.scorer.problem, self.training
        width, shares = (
            len(problem.population.columns),
            class_shares(training.source(problem), training),
        )
        enough = _GROWTH * _ROWS_A_FEATURE * (width + 1) / max(shares.min(), 1e-9)
        if not smooth:
            return least if least >= enough and width <= _MOST_FLEXIBLE_FEATURES else None
        affordable, parameters = _MOST_VALUES // width, width * len(problem.classes)
        wanted = min(_MANY_ROWS, affordable, _MOST_PRODUCTS / parameters**2)
        return int(max(least, enough, wanted)) if enough <= max(least, affordable) else None

    def _dissent(self, fits: list[Fits], probes: Floats) -> float:
        """The share of cases on which two fits to different sets differ; it is 0 in the limit."""
        problem = self.scorer.problem
        actions = [decisions(each, probes, ONLY, problem.costs.matrix) for each in fits]
        return float(np.not_equal(actions, np.roll(actions, 1, axis=0)).mean())

    def _is_smooth(self, n: int) -> bool:
        """True for a model with few parameters, whose time grows in step with the rows."""
        if isinstance(steps_of(self.estimator)[-1], SVC | NuSVC | KNN):
            return False
        return fits_in_batches(self.estimator) or self._fit(n, False).forms(ONLY) is not None

    def _fit(self, n: int, even: bool) -> Fits:
        problem = self.scorer.problem
        samples = large_set(problem, self.training, n, even, self.rng)
        fits = fit_samples(self.estimator, samples, self.training.priors(problem))
        if fits.failures[0]:
            raise FitFailed(fits.failures[0])
        return fits

    def _regret(self, fits: list[Fits]) -> tuple[float, float]:
        """The mean over a few sets, and its error."""
        found = [Assessment(self.scorer, each, ONLY).regret() for each in fits]
        regrets = np.concatenate([each.values for each in found])
        errors = np.concatenate([each.errors for each in found])
        return float(regrets.mean()), math.hypot(regrets.std(ddof=1) / _REPEATS**0.5, errors.mean())


def _spread(fits: list[Fits], probes: Floats) -> float:
    """How far the fits' posteriors, or their labels, vary over the probes (1, P, d)."""
    posteriors = [softmax((each.posteriors or each).scores(probes, ONLY)[:, 0].T) for each in fits]
    return float(np.mean([(each - each[0]).std(axis=0) for each in posteriors]))


def _learnt_posterior(scorer: Scorer, training: Training) -> Floats | None:
    """P(recorded label | x) in training sets, at the points (P, K), if it is defined at all."""
    source = training.source(scorer.problem)
    if source.best_posterior.kind != "exact":
        return None
    logs = source.log_joint(scorer.stack_points.rows) + log(
        class_shares(source, training) / source.priors
    )
    if np.isneginf(logs).all(axis=1).any():
        return None
    return softmax(logs) @ _recording(scorer.problem, training)


def _recording(problem: Problem, training: Training) -> Floats:
    return training.mislabelling(problem.classes)[deployed_positions(problem, training)]


def _neighbours_limit(
    scorer: Scorer, training: Training, knn: KNN, posterior: Floats, rng: np.random.Generator
) -> Estimate:
    problem, priors = scorer.problem, training.priors(scorer.problem)
    shares = class_shares(training.source(problem), training) @ _recording(problem, training)
    shift = 1.0 if priors is None else priors / np.maximum(shares, 1e-300)
    # Cross-validation lets k grow, and on discrete features ever more rows tie at distance 0.
    if knn.k == "cv" or problem.population.discrete.all():
        votes = [posterior]
    else:
        counts = (rng.multinomial(int(knn.k), posterior) for _ in range(8))
        votes = [count * (1 + 1e-7 * rng.random(count.shape)) for count in counts]
    actions = np.array([cheapest((each * shift).T, problem.costs.matrix) for each in votes])
    points = scorer.stack_points
    tables = SampledTables(points, np.array([points.excess_joint(own) for own in actions]))
    regret = tables.regret(problem.costs.matrix)
    return _estimate(float(regret.values.mean()), regret.error_of_mean())
