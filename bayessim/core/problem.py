"""A population together with the costs of acting on it."""

from typing import Any

from bayessim.core.costs import Costs, NamedCosts
from bayessim.core.errors import InputError
from bayessim.core.population import Population
from bayessim.core.rule import BayesRule
from bayessim.numerics.arrays import Floats


class Problem:
    """A population, and what each action costs under each true class.

    Parameters
    ----------
    population : Population
        From `from_distributions`, `from_model` or another constructor.
    costs : mapping, optional
        `costs[true class][action]`; zero-one by default. A right answer costs 0 unless stated, a
        negative cost is a gain, and an action that is not a class, such as `refer`, is a reject.

    Attributes
    ----------
    oracle : BayesRule
        The Bayes rule: the action with the least `Σ_k τ_k(x) costs[k][a]`. Its `kind` is
        `"exact"`, `"bounded"` or `"learned"`, and its `reason` says why it is not exact.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> problem = bs.Problem(population, {"a": {"b": 1}, "b": {"a": 9}})
    >>> problem.oracle.predict([-1.0, 0.5]).tolist()
    ['a', 'b']
    >>> print(problem.oracle.kind)
    exact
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
        """The expected cost of each action on each case, `Σ_k τ_k(x) costs[k][a]`.

        Parameters
        ----------
        X : array, DataFrame or mapping
            The cases.

        Returns
        -------
        numpy.ndarray
            Shape (n, A), in the order of `actions`.

        Examples
        --------
        >>> import bayessim as bs, pymc as pm
        >>> classes = {"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)}
        >>> problem = bs.Problem(bs.from_distributions(classes), {"a": {"b": 1}, "b": {"a": 9}})
        >>> problem.expected_costs([1.0])
        array([[4.5, 0.5]])
        """
        return self.population.posterior(X) @ self.costs.matrix

    def __repr__(self) -> str:
        costs = "zero-one" if self.costs.is_zero_one else self.costs.to_dict()
        return f"Problem({self.population!r}, costs={costs})"
