"""What a search for a sample size aims at."""

import math
from dataclasses import dataclass, field
from typing import Any

from bayessim.core import InputError, Problem
from bayessim.core.checks import number, positive_number, whole_number
from bayessim.core.limits import check_limit
from bayessim.core.sections import under
from bayessim.evaluation.measures import Measure, Needs, listed_measures
from bayessim.evaluation.measures.catalogue import split_aspect

_USUAL_PROBABILITY = 0.9
_FEWEST_OF_EACH_OUTCOME = 2  # hits and misses that the replications must leave room for


@dataclass(frozen=True)
class SampleSizeGoal:
    """Seek the least n at which a measure meets a bound; the fields are `sample_size`'s.

    `probability` is None where the measure's mean is to meet it.
    """

    margin: float | None = None
    probability: float | None = None
    replications: int = 1000
    largest: int = 100_000
    measure: Any = "regret"
    at_least: float | None = None
    at_most: float | None = None
    aspect: str = field(default="", init=False)  # of an error estimator, such as "_rmse"

    def __post_init__(self) -> None:
        self._check_bounds()
        if isinstance(self.measure, str):
            name, aspect = split_aspect(self.measure)
            object.__setattr__(self, "measure", name)
            object.__setattr__(self, "aspect", aspect)
        with under(("measure",)):
            listed = listed_measures(self.measure)
            if len(listed) != 1:
                raise InputError(f"measure is {self.measure!r}; name one measure.")
        object.__setattr__(self, "measure", listed[0])
        if self.margin is not None and self.sought.needs is Needs.TRAINING_SET:
            remedy = "give at_least or at_most in place of margin"
            raise InputError(f"The oracle has no {self.sought.name}; {remedy}.", ("margin",))
        self._check_direction()
        if self.margin is not None and self.probability is None:
            object.__setattr__(self, "probability", _USUAL_PROBABILITY)
        for name, least in (("replications", self._fewest_replications()), ("largest", 2)):
            object.__setattr__(self, name, whole_number(getattr(self, name), name, least, (name,)))
        check_limit("fits", self.replications, ("replications",))

    def _check_bounds(self) -> None:
        bounds = {"at_least": self.at_least, "at_most": self.at_most}
        given = [
            number(value, name, (name,)) for name, value in bounds.items() if value is not None
        ]
        if self.margin is None and not given:
            raise InputError("A sample size needs a goal; give margin, at_least or at_most.")
        if self.margin is not None and given:
            raise InputError("Give either margin, or at_least and at_most.", ("margin",))
        if self.margin is not None:
            positive_number(self.margin, "margin", ("margin",))
        if len(given) == 2 and given[0] >= given[1]:
            message = f"at_least is {given[0]:g}; it must be below at_most, {given[1]:g}."
            raise InputError(message, ("at_least",))

    def _check_direction(self) -> None:
        """A bound on the good side alone would be met by the worst fits, to a handful of rows."""
        name, best = self.sought.name, self.sought.best
        if best == "lowest" and self.at_least is not None and self.at_most is None:
            raise InputError(f"A lower {name} is better; give at_most.", ("at_least",))
        if best == "highest" and self.at_most is not None and self.at_least is None:
            raise InputError(f"A higher {name} is better; give at_least.", ("at_most",))

    def _fewest_replications(self) -> int:
        if self.probability is None:
            return 2
        chance = positive_number(self.probability, "probability", ("probability",))
        if chance >= 1:
            raise InputError(f"probability is {chance!r}; it must be below 1.", ("probability",))
        return math.ceil(round(_FEWEST_OF_EACH_OUTCOME / min(chance, 1 - chance), 9))

    @property
    def sought(self) -> Measure:
        """`measure`, which construction has turned from a name or function into a `Measure`."""
        return self.measure

    @property
    def quantity(self) -> str:
        return self.sought.name + self.aspect

    def check(self, problem: Problem) -> None:
        problem.oracle.refuse_if_contradicted()
        with under(("measure",)):
            self.sought.check(problem)
        whole_number(self.largest, "largest", len(problem.classes), ("largest",))
        check_limit("sampled values", self.largest * len(problem.population.columns), ("largest",))

    def __str__(self) -> str:
        name = self.quantity
        if self.margin is None:
            ends = {"at least": self.at_least, "at most": self.at_most}
            bound = " and ".join(f"{end} {at:g}" for end, at in ends.items() if at is not None)
        elif name == "regret":
            bound = f"within {self.margin:g}"
        else:
            bound = f"within {self.margin:g} of the oracle's"
        if self.probability is None:
            return f"mean {name} {bound}"
        return f"{name} {bound} with probability {self.probability:g}"
