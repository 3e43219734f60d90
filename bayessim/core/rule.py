"""Rules: maps from a row of features to an action."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayessim.core.population import Population
from bayessim.core.quadratic_scores import QuadraticScores
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.decision import least_loss


class Rule(ABC):
    """Takes the action a with the least Σ_k exp(score_k(x)) loss[k, a].

    Scores are log posteriors up to a constant, and `loss` is then the cost matrix. A rule that
    only ranks classes has a zero-one `loss`, with any extra action dearer than every class.
    """

    population: Population
    actions: tuple[str, ...]
    loss: Floats  # (K, A)
    form: QuadraticScores | None = None  # the scores, where they are linear or quadratic

    @abstractmethod
    def scores(self, rows: Floats) -> Floats:
        """Shape (n, K), for a float array (n, d)."""

    def decide(self, rows: Floats) -> Ints:
        """Action indices (n,), for a float array (n, d)."""
        return least_loss(self.scores(rows), self.loss)

    def predict(self, X: Any) -> Any:
        """Action names (n,)."""
        return np.array(self.actions)[self.decide(self.population.rows(X))]


@dataclass(frozen=True, eq=False)
class BayesRule(Rule):
    """The best rule for `loss` under the population's true posterior.

    A rule built for priors q in place of the true p has the loss costs[k, a] q_k / p_k.
    """

    population: Population
    actions: tuple[str, ...]
    loss: Floats

    def scores(self, rows: Floats) -> Floats:
        return self.population.log_joint(rows)
