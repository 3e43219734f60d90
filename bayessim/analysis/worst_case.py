"""The minimax rule, for someone who will not guess the priors.

It is the Bayes rule for the least favourable priors. Those are found by quasi-Newton ascent, and
then by Kelley's cutting planes, whose linear programme also bounds what is left to gain.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import LinearConstraint, linprog, minimize

from bayessim.analysis.finding import Finding, derived, quoted
from bayessim.core import Confusion, Estimate, Population, Problem, Seed
from bayessim.core.estimate import as_least
from bayessim.evaluation.scorer import DRAWS, Scorer
from bayessim.numerics.arrays import Floats

_LEAST_PRIOR = 1e-12
_GAP = 1e-7  # relative
_LARGEST_SCALED_COST = 1e9  # larger entries would swamp the solver
_WORTH_A_LOTTERY = 1e-3  # a relative gain
_STEPS_PER_CLASS, _MOST_STEPS = 30, 300


@dataclass(frozen=True, eq=False)
class _Reply:
    """The best reply to some priors: their Bayes rule."""

    priors: Floats
    loss: Floats
    table: Confusion
    class_costs: Floats  # (K,) the expected cost given each class
    ecm: Estimate  # under its own priors


class _Game:
    """Nature picks the priors. The Bayes risk is concave in them, with the class costs as slope."""

    def __init__(self, scorer: Scorer) -> None:
        self.scorer = scorer
        # One amount added to every cost, so that none is negative, leaves the game as it is.
        self.shift = max(-scorer.problem.costs.matrix.min(), 0.0)
        self.costs = scorer.problem.costs.matrix + self.shift
        self.replies: list[_Reply] = []
        self.start = np.full(len(self.costs), 1 / len(self.costs))
        self.scale = self.play(self.start).class_costs.max() or 1.0
        self.steps = min(_STEPS_PER_CLASS * len(self.costs), _MOST_STEPS)

    def play(self, priors: Floats) -> _Reply:
        """Score the Bayes rule for these priors, and remember it."""
        priors = np.maximum(priors, _LEAST_PRIOR)
        priors /= priors.sum()
        loss = self.costs * (priors / self.scorer.population.priors)[:, None]
        table = self.scorer.bayes_table(loss)
        class_costs = (table.values * self.costs).sum(axis=1)
        self.replies.append(_Reply(priors, loss, table, class_costs, table.total(loss)))
        return self.replies[-1]

    @property
    def least_favourable(self) -> _Reply:
        return max(self.replies, key=lambda reply: reply.ecm.value)

    def climb(self) -> None:
        """Quasi-Newton steps, which settle a smooth problem quickly."""

        def negated_risk_and_slope(priors: Floats) -> tuple[float, Floats]:
            slope = -self.play(priors).class_costs / self.scale
            return float(slope @ priors), slope

        def stop_when_spent(intermediate_result: Any) -> None:
            if len(self.replies) > self.steps:
                raise StopIteration

        minimize(
            negated_risk_and_slope,
            self.start,
            jac=True,
            method="SLSQP",
            bounds=[(0, 1)] * len(self.start),
            constraints=LinearConstraint(np.ones_like(self.start), 1, 1),
            options={"ftol": 1e-14},
            callback=stop_when_spent,
        )

    def close_gap(self) -> float:
        """Cutting planes, which settle a discrete problem exactly. Returns what may be left."""
        for _ in range(self.steps):
            ceiling, priors = self._best_lottery()
            floor = self.least_favourable.ecm
            if ceiling - floor.value <= _GAP * ceiling + floor.error:
                break
            self.play(priors)
        return max(ceiling - self.least_favourable.ecm.value, 0.0)

    def _best_lottery(self) -> tuple[float, Floats]:
        """The worst-case cost of the best mixture of the rules so far, and nature's priors."""
        costs = np.array([reply.class_costs for reply in self.replies]) / self.scale
        costs = costs[costs.max(axis=1) < _LARGEST_SCALED_COST]
        # With 1 added to every cost, the game is: most total weight at no class cost above 1.
        solved = linprog(-np.ones(len(costs)), costs.T + 1, np.ones(len(self.costs)))
        ceiling = (solved.x @ costs).max() / solved.x.sum()
        return ceiling * self.scale, solved.ineqlin.marginals / solved.ineqlin.marginals.sum()


def minimax(
    problem: Problem | Population,
    *,
    method: str = "auto",
    draws: int = DRAWS,
    rng: Seed = None,
) -> Finding:
    """The rule whose expected cost is least under the worst priors.

    Parameters
    ----------
    problem : Problem or Population
        A population alone has zero-one costs.
    method, draws, rng : optional
        As in `roc`.

    Returns
    -------
    Finding
        `value` is the greatest Bayes risk over all priors, which no rule can beat, and the column
        `prior` holds the priors that reach it. `rule` has the `class_cost` given each class, the
        largest being `worst_cost`. That equals `value` unless ties, as on discrete features, call
        for a lottery.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> round(bs.analysis.minimax(population.with_priors([0.9, 0.1])).value.value, 6)
    0.158655
    """
    scorer = Scorer(problem, method, draws, rng)
    costs = scorer.problem.costs.matrix
    game = _Game(scorer)
    game.climb()
    gap = game.close_gap()
    hardest = game.least_favourable
    value = derived(hardest.ecm.value - game.shift, hardest.ecm.error + gap, [hardest.ecm])
    value = as_least(value, floor=costs.min(axis=1).max())
    safest = min(game.replies, key=lambda reply: reply.class_costs.max())
    class_costs = _class_costs(scorer, safest.table)
    worst = max(class_costs, key=float)
    oracle_worst = max(_class_costs(scorer, scorer.bayes_table(costs)), key=float)
    summary = (
        f"Whatever the priors, the minimax rule costs at most {quoted(worst)}; the Bayes rule for "
        f"the stated priors could cost up to {quoted(oracle_worst)}."
    )
    if worst.interval[0] - value.interval[1] > _WORTH_A_LOTTERY * hardest.ecm.value:
        summary += f" Settling ties by lot lowers the worst case to {quoted(value)}."
    facts = {"value": value, "worst_cost": worst, "oracle_worst_cost": oracle_worst}
    rows = [
        {"true_class": name, "prior": hardest.priors[k].round(9), "class_cost": class_costs[k]}
        for k, name in enumerate(scorer.problem.classes)
    ]
    return Finding.of(summary, facts, rows, scorer.bayes_rule(safest.loss))


def _class_costs(scorer: Scorer, table: Confusion) -> list[Estimate]:
    """The expected cost given each class."""
    given_class = scorer.problem.costs.matrix / scorer.population.priors[:, None]
    return [table.total(given_class * row[:, None]) for row in np.eye(len(given_class))]
