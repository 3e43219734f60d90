"""Settings of a study that check themselves."""

from dataclasses import dataclass

from bayessim.core import InputError, Problem
from bayessim.core.checks import positive_number, whole_number
from bayessim.core.limits import check_limit

CHAINS = 4
_BATCHES_A_CHAIN = (4, 250)
_MOST_TALLIES = 2000  # batches × classes; each costs about as much as 2,000 draws
_DRAWS_A_BATCH_AND_CLASS = 50
_MOST_CELLS_IN_BATCHES = 2**24
_DEFAULT_DRAWS = (20_000, 1_000_000)
_DEFAULT_WORK = 2e8  # in rows × classes × columns × density nodes: about a second
_REACH = 64  # how far past its default `count` goes for a tolerance


@dataclass(frozen=True)
class Simulation:
    """`draws` for each of `count` and `simulate`, or the standard error at which each stops.

    By default `count` takes a million draws, or fewer where the density is slow, and `simulate`
    stops at a relative error of 0.1%. With a `tolerance`, `draws` is a cap. Counting cannot reach
    a very small one, so unless `draws` is given it stops at 64 times its default.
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
        least = CHAINS * _BATCHES_A_CHAIN[0] * len(problem.classes)
        if self.draws is not None and self.draws < least:
            message = f"draws is {self.draws}; use at least {least} for this many classes."
            raise InputError(message, ("simulation", "draws"))

    def counted(self, problem: Problem) -> tuple[int, int]:
        """The most draws to count, and the independent batches to split them into."""
        population, classes = problem.population, len(problem.classes)
        row = classes * (len(population.columns) + 4) * population.density_cost
        draws = self.draws or _within(int(round(_DEFAULT_WORK / row, -4)), _DEFAULT_DRAWS)
        most = min(
            draws // (_DRAWS_A_BATCH_AND_CLASS * classes),
            max(_MOST_TALLIES // classes, 100),
            _MOST_CELLS_IN_BATCHES // problem.costs.matrix.size,
        )
        cap = draws * _REACH if self.tolerance and not self.draws else draws
        return cap, CHAINS * _within(most // CHAINS, _BATCHES_A_CHAIN)


def _within(value: int, ends: tuple[int, int]) -> int:
    return min(max(value, ends[0]), ends[1])
