"""A population together with the costs of acting on it."""

from typing import Any

from bayessim.core.costs import Costs, NamedCosts
from bayessim.core.errors import InputError
from bayessim.core.population import Population
from bayessim.core.rule import BayesRule
from bayessim.numerics.arrays import Floats


class Problem:
    """A population and `costs[true][action]`, keyed by name; zero-one by default.

    `oracle` is the Bayes rule: the action with the least Σ_k τ_k(x) costs[k][a].
    """

    def __init__(self, population: Population, costs: NamedCosts | Costs | None = None) -> None:
        if not isinstance(population, Population):
            given = type(population).__name__
            remedy = "build one with from_distributions or from_model"
            raise InputError(f"Expected a population, not a {given}; {remedy}.")
        if isinstance(costs, Costs) and costs.classes != population.classes:
            costs = costs.to_dict()
        self.population = population
        self.costs = costs if isinstance(costs, Costs) else Costs.named(population.classes, costs)
        self.oracle = BayesRule(population, self.costs.actions, self.costs.matrix)

    @property
    def classes(self) -> tuple[str, ...]:
        return self.costs.classes

    @property
    def actions(self) -> tuple[str, ...]:
        return self.costs.actions

    def expected_costs(self, X: Any) -> Floats:
        """Σ_k τ_k(x) costs[k][a], shape (n, A)."""
        return self.population.posterior(X) @ self.costs.matrix

    def __repr__(self) -> str:
        costs = "zero-one" if self.costs.is_zero_one else self.costs.to_dict()
        return f"Problem({self.population!r}, costs={costs})"
