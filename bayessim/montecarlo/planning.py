"""Choosing the strata by pilot runs: plain, rotated, or aimed at rare errors."""

from dataclasses import replace

import numpy as np

from bayessim.core import Gaussians, Problem, Rule
from bayessim.montecarlo.adaptive import adapted_plan
from bayessim.montecarlo.budget import floor_power_of_two
from bayessim.montecarlo.gaussian import components, fully_gaussian, gaussian_strata
from bayessim.montecarlo.mixtures import has_costly_covariances, mixture_strata
from bayessim.montecarlo.replicates import decisions, is_posterior_rule
from bayessim.montecarlo.rotation import RotatedStratum, best_rotation, trial_size
from bayessim.montecarlo.strata import MOST_SOURCE_STRATA, PLAIN_NAME, Plan, cost_of, source_plan
from bayessim.montecarlo.tilting import tilted_normals
from bayessim.numerics.arrays import Floats
from bayessim.numerics.sobol import sobol_normals
from bayessim.numerics.tallies import tally

_PILOT_POINTS = 512
_MOST_COMPONENTS = 48  # that may each be a stratum
_LOG_OF_NO_WEIGHT, _MOST_WEIGHTLESS = -14.0, 3
# Errors below these shares of what is at stake are rare. Tilting costs less, so it starts sooner.
_RARE_FOR_TILTING = 0.02
_RARE_FOR_ADAPTING = 0.003
_FEWEST_ADAPTING_POINTS, _MOST_ADAPTING_POINTS = 512, 8192  # for one source, in one round
_ROUNDS_IN_BUDGET = 32  # a round of adapting spends at most this fraction of the draws


def plain_plan(problem: Problem, keep_rows: bool) -> Plan:
    """Strata that sample each class, or each Gaussian component, as it is."""
    population = problem.population
    gaussians = fully_gaussian(population)
    if gaussians is None:
        return source_plan(population)
    if _suits_a_stratum_each(gaussians):
        normals = components(gaussians)
        copies = [1] * len(normals)
        strata = gaussian_strata(gaussians, population.priors, normals, copies, keep_rows)
        return Plan(strata, smooth=all(stratum.smooth for stratum in strata))
    if has_costly_covariances(gaussians) and len(population.classes) <= MOST_SOURCE_STRATA:
        return Plan(mixture_strata(population, gaussians))
    return source_plan(population)


def _suits_a_stratum_each(gaussians: Gaussians) -> bool:
    """A grid over a latent does not: most of its points would go to components with no weight."""
    is_grid = np.count_nonzero(gaussians.log_weights < _LOG_OF_NO_WEIGHT) > _MOST_WEIGHTLESS
    return len(gaussians.owner) <= _MOST_COMPONENTS and not is_grid


def plan_for(problem: Problem, rule: Rule, draws: int, rng: np.random.Generator) -> Plan:
    """The plan for scoring `rule` with at most `draws` points."""
    population = problem.population
    posterior_rule = is_posterior_rule(rule, problem)
    plain = plain_plan(problem, keep_rows=not posterior_rule)

    gaussians = fully_gaussian(population)
    if gaussians is not None and len(gaussians.owner) <= _MOST_COMPONENTS:
        tiltable = posterior_rule or (rule.form and not gaussians.logged.any())
        if tiltable and _error_share(plain, problem, rule, rng) < _RARE_FOR_TILTING:
            return _tilted_plan(problem, rule, gaussians)
        if _suits_a_stratum_each(gaussians):  # those strata are rotated already
            return plain

    size = floor_power_of_two(draws / (_ROUNDS_IN_BUDGET * len(population.sources)))
    steerable = all(source.dimension for source in population.sources)
    # Where another rule errs is not known, so only the posterior's own errors can be sought.
    adaptable = posterior_rule and steerable and size >= _FEWEST_ADAPTING_POINTS
    if adaptable and _error_share(plain, problem, rule, rng) < _RARE_FOR_ADAPTING:
        return adapted_plan(problem, rule, min(size, _MOST_ADAPTING_POINTS), rng)
    return _rotated_plan(plain, problem, rule, draws, rng)


def _rotated_plan(
    plain: Plan, problem: Problem, rule: Rule, draws: int, rng: np.random.Generator
) -> Plan:
    def cost(rows: Floats | None, weights: Floats) -> Floats:
        return cost_of(decisions(rule, problem, rows, weights), weights, problem.costs.loss)

    size = trial_size(len(plain.strata), draws)
    strata = []
    for stratum in plain.strata:
        rotation = best_rotation(stratum, cost, size, rng)
        strata.append(stratum if rotation is None else RotatedStratum(stratum, rotation))
    return replace(plain, strata=strata)


def _tilted_plan(problem: Problem, rule: Rule, gaussians: Gaussians) -> Plan:
    normals = components(gaussians)
    tilting = tilted_normals(problem, rule, gaussians, normals)
    strata = gaussian_strata(
        gaussians,
        problem.population.priors,
        normals + tilting.normals,
        copies=[1] * len(normals) + tilting.copies,
        keep_rows=not is_posterior_rule(rule, problem),
    )
    return Plan(
        strata,
        name=f"{PLAIN_NAME} with exponential tilting",
        smooth=all(stratum.smooth for stratum in strata),
        targeted=bool(tilting.normals),
        unseen=tilting.unseen,
    )


def _error_share(plan: Plan, problem: Problem, rule: Rule, rng: np.random.Generator) -> float:
    """The lesser of the TPM and of the ECM as a share of the worst rule's, from a pilot run."""
    costs = problem.costs
    joint = np.zeros(costs.matrix.shape)
    normals = sobol_normals(max(stratum.dimension for stratum in plan.strata), _PILOT_POINTS, rng)
    for stratum in plan.strata:
        rows, weights = stratum.points(normals[: stratum.dimension], rng)
        actions = decisions(rule, problem, rows, weights)
        joint += tally(weights, np.zeros_like(actions), actions, (1, len(costs.actions)))[0]
    joint /= joint.sum()
    tpm = (joint * costs.wrong).sum()
    worst_ecm = joint.sum(axis=1) @ costs.loss.max(axis=1)
    return float(min(tpm, (joint * costs.loss).sum() / (worst_ecm or 1)))
