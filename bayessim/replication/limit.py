"""The regret that a classifier keeps however large its training set: its approximation error.

It is 0 where the classifier's model is the true one. The limit of k nearest neighbours is known
(Cover and Hart, 1967): k labels drawn from the posterior at the point itself. That of LDA and its
kin is their fit to the true moments, where those are known. Any other classifier is extrapolated
from fits to large sets.
"""

from typing import Any

import numpy as np

from bayessim.classifiers import FitFailed, Logistic
from bayessim.classifiers.capabilities import Capabilities
from bayessim.classifiers.dispatch import capabilities_of, fit_samples
from bayessim.classifiers.fits import ONLY
from bayessim.core import Estimate, Problem
from bayessim.core.seeds import seed_for
from bayessim.evaluation.assessment import Assessment
from bayessim.evaluation.scorer import Scorer
from bayessim.evaluation.tables import SampledTables
from bayessim.numerics.arrays import TINY, Floats, log, softmax
from bayessim.numerics.decision import cheapest
from bayessim.replication.draws import class_shares, recording
from bayessim.replication.large_fits import LargeFits, simulated_regret
from bayessim.replication.scorers import scorer_for
from bayessim.replication.training import Training
from bayessim.replication.true_moments import unlimited_set

_VOTES_A_POINT = 8  # independent draws of the k labels
_TIE_BREAKER = 1e-7  # relative noise on the votes


def approximation(
    problem: Problem, estimator: Any, training: Training, seed: int
) -> Estimate | None:
    """The regret of the rule that the classifier tends to, or None where it cannot be found."""
    scorer = scorer_for(problem, training, seed)
    rng = np.random.default_rng(seed_for(seed, problem.population, "limit"))
    capabilities = capabilities_of(estimator)
    if capabilities.neighbours is not None:
        posterior = _training_posterior(scorer, training)
        if posterior is not None:
            return _neighbours_limit(scorer, training, capabilities.neighbours, posterior, rng)
    if _is_true_model(problem, capabilities, training):
        return Estimate.exact(0.0)
    unlimited = unlimited_set(problem, training) if capabilities.from_moments else None
    if unlimited is not None:
        fits = fit_samples(capabilities.limit, unlimited, training.priors(problem))
        return None if fits.failures[0] else Assessment(scorer, fits, ONLY).regret().estimate()
    try:
        return LargeFits(scorer, capabilities, training, rng).extrapolated()
    except FitFailed:
        return None


def _is_true_model(problem: Problem, capabilities: Capabilities, training: Training) -> bool:
    if training.population or training.label_noise:
        return False
    structure = problem.population.structure
    if structure.regression is not None:
        return structure.regression.is_logistic and type(capabilities.limit) is Logistic
    gaussians = structure.gaussians
    if gaussians is None or gaussians.is_mixture or gaussians.logged.any():
        return False
    if structure.tables or len(structure.others):
        return False
    shared = bool((gaussians.covariances == gaussians.covariances[0]).all())
    return capabilities.is_true_of(shared_covariance=shared, diagonal=gaussians.diagonal)


def _training_posterior(scorer: Scorer, training: Training) -> Floats | None:
    """P(recorded label | x) in training sets, at the points (P, K), if it is defined at all."""
    source = training.source(scorer.problem)
    if source.best_posterior.kind != "exact":
        return None
    if source.missing or scorer.problem.population.missing:  # a row with a gap has no neighbours
        return None
    reweighting = log(class_shares(source, training) / source.priors)
    log_joint = source.best_posterior.scores(scorer.stack_points.rows) + reweighting
    if np.isneginf(log_joint).all(axis=1).any():
        return None
    return softmax(log_joint) @ recording(scorer.problem, training)


def _neighbours_limit(
    scorer: Scorer, training: Training, k: int | str, posterior: Floats, rng: np.random.Generator
) -> Estimate:
    problem, points = scorer.problem, scorer.stack_points
    # Cross-validation lets k grow, and on discrete features ever more rows tie at distance 0.
    if k == "cv" or problem.population.discrete.all():
        votes = [posterior]
    else:
        counts = [rng.multinomial(int(k), posterior) for _ in range(_VOTES_A_POINT)]
        votes = [each * (1 + _TIE_BREAKER * rng.random(each.shape)) for each in counts]

    priors = training.priors(problem)
    if priors is not None:
        shares = class_shares(training.source(problem), training) @ recording(problem, training)
        votes = [each * priors / np.maximum(shares, TINY) for each in votes]

    costs = problem.costs.matrix
    excess = np.array([points.excess_joint(cheapest(each.T, costs)) for each in votes])
    regret = SampledTables(points, excess).regret(costs)
    return simulated_regret(float(regret.values.mean()), regret.error_of_mean())
