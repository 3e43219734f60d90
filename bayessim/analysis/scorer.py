"""Confusion tables of many Bayes rules on one population."""

from functools import cached_property

import numpy as np

from bayessim import analytic, montecarlo
from bayessim.core import (
    BayesRule,
    Confusion,
    Declined,
    Estimate,
    InputError,
    Population,
    Problem,
    Seed,
)
from bayessim.core.checks import generator, whole_number
from bayessim.core.errors import suggest
from bayessim.core.limits import check_limit
from bayessim.montecarlo.replicates import ReplicatedConfusion
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.decision import cheapest, least_loss

DRAWS = 2**16
METHODS = ("auto", "analytic", "simulate")
_ACCURACY = 1e-6
# One extreme rule may be declined where the rest are not, but each try takes time.
_MOST_DECLINES = 3


def as_problem(given: Problem | Population) -> Problem:
    return given if isinstance(given, Problem) else Problem(given)


class Scorer:
    """Scores the Bayes rule of any loss matrix: analytically, or else on one set of points.

    Sharing the points makes a simulated curve smooth, and as cheap as one simulation.
    """

    def __init__(
        self,
        problem: Problem | Population,
        method: str = "auto",
        draws: int = DRAWS,
        rng: Seed = None,
    ) -> None:
        if method not in METHODS:
            raise InputError(f"method is {method!r}. {suggest(method, METHODS)}")
        self.problem = as_problem(problem)
        self.population = self.problem.population
        self.problem.oracle.refuse_if_contradicted()
        self._method, self._rng = method, generator(rng)
        self._draws = whole_number(draws, "draws")
        self._declines_left = _MOST_DECLINES

    def rule(self, loss: Floats) -> BayesRule:
        actions = self.problem.actions
        if loss.shape[1] != len(actions):
            actions = (*self.problem.classes, "reject")
        return BayesRule(self.population, actions, loss)

    def table(self, loss: Floats) -> Confusion:
        if self._method == "simulate" or not self._declines_left:
            return self._simulated(loss)
        try:
            solution = analytic.solve(
                self.population, self.rule(loss), _ACCURACY, self._method == "analytic"
            )
        except Declined:
            if self._method == "analytic":
                raise
            self._declines_left -= 1
            return self._simulated(loss)
        if self._method == "auto" and solution.slow:  # a curve needs a hundred rules
            self._method = "simulate"
        return solution.table

    def cost_of_losing(self, column: int) -> Estimate | None:
        """The simulated regret of the best rule blind to one column; None unless it is independent.

        Dividing its density out of the others' needs no new model, and pairs the two rules.
        """
        line, costs = self.population.structure.line(column), self.problem.costs.matrix
        if line is None or not self._points.exact:
            return None
        own = line.log_density(self._points.rows[:, column])
        if not np.isfinite(own).all():
            return None
        blind = self._tallied(least_loss(self._scores - own, costs), costs.shape)
        return blind.excess_over(self._simulated(costs), costs)

    @cached_property
    def _points(self) -> montecarlo.ScoringPoints:
        check_limit("sampled values", self._draws * len(self.population.columns))
        return montecarlo.scoring_points(self.problem, self._draws, self._rng)

    @cached_property
    def _weights(self) -> Floats:
        return np.ascontiguousarray(self._points.weights.T)

    @cached_property
    def _scores(self) -> Floats:
        return self.problem.oracle.scores(self._points.rows)

    def _simulated(self, loss: Floats) -> ReplicatedConfusion:
        exact = self._points.exact
        actions = cheapest(self._weights, loss) if exact else least_loss(self._scores, loss)
        return self._tallied(actions, loss.shape)

    def _tallied(self, actions: Ints, shape: tuple[int, ...]) -> ReplicatedConfusion:
        points, weights = self._points, self._weights
        copies, width = points.replicate.max() + 1, shape[1]
        cells = points.replicate * width + actions
        sums = [np.bincount(cells, row, copies * width).reshape(copies, width) for row in weights]
        return ReplicatedConfusion(
            raw=np.stack(sums, axis=1) * copies,
            priors=self.population.priors if self.population.stratified else None,
            steps=np.broadcast_to(weights.max(axis=1, keepdims=True), shape),
            bias=np.full(shape, self.population.structure.error),
        )
