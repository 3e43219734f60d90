"""What a measure is: a name, and a computation that gives values with their errors."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Literal

import numpy as np

from bayessim.core import InputError, Problem
from bayessim.core.errors import suggest
from bayessim.evaluation.assessment import Assessment
from bayessim.evaluation.forecasts import Forecasts, ForecastStatistic
from bayessim.evaluation.measured import Measured
from bayessim.numerics.arrays import Floats


class Needs(Enum):
    """What a measure must know, beyond a rule's actions and the true classes."""

    NOTHING = auto()
    PROBABILITIES = auto()  # the rule's
    TRUE_RISKS = auto()  # the rule's probabilities, and the true posterior
    TRAINING_SET = auto()


@dataclass(frozen=True, repr=False)
class Measure:
    """`function(assessment, **settings)` gives a `Measured`, or several by name."""

    name: str
    title: str
    function: Callable[..., Measured | dict[str, Measured]]
    needs: Needs = Needs.NOTHING
    # The end at which the oracle stands, if no rule can pass it.
    best: Literal["lowest", "highest"] | None = None
    of_true_risks: float | None = None  # its value for any population's true posterior, if fixed
    # Whether it treats one class as the event. With more than two classes and no event named,
    # "averaged" gives the mean over the classes, and "required" is refused.
    event: Literal["averaged", "required"] | None = None
    # Reads the text after "@" in a name, or None where there is no "@", as settings.
    read_argument: Callable[[str | None], dict[str, Any]] | None = None
    settings: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def check(self, problem: Problem) -> None:
        """Raise `InputError` where the measure has no meaning for this problem."""
        classes, event = problem.classes, self.settings.get("event")
        if event is not None and event not in classes:
            raise InputError(f"{self.name} names an unknown class. {suggest(event, classes)}")
        if event is None and self.event == "required" and len(classes) > 2:
            family, at, argument = self.name.partition("@")
            example = f"{family}[{classes[-1]}]{at}{argument}"
            raise InputError(f"{self.name} is about one class of {len(classes)}; write {example}.")
        if self.needs is Needs.TRUE_RISKS and not problem.oracle.is_exact:
            cause = f"this oracle is {problem.oracle.kind}. {problem.oracle.reason}"
            raise InputError(f"{self.name} needs each case's true risk, and {cause}")

    def suits(self, assessment: Assessment) -> bool:
        """False if the rules lack what it needs."""
        if self.needs is Needs.TRAINING_SET:
            return assessment.fitting is not None
        return self.needs is Needs.NOTHING or assessment.rules.posteriors is not None

    def __repr__(self) -> str:
        return self.name


def measured_by(measures: Iterable[Measure], assessment: Assessment) -> dict[str, Measured]:
    """The quantities of each measure that suits the rules."""
    quantities: dict[str, Measured] = {}
    for measure in measures:
        if not measure.suits(assessment):
            continue
        with np.errstate(divide="ignore", invalid="ignore"):  # 0 / 0 is a measure's "undefined"
            found = measure.function(assessment, **measure.settings)
        named = {measure.name: found} if isinstance(found, Measured) else found
        for name, measured in named.items():
            if name in quantities:
                raise InputError(f"Two measures give the quantity {name!r}; rename one.")
            quantities[name] = measured
    return quantities


def events_of(problem: Problem, event: str | None) -> list[int]:
    """The classes to treat as the event: the named one, the second of two, or else each in turn."""
    if event is not None:
        return [problem.classes.index(event)]
    return [1] if len(problem.classes) == 2 else list(range(len(problem.classes)))


def averaged_over(
    events: list[int], statistic: Callable[[Forecasts, int], Floats]
) -> ForecastStatistic:
    """The plain mean of a statistic of one class against the rest: its macro average."""
    return lambda forecasts: np.mean([statistic(forecasts, event) for event in events], axis=0)
