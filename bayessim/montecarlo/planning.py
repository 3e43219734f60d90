"""Choosing the strata for a problem and rule."""

import numpy as np

from bayessim.core import Problem, Rule
from bayessim.montecarlo.adaptive import adapted_plan
from bayessim.montecarlo.budget import floor_power_of_two
from bayessim.montecarlo.gaussian import components, fully_gaussian, gaussian_strata
from bayessim.montecarlo.replicates import decisions, is_posterior_rule
from bayessim.montecarlo.strata import Plan, source_plan
from bayessim.montecarlo.tilting import tilted_normals
from bayessim.numerics.sobol import sobol_normals

_PILOT_POINTS = 512
# Errors below these shares of what is at stake are rare. Tilting costs less, so it starts sooner.
_RARE_GAUSSIAN, _RARE = 0.02, 0.003
_ADAPTING_POINTS = (512, 8192)


def plain_plan(problem: Problem, keep_rows: bool) -> Plan:
    population = problem.population
    if (found := fully_gaussian(population)) is None:
        return source_plan(population)
    normals = components(found)
    strata = gaussian_strata(found, population.priors, normals, [1] * len(normals), keep_rows)
    return Plan(strata, "posterior-weighted Sobol points", all(s.smooth for s in strata))


def plan_for(problem: Problem, rule: Rule, draws: int, rng: np.random.Generator) -> Plan:
    """The plain plan, or importance sampling where a pilot finds errors to be rare."""
    population, posterior_rule = problem.population, is_posterior_rule(rule, problem)
    plan, found = plain_plan(problem, keep_rows=not posterior_rule), fully_gaussian(population)
    if found is not None and (posterior_rule or (rule.form and not found.logged.any())):
        if _error_share(plan, problem, rule, rng) >= _RARE_GAUSSIAN:
            return plan
        normals = components(found)
        tilts, copies, unseen = tilted_normals(problem, rule, found, normals)
        copies = [1] * len(normals) + copies
        strata = gaussian_strata(
            found, population.priors, normals + tilts, copies, not posterior_rule
        )
        return Plan(
            strata,
            f"{plan.name} with exponential tilting",
            all(s.smooth for s in strata),
            bool(tilts),
            unseen,
        )
    # Where another rule errs is not known, so only the posterior's own errors can be sought.
    size = min(floor_power_of_two(draws / (32 * len(plan.strata))), _ADAPTING_POINTS[1])
    adaptable = size >= _ADAPTING_POINTS[0] and all(stratum.dimension for stratum in plan.strata)
    if posterior_rule and adaptable and _error_share(plan, problem, rule, rng) < _RARE:
        return adapted_plan(plan, problem, rule, size, rng)
    return plan


def _error_share(plan: Plan, problem: Problem, rule: Rule, rng: np.random.Generator) -> float:
    """The lesser of the TPM and of the ECM as a share of the worst rule's."""
    costs, joint = problem.costs, np.zeros(problem.costs.matrix.shape)
    normals = sobol_normals(max(stratum.dimension for stratum in plan.strata), _PILOT_POINTS, rng)
    for stratum in plan.strata:
        rows, weights = stratum.points(normals[: stratum.dimension], rng)
        np.add.at(joint.T, decisions(rule, problem, rows, weights), weights.T)
    joint /= joint.sum()
    worst = joint.sum(axis=1) @ costs.matrix.max(axis=1)
    return float(min((joint * costs.wrong).sum(), (joint * costs.matrix).sum() / (worst or 1)))
