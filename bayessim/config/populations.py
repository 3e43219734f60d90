"""The sections that state a population."""

from collections.abc import Callable
from typing import Any

from bayessim.config import classes, data, model, network, risk_model
from bayessim.config.files import ConfigFiles
from bayessim.core import InputError, Population
from bayessim.core.sections import mapping, under

type Sections = dict[str, Any]

# A config has `classes` or one of these, each built from its own section and the config's files.
_OTHER_SOURCES: dict[str, Callable[[Any, ConfigFiles], Population]] = {
    "model": model.population,
    "network": network.population,
    "risk_model": risk_model.population,
    "data": data.population,
}
SOURCES = ("classes", *_OTHER_SOURCES)
_WITH_CLASSES_ALONE = ("levels", "evidence")
KEYS = (*SOURCES, *_WITH_CLASSES_ALONE, "missing")


def population(sections: Sections, files: ConfigFiles) -> Population:
    sources = [key for key in SOURCES if key in sections]
    if len(sources) != 1:
        found = " and ".join(sources) or "no population"
        *others, last = SOURCES
        message = f"This has {found}; give one of {', '.join(others)} and {last}."
        raise InputError(message, tuple(sources[1:2]))
    complete = _complete_population(sources[0], sections, files)
    if sections.get("missing") is None:
        return complete
    example = "{marker: 0.3}, or {marker: {healthy: 0.5, sick: 0.1}}"
    rates = mapping(sections["missing"], ("missing",), example)
    with under(("missing",)):
        return complete.with_missing(rates)


def _complete_population(source: str, sections: Sections, files: ConfigFiles) -> Population:
    if source == "classes":
        return classes.population(
            sections["classes"], sections.get("levels"), sections.get("evidence")
        )
    for key in _WITH_CLASSES_ALONE:
        if key in sections:
            raise InputError(f"{key} goes with classes alone; remove it.", (key,))
    return _OTHER_SOURCES[source](sections[source], files)
