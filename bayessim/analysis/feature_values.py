"""What each feature is worth."""

import math
from collections.abc import Sequence
from typing import Any

from bayessim.analysis.finding import Finding, quoted
from bayessim.analysis.scorer import as_problem
from bayessim.core import Declined, Estimate, InputError, NoDensity, Population, Problem, Seed
from bayessim.core.checks import generator
from bayessim.core.errors import suggest
from bayessim.core.limits import check_limit
from bayessim.evaluate import difference, risk

_DRAWS = 2**14


def features(
    problem: Problem | Population,
    names: Sequence[str] | None = None,
    *,
    rng: Seed = None,
    **options: Any,
) -> Finding:
    """The Bayes risk without each feature, and with it alone.

    Columns: `feature`, `without`, `alone`, and `gain`, which is `without` less `all_features`.
    `no_features` is the cost of deciding from the priors. `names` are features or columns: by
    default every feature, or the columns of a lone vector feature. Options are those of `risk`.

    >>> import bayessim as bs, pymc as pm
    >>> classes = {"a": pm.Normal.dist([0, 0], 1), "b": pm.Normal.dist([2, 0], 1)}
    >>> bs.analysis.features(bs.from_distributions(classes)).without.round(4)
    array([0.5   , 0.1587])
    """
    problem = as_problem(problem)
    population, stream = problem.population, generator(rng)
    options = {"draws": None if options.get("tolerance") else _DRAWS, **options}
    blind = float((population.priors @ problem.costs.matrix).min())
    everything = risk(problem, rng=stream, **options).ecm

    def ecm(columns: list[str]) -> Estimate:
        if len(columns) in (0, len(population.columns)):
            return everything if columns else Estimate.exact(blind)
        try:
            narrowed = Problem(population.select(columns), problem.costs)
            return risk(narrowed, rng=stream, **options).ecm
        except (Declined, NoDensity):  # the rest cannot be integrated out of this model
            if options.get("method") == "analytic":
                raise
            return Estimate(math.nan, math.nan, (math.nan, math.nan), "none")

    rows: list[dict[str, Any]] = []
    for name, own in columns_by_name(population, names).items():
        without = ecm([column for column in population.columns if column not in own])
        gain = without if math.isnan(without.value) else difference(without, everything)
        rows.append({"feature": name, "without": without, "alone": ecm(own), "gain": gain})
    facts = {"all_features": everything, "no_features": Estimate.exact(blind)}
    return Finding.of(_summary(rows, everything, blind), facts, rows)


def columns_by_name(population: Population, names: Sequence[str] | None) -> dict[str, list[str]]:
    columns, key = population.columns, ("analysis", "features")
    known = {column: [column] for column in columns}
    known |= {name: [columns[at] for at in own] for name, own in population.features.items()}
    if names is None:
        names = list(population.features) if len(population.features) > 1 else columns
    names = [names] if isinstance(names, str) else list(map(str, names))
    if not names:
        raise InputError("features is empty; name at least one.", key)
    check_limit("features to value", len(names), key)
    for name in names:
        if name not in known:
            raise InputError(f"There is no feature {name!r}. {suggest(name, known)}", key)
    return {name: known[name] for name in names}


def _summary(rows: list[dict[str, Any]], everything: Estimate, blind: float) -> str:
    text = f"The features bring the least cost down from {blind:.4g} to {quoted(everything)}."
    without, alone = (_ranked(rows, column) for column in ("without", "alone"))
    if len(without) > 1:
        text += f" Losing {without[-1][0]} hurts most: the cost would be {quoted(without[-1][1])}."
    if len(alone) > 1:
        text += f" The best one alone is {alone[0][0]}, at {quoted(alone[0][1])}."
    return text


def _ranked(rows: list[dict[str, Any]], column: str) -> list[tuple[str, Estimate]]:
    known = [(row["feature"], row[column]) for row in rows if not math.isnan(row[column].value)]
    return sorted(known, key=lambda pair: pair[1].value)
