"""A check of one problem against cases from `pm.draw`, which shares no sampler code with us.

Our draws are compared with PyMC's in every range of many functions of the features. Where the
density is exact, the Bayes rule's risk is also counted on PyMC's cases, and compared with the
value that the run reports.
"""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from bayessim.core import Estimate, Population, Problem
from bayessim.montecarlo.count import CountedConfusion
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.decision import least_loss
from bayessim.numerics.residuals import feature_functions, largest_departure
from bayessim.study.results.verdict import compare

# For each of a cell's nine intervals and tests, so that the widest sweep needs no other rate.
MISS_RATE = 1e-10
_CASES = (200, 3000)
_OPERATIONS = 2e5  # about a second
_OUR_CASES_FOR_EACH = 4
_MOST_CLASS_GROUPS = 32

type Cases = tuple[Floats, Ints]


def witness_group(
    problem: Problem, reported: Mapping[str, Estimate], rng: np.random.Generator
) -> xr.Dataset:
    """The `witness` group. `reported` has intervals at `MISS_RATE`, by quantity, or is empty."""
    population = problem.population
    try:
        theirs = _pymc_cases(population, rng)
    except Exception as error:  # a user's graph may raise anything
        reason = str(error).partition("\n")[0]
        note = f"pm.draw failed with {type(error).__name__}: {reason}"
        return xr.Dataset({"cases": 0, "draws_agree": np.nan, "note": note})
    count = len(theirs[1])
    note = _difference(population, theirs, population.draw(_OUR_CASES_FOR_EACH * count, rng))
    group = xr.Dataset({"cases": count, "draws_agree": float(not note), "note": note})
    if not reported or not problem.oracle.is_exact:
        return group
    return group.merge(_compared(_counted(problem, theirs), reported))


def _pymc_cases(population: Population, rng: np.random.Generator) -> Cases:
    """Independent cases of the population, fewer where PyMC is slow to draw them."""
    sources = population.sources
    count = int(np.clip(_OPERATIONS / max(source.pymc_cost for source in sources), *_CASES))
    sizes = rng.multinomial(count, population.priors) if population.stratified else [count]
    drawn = [s.draw_by_pymc(int(n), rng) for s, n in zip(sources, sizes, strict=True) if n]
    rows, labels = map(np.concatenate, zip(*drawn, strict=True))
    return rows, labels


def _difference(population: Population, theirs: Cases, ours: Cases) -> str:
    """Where the two samples differ by more than chance allows; empty if nowhere."""
    rows, labels = np.vstack([theirs[0], ours[0]]), np.concatenate([theirs[1], ours[1]])
    by_pymc = np.arange(len(rows)) < len(theirs[1])
    # Features are scaled by the first rows, so the order must not tell who drew a row.
    order = np.random.default_rng(0).permutation(len(rows))
    rows, labels, by_pymc = rows[order], labels[order], by_pymc[order]
    groups = min(len(population.classes), _MOST_CLASS_GROUPS)
    members = (labels % groups)[:, None] == np.arange(groups)
    members = np.column_stack([members, np.ones(len(rows), dtype=bool)])
    functions = feature_functions(rows, population.columns)
    found = largest_departure(functions, members & by_pymc[:, None], members * by_pymc.mean())
    if found.p_value >= MISS_RATE:
        return ""
    return (
        f"In one range of {found.function}, PyMC drew {found.observed:,} cases where our sampler "
        f"suggests {found.expected:,.0f}."
    )


def _counted(problem: Problem, cases: Cases) -> dict[str, Estimate]:
    rows, labels = cases
    costs, scores = problem.costs, problem.population.best_posterior.scores(rows)
    zero_one = Problem(problem.population).costs.matrix

    def table(loss: Floats) -> CountedConfusion:
        counts = np.zeros((1, *loss.shape), dtype=np.int64)
        np.add.at(counts[0], (labels, least_loss(scores, loss)), 1)
        return CountedConfusion(counts, None)

    costed, level = table(costs.matrix), 1 - MISS_RATE
    return {
        "ecm": costed.total(costs.matrix, level),
        "tpm": costed.total(costs.wrong, level),
        "bayes_error": table(zero_one).total(zero_one, level),
        "reject_rate": costed.total(costs.rejects * 1.0, level),
    }


def _compared(counted: Mapping[str, Estimate], reported: Mapping[str, Estimate]) -> xr.Dataset:
    table = []
    for quantity, reference in reported.items():
        own = counted[quantity]
        z, agrees = compare(
            np.array([own.value, own.error, *own.interval]),
            np.array([reference.value, reference.error, *reference.interval]),
        )
        table.append([own.value, own.error, float(z), float(agrees)])
    columns = zip(("value", "error", "z", "agrees"), np.transpose(table), strict=True)
    variables = {name: ("quantity", column) for name, column in columns}
    return xr.Dataset(variables, {"quantity": list(reported)})
