"""The learned posterior of one population: when it is fitted, and to how many draws."""

import threading
import time
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bayessim.core import BestPosterior, OracleKind, Population
from bayessim.core.progress import notebook_progress
from bayessim.numerics.arrays import Floats, log

if TYPE_CHECKING:
    from bayessim.models.learning.learner import Learner

_SEED = 20_240_607  # any that a user is unlikely to score with
_MOST_DRAWS = 2**17
_FEWEST_DRAWS = 2**11
_FEWEST_DRAWS_A_CLASS = 32
_MOST_VALUES = 2**24  # draws times columns and classes
_PILOT_DRAWS = 16
_MOST_SECONDS_DRAWING = 20.0
_SLOW_MODEL_FACTOR = 8  # coarse, so that the noise of a timing seldom changes the draws
_FITTING = threading.RLock()


class LearnedPosterior:
    """Fitted at first use, with a fixed seed. It serves the same classes under any priors."""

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
            self._draws = self._draws or _affordable_draws(population)
        return self._draws


def _affordable_draws(population: Population) -> int:
    """Fewer for wide rows, and for a simulator that is slow."""
    classes = len(population.classes)
    fewest = max(_FEWEST_DRAWS, _FEWEST_DRAWS_A_CLASS * classes)
    draws = min(_MOST_VALUES // (len(population.columns) + classes), _MOST_DRAWS)
    seconds = _seconds_a_draw(population)
    while draws > fewest and draws * seconds > _MOST_SECONDS_DRAWING:
        draws //= _SLOW_MODEL_FACTOR
    return max(draws, fewest)


def _seconds_a_draw(population: Population) -> float:
    """By the difference between two sizes, which leaves out the cost of a call."""
    source, rng = population.sources[0], np.random.default_rng(_SEED)

    def seconds(draws: int) -> float:
        start = time.thread_time()
        source.draw(draws, rng)
        return time.thread_time() - start

    seconds(1)  # compiles
    return (seconds(9 * _PILOT_DRAWS) - seconds(_PILOT_DRAWS)) / (8 * _PILOT_DRAWS)
