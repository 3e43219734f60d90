"""The Bayes rule of one problem: its risk by every method that applies, and its description."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
import xarray as xr

from bayessim import analytic
from bayessim.core import Declined, Estimate, Problem, Risk
from bayessim.evaluation.risks import risk
from bayessim.montecarlo import sampling_methods
from bayessim.numerics.arrays import Floats
from bayessim.study.execution.tasks import Groups
from bayessim.study.results import population_words
from bayessim.study.results.estimates import estimate_variables
from bayessim.study.results.layout import METHODS
from bayessim.study.results.verdict import MISS_RATES
from bayessim.study.results.witness import WITNESS_MISS_RATE, witness_group
from bayessim.study.settings import CHAINS, Simulation

_BY_BATCH = ("ecm", "tpm", "bayes_error")
_VALUES_WORTH_THREADS = 2e7
_STREAMS = {"count": 0, "simulate": 1, "witness": 2}


class _Total(NamedTuple):
    """A quantity, as a confusion table and the weights of its cells."""

    table: Any
    weights: Floats


class BayesRisks(NamedTuple):
    """By one method: the Bayes rule's risk under the problem's costs, and under zero-one costs."""

    costed: Risk
    zero_one: Risk

    @classmethod
    def of(cls, risks: list[Risk]) -> Self:
        """From both risks, or from one where the problem's own costs are zero-one."""
        return cls(costed=risks[0], zero_one=risks[-1])

    @property
    def quantities(self) -> dict[str, _Total]:
        table, costs = self.costed.table, self.costed.costs
        found = {
            "ecm": _Total(table, costs.matrix),
            "tpm": _Total(table, costs.wrong),
            "bayes_error": _Total(self.zero_one.table, self.zero_one.costs.wrong),
        }
        if costs.rejects.any():
            found["reject_rate"] = _Total(table, costs.rejects)
        return found


def oracle_groups(
    problem: Problem,
    simulation: Simulation,
    seed: np.random.SeedSequence,
    workers: int = 1,
    progress: Callable[[float], object] | None = None,
) -> Groups:
    """The oracle's groups of the results; with a contradicted density, only the checks."""
    groups = {"problem": description(problem)}
    rng = np.random.default_rng(_stream(seed, _STREAMS["witness"]))
    if problem.population.best_posterior.contradicted:
        return groups | {"witness": witness_group(problem, {}, rng)}
    risks, why_not_analytic = risks_by_method(problem, simulation, seed, workers, progress)
    groups["problem"]["note"] = why_not_analytic
    counted = risks.get("count") or risks["learned"]
    groups["oracle"] = totals(risks)
    groups["witness"] = witness_group(problem, _reported(risks), rng)
    groups["confusion"] = _confusion(problem, risks)
    groups["posterior"] = _batches(counted)
    groups["bounds"] = _bounds(problem)
    groups["thresholds"] = _thresholds(problem)
    return groups


def risks_by_method(
    problem: Problem,
    simulation: Simulation,
    seed: np.random.SeedSequence,
    workers: int = 1,
    progress: Callable[[float], object] | None = None,
) -> tuple[dict[str, BayesRisks], str]:
    """The risks, and the reason if none is analytic."""
    problems = [problem] if problem.costs.is_zero_one else [problem, Problem(problem.population)]
    simulated = _simulated(problems, simulation, seed, workers, progress)
    try:
        solved = [risk(each, method="analytic") for each in problems]
    except Declined as declined:
        return simulated, str(declined)
    return {"analytic": BayesRisks.of(solved), **simulated}, ""


def _simulated(
    problems: list[Problem],
    simulation: Simulation,
    seed: np.random.SeedSequence,
    workers: int,
    progress: Callable[[float], object] | None,
) -> dict[str, BayesRisks]:
    """`problems` has the stated costs, and then zero-one costs if those differ."""
    problem = problems[0]
    counted_draws, batches = simulation.counted(problem)
    methods = sampling_methods(problem)
    is_long = counted_draws * len(problem.population.columns) > _VALUES_WORTH_THREADS
    expected_draws = len(methods) * len(problems) * counted_draws
    done = 0

    def advance(new_draws: int) -> None:
        nonlocal done
        done += new_draws
        if progress:
            progress(min(done / expected_draws, 1))

    risks = {}
    for method in methods:
        found = [
            risk(
                each,
                method=method,
                draws=counted_draws if method == "count" else simulation.draws,
                batches=batches if method == "count" else 1,
                tolerance=simulation.tolerance,
                rng=_stream(seed, _STREAMS[method], index),
                workers=workers if is_long else 1,
                progress=advance,
            )
            for index, each in enumerate(problems)
        ]
        risks[found[0].method] = BayesRisks.of(found)
    return risks


def _stream(seed: np.random.SeedSequence, *key: int) -> np.random.SeedSequence:
    return np.random.SeedSequence(seed.entropy, spawn_key=key)


def _reported(risks: dict[str, BayesRisks]) -> dict[str, Estimate]:
    """Each quantity by the most accurate method, with the interval that the witness must meet."""
    quantities = risks[min(risks, key=METHODS.index)].quantities
    return {
        name: table.total(weights, 1 - WITNESS_MISS_RATE)
        for name, (table, weights) in quantities.items()
    }


def totals(risks: dict[str, BayesRisks]) -> xr.Dataset:
    """The `oracle` group, with the wide intervals that the verdict needs.

    The methods lie along `by`, because `method` is a keyword of xarray's own `sel`.
    """
    by_method = [each.quantities for each in risks.values()]
    names = list(by_method[0])
    grid = [[quantities[name] for quantities in by_method] for name in names]
    estimates = [[table.total(weights) for table, weights in row] for row in grid]
    dims = ("quantity", "by")
    capped = [int(each.costed.capped or each.zero_one.capped) for each in risks.values()]
    wide = [[_wide_intervals(total) for total in row] for row in grid]
    variables = {
        **estimate_variables(
            estimates, dims, ["value", "error", "lower", "upper", "log10", "bound"]
        ),
        "wide_interval": ((*dims, "miss_rate", "end"), wide),
        "draws": ("by", [each.costed.draws for each in risks.values()]),
        "capped": ("by", capped),
        "detail": ("by", [each.costed.detail for each in risks.values()]),
    }
    return xr.Dataset(variables, {"quantity": names, "by": list(risks)})


def _wide_intervals(total: _Total) -> list[tuple[float, float]]:
    return [total.table.total(total.weights, 1 - rate).interval for rate in MISS_RATES]


def _confusion(problem: Problem, risks: dict[str, BayesRisks]) -> xr.Dataset:
    coords = {"by": list(risks), "true": list(problem.classes), "action": list(problem.actions)}
    tables = [each.costed.table for each in risks.values()]
    values = [table.values for table in tables]
    errors = [table.errors for table in tables]
    return xr.Dataset({"value": (list(coords), values), "error": (list(coords), errors)}, coords)


def _batches(counted: BayesRisks) -> xr.Dataset:
    """The value of each independent batch, laid out as ArviZ expects of draws."""
    variables = {}
    for name in _BY_BATCH:
        table, weights = counted.quantities[name]
        variables[name] = (("chain", "draw"), table.by_batch(weights).reshape(CHAINS, -1))
    group = xr.Dataset(variables)
    return group.assign_coords({dim: np.arange(size) for dim, size in group.sizes.items()})


def _bounds(problem: Problem) -> xr.Dataset:
    found = analytic.bounds(problem).to_dict()
    variables = estimate_variables(list(found.values()), ["quantity"], ["value", "error", "log10"])
    return xr.Dataset(variables, {"quantity": np.array(list(found), dtype=str)})


def _thresholds(problem: Problem) -> xr.Dataset:
    boundary = _boundary(problem)
    values = boundary.thresholds if isinstance(boundary, analytic.Thresholds) else ()
    return xr.Dataset({"value": ("threshold", np.array(values, dtype=float))})


def description(problem: Problem) -> xr.Dataset:
    """The `problem` group. Its `note` says why the oracle is not exact, or not analytic."""
    population = problem.population
    variables = {
        "prior": ("true", population.priors),
        "cost": (("true", "action"), problem.costs.matrix),
        "n_features": len(population.columns),
        "features": ", ".join(population.features),
        "log_odds": population_words.log_odds(population),
        "missing": population_words.missing_rates(population),
        "boundary": str(_boundary(problem) or ""),
        "note": problem.oracle.reason,
        "oracle": str(problem.oracle.kind),
        "density_contradicted": int(population.best_posterior.contradicted),
    }
    return xr.Dataset(variables, {"true": list(problem.classes), "action": list(problem.actions)})


def _boundary(problem: Problem) -> analytic.Thresholds | analytic.Discriminants | None:
    try:
        return analytic.boundary(problem)
    except Declined:
        return None
