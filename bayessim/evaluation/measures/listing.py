"""The measures that a user lists: names, functions, and functions under names of their own."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from bayessim.core import InputError
from bayessim.core.limits import check_limit
from bayessim.core.sections import shown
from bayessim.evaluation.assessment import Assessment
from bayessim.evaluation.measured import Measured
from bayessim.evaluation.measures.catalogue import (
    DECISION_CURVE,
    INSTABILITY,
    MEASURES,
    measure_named,
)
from bayessim.evaluation.measures.measure import Measure, Needs
from bayessim.evaluation.measures.own import own_measure

type GivenMeasure = str | Measure | Callable[..., Any] | Mapping[str, Callable[..., Any]]
type GivenMeasures = GivenMeasure | Sequence[GivenMeasure]

_CURVE_THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
# The results give these names a meaning already.
_TAKEN = {
    *MEASURES,
    *(DECISION_CURVE, INSTABILITY, "bayes_error", "approximation", "estimation", "among_best"),
    *("sample_size", "scoring_error", "seed", "analytic", "failed", "failure"),
    *("chain", "draw", "classifier", "n_train"),
}


def _not_of_one_fit(assessment: Assessment) -> dict[str, Measured]:
    """Instability is a fact about all the fits together, so a study finds it once they are in."""
    return {}


_INSTABILITY = Measure(INSTABILITY, "Instability", _not_of_one_fit, Needs.TRAINING_SET)


def listed_measures(given: GivenMeasures | None) -> tuple[Measure, ...]:
    """Each measure once, in the order given."""
    if given is None:
        return ()
    entries = given if isinstance(given, list | tuple) else [given]
    check_limit("measures", len(entries))
    measures: dict[str, Measure] = {}
    for entry in entries:
        for measure in _measures_in(entry):
            if measures.setdefault(measure.name, measure) != measure:
                remedy = "name each, as in {'name': function}"
                raise InputError(f"Two measures are named {measure.name!r}; {remedy}.")
    return tuple(measures.values())


def _measures_in(entry: Any) -> Iterator[Measure]:
    if isinstance(entry, Measure):
        yield entry
    elif isinstance(entry, str):
        yield from _built_in(entry)
    elif isinstance(entry, Mapping):
        yield from (_own(str(name), function) for name, function in entry.items())
    else:
        yield _own(getattr(entry, "__name__", ""), entry)


def _built_in(name: str) -> list[Measure]:
    if name == INSTABILITY:
        return [_INSTABILITY]
    if re.fullmatch(rf"{DECISION_CURVE}(\[.+\])?", name):
        event = name.removeprefix(DECISION_CURVE)
        return [measure_named(f"net_benefit{event}@{each}") for each in _CURVE_THRESHOLDS]
    return [measure_named(name)]


def _own(name: str, function: Any) -> Measure:
    if not callable(function):
        raise InputError(f"A measure is {shown(function)}; give a measure's name or a function.")
    if not re.fullmatch(r"\w+", name):
        remedy = "name it in letters, digits and underscores, as in {'my_measure': function}"
        raise InputError(f"A measure is called {name!r}; {remedy}.")
    if name in _TAKEN:
        raise InputError(f"The name {name!r} is taken; give your measure another.")
    return Measure(name, name, own_measure, settings={"name": name, "function": function})
