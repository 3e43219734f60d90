"""Settings of a study that check themselves."""

from dataclasses import dataclass

from bayessim.core import InputError, Problem
from bayessim.core.checks import positive_number, whole_number
from bayessim.core.limits import check_limit
from bayessim.montecarlo.budget import Budget, values_per_row

CHAINS = 4
_FEWEST_BATCHES_A_CHAIN, _MOST_BATCHES_A_CHAIN = 4, 250
_MOST_TALLIES = 2000  # batches × classes; each costs about as much as 2,000 draws
_BATCHES_ALWAYS_AFFORDED = 100
_DRAWS_A_BATCH_AND_CLASS = 50
_MOST_CELLS_IN_BATCHES = 2**24
_FEWEST_DEFAULT_DRAWS, _MOST_DEFAULT_DRAWS = 20_000, 1_000_000
_DEFAULT_WORK = 2e8  # in rows × classes × columns × density nodes: about a second
_MOST_DEFAULT_VALUES = 200_000_000  # rows × columns; it binds past 10,000 columns
_MOST_GROWTH = 64  # how far past its default `count` goes for a tolerance


@dataclass(frozen=True)
class Simulation:
    """The effort that a study spends on the Bayes rule, by each of `count` and `simulate`.

    By default `count` takes a million draws, or fewer where the model is slow, and `simulate`
    stops at a relative error of 0.1%.

    Parameters
    ----------
    draws : int, optional
        The draws for each method; with a `tolerance`, the most that it may spend.
    tolerance : float, optional
        The standard error at which each stops. Counting cannot reach a very small one, so unless
        `draws` is given it stops at 64 times its default.

    Examples
    --------
    >>> Simulation(draws=1e5)
    Simulation(draws=100000, tolerance=None)
    """

    draws: int | None = None
    tolerance: float | None = None

    def __post_init__(self) -> None:
        if self.draws is not None:
            key = ("simulation", "draws")
            object.__setattr__(self, "draws", whole_number(self.draws, "draws", key=key))
            check_limit("draws", self.draws, key)
        if self.tolerance is not None:
            positive_number(self.tolerance, "tolerance", ("simulation", "tolerance"))

    def check(self, problem: Problem) -> None:
        least = CHAINS * _FEWEST_BATCHES_A_CHAIN * len(problem.classes)
        if self.draws is not None and self.draws < least:
            message = f"draws is {self.draws}; use at least {least} for this many classes."
            raise InputError(message, ("simulation", "draws"))

    def counted(self, problem: Problem) -> tuple[int, int]:
        """The most draws to count, and the independent batches to split them into."""
        classes = len(problem.classes)
        draws = self.draws or _default_draws(problem)
        batches = min(
            draws // (_DRAWS_A_BATCH_AND_CLASS * classes),
            max(_MOST_TALLIES // classes, _BATCHES_ALWAYS_AFFORDED),
            _MOST_CELLS_IN_BATCHES // problem.costs.matrix.size,
        )
        cap = draws * _MOST_GROWTH if self.tolerance and not self.draws else draws
        per_chain = min(max(batches // CHAINS, _FEWEST_BATCHES_A_CHAIN), _MOST_BATCHES_A_CHAIN)
        return cap, CHAINS * per_chain


def _default_draws(problem: Problem) -> int:
    population = problem.population
    row_work = values_per_row(population) * population.density_cost
    affordable = min(_DEFAULT_WORK / row_work, Budget().cap(population, problem.oracle))
    draws = min(max(int(round(affordable, -4)), _FEWEST_DEFAULT_DRAWS), _MOST_DEFAULT_DRAWS)
    return min(draws, _MOST_DEFAULT_VALUES // len(population.columns))
