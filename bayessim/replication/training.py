"""How training sets are drawn, and what is measured of the classifiers fitted to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from bayessim.core import InputError, Population, Problem
from bayessim.core.checks import SUM_TOLERANCE, number, whole_number
from bayessim.core.errors import suggest
from bayessim.core.limits import check_limit
from bayessim.numerics.arrays import Floats

SCORINGS = ("auto", "analytic", "simulate")


@dataclass(frozen=True)
class Training:
    """Each classifier is fitted to `replications` training sets of each of `sizes` rows in all.

    `balanced` draws equally many rows of each class. With it or `known_priors`, every classifier
    is moved to the priors of the deployed population; otherwise it keeps the training set's.
    A threshold classifier or `OwnDecisions` is never moved.
    `population` is where training sets come from, if not from the deployed one.
    `label_noise` is the chance that a label is recorded as another class, each equally likely,
    or `{true class: {recorded class: chance}}`.

    `apparent` adds the error on the training set, and `cross_validation` that over so many folds.
    `scoring` is "auto" (analytic where a quick method applies), "analytic" (wherever any does)
    or "simulate". Other rules are scored on `draws` points that all classifiers share.

    >>> Training(sizes=[100, 20], replications=50, balanced=True).sizes
    (20, 100)
    """

    sizes: Sequence[int] = (20, 100, 500)
    replications: int = 200
    balanced: bool = False
    known_priors: bool = False
    population: Population | None = None
    label_noise: float | Mapping[Any, Mapping[Any, float]] = 0.0
    apparent: bool = False
    cross_validation: int = 0
    calibration: bool = True
    scoring: str = "auto"
    draws: int | None = None

    def __post_init__(self) -> None:
        for name in ("balanced", "known_priors", "apparent", "calibration"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise self._fault(name, "give true or false")
        if self.scoring not in SCORINGS:
            raise self._fault("scoring", f"give one of {', '.join(SCORINGS)}")
        if not isinstance(self.population, Population | None):
            raise self._fault("population", "build one with from_distributions or from_model")
        sizes = np.array(self.sizes, dtype=object).ravel()
        if not len(sizes):
            raise self._fault("sizes", "give at least one number of rows")
        checked = {whole_number(n, "A training size", 2, ("training", "sizes")) for n in sizes}
        object.__setattr__(self, "sizes", tuple(sorted(checked)))
        self._make_whole("replications", 1)
        if self.cross_validation is True:
            object.__setattr__(self, "cross_validation", 10)
        if self.cross_validation not in (0, None):
            self._make_whole("cross_validation", 2)
        if self.draws is not None:
            self._make_whole("draws", 256)
        if not isinstance(self.label_noise, Mapping):
            _chance(self.label_noise, "label_noise")

    def _make_whole(self, name: str, least: int) -> None:
        whole = whole_number(getattr(self, name), name, least, ("training", name))
        object.__setattr__(self, name, whole)

    def _fault(self, name: str, remedy: str) -> InputError:
        return InputError(f"{name} is {getattr(self, name)!r}; {remedy}.", ("training", name))

    def check(self, problem: Problem) -> None:
        """Raise `InputError` where this design does not suit the problem."""
        deployed, source = problem.population, self.source(problem)
        if set(source.classes) != set(deployed.classes) or source.columns != deployed.columns:
            raise InputError(
                f"The training population has classes {list(source.classes)} and features "
                f"{list(source.features)}; give it the deployed population's, "
                f"{list(deployed.classes)} and {list(deployed.features)}, with the same shapes.",
                ("training", "population"),
            )
        classes, width = len(deployed.classes), len(deployed.columns)
        if self.sizes[0] < classes:
            raise self._fault("sizes", f"each must be at least the number of classes, {classes}")
        check_limit("sampled values", self.sizes[-1] * width, ("training", "sizes"))
        check_limit("scoring values", (self.draws or 0) * (width + classes), ("training", "draws"))
        self.mislabelling(deployed.classes)

    def key(self) -> dict[str, Any]:
        """All that affects the numbers of one replication of a given size."""
        settings = {field.name: getattr(self, field.name) for field in fields(self)[2:]}
        return settings | {"population": self.population and self.population.fingerprint}

    def source(self, problem: Problem) -> Population:
        return self.population or problem.population

    def priors(self, problem: Problem) -> Floats | None:
        """The priors that classifiers are moved to, if any."""
        return problem.population.priors if self.balanced or self.known_priors else None

    def mislabelling(self, classes: Sequence[str]) -> Floats:
        """P(recorded class | true class), shape (K, K)."""
        count = len(classes)
        if not isinstance(self.label_noise, Mapping):
            rate = self.label_noise
            return np.where(np.eye(count, dtype=bool), 1 - rate, rate / (count - 1))
        chances = np.eye(count)
        for true, row in self.label_noise.items():
            chances[_position(true, classes)] = _recorded(true, row, classes)
        return chances


def _recorded(true: Any, row: Any, classes: Sequence[str]) -> Floats:
    key, own = ("training", "label_noise", str(true)), _position(true, classes)
    if not isinstance(row, Mapping):
        raise InputError(f"label_noise of {true!r} is {row!r}; give {{class: chance}}.", key)
    chances = np.zeros(len(classes))
    for recorded, chance in row.items():
        what = f"The chance that {true!r} is recorded as {recorded!r}"
        chances[_position(recorded, classes)] = _chance(chance, what)
    if classes[own] not in map(str, row):
        chances[own] = max(1 - chances.sum(), 0)
    if abs(chances.sum() - 1) > SUM_TOLERANCE:
        remedy = "give the chances of wrong labels alone, summing to 1 at most"
        raise InputError(f"label_noise of {true!r} sums to {chances.sum():g}; {remedy}.", key)
    return chances / chances.sum()


def _position(name: Any, classes: Sequence[str]) -> int:
    if str(name) not in classes:
        message = f"label_noise names the unknown class {name!r}. {suggest(name, classes)}"
        raise InputError(message, ("training", "label_noise"))
    return classes.index(str(name))


def _chance(value: Any, what: str) -> float:
    key = ("training", "label_noise")
    if not 0 <= number(value, what, key) <= 1:
        raise InputError(f"{what} is {value!r}; give a probability from 0 to 1.", key)
    return float(value)
