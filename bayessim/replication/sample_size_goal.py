"""What a search for a sample size aims at."""

import math
from dataclasses import dataclass

from bayessim.core import InputError, Problem
from bayessim.core.checks import positive_number, whole_number
from bayessim.core.limits import check_limit


@dataclass(frozen=True)
class SampleSizeGoal:
    """Seek the least n at which the regret is within `margin` with this `probability`."""

    margin: float
    probability: float = 0.9
    replications: int = 1000
    largest: int = 100_000

    def __post_init__(self) -> None:
        positive_number(self.margin, "margin", ("margin",))
        chance = positive_number(self.probability, "probability", ("probability",))
        if chance >= 1:
            raise InputError(f"probability is {chance!r}; it must be below 1.", ("probability",))
        needed = math.ceil(2 / min(chance, 1 - chance) - 1e-9)
        for name, least in (("replications", needed), ("largest", 2)):
            object.__setattr__(self, name, whole_number(getattr(self, name), name, least, (name,)))
        check_limit("fits", self.replications, ("replications",))

    def check(self, problem: Problem) -> None:
        population = problem.population
        problem.oracle.refuse_if_contradicted()
        whole_number(self.largest, "largest", len(problem.classes), ("largest",))
        check_limit("sampled values", self.largest * len(population.columns), ("largest",))
