"""The oracle's value of each measure that a study lists, as a group of the results."""

import math
from collections.abc import Sequence

import xarray as xr

from bayessim.core import Problem, Seed
from bayessim.evaluation.measures import Measure
from bayessim.evaluation.measures.decisions import benefit_of_treating_all
from bayessim.evaluation.measures.measure import events_of
from bayessim.evaluation.score import scores_of
from bayessim.study.execution.tasks import Groups
from bayessim.study.results.estimates import estimate_variables

_IN_THE_ORACLE_GROUP = ("ecm", "tpm", "reject_rate", "regret")


def oracle_measure_groups(problem: Problem, measures: Sequence[Measure], seed: Seed) -> Groups:
    if problem.population.best_posterior.contradicted:
        return {}
    wanted = [measure for measure in measures if measure.name not in _IN_THE_ORACLE_GROUP]
    found = scores_of(problem, problem.oracle, wanted, seed)
    if not found:
        return {}
    baselines = {measure.name: _treat_all(problem, measure) for measure in wanted}
    variables = estimate_variables(list(found.values()), ["quantity"])
    variables["treat_all"] = ("quantity", [baselines.get(name, math.nan) for name in found])
    return {"oracle_measures": xr.Dataset(variables, {"quantity": list(found)})}


def _treat_all(problem: Problem, measure: Measure) -> float:
    """The baseline of a decision curve; NaN for a measure that is no net benefit."""
    if not measure.name.startswith("net_benefit") or "threshold" not in measure.settings:
        return math.nan
    (event,) = events_of(problem, measure.settings.get("event"))
    prevalence = float(problem.population.priors[event])
    return benefit_of_treating_all(prevalence, measure.settings["threshold"])
