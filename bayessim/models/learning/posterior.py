"""The learned posterior of one population, which is fitted at first use."""

import threading
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bayessim.core import BestPosterior, OracleKind, Population
from bayessim.core.progress import notebook_progress
from bayessim.models.learning.effort import affordable_draws
from bayessim.numerics.arrays import Floats, log

if TYPE_CHECKING:
    from bayessim.models.learning.learner import Learner

_SEED = 20_240_607  # any that a user is unlikely to score with
_FITTING = threading.RLock()


class LearnedPosterior:
    """Its seed is fixed, and it serves the same classes under any priors."""

    def __init__(self) -> None:
        self._draws = 0
        self._learner: Learner | None = None

    def of(self, population: Population, reason: str, contradicted: bool = False) -> BestPosterior:
        """As the population's best posterior, for this `reason`."""
        return BestPosterior(
            OracleKind.LEARNED,
            partial(self.scores, population=population),
            reason,
            contradicted,
            training_draws=partial(self._training_draws, population),
        )

    def scores(self, rows: Floats, population: Population) -> Floats:
        """Log posteriors (n, K), up to a constant for each row."""
        logs = self._fitted(population).log_probabilities(rows)
        return logs + log(population.priors) if population.stratified else logs

    def _fitted(self, population: Population) -> "Learner":
        from bayessim.models.learning.learner import Learner  # loads scikit-learn

        with _FITTING:
            if self._learner is None:
                draws = self._training_draws(population)
                rng = np.random.default_rng(_SEED)
                with notebook_progress(f"Learning an oracle from {draws:,} draws") as show:
                    self._learner = Learner.fit(population, draws, rng, show)
        return self._learner

    def _training_draws(self, population: Population) -> int:
        with _FITTING:
            self._draws = self._draws or affordable_draws(population)
        return self._draws
