"""A check of one problem against cases from `pm.draw`, which shares no sampler code with us.

Our draws are compared with PyMC's in every range of many functions of the features. The
oracle's risk is also counted on PyMC's cases, and compared with the value that the run reports.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import xarray as xr

from bayessim.core import Costs, Estimate, Population, Problem
from bayessim.montecarlo.count import CountedConfusion
from bayessim.numerics.arrays import Floats, Ints, as_slice
from bayessim.numerics.decision import least_loss
from bayessim.numerics.interleaving import place_rows
from bayessim.numerics.residuals import feature_functions, largest_departure
from bayessim.study.results.verdict import Intervals, compare

# For each of a cell's nine intervals and tests, so that the widest sweep needs no other rate.
WITNESS_MISS_RATE = 1e-10
_FEWEST_CASES, _MOST_CASES = 200, 3000
_MOST_OPERATIONS = 2e5  # about a second
_MOST_VALUES = 2**20
_OUR_CASES_FOR_EACH = 4
_MOST_CLASS_GROUPS = 32
_MOST_COMPARED_COLUMNS = 2000


class _Cases(NamedTuple):
    rows: Floats
    labels: Ints


def witness_group(
    problem: Problem, reported: Mapping[str, Estimate], rng: np.random.Generator
) -> xr.Dataset:
    """The `witness` group. `reported` is by quantity, at `WITNESS_MISS_RATE`, and may be empty."""
    population = problem.population
    try:
        theirs = _pymc_cases(population, rng)
    except Exception as error:  # a user's graph may raise anything
        reason = str(error).partition("\n")[0]
        note = f"pm.draw failed with {type(error).__name__}: {reason}"
        return xr.Dataset({"cases": 0, "draws_agree": np.nan, "note": note})
    count = len(theirs.labels)
    note = _difference(population, theirs, rng)
    group = xr.Dataset({"cases": count, "draws_agree": float(not note), "note": note})
    if not reported:
        return group
    return group.merge(_compared(_counted(problem, theirs), reported))


def _pymc_cases(population: Population, rng: np.random.Generator) -> _Cases:
    """Independent cases of the population, fewer where they are wide or slow to draw."""
    sources = population.sources
    affordable = _MOST_OPERATIONS / max(source.pymc_cost for source in sources)
    affordable = min(affordable, _MOST_VALUES / len(population.columns))
    count = int(np.clip(affordable, _FEWEST_CASES, _MOST_CASES))
    sizes = rng.multinomial(count, population.priors) if population.stratified else [count]
    pairs = zip(sources, sizes, strict=True)
    return _joined([_Cases(*source.draw_by_pymc(int(size), rng)) for source, size in pairs if size])


def _joined(parts: list[_Cases]) -> _Cases:
    rows = np.concatenate([part.rows for part in parts])
    return _Cases(rows, np.concatenate([part.labels for part in parts]))


def _difference(population: Population, theirs: _Cases, rng: np.random.Generator) -> str:
    """Where our draws differ from theirs by more than chance allows; empty if nowhere."""
    columns = _compared_columns(len(population.columns))
    count = len(theirs.labels)
    # Features are scaled by the first rows, so the order must not tell who drew a row.
    places = np.random.default_rng(0).permutation((1 + _OUR_CASES_FOR_EACH) * count)
    rows, labels = np.empty((len(places), len(columns))), np.empty(len(places), dtype=np.intp)
    for part, at in enumerate(places.reshape(-1, count)):  # in parts, since rows may be very wide
        drawn = theirs if part == 0 else _Cases(*population.draw(count, rng))
        place_rows(drawn.rows[:, as_slice(columns)], at, rows)
        labels[at] = drawn.labels
    by_pymc = np.isin(np.arange(len(places)), places[:count])
    groups = min(len(population.classes), _MOST_CLASS_GROUPS)
    members = (labels % groups)[:, None] == np.arange(groups)
    members = np.column_stack([members, np.ones(len(rows), dtype=bool)])
    functions = feature_functions(rows, [population.columns[at] for at in columns])
    found = largest_departure(functions, members & by_pymc[:, None], members * by_pymc.mean())
    if found.p_value >= WITNESS_MISS_RATE:
        return ""
    return (
        f"In one range of {found.function}, PyMC drew {found.observed:,} cases where our sampler "
        f"suggests {found.expected:,.0f}."
    )


def _compared_columns(count: int) -> Ints:
    """Every column; or of very many, a run at the start and as many again spread over the rest."""
    half = _MOST_COMPARED_COLUMNS // 2
    if count <= _MOST_COMPARED_COLUMNS:
        return np.arange(count)
    return np.concatenate([np.arange(half), np.linspace(half, count - 1, half).astype(int)])


def _counted(problem: Problem, cases: _Cases) -> dict[str, Estimate]:
    """The Bayes rule's risks on these cases."""
    costs = problem.costs
    zero_one = Costs.named(problem.classes).matrix
    scores = problem.oracle.scores(cases.rows)

    def table(loss: Floats) -> CountedConfusion:
        counts = np.zeros((1, *loss.shape), dtype=np.int64)
        np.add.at(counts[0], (cases.labels, least_loss(scores, loss)), 1)
        return CountedConfusion(counts, None)

    costed = table(costs.matrix)
    level = 1 - WITNESS_MISS_RATE
    return {
        "ecm": costed.total(costs.matrix, level),
        "tpm": costed.total(costs.wrong, level),
        "bayes_error": table(zero_one).total(zero_one, level),
        "reject_rate": costed.total(costs.rejects, level),
    }


def _compared(counted: Mapping[str, Estimate], reported: Mapping[str, Estimate]) -> xr.Dataset:
    own = _intervals([counted[quantity] for quantity in reported])
    z, agrees = compare(own, _intervals(list(reported.values())))
    columns = {"value": own.value, "error": own.error, "z": z, "agrees": agrees.astype(float)}
    variables = {name: ("quantity", column) for name, column in columns.items()}
    return xr.Dataset(variables, {"quantity": list(reported)})


def _intervals(estimates: list[Estimate]) -> Intervals:
    return Intervals(
        *np.transpose([(each.value, each.error, *each.interval) for each in estimates])
    )
