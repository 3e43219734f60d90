"""Settings of a study that check themselves."""

from collections.abc import Collection
from dataclasses import dataclass

from bayessim.core import InputError, Problem
from bayessim.core.checks import number, whole_number
from bayessim.core.limits import check_limit

CHAINS = 4
_BATCHES_A_CHAIN = (4, 100)
_DRAWS_A_BATCH_AND_CLASS = 50
_MOST_CELLS_IN_BATCHES = 2**24
_DEFAULT_DRAWS = (20_000, 1_000_000)
_DEFAULT_WORK = 2e8  # in rows × classes × columns × density nodes: about a second


@dataclass(frozen=True)
class Simulation:
    """`draws` for each of `count` and `simulate`, and the standard error at which the latter stops.

    By default `count` takes a million draws, or fewer where the density is slow, and `simulate`
    stops at a relative error of 0.1%. With a `tolerance`, `draws` is the cap of `simulate`.
    """

    draws: int | None = None
    tolerance: float | None = None

    def __post_init__(self) -> None:
        if self.draws is not None:
            key = ("simulation", "draws")
            object.__setattr__(self, "draws", whole_number(self.draws, "draws", key=key))
            check_limit("draws", self.draws, key)
        key = ("simulation", "tolerance")
        if self.tolerance is not None and number(self.tolerance, "tolerance", key) <= 0:
            raise InputError(f"tolerance is {self.tolerance}; make it positive.", key)

    def check(self, problem: Problem) -> None:
        least = CHAINS * _BATCHES_A_CHAIN[0] * len(problem.classes)
        if self.draws is not None and self.draws < least:
            message = f"draws is {self.draws}; use at least {least} for this many classes."
            raise InputError(message, ("simulation", "draws"))

    def counted(self, problem: Problem) -> tuple[int, int]:
        """The draws to count, and the independent batches to split them into."""
        population, classes = problem.population, len(problem.classes)
        row = classes * (len(population.columns) + 4) * population.density_cost
        draws = self.draws or _within(int(round(_DEFAULT_WORK / row, -4)), _DEFAULT_DRAWS)
        most = min(
            draws // (_DRAWS_A_BATCH_AND_CLASS * classes),
            _MOST_CELLS_IN_BATCHES // problem.costs.matrix.size,
        )
        return draws, CHAINS * _within(most // CHAINS, _BATCHES_A_CHAIN)


@dataclass(frozen=True)
class SampleSizeGoal:
    """Seek the least n at which the regret is within `margin` with this `probability`."""

    margin: float
    probability: float = 0.9
    replications: int = 1000
    largest: int = 100_000

    def __post_init__(self) -> None:
        if number(self.margin, "margin", key := ("sample_size", "margin")) <= 0:
            raise InputError(f"margin is {self.margin}; make it positive.", key)
        if (
            not 0
            < number(self.probability, "probability", key := ("sample_size", "probability"))
            < 1
        ):
            raise InputError(f"probability is {self.probability}; keep it between 0 and 1.", key)
        for name, limit in (("replications", "fits"), ("largest", "sampled values")):
            value = whole_number(getattr(self, name), name, 2, key := ("sample_size", name))
            check_limit(limit, value, key)
            object.__setattr__(self, name, value)

    def check(self, problem: Problem, classifiers: Collection[str]) -> None:
        if not classifiers:
            raise InputError("A sample size needs classifiers; add some.", ("sample_size",))
        problem.population.require_density()


def _within(value: int, ends: tuple[int, int]) -> int:
    return min(max(value, ends[0]), ends[1])
