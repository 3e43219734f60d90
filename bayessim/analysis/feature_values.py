"""What each feature is worth."""

import math
from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from bayessim.analysis.finding import Finding, derived, quoted
from bayessim.core import Declined, Estimate, InputError, NoDensity, Population, Problem, Seed
from bayessim.core.checks import generator
from bayessim.core.errors import suggest
from bayessim.core.estimate import difference
from bayessim.core.limits import check_limit
from bayessim.core.text import listing
from bayessim.evaluation.risks import as_problem, risk
from bayessim.evaluation.scorer import Scorer
from bayessim.numerics.decision import least_loss

_DRAWS = 2**15
# A formula for each feature left out takes time in the square of the columns that it convolves.
_MOST_CONVOLVED_COLUMNS = 16


def features(
    problem: Problem | Population,
    names: Sequence[str] | None = None,
    *,
    method: str = "auto",
    draws: int = _DRAWS,
    rng: Seed = None,
) -> Finding:
    """The Bayes risk without each feature, and with it alone.

    Parameters
    ----------
    problem : Problem or Population
        A population alone has zero-one costs.
    names : list of str, optional
        Features or columns. By default every feature, or the columns of a lone vector feature.
    method, draws, rng : optional
        As in `roc`.

    Returns
    -------
    Finding
        The columns are `feature`, `without`, `alone`, and `gain`, which is `without` less
        `all_features`. `no_features` is the cost of deciding from the priors.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> classes = {"a": pm.Normal.dist([0, 0], 1), "b": pm.Normal.dist([2, 0], 1)}
    >>> bs.analysis.features(bs.from_distributions(classes)).without.round(4)
    array([0.5   , 0.1587])
    """
    problem = as_problem(problem)
    chosen = columns_by_name(problem.population, names)
    risks = _SubsetRisks(problem, method, draws, generator(rng))
    rows = [risks.row(name, columns) for name, columns in chosen.items()]
    facts = {"all_features": risks.everything, "no_features": risks.nothing}
    summary = _summary(rows, risks.everything, risks.nothing)
    if risks.recognised_rows:
        summary += (
            " Some costs are unknown: the table's rows can be told apart by those features alone, "
            "which gives the others away. State the predictors as distributions to value them."
        )
    return Finding.of(summary, facts, rows)


class _SubsetRisks:
    """The Bayes risks of one problem, seen through some of its columns."""

    def __init__(self, problem: Problem, method: str, draws: int, rng: np.random.Generator) -> None:
        self._problem = problem
        self._scorer = Scorer(problem, method, draws, rng)
        self._risk = partial(risk, method=method, draws=draws, rng=rng)
        self._ecm = cache(self._ecm_with)  # of two features, either alone is without the other
        self.recognised_rows = False  # whether some columns' risk is unknown for that reason
        self.everything = self._risk(problem).ecm
        self.nothing = Estimate.exact((problem.population.priors @ problem.costs.matrix).min())
        is_wide = len(problem.population.structure.others) > _MOST_CONVOLVED_COLUMNS
        self._pairs_rules = self.everything.method != "analytic" or (method == "auto" and is_wide)

    def row(self, name: str, own: list[str]) -> dict[str, Any]:
        """The table's row for a feature with the columns `own`."""
        columns, everything = self._problem.population.columns, self.everything
        gain = None
        if self._pairs_rules and len(own) == 1 and len(columns) > 1:
            gain = self._cost_of_losing(columns.index(own[0]))
        if gain is not None:
            error = math.hypot(everything.error, gain.error)
            without = derived(everything.value + gain.value, error, [gain])
        else:
            without = self._ecm(tuple(column for column in columns if column not in own))
            gain = without if math.isnan(without.value) else difference(without, everything)
        return {"feature": name, "without": without, "alone": self._ecm(tuple(own)), "gain": gain}

    def _cost_of_losing(self, column: int) -> Estimate | None:
        """The simulated regret of the best rule blind to one column; None unless it is independent.

        Dividing its density out of the others' needs no new model, and pairs the two rules.
        """
        problem = self._problem
        line = problem.population.structure.line(column) if problem.oracle.is_exact else None
        if line is None:
            return None
        points, costs = self._scorer.points, problem.costs.matrix
        log_density = line.log_density(points.rows[:, column])
        if not np.isfinite(log_density).all():
            return None
        blind = least_loss(points.oracle_scores - log_density, costs)
        return points.excess_over_bayes(blind, costs)

    def _ecm_with(self, columns: tuple[str, ...]) -> Estimate:
        population = self._problem.population
        if not columns:
            return self.nothing
        if len(columns) == len(population.columns):
            return self.everything
        try:
            narrowed = population.select(columns)
            if narrowed.recognises_rows:
                self.recognised_rows = True
                return Estimate.unknown()
            return self._risk(Problem(narrowed, self._problem.costs)).ecm
        except (Declined, NoDensity):  # the rest cannot be integrated out of this model
            if self._scorer.method == "analytic":
                raise
            return Estimate.unknown()


def columns_by_name(population: Population, names: Sequence[str] | None) -> dict[str, list[str]]:
    """The columns of each feature to be valued."""
    columns = population.columns
    key = ("analysis", "features")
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


def _summary(rows: list[dict[str, Any]], everything: Estimate, nothing: Estimate) -> str:
    text = f"The features bring the least cost down from {quoted(nothing)} to {quoted(everything)}."
    without = _known(rows, "without")
    if len(without) > 1:
        worst = max(without.values(), key=lambda cost: cost.value)
        text += (
            f" Losing {_tied_with(worst, without)} hurts most: the cost would be {quoted(worst)}."
        )
    alone = _known(rows, "alone")
    if len(alone) > 1:
        best = min(alone.values(), key=lambda cost: cost.value)
        text += f" The best one alone is {_tied_with(best, alone)}, which costs {quoted(best)}."
    return text


def _tied_with(leader: Estimate, costs: dict[str, Estimate]) -> str:
    """The features whose costs cannot be told from the leader's."""
    tied = [
        name
        for name, cost in costs.items()
        if abs(cost.value - leader.value) <= cost.error + leader.error
    ]
    return listing(tied, most=4, last="or")


def _known(rows: list[dict[str, Any]], column: str) -> dict[str, Estimate]:
    return {row["feature"]: row[column] for row in rows if not math.isnan(row[column].value)}
