"""The true performance of a study's stated rules, which need no training."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from bayessim.core import Estimate, Problem
from bayessim.evaluation.measures import Measure
from bayessim.evaluation.methods import restated_for, risk_by
from bayessim.evaluation.score import scores_of
from bayessim.montecarlo import Budget
from bayessim.study.execution.tasks import Groups
from bayessim.study.results.estimates import estimate_variables
from bayessim.study.settings import Simulation
from bayessim.study.stated_rules import rules_for

_RISKS = ("ecm", "tpm", "reject_rate", "regret")


def rule_groups(
    problem: Problem,
    given: Mapping[str, Any],
    measures: Sequence[Measure],
    simulation: Simulation,
    seed: np.random.SeedSequence,
) -> Groups:
    """The group `rules`, on (rule, quantity). All are scored with one seed, which pairs them."""
    rules = rules_for(problem, given)
    budget = Budget(simulation.draws, simulation.tolerance)
    others = [measure for measure in measures if measure.name not in _RISKS]
    found, tables = [], []
    for rule in rules.values():
        risk = risk_by("auto", problem, restated_for(problem.population, rule), budget, seed)
        estimates = {"ecm": risk.ecm, "tpm": risk.tpm, "regret": risk.regret}
        if problem.costs.rejects.any():
            estimates["reject_rate"] = risk.reject_rate
        found.append(estimates | scores_of(problem, rule, others, seed))
        tables.append(risk.table.values)

    quantities = list(dict.fromkeys(name for estimates in found for name in estimates))
    grid = [[each.get(name, Estimate.unknown()) for name in quantities] for each in found]
    variables = estimate_variables(grid, ["rule", "quantity"])
    variables["confusion"] = (("rule", "true", "action"), tables)
    coords = {
        "rule": list(rules),
        "quantity": quantities,
        "true": list(problem.classes),
        "action": list(problem.actions),
    }
    return {"rules": xr.Dataset(variables, coords)}
