"""The sections that state a population."""

from collections.abc import Callable
from typing import Any

from bayessim.config import classes, data, network, risk_model
from bayessim.config.model_file import ModelFiles
from bayessim.core import InputError, Population
from bayessim.core.sections import mapping, under

type Sections = dict[str, Any]

# A config has exactly one of these. Each is built from its section and the config's files.
SOURCES: dict[str, Callable[[Sections, ModelFiles], Population]] = {
    "classes": lambda sections, files: classes.population(
        sections["classes"], sections.get("levels"), sections.get("evidence")
    ),
    "model": lambda sections, files: files.population(sections["model"]),
    "network": lambda sections, files: network.population(sections["network"], files),
    "risk_model": lambda sections, files: risk_model.population(sections["risk_model"], files),
    "data": lambda sections, files: data.population(sections["data"], files),
}
_WITH_CLASSES_ALONE = ("levels", "evidence")
KEYS = (*SOURCES, *_WITH_CLASSES_ALONE, "missing")


def population(sections: Sections, files: ModelFiles) -> Population:
    sources = [key for key in SOURCES if key in sections]
    if len(sources) != 1:
        found = " and ".join(sources) or "no population"
        *others, last = SOURCES
        message = f"This has {found}; give one of {', '.join(others)} and {last}."
        raise InputError(message, tuple(sources[1:2]))
    misplaced = [key for key in _WITH_CLASSES_ALONE if key in sections]
    if misplaced and sources != ["classes"]:
        raise InputError(f"{misplaced[0]} goes with classes alone; remove it.", (misplaced[0],))
    complete = SOURCES[sources[0]](sections, files)
    if sections.get("missing") is None:
        return complete
    example = "{marker: 0.3}, or {marker: {healthy: 0.5, sick: 0.1}}"
    rates = mapping(sections["missing"], ("missing",), example)
    with under(("missing",)):
        return complete.with_missing(rates)
