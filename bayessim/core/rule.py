"""Rules: maps from a row of features to an action."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayessim.core.confusion import Confusion, LearnedConfusion
from bayessim.core.errors import Declined, WrongDensity
from bayessim.core.estimate import Bound, Estimate, as_greatest, as_least
from bayessim.core.oracle import OracleKind
from bayessim.core.population import Population
from bayessim.core.quadratic_scores import QuadraticScores
from bayessim.numerics.arrays import Floats, Ints, softmax
from bayessim.numerics.decision import least_loss, without_gains


class Rule(ABC):
    """Takes the action a with the least `Σ_k exp(score_k(x)) loss[k, a]`.

    Scores are log posteriors up to a constant, and `loss` is then the cost matrix. A rule that
    only ranks classes has a zero-one `loss`, with any extra action dearer than every class.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> bs.Problem(population).oracle.predict([0.9, 1.1]).tolist()
    ['a', 'b']
    """

    population: Population
    actions: tuple[str, ...]
    loss: Floats  # (K, A)
    form: QuadraticScores | None = None  # the scores, where they are linear or quadratic
    has_probabilities = True  # False where the scores only pick an action

    @abstractmethod
    def scores(self, rows: Floats) -> Floats:
        """Shape (n, K), for a float array (n, d)."""

    @property
    def probability_form(self) -> QuadraticScores | None:
        """`log_probabilities`, where they are linear or quadratic."""
        return self.form

    def decide(self, rows: Floats) -> Ints:
        """Action indices (n,), for a float array (n, d)."""
        return least_loss(self.scores(rows), self.loss)

    def log_probabilities(self, rows: Floats) -> Floats:
        """Logs of the rule's class probabilities (n, K), up to a constant for each row."""
        return self.scores(rows)

    def probabilities(self, rows: Floats) -> Floats:
        """The rule's class probabilities (n, K), for a float array (n, d)."""
        return softmax(self.log_probabilities(rows))

    def predict(self, X: Any) -> Any:
        """The action taken on each case.

        Parameters
        ----------
        X : array, DataFrame or mapping
            The cases. Named columns are matched by name, and others by position.

        Returns
        -------
        numpy.ndarray
            Action names, shape (n,).
        """
        return np.array(self.actions)[self.decide(self.population.rows(X))]


@dataclass(frozen=True, eq=False)
class BayesRule(Rule):
    """The oracle: the best rule for `loss` under the population's best posterior.

    A rule built for priors q in place of the true p has the loss `costs[k, a] q_k / p_k`.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> oracle = bs.Problem(population).oracle
    >>> oracle.is_exact, oracle.probabilities(population.rows([1.0]))
    (True, array([[0.5, 0.5]]))
    """

    population: Population
    actions: tuple[str, ...]
    loss: Floats

    def __post_init__(self) -> None:
        object.__setattr__(self, "loss", without_gains(self.loss))

    @property
    def kind(self) -> OracleKind:
        """`"exact"`, `"bounded"` or `"learned"`."""
        return self.population.best_posterior.kind

    @property
    def is_exact(self) -> bool:
        """True when the scores are the true log p_k f_k(x)."""
        return self.kind is OracleKind.EXACT

    @property
    def reason(self) -> str:
        """Why the oracle is not exact; empty if it is."""
        return self.population.best_posterior.reason

    def scores(self, rows: Floats) -> Floats:
        return self.population.best_posterior.scores(rows)

    def predict(self, X: Any) -> Any:
        self.refuse_if_contradicted()
        return super().predict(X)

    def refuse_if_contradicted(self) -> None:
        """Raise `WrongDensity` if the model's draws contradict its density.

        Other rules can still be scored on such a model, but its own best is in doubt.
        """
        if self.population.best_posterior.contradicted:
            raise WrongDensity(self.reason)

    def decline_if_learned(self) -> None:
        """Raise `Declined`, with the reason, if no formula can describe this rule."""
        if self.kind is OracleKind.LEARNED:
            raise Declined(self.reason)

    def as_best(self, table: Confusion) -> Confusion:
        """This rule's simulated table, claiming no more than the oracle's kind allows."""
        if self.kind is OracleKind.LEARNED:
            return LearnedConfusion(table, self.loss, self.population.priors)
        return table

    def as_best_measure(self, estimate: Estimate, bound: Bound) -> Estimate:
        """A measure of this rule when it is learned, which only bounds the best possible value.

        A measure with a `bound` is a loss that cannot fall below 0, or a rate that cannot pass 1.
        """
        learned = replace(estimate, method="learned")
        if bound == "at most":
            return as_least(learned, floor=0)
        if bound == "at least":
            return as_greatest(learned, ceiling=1)
        return learned

    def as_regret(self, excess: Estimate, ecm: Estimate, costs: Floats | None = None) -> Estimate:
        """The regret of a rule whose `ecm` exceeds this rule's by `excess`.

        `costs` are those of the ECM, if they are not this rule's `loss`.
        """
        if self.kind is not OracleKind.LEARNED:
            return excess
        costs = self.loss if costs is None else costs
        least_possible = float(self.population.priors @ costs.min(axis=1))
        low = max(excess.interval[0], 0.0)
        high = max(ecm.interval[1] - least_possible, excess.interval[1])
        return Estimate(
            max(excess.value, 0.0), excess.error, (low, high), "learned", bound="at least"
        )
