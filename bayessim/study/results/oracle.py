"""The Bayes rule of one problem: its risk by every method that applies, and its description."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
import xarray as xr

from bayessim import analytic
from bayessim.core import Declined, Estimate, Problem, Risk
from bayessim.evaluation.risks import risk
from bayessim.numerics.arrays import Floats
from bayessim.study.execution.tasks import Groups
from bayessim.study.results.verdict import RATES
from bayessim.study.results.witness import MISS_RATE, witness_group
from bayessim.study.settings import CHAINS, Simulation

_DRAWN = ("ecm", "tpm", "bayes_error")
_VALUES_WORTH_THREADS = 2e7
_WITNESS_STREAM = 2  # after those of count and simulate

type Risks = dict[str, tuple[Risk, Risk]]  # by method: under the costs, and under zero-one costs


def oracle_groups(
    problem: Problem,
    simulation: Simulation,
    seed: np.random.SeedSequence,
    workers: int = 1,
    progress: Callable[[float], object] | None = None,
) -> Groups:
    groups = {"problem": description(problem)}
    rng = np.random.default_rng(np.random.SeedSequence(seed.entropy, spawn_key=(_WITNESS_STREAM,)))
    if problem.population.best_posterior.contradicted:
        return groups | {"witness": witness_group(problem, {}, rng)}
    risks, groups["problem"]["note"] = risks_by_method(problem, simulation, seed, workers, progress)
    return groups | {
        "oracle": totals(problem, risks),
        "witness": witness_group(problem, _reported(problem, risks), rng),
        "confusion": _confusion(problem, risks),
        "posterior": _batches(problem, risks["count"]),
        "bounds": _bounds(problem),
        "thresholds": _thresholds(problem),
    }


def risks_by_method(
    problem: Problem,
    simulation: Simulation,
    seed: np.random.SeedSequence,
    workers: int = 1,
    progress: Callable[[float], object] | None = None,
) -> tuple[Risks, str]:
    """The risks, and the reason if none is analytic."""
    problems = [problem] if problem.costs.is_zero_one else [problem, Problem(problem.population)]
    simulated = _simulated(problems, simulation, seed, workers, progress)
    try:
        solved = [risk(each, method="analytic") for each in problems]
    except Declined as declined:
        return simulated, str(declined)
    return {"analytic": (solved[0], solved[-1]), **simulated}, ""


def _simulated(
    problems: list[Problem],
    simulation: Simulation,
    seed: np.random.SeedSequence,
    workers: int,
    progress: Callable[[float], object] | None,
) -> Risks:
    draws, batches = simulation.counted(problems[0])
    long = draws * len(problems[0].population.columns) > _VALUES_WORTH_THREADS
    options: dict[str, dict[str, Any]] = {
        "count": {"draws": draws, "batches": batches},
        "simulate": {"draws": simulation.draws},
    }
    done = 0

    def advance(new: int) -> None:
        nonlocal done
        done += new
        if progress:
            progress(min(done / (2 * len(problems) * draws), 1))

    risks = {}
    for stream, (method, given) in enumerate(options.items()):
        given.update(method=method, tolerance=simulation.tolerance)
        given.update(workers=workers if long else 1, progress=advance)
        found = [
            risk(each, rng=np.random.SeedSequence(seed.entropy, spawn_key=(stream, i)), **given)
            for i, each in enumerate(problems)
        ]
        risks[method] = found[0], found[-1]
    return risks


def _weighted(problem: Problem, pair: tuple[Risk, Risk]) -> dict[str, tuple[Any, Floats]]:
    """Each quantity as a confusion table and the weights of its cells."""
    costed, plain = pair
    weighted = {
        "ecm": (costed.table, problem.costs.matrix),
        "tpm": (costed.table, problem.costs.wrong),
        "bayes_error": (plain.table, plain.costs.wrong),
    }
    rejects = problem.costs.rejects
    return weighted | ({"reject_rate": (costed.table, rejects)} if rejects.any() else {})


def _reported(problem: Problem, risks: Risks) -> dict[str, Estimate]:
    """Each quantity by the most accurate method, with the interval that the witness must meet."""
    weighted = _weighted(problem, risks.get("analytic") or risks["simulate"])
    return {name: table.total(w, 1 - MISS_RATE) for name, (table, w) in weighted.items()}


def totals(problem: Problem, risks: Risks) -> xr.Dataset:
    """The `oracle` group, with the wide intervals that the verdict needs.

    The methods lie along `by`, because `method` is a keyword of xarray's own `sel`.
    """
    weighted = [_weighted(problem, pair) for pair in risks.values()]
    grid = [[each[quantity] for each in weighted] for quantity in weighted[0]]
    found = [[table.total(weights) for table, weights in row] for row in grid]
    fields = np.array([[(e.value, e.error, *e.interval, e.log10) for e in row] for row in found])
    wide = [[[t.total(w, 1 - rate).interval for rate in RATES] for t, w in row] for row in grid]
    dims, names = ("quantity", "by"), ("value", "error", "lower", "upper", "log10")
    variables: dict[str, Any] = {name: (dims, fields[..., i]) for i, name in enumerate(names)}
    variables["wide_interval"] = ((*dims, "miss_rate", "end"), wide)
    variables["draws"] = ("by", [costed.draws for costed, _ in risks.values()])
    variables["capped"] = ("by", [int(a.capped or b.capped) for a, b in risks.values()])
    variables["detail"] = ("by", [costed.detail for costed, _ in risks.values()])
    return xr.Dataset(variables, {"quantity": list(weighted[0]), "by": list(risks)})


def _confusion(problem: Problem, risks: Risks) -> xr.Dataset:
    coords = {"by": list(risks), "true": list(problem.classes), "action": list(problem.actions)}
    tables = [costed.table for costed, _ in risks.values()]
    values, errors = [table.values for table in tables], [table.errors for table in tables]
    return xr.Dataset({"value": (list(coords), values), "error": (list(coords), errors)}, coords)


def _batches(problem: Problem, counted: tuple[Risk, Risk]) -> xr.Dataset:
    weighted = _weighted(problem, counted)
    drawn = {q: weighted[q][0].by_batch(weighted[q][1]).reshape(CHAINS, -1) for q in _DRAWN}
    coords = {"chain": np.arange(CHAINS), "draw": np.arange(drawn["ecm"].shape[1])}
    return xr.Dataset({q: (list(coords), values) for q, values in drawn.items()}, coords)


def _bounds(problem: Problem) -> xr.Dataset:
    found = {} if problem.oracle.kind == "learned" else analytic.bounds(problem).to_dict()
    fields = ("value", "error", "log10")
    variables = {f: ("quantity", [getattr(each, f) for each in found.values()]) for f in fields}
    return xr.Dataset(variables, {"quantity": np.array(list(found), dtype=str)})


def _thresholds(problem: Problem) -> xr.Dataset:
    boundary = _boundary(problem)
    values = boundary.thresholds if isinstance(boundary, analytic.Thresholds) else ()
    return xr.Dataset({"value": ("threshold", np.array(values, dtype=float))})


def description(problem: Problem) -> xr.Dataset:
    """The `problem` group. Its `note` says why there is no oracle, or no analytic value."""
    population, oracle = problem.population, problem.oracle
    note = oracle.reason if oracle.kind == "learned" else ""
    variables = {
        "prior": ("true", population.priors),
        "cost": (("true", "action"), problem.costs.matrix),
        "n_features": len(population.columns),
        "features": ", ".join(population.features),
        "boundary": "" if note else str(_boundary(problem) or ""),
        "note": note,
        "oracle": str(oracle.kind),
        "density_contradicted": int(population.best_posterior.contradicted),
    }
    return xr.Dataset(variables, {"true": list(problem.classes), "action": list(problem.actions)})


def _boundary(problem: Problem) -> analytic.Thresholds | analytic.Discriminants | None:
    with suppress(Declined):
        return analytic.boundary(problem)
    return None
