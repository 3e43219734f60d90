"""The regret that a classifier keeps however large its training set."""

import math
from typing import Any

import numpy as np
from sklearn.svm import SVC, NuSVC

from bayessim.classifiers import KNN, FitFailed
from bayessim.classifiers.base import ONLY, Classifier
from bayessim.classifiers.extraction import steps_of
from bayessim.classifiers.fits import Fits
from bayessim.classifiers.rule import fit_samples, fits_in_batches
from bayessim.core import Estimate, Problem
from bayessim.numerics.arrays import Floats, log, softmax
from bayessim.numerics.decision import cheapest
from bayessim.study.keys import seed_for
from bayessim.study.scoring.draws import class_shares, deployed_positions, even_set
from bayessim.study.scoring.risks import on_points, true_risks
from bayessim.study.scoring.yardstick import Yardstick, yardstick_for
from bayessim.study.training import Training

_REPEATS = 3
_GROWTH = 4
_MANY_ROWS, _FEW_ROWS = 2**15, 2**11
_MOST_VALUES = 2**22


def approximation(
    problem: Problem, estimator: Any, training: Training, seed: int
) -> Estimate | None:
    """The regret of the rule that the classifier tends to, or None without an oracle or a fit.

    kNN's limit is known: k labels drawn from the posterior at the point itself. Any other
    classifier is fitted to large sets of two sizes, and its regret extrapolated in 1 / n. The
    whole extrapolation counts towards the error, since a flexible model converges more slowly.
    """
    yardstick, rng = (
        yardstick_for(problem, training, seed),
        np.random.default_rng(seed_for(seed, problem.population, "limit")),
    )
    if yardstick.oracle is None:
        return None
    if (
        isinstance(estimator, KNN)
        and (posterior := _learnt_posterior(yardstick, training)) is not None
    ):
        return _neighbours_limit(yardstick, training, estimator, posterior, rng)
    estimator = estimator.in_the_limit() if isinstance(estimator, Classifier) else estimator
    try:
        n = _large_size(problem, estimator, training, rng)
        smaller, _ = _regret_at(n // _GROWTH, yardstick, estimator, training, rng)
        larger, error = _regret_at(n, yardstick, estimator, training, rng)
    except FitFailed:
        return None
    step = max(smaller - larger, 0) / (_GROWTH - 1)
    return _estimate(
        max(larger - step, 0.0), math.hypot(error, abs(smaller - larger) / (_GROWTH - 1))
    )


def _estimate(value: float, error: float) -> Estimate:
    return Estimate(value, error, (max(value - 2 * error, 0.0), value + 2 * error), "simulate")


def _fitted(
    n: int, problem: Problem, estimator: Any, training: Training, rng: np.random.Generator
) -> Fits:
    fits = fit_samples(estimator, even_set(problem, training, n, rng), training.priors(problem))
    if fits.failures[0]:
        raise FitFailed(fits.failures[0])
    return fits


def _large_size(
    problem: Problem, estimator: Any, training: Training, rng: np.random.Generator
) -> int:
    """Many rows for a classifier whose time grows in step with them, and fewer for the rest."""
    rarest = class_shares(training.source(problem), training).min()
    width = len(problem.population.columns)
    needed = min(_GROWTH * 8 * (width + 1) / max(rarest, 1e-9), _MOST_VALUES / width)
    few = int(max(_FEW_ROWS, _GROWTH * training.sizes[-1], needed))
    kernel = isinstance(steps_of(estimator)[-1], SVC | NuSVC | KNN)
    if kernel or not (
        fits_in_batches(estimator)
        or _fitted(few // _GROWTH, problem, estimator, training, rng).forms(ONLY)
    ):
        return few
    return max(min(_MANY_ROWS, _MOST_VALUES // width), few)


def _regret_at(
    n: int, yardstick: Yardstick, estimator: Any, training: Training, rng: np.random.Generator
) -> tuple[float, float]:
    """The mean over a few large sets, and its error."""
    regrets, errors = [], []
    for _ in range(_REPEATS):
        fits, found = _fitted(n, yardstick.problem, estimator, training, rng), {}
        for which, values in true_risks(yardstick, fits, ONLY):
            found.update(values if len(which) else {})
        regrets.append(found["regret"][0])
        errors.append(found["scoring_error"][0])
    error = math.hypot(np.std(regrets, ddof=1) / math.sqrt(_REPEATS), np.mean(errors))
    return float(np.mean(regrets)), error


def _learnt_posterior(yardstick: Yardstick, training: Training) -> Floats | None:
    """P(recorded label | x) in training sets, at the points (P, K), if it is defined at all."""
    source = training.source(yardstick.problem)
    if not source.has_density or source.density_is_sampled:
        return None
    logs = source.log_joint(yardstick.points.rows) + log(
        class_shares(source, training) / source.priors
    )
    if np.isneginf(logs).all(axis=1).any():
        return None
    return softmax(logs) @ _recording(yardstick.problem, training)


def _recording(problem: Problem, training: Training) -> Floats:
    return training.mislabelling(problem.classes)[deployed_positions(problem, training)]


def _neighbours_limit(
    yardstick: Yardstick, training: Training, knn: KNN, posterior: Floats, rng: np.random.Generator
) -> Estimate:
    problem, priors = yardstick.problem, training.priors(yardstick.problem)
    shares = class_shares(training.source(problem), training) @ _recording(problem, training)
    shift = 1.0 if priors is None else priors / np.maximum(shares, 1e-300)
    # Cross-validation lets k grow, and on discrete features ever more rows tie at distance 0.
    if knn.k == "cv" or problem.population.discrete.all():
        votes = [posterior]
    else:
        counts = (rng.multinomial(int(knn.k), posterior) for _ in range(8))
        votes = [count * (1 + 1e-7 * rng.random(count.shape)) for count in counts]
    actions = np.array([cheapest((each * shift).T, problem.costs.matrix) for each in votes])
    found = on_points(yardstick, actions)
    error = np.linalg.norm(found["_shared_regret"].mean(axis=0)) + found["_error_regret"].mean()
    return _estimate(float(found["regret"].mean()), float(error))
